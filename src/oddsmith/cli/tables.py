"""The options that choose which tables go with a fit, and how its effects are stated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from oddsmith.cli.options import Level, assignments, listed, number_or_text, option
from oddsmith.errors import check_choice

if TYPE_CHECKING:
    from oddsmith.api import Fit
    from oddsmith.table import Table

_NAMES = "odds-ratios, pairs, term-tests, sequential, blocks, importance, loadings or residuals"


@dataclass
class Showing:
    show: Annotated[list[str] | None, option(f"More tables: {_NAMES}.", "TABLE,...")] = None
    interval: Annotated[str | None, option("wald or profile limits, in every table.")] = None
    level: Level = 0.95
    step: Annotated[list[str] | None, option("The change that a ratio is for.", "NAME=SIZE")] = None
    at: Annotated[list[str] | None, option("Values of an interacting variable.", "NAME=A,B")] = None
    between: Annotated[
        list[str] | None, option("A reference, and values to set against it.", "NAME=A,B")
    ] = None

    def choices(self) -> dict[str, Any]:
        def lists(name: str, values: list[str] | None) -> dict[str, list[str]]:
            return {key: listed([value]) for key, value in assignments(name, values).items()}

        steps = {name: number_or_text(x) for name, x in assignments("--step", self.step).items()}
        return {
            "step": steps,
            "at": lists("--at", self.at),
            "between": lists("--between", self.between),
        }

    def tables(self, fit: "Fit", style: str) -> "dict[str, Table]":
        """By default people see the ratios, and programs only what they ask for."""
        from oddsmith.effects.ratios import effect_table, effects_of, measure_name

        def ratios(pairwise: bool) -> "Table":
            options = {"interval": self.interval or "auto", "level": self.level, **self.choices()}
            return effect_table(fit, effects_of(fit, pairwise=pairwise, **options))

        makers: dict[str, Callable[[], Table]] = {
            "odds-ratios": lambda: ratios(False),
            "pairs": lambda: ratios(True),
            "term-tests": fit.term_tests,
            "sequential": lambda: fit.term_tests("sequential"),
            "blocks": lambda: fit.term_tests("order"),
            "importance": fit.importance,
            "loadings": fit.loadings,
            "residuals": fit.residuals,
        }
        usual = style not in ("csv", "json") and fit.terms and fit.family.ratio_name
        wanted = listed(self.show)
        if self.show is None and (usual or self.step or self.at or self.between):
            wanted = ["odds-ratios"]
        for name in wanted:
            check_choice("--show", name, makers)
        keys = {"odds-ratios": f"{measure_name(fit)}s"}
        return {keys.get(name, name.replace("-", "_")): makers[name]() for name in wanted}
