"""Tables that describe a study's rows and variables."""

from collections.abc import Callable

import numpy as np

from oddsmith import text
from oddsmith.arrays import pick, quantiles
from oddsmith.data.columns import Dates, Factor, as_factor, date_label, is_missing
from oddsmith.design.coding import Design
from oddsmith.formula.values import Matrix
from oddsmith.frame.privacy import people, private_levels
from oddsmith.frame.training import Training
from oddsmith.inference import reference_grid
from oddsmith.inference.proportions import tally
from oddsmith.table import Table

_MOST_VARIABLES, _MOST_LEVELS = 30, 12


def flow(training: Training) -> Table:
    """Where the rows went."""
    exclusions, source = training.exclusions, training.source
    rows = [("In the data", exclusions.total)]
    rows += [
        (f"Left out: {cause.partition(' (')[0]}", count) for cause, count in exclusions.causes()
    ]
    rows += [
        (f"\u2003lacking {name}", count) for name, count in list(exclusions.missing_by.items())[:12]
    ]
    notes = (
        ["A row that lacks several values is counted under each."]
        if len(exclusions.missing_by) > 1
        else []
    )
    if training.index is not None:
        lost = np.setdiff1d(np.flatnonzero(source.complete()), training.index, assume_unique=True)
        if len(lost):
            shares = (
                float(np.average(x.y, weights=x.counts))
                for x in (source.take(lost), training.subjects)
            )
            notes.append(
                "The event occurred in {} of those left out for a missing predictor, and in {} of "
                "those used.".format(*map(text.percent, shares))
            )
    return Table.from_rows(
        ("stage", "rows"), [*rows, ("Used", exclusions.used)], "Where the rows went", notes
    )


def shown_variables(training: Training, first: list[str]) -> list[str]:
    """The predictors that are single columns, starting with those named."""
    known = [
        x for x in reference_grid.predictors(training.design) if x not in training.design.parts
    ]
    return sorted(known, key=lambda name: first.index(name) if name in first else len(first))


def characteristics(
    training: Training, variables: list[str], name: Callable[[str], str], final: Design
) -> Table:
    """Each variable among non-events, among events and among all, on the rows used.

    A rare level is named only if the `final` model has a coefficient for it.
    """
    y, counts, outcome = (
        training.rows.y.astype(float),
        training.subjects.counts,
        training.source.outcome,
    )
    groups = [y == 0, y == 1, np.ones(len(y), dtype=bool)]
    totals = [np.count_nonzero(rows) if counts is None else counts[rows].sum() for rows in groups]
    rows: list[tuple[str, ...]] = []
    for label in variables[:_MOST_VARIABLES]:
        column = training.column(label)
        assert not isinstance(column, Matrix)
        if isinstance(column, Factor) or (
            (len(np.unique(column[:100])) <= 2 if isinstance(column, np.ndarray) else False)
            and len(as_factor(column).levels) <= 2
        ):
            factor = as_factor(column)
            sizes, events = tally([factor], y, counts)
            rows.append((name(label), "", "", ""))
            pairs = people(factor, training.subjects).items()
            is_text = isinstance(column, Factor) and column.kind != "logical"
            private = private_levels(final, label, pairs) if is_text else set()
            named = sizes * [level not in private for level in factor.levels]
            shown = np.argsort(-named, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(named))]
            for i in np.sort(shown):
                parts = zip((sizes[i] - events[i], events[i], sizes[i]), totals, strict=True)
                rows.append(
                    (
                        f"\u2003{factor.levels[i]}",
                        *(f"{x:,.0f} ({text.percent(x / total)})" for x, total in parts),
                    )
                )
            if (more := np.count_nonzero(sizes) - len(shown)) > 0:
                rows.append((f"\u2003and {text.counted(more, 'rarer level')}", "", "", ""))
            continue
        values, write = (
            (column.days, date_label)
            if isinstance(column, Dates)
            else (column, lambda x: text.short(x, 3))
        )
        cells = []
        for members in (members & ~is_missing(column) for members in groups):
            marks = (
                quantiles(values[members], [0.5, 0.25, 0.75], pick(counts, members))
                if members.any()
                else ()
            )
            cells.append("{} ({} to {})".format(*map(write, marks)) if len(marks) else "")
        rows.append((name(label), *cells))
    headers = [
        f"{title} (n = {n:,.0f})"
        for title, n in zip((outcome.opposite, outcome.description, "All"), totals, strict=True)
    ]
    notes = ["Median (quartiles) or count (percentage of the column), on the rows used."]
    if len(variables) > _MOST_VARIABLES:
        notes.append(f"The first {_MOST_VARIABLES} of {len(variables)} variables.")
    if training.spec.sampling_weights:
        notes.append("These figures do not use the sampling weights.")
    return Table.from_rows(("variable", *headers), rows, "Characteristics by outcome", notes)
