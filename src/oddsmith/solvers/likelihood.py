"""The maximum likelihood estimate, or its limit where the rows are separated."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.basis import Basis, find_basis
from oddsmith.design.rows import Point, Rows
from oddsmith.errors import FitError
from oddsmith.solvers.cone import Cone
from oddsmith.solvers.newton import Maximum, Objective, maximise


@dataclass(frozen=True, eq=False)
class Solution:
    """A maximum in the working columns of `basis`, which `rows` use too."""

    rows: Rows
    basis: Basis
    maximum: Maximum
    separated: "Separated | None" = None
    penalised: Objective | None = None  # What was maximised, if not the plain likelihood.

    @property
    def finite(self) -> "Solution":
        """The part of the fit that has ordinary estimates."""
        return (self.separated.overlap or self) if self.separated else self

    def linear(self) -> Array:
        """Each row's linear predictor, which is infinite where the row is separated."""
        if self.separated is None:
            return self.rows.linear(self.maximum.coefficients)
        linear = np.where(self.rows.family.open_side(self.rows.y) > 0, np.inf, -np.inf)
        if self.separated.overlap is not None:
            linear[~self.separated.rows] = self.separated.overlap.linear()
        return linear


@dataclass(frozen=True, eq=False)
class Separated:
    """The rows that can be predicted perfectly, and the directions in which that happens."""

    rows: Array
    overlap: Solution | None  # The fit to the other rows.
    free: Array  # Columns that span the design's coefficients which the other rows leave free.
    inside: Array  # A combination of them that separates all of `rows`.
    cone: Cone


def null_start(rows: Rows) -> Array:
    """Zero slopes, with an intercept that matches the mean outcome."""
    start = np.zeros(rows.matrix.width)
    if rows.matrix.design.right.intercept:
        mean = rows.mean_outcome
        if rows.family.name != "gaussian":
            mean = min(max(mean, 1e-9), 1 - 1e-9 if rows.family.name == "binomial" else np.inf)
        start[0] = rows.family.link(np.array(mean))
        if rows.offset is not None:
            start[0] -= rows.offset.mean()
    return start


def in_basis(rows: Rows, basis: Basis) -> Rows:
    return replace(rows, matrix=basis.applied(rows.matrix), reach=basis.reach)


def solve(design_rows: Rows, among: Array | None = None, sampled: bool = True) -> Solution:
    """Fit the design's columns `among`, or all of them."""
    sample = design_rows.sample() if sampled else None
    basis = find_basis(design_rows.matrix, None if sample is None else sample.matrix, among)
    rows = in_basis(design_rows, basis)
    start, information, point = null_start(rows), None, None
    if sample is not None and len(start):
        steadied = _Steadied(in_basis(sample, basis), len(rows) / len(sample))
        start, expected, information, _ = maximise(steadied, start, tolerance=0.05)
        del sample, steadied
        point = rows.evaluate(start)
        if not point.value > expected - abs(expected) / 2:  # The sample missed an extreme row.
            return solve(design_rows, among, sampled=False)
    # A tiny Newton step proves that a finite maximum exists. Only a climb that levels off while
    # its steps stay long needs the linear program, which is tried at ever flatter stages.
    for flat in (1e-3, 1e-6, 1e-9, 1e-12, 0):
        maximum = maximise(rows, start, information, flat, known=point)
        if maximum.attained:
            return Solution(rows, basis, maximum)
        if separated := _separation(design_rows, rows, basis, maximum.coefficients, flat):
            value = separated.overlap.maximum.value if separated.overlap else 0.0
            return Solution(rows, basis, maximum._replace(value=value), separated)
        start, information, point = maximum.coefficients, None, None
    raise FitError("The fit did not converge, although the data are not separated.")


@dataclass(frozen=True)
class _Steadied:
    """A sample's likelihood with a weak prior, as a sample may miss a level or be separated."""

    rows: Rows
    strength: float

    @property
    def reach(self) -> Array:
        return self.rows.reach

    @property
    def unit(self) -> float:
        return self.rows.unit

    @property
    def information_cost(self) -> float:
        return self.rows.information_cost

    def evaluate(self, coefficients: Array, information: bool = False) -> Point:
        value, gradient, matrix = self.rows.evaluate(coefficients, information)
        precision = 0.01 * self.strength * self.reach**2
        precision[: self.rows.matrix.design.right.intercept] = 0
        pull = precision * coefficients
        matrix = None if matrix is None else matrix + np.diag(precision)
        return Point(value - pull @ coefficients / 2, gradient - pull, matrix)


def _separation(
    design_rows: Rows, rows: Rows, basis: Basis, coefficients: Array, flat: float
) -> Separated | None:
    side = rows.family.open_side(rows.y)
    residuals = rows.family.residual(rows.linear(coefficients), rows.y)
    suspects = (side != 0) & (np.abs(residuals) < max(30 * flat, 1e-4))
    if not suspects.any():
        return None
    free = _free_directions(design_rows, basis, suspects)
    if not free.shape[1]:
        return None
    separated = suspects.copy()
    separated[suspects] = Cone(_constraints(design_rows, suspects, free)).strict_rows()[0]
    if not separated.any():
        return None
    overlap = None
    while not separated.all():
        overlap = solve(design_rows.subset(np.flatnonzero(~separated)), basis.kept)
        if overlap.separated is None:
            break
        separated[~separated], overlap = overlap.separated.rows, None
    free = _free_directions(design_rows, basis, separated)
    cone = Cone(_constraints(design_rows, separated, free))
    return Separated(separated, overlap, free, cone.strict_rows()[1], cone)


def _free_directions(design_rows: Rows, basis: Basis, removed: Array) -> Array:
    """Directions that move none but the `removed` rows, scaled to move those by about 1."""
    if removed.all():
        return basis.to_design(np.diag(1 / basis.reach))
    rest = design_rows.matrix.subset(np.flatnonzero(~removed))
    null = find_basis(rest, among=basis.kept).null
    moved = design_rows.matrix.subset(np.flatnonzero(removed))
    sizes = moved.each(lambda block, _: np.abs(block.times(moved.spread(null.T))).max(axis=1))
    return np.asarray(null / np.maximum(np.max(list(sizes), axis=0), 1e-300))


def _constraints(design_rows: Rows, chosen: Array, free: Array) -> Array:
    part = design_rows.subset(np.flatnonzero(chosen))
    moves = part.matrix.times(free.T) * part.family.open_side(part.y)
    moves[np.abs(moves) < 1e-10] = 0
    return moves.T
