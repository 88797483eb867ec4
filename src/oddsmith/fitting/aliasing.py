"""Saying why a coefficient cannot be estimated."""

from functools import partial

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data.columns import Factor, is_missing
from oddsmith.design.basis import Basis
from oddsmith.design.cells import Cells, cell_name
from oddsmith.formula.terms import Term, term_label
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.frame.training import Training
from oddsmith.models.kind import Ability

_EXPLAINED = 3  # Columns of one term that get a sentence each.
_MATCHED = "never varies within a matched set that has both a case and a control"


def notes(training: ModelFrame, basis: Basis) -> list[str]:
    if not len(basis.aliased):
        return []
    design, found = training.design, []
    for term, columns in design.columns.items():
        positions = [i for i, j in enumerate(basis.aliased) if j in columns]
        if not positions:
            continue
        names = [design.names[basis.aliased[i]] for i in positions]
        constant = _constant_in_sets(training, basis, positions, term)
        if cause := _single_level(training, term) or _empty_cells(training, term) or constant:
            found.append(f"{cause}, so {_left_out(names)}.")
            continue
        found += [
            f"{_duplication(training, basis, i)}, so it is left out."
            for i in positions[:_EXPLAINED]
        ]
        if names[_EXPLAINED:]:
            found.append(f"For the same kind of reason, {_left_out(names[_EXPLAINED:])}.")
    return found


def _left_out(names: list[str]) -> str:
    return (
        f"{text.listing(names, 4)} cannot be estimated and {'is' if len(names) == 1 else 'are'} "
        "left out"
    )


def _constant_in_sets(
    training: ModelFrame, basis: Basis, positions: list[int], term: Term
) -> str | None:
    is_whole = len(positions) == len(training.design.columns[term])
    is_zero = np.count_nonzero(basis.null[:, positions]) == len(positions)
    is_constant = training.kind.can(Ability.SETS) and is_whole and is_zero
    return f"{term_label(term)} {_MATCHED}" if is_constant else None


def _single_level(training: ModelFrame, term: Term) -> str | None:
    design = training.design
    label = next((label for label in term if len(design.levels.get(label, "..")) == 1), None)
    if label is None:
        return None
    cause = f"{label} has only one level, {design.levels[label][0]}, in the rows used"
    return cause + (_lost_levels(training.in_memory(""), label) if training.is_in_memory else "")


def _lost_levels(training: Training, label: str) -> str:
    """The missing values that took a factor's other levels with them, if any did."""
    frame, kept = training.source.frame, training.design.levels[label]
    if label in frame and isinstance(column := frame[label], Factor):
        others = column.lookup([level not in kept for level in column.levels], False)
        for name in training.exclusions.missing_by:
            if others.any() and name in frame and is_missing(frame[name])[others].all():
                rows = text.counted(others.sum(), "row")
                lost = text.listing(column[others].observed(), last="or")
                return f" ({name} is missing in all {rows} with {label} {lost})"
    return ""


def _empty_cells(training: ModelFrame, term: Term) -> str | None:
    levels = {x: training.design.levels[x] for x in term if x in training.design.levels}
    if len(levels) < 2:
        return None
    sizes = training.total(partial(_cell_sizes, list(levels)), "Looking for empty cells")
    empty = [cell_name(levels, int(cell)) for cell in np.flatnonzero(sizes == 0)]
    return f"No row has {text.listing(empty, 4, 'or')}" if empty else None


def _cell_sizes(labels: list[str], training: Training) -> Array:
    return Cells([x for x in map(training.variable, labels) if isinstance(x, Factor)]).sums()


def _duplication(training: ModelFrame, basis: Basis, position: int) -> str:
    names, column = training.design.names, basis.aliased[position]
    weights = -basis.null[:, position]
    others = [j for j in np.flatnonzero(weights) if j != column]
    if training.kind.can(Ability.SETS):
        follows = (
            f"follows from {text.listing((names[j] for j in others), 6)} within each matched set"
        )
        return f"{names[column]} {follows if others else _MATCHED}"
    if not others or (others == [0] and training.design.right.intercept):
        return f"{names[column]} is constant in the rows used"
    if len(others) > 6:
        return f"{names[column]} is a combination of {text.listing((names[j] for j in others), 6)}"
    parts = []
    for j in others:
        size = text.short(abs(weights[j]))
        is_intercept = j == 0 and training.design.right.intercept
        part = size if is_intercept else names[j] if size == "1" else f"{size} * {names[j]}"
        parts.append(f"{'-' if weights[j] < 0 else '+'} {part}")
    return f"{names[column]} equals {' '.join(parts).removeprefix('+ ')} in every row"
