"""The maximum likelihood estimate, or its limit where the rows are separated."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.sketches import Extent
from oddsmith.design.basis import Basis, find_basis
from oddsmith.design.rows import Rows, RowSource, RowTest
from oddsmith.errors import FitError
from oddsmith.solvers import sampling
from oddsmith.solvers.cone import Cone, constraints, is_strict
from oddsmith.solvers.newton import EAGER_BELOW, Maximum, Objective, maximise


@dataclass(frozen=True, eq=False)
class Solution:
    """A maximum in the working columns of `basis`, which `rows` use too."""

    rows: RowSource
    basis: Basis
    maximum: Maximum
    separated: "Separated | None" = None
    penalised: Objective | None = None  # What was maximised, if not the plain likelihood.

    @property
    def finite(self) -> "Solution":
        """The part of the fit that has ordinary estimates."""
        return (self.separated.overlap or self) if self.separated else self

    @property
    def held(self) -> Rows:
        """For work that is refused unless the rows are in memory."""
        assert isinstance(self.rows, Rows)
        return self.rows

    @property
    def predictor(self) -> "Predictor":
        separates = None if self.separated is None else self.separated.holds
        return Predictor(self.finite.basis, self.finite.maximum.coefficients, separates)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fit without its rows, which can be sent to any part of them."""

    basis: Basis
    coefficients: Array
    separates: RowTest | None = None

    def overlap(self, design_rows: Rows) -> tuple[Array | slice, Rows]:
        """Which rows are not separated, and those rows in the working columns."""
        if self.separates is None:
            return slice(None), design_rows.in_basis(self.basis)
        kept = np.flatnonzero(~self.separates(design_rows))
        return kept, design_rows.subset(kept).in_basis(self.basis)

    def linear(self, design_rows: Rows) -> Array:
        """Each row's linear predictor, which is infinite where the row is separated."""
        kept, rows = self.overlap(design_rows)
        if self.separates is None:
            return rows.linear(self.coefficients)
        linear = np.where(rows.family.open_side(design_rows.y) > 0, np.inf, -np.inf)
        linear[kept] = rows.linear(self.coefficients)
        return linear


@dataclass(frozen=True, eq=False)
class Separated:
    """The rows that can be predicted perfectly, and the directions in which that happens."""

    holds: RowTest  # Picks those rows from any in the design's columns.
    overlap: Solution | None  # The fit to the other rows.
    free: Array  # Columns that span the design's coefficients which the other rows leave free.
    inside: Array  # A combination of them that separates all the rows that can be.
    cone: Cone


def null_start(rows: RowSource) -> Array:
    """Zero slopes, with an intercept that matches the mean outcome."""
    start = np.zeros(rows.matrix.width)
    if rows.matrix.design.right.intercept:
        mean = rows.mean_outcome
        if rows.family.name != "gaussian":
            mean = min(max(mean, 1e-9), 1 - 1e-9 if rows.family.name == "binomial" else np.inf)
        start[0] = rows.family.link(np.array(mean))
        start[0] -= rows.mean_offset
    return start


def basis_for(design_rows: RowSource, among: Array | None = None) -> Basis:
    sample = design_rows.sample()
    return find_basis(design_rows.matrix, None if sample is None else sample.matrix, among)


def solve(design_rows: RowSource, among: Array | None = None, sampled: bool = True) -> Solution:
    """Fit the design's columns `among`, or all of them."""
    sample = design_rows.sample() if sampled else None
    basis = find_basis(design_rows.matrix, None if sample is None else sample.matrix, among)
    rows = design_rows.in_basis(basis)
    start, information, point, guide = null_start(rows), None, None, None
    if sample is not None and len(start):
        sample = sample.in_basis(basis)
        start, expected, information = sampling.start_from(sample, len(rows), start)
        point = rows.evaluate(start, rows.information_cost < EAGER_BELOW)
        if not point.value > expected - abs(expected) / 2:  # The sample missed an extreme row.
            return solve(design_rows, among, sampled=False)
        guide = sampling.SampleGuide.of(rows, sample, information)
    del sample
    # A tiny Newton step proves that a finite maximum exists. Only a climb that levels off while
    # its steps stay long needs the linear program, which is tried at ever flatter stages.
    for flat in (1e-3, 1e-6, 1e-9, 1e-12, 0):
        maximum = maximise(rows, start, information, flat, known=point, guide=guide)
        if maximum.attained:
            return Solution(rows, basis, maximum)
        if separated := _separation(design_rows, Predictor(basis, maximum.coefficients), flat):
            value = separated.overlap.maximum.value if separated.overlap else 0.0
            return Solution(rows, basis, maximum._replace(value=value), separated)
        start, information, point, guide = maximum.coefficients, None, None, None
    raise FitError("The fit did not converge, although the data are not separated.")


def _separation(design_rows: RowSource, reached: Predictor, flat: float) -> Separated | None:
    """Rows are picked by tests, not masks, since there may be too many to hold."""
    basis, is_suspect = reached.basis, partial(_is_near_its_limit, reached, max(30 * flat, 1e-4))
    suspects = design_rows.where(is_suspect)
    if not len(suspects):
        return None
    free = _free_directions(basis, suspects, design_rows.where(partial(_fails, is_suspect)))
    directions = Cone(suspects, free).strict_directions() if free.shape[1] else free[:0]
    if not len(directions):
        return None
    holds: RowTest = partial(_is_strict, is_suspect, free, directions)
    overlap = None
    while overlap is None and len(rest := design_rows.where(partial(_fails, holds))):
        overlap = solve(rest, basis.kept)
        if overlap.separated is not None:
            holds, overlap = partial(_passes_either, holds, overlap.separated.holds), None
    separated = design_rows.where(holds)
    free = _free_directions(basis, separated, rest)
    cone = Cone(separated, free)
    return Separated(holds, overlap, free, cone.strict_directions().sum(axis=0), cone)


def _is_near_its_limit(reached: Predictor, margin: float, rows: Rows) -> Array:
    residuals = rows.family.residual(reached.linear(rows), rows.y)
    return np.asarray((rows.family.open_side(rows.y) != 0) & (np.abs(residuals) < margin))


def _is_strict(is_suspect: RowTest, free: Array, directions: Array, rows: Rows) -> Array:
    found = is_suspect(rows)
    found[found] = is_strict(directions, constraints(free, rows.subset(np.flatnonzero(found))))
    return found


def _fails(test: RowTest, rows: Rows) -> Array:
    return ~test(rows)


def _passes_either(first: RowTest, second: RowTest, rows: Rows) -> Array:
    return np.asarray(first(rows) | second(rows))


def _free_directions(basis: Basis, moved: RowSource, rest: RowSource) -> Array:
    """Directions that move none of the `rest`, scaled to move the other rows by about 1."""
    if not len(rest):
        return basis.to_design(np.diag(1 / basis.reach))
    null = basis_for(rest, basis.kept).null
    if not null.size:
        return null
    sizes = moved.total(partial(_largest_moves, null), "Testing separation").high
    return np.asarray(null / np.maximum(sizes, 1e-300))


def _largest_moves(directions: Array, rows: Rows) -> Extent:
    by_slot = rows.matrix.spread(directions.T)
    sizes = rows.matrix.each(lambda block, _: np.abs(block.times(by_slot)).max(axis=1))
    return Extent(0, np.max(list(sizes), axis=0))
