"""Results go to standard output, and everything else to standard error."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from oddsmith.text import printable

if TYPE_CHECKING:
    from oddsmith.fitted import Fit
    from oddsmith.report.document import Block
    from oddsmith.table import Table


def tell(message: str) -> None:
    """A message that cannot be delivered must not stop the work."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)


def show(
    style: str,
    tables: Mapping[str, Table],
    notes: Sequence[str] = (),
    blocks: Sequence[Block] | None = None,
    facts: Mapping[str, Any] | None = None,
) -> None:
    """Print `blocks` for people, or `tables` as CSV, or tables, `facts` and notes as JSON."""
    from oddsmith.report.plain import render

    every_note = list(
        dict.fromkeys([*notes, *(x for table in tables.values() for x in table.notes)])
    )
    if style == "json":
        records = {name: table.to_records() for name, table in tables.items()}
        print(
            json.dumps({**records, **(facts or {}), "notes": every_note}, indent=2, allow_nan=False)
        )
    elif style == "csv":
        print("\n".join(table.to_csv() for table in tables.values()), end="")
        for note in every_note:
            tell(note)
    else:
        print(render(list(tables.values()) if blocks is None else blocks, style))


def show_fit(
    fit: Fit,
    style: str,
    interval: str,
    level: float,
    before: Mapping[str, Table],
    after: Mapping[str, Table],
) -> None:
    """The summary of a fit, between other tables that need not repeat what it says."""
    from oddsmith.model import record_of
    from oddsmith.report.document import Paragraph
    from oddsmith.report.summary import summary_blocks
    from oddsmith.table import for_json

    if style in ("json", "csv"):
        statistics = {k: for_json(v) for k, v in dataclasses.asdict(fit.statistics).items()}
        facts = {
            "formula": fit.formula,
            "event": fit.event,
            "separated": fit.separated,
            "terms": fit.terms,
        }
        tables = {"coefficients": fit.coefficients(interval, level), **before, **after}
        tables = {**after, **before} if style == "csv" and (after or before) else tables
        show(style, tables, fit.notes, facts={"statistics": statistics, **facts})
        return

    model = record_of(fit)

    def trimmed(tables: Mapping[str, Table]) -> list[Block]:
        return [table.without_notes([*fit.notes, model.footer]) for table in tables.values()]

    more = [Paragraph(f"Equation: {fit.equation()}"), *trimmed(after)]
    show(style, {}, blocks=[*trimmed(before), *summary_blocks(model, interval, level, more)])
