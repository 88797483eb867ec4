"""Describing separation in the data's own words."""

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data.columns import Factor, as_factor
from oddsmith.design.training import Training
from oddsmith.fitting.cells import Cells
from oddsmith.formula.terms import Term, term_label
from oddsmith.model import Estimates
from oddsmith.solvers.likelihood import Separated


def note(training: Training, separated: Separated, estimates: Estimates) -> str:
    kind = "Complete" if separated.rows.all() else "Quasi-complete"
    found = f"{kind} separation: {text.listing(_causes(training, separated), 6)}."
    if estimates.separation is None:
        return f"{found} Maximum likelihood would give infinite estimates; Firth's are finite."
    signs, names = estimates.separation.signs, training.design.names
    states = [
        f"{text.listing((names[j] for j in np.flatnonzero(chosen)), 5)} "
        f"{'is' if chosen.sum() == 1 else 'are'} {state}"
        for chosen, state in (
            (signs > 0, "+inf"),
            (signs < 0, "-inf"),
            (np.isnan(signs), "undetermined"),
        )
        if chosen.any()
    ]
    remedy = (
        " For finite estimates, use method='firth'." if training.spec.family == "binomial" else ""
    )
    return (
        f"{found} No finite maximum likelihood estimate exists: {'; '.join(states)}. Likelihood "
        f"ratio tests and one-sided profile limits still hold.{remedy}"
    )


def _causes(training: Training, separated: Separated) -> list[str]:
    design = training.design
    involved = [term for term, columns in design.columns.items() if separated.free[columns].any()]
    unexplained = separated.rows.copy()
    causes = []
    for term in involved:
        splits = _thresholds(training, term)
        # In any data the most extreme rows share an outcome. That counts only if it explains all.
        whole = splits and np.any([rows for rows, _ in splits], axis=0)[unexplained].all()
        for rows, cause in _pure_cells(training, term) or (splits if whole else []):
            if unexplained[rows].any() and separated.rows[rows].all():
                unexplained[rows] = False
                causes.append(cause)
    if unexplained.any():
        names = [term_label(term) for term in involved]
        verb = "together predict" if len(names) > 1 else "predicts"
        extent = "every row" if separated.rows.all() else _size(training, separated.rows)
        causes.append(f"{text.listing(names)} {verb} the outcome perfectly in {extent}")
    return causes


def _size(training: Training, rows: Array) -> str:
    counts = training.subjects.counts
    if counts is None:
        return text.counted(len(training.rows.y[rows]), "row")
    return text.counted(counts[rows].sum(), "subject")


def _pure_cells(training: Training, term: Term) -> list[tuple[Array, str]]:
    factors, names = [], []
    for label in term:
        value = training.variable(label)
        if isinstance(value, np.ndarray) and np.isin(value, [value.min(), value.max()]).all():
            factors.append(as_factor(value))
            names.append(f"{label} =")
        elif isinstance(value, Factor):
            factors.append(value)
            names.append(label)
        else:
            return []
    cells, side = Cells(factors), training.rows.family.open_side(training.rows.y)
    sizes, pull, of_row = cells.sums(), cells.sums(side), cells.of_row
    found = []
    for cell in np.flatnonzero((sizes > 0) & (np.abs(pull) == sizes)):
        rows = np.flatnonzero(of_row == cell)
        share = "only" if pull[cell] > 0 else "no"
        found.append(
            (rows, f"{cells.named(int(cell), names)} has {share} events in {_size(training, rows)}")
        )
    return found


def _thresholds(training: Training, term: Term) -> list[tuple[Array, str]]:
    values = training.variable(term[0])
    if len(term) > 1 or not isinstance(values, np.ndarray):
        return []
    side, found = training.rows.family.open_side(training.rows.y), []
    for direction, share in ((1, "only"), (-1, "no")):
        others = values[side != direction]
        for rows, edge in (
            (
                values > others.max(initial=values.min()),
                f"above {text.short(others.max(initial=values.min()))}",
            ),
            (
                values < others.min(initial=values.max()),
                f"below {text.short(others.min(initial=values.max()))}",
            ),
        ):
            if rows.any():
                found.append(
                    (rows, f"{term[0]} {edge} has {share} events in {_size(training, rows)}")
                )
    return found
