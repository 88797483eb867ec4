"""Fits of subsets of a design's columns, on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.basis import Basis, estimable_within, find_basis
from oddsmith.design.rows import RowSource
from oddsmith.design.streamed import AnyTraining
from oddsmith.solvers.likelihood import Solution, null_start
from oddsmith.solvers.newton import maximise
from oddsmith.solvers.profile import constrained_value
from oddsmith.solvers.together import maximise_together


@dataclass(frozen=True)
class Subfit:
    value: float
    rank: int
    coefficients: Array | None = None  # In the parent's working columns, if it was made in those.
    estimates: Array | None = None  # Otherwise, in the columns of the design that it was made in.


def supremum(design_rows: RowSource, among: Sequence[int] | None = None) -> Subfit:
    """The best log likelihood of the columns `among`, which exists even under separation."""
    basis = find_basis(
        design_rows.matrix, among=None if among is None else np.array(among, dtype=int)
    )
    rows = design_rows.in_basis(basis)
    maximum = maximise(rows, null_start(rows))
    return Subfit(maximum.value, len(basis.kept), estimates=basis.to_design(maximum.coefficients))


def support(basis: Basis, columns: Sequence[int]) -> Array:
    """The working columns that stand for the design's `columns`."""
    wanted = np.zeros(basis.width, dtype=bool)
    wanted[list(columns)] = True
    return np.flatnonzero(wanted[basis.kept])


def subfits(
    training: AnyTraining, solution: Solution, column_sets: Sequence[Sequence[int]]
) -> list[Subfit]:
    """Under Firth's method each keeps the full model's penalty, so that values can be compared."""
    basis, maximum = solution.basis, solution.maximum
    if solution.penalised is not None:
        found = []
        for columns in column_sets:
            dropped = basis.to_working(
                estimable_within(basis.null, sorted(set(range(basis.width)) - set(columns)))
            )
            value = maximum.value
            if len(dropped):
                value = constrained_value(
                    solution.penalised, maximum.coefficients, dropped, np.zeros(len(dropped))
                )
            found.append(Subfit(value, len(basis.kept) - len(dropped)))
        return found
    if solution.separated is not None:
        return [supremum(training.rows, sorted(columns)) for columns in column_sets]
    is_columnwise = basis.is_columnwise(training.design.right.intercept)
    supports = [support(basis, x) if is_columnwise else basis.span_of(x) for x in column_sets]
    return together(solution.rows, maximum.coefficients, maximum.information, supports)


def together(
    rows: RowSource, origin: Array, information: Array, supports: Sequence[Array]
) -> list[Subfit]:
    if not supports:
        return []
    coefficients, values = maximise_together(rows, origin, information, supports)
    return [
        Subfit(float(v), s.shape[-1], c)
        for v, s, c in zip(values, supports, coefficients, strict=True)
    ]
