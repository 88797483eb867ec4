"""A drafted plan as a TOML file that explains its own keys."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.frame.spec import Options, Spec
from oddsmith.inspection.variables import Variable
from oddsmith.study.toml_text import toml_lines, toml_value


@dataclass
class Draft:
    settings: dict[str, Any]
    predictors: list[Variable] = field(default_factory=list)
    derive: dict[str, str] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)
    selection: dict[str, Any] | None = None

    def spec(self, formula: str) -> Spec:
        given = {k: v for k, v in self.settings.items() if k in Options.__annotations__}
        return Spec(formula, **{**given, "method": "ml"}, derive=self.derive)


def _step(variable: Variable) -> float | None:
    """A round change that is large enough to read an odds ratio for."""
    spread = variable.figures[1]
    if variable.kind != "number" or not 0 < spread < math.inf or 0.3 <= spread < 8:
        return None
    if spread < 0.3 and variable.lowest is not None and (variable.lowest[0] % 1 == 0).all():
        return None
    return float(10.0 ** math.floor(math.log10(spread * 1.25)))


def written(plan: Draft, frame: Frame, wanted: Sequence[str]) -> str:
    settings = plan.settings

    def line(key: str, example: Any, comment: str) -> str:
        given = (
            f"{key} = {toml_value(settings[key])}"
            if key in settings
            else f"# {key} = {toml_value(example)}"
        )
        return f"{given}  # {comment}"

    reading = {k: v for k, v in asdict(frame.options).items() if v != getattr(ReadOptions(), k)}
    described = {
        v.name: {"label": frame.variable_labels.get(v.name, v.name), "step": _step(v)}
        for v in plan.predictors
    }
    settings["exposure"] = wanted
    sections = [
        "# An oddsmith analysis plan. Edit it, then run: oddsmith analyze PLAN.toml",
        line("title", "", "Heads the report."),
        line("question", "", "The research question, in a sentence."),
        line(
            "goal",
            "",
            'Or "prediction", which adds validation, a cut-off and a saved model.'
            if settings["goal"] == "explanation"
            else 'Or "explanation".',
        ),
        line("design", "cohort", 'Or "cross-sectional", "trial" or "case-control".'),
        line("prevalence", 0.05, "Restores risks to a case-control study."),
        f"seed = {settings.get('seed', 0)}",
        "",
        line("data", "study.csv", "Relative to this file."),
        line("outcome", "", "A column, or an expression."),
        line("event", "yes", "The value that is modelled."),
        line("event_label", "death", "What the report calls it."),
        line("where", "age >= 18", "A row filter."),
        line("weights", "count", "The subjects in each row."),
        line("sampling_weights", "weight", "Weights of any other kind."),
        line("cluster", "hospital", "Groups of rows that are not independent."),
        line("method", "firth", 'Or "ml", the default.'),
        "",
        "# Terms are written as in a formula. Selection never drops the first three kinds.",
        line("exposure", [], "What the question is about."),
        "confounders = []",
        "keep = []",
        "predictors = "
        f"{toml_value([v.node.text for v in plan.predictors if v.name not in wanted])}",
        "",
        "# What was decided in drafting this plan. The report repeats it, so keep it true.",
        f"choices = {toml_value(plan.choices)}",
        *(["", "[read]", *toml_lines(reading)] if reading else []),
        "",
        '[variables]  # Each may have a label, a unit such as "years", and the step of its odds '
        "ratio.",
        *toml_lines(described),
        "",
        '[derive]  # Such as: bmi = "weight / height^2"',
        *toml_lines(plan.derive),
        "",
        '[models]  # Named models to compare, such as: simple = "age + sex"',
        "",
        *(
            ["[selection]", *toml_lines(plan.selection)]
            if plan.selection
            else [
                "# [selection]",
                '# method = "stepwise"  # Or "best-subset", "lasso", "ridge" or "elastic-net".',
                '# criterion = "aic"',
            ]
        ),
        "",
        "# [validation]  # Always run when the goal is prediction.",
        '# method = "bootstrap"  # Or "cv" or "split".',
        "",
        "# [costs]  # They set the cut-off.",
        "# false_positive = 1",
        "# false_negative = 5",
    ]
    return "\n".join(sections) + "\n"
