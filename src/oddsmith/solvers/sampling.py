"""Using a sample of the rows to save passes over all of them. It never moves the maximum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.rows import Point, Rows, RowSource
from oddsmith.errors import FitError
from oddsmith.solvers.newton import TOLERANCE, Maximum, maximise

_MOST_PASSES = 3


@dataclass(frozen=True)
class _OnSample(ABC):
    rows: Rows

    @property
    def reach(self) -> Array:
        return self.rows.reach

    @property
    def unit(self) -> float:
        return self.rows.unit

    @property
    def information_cost(self) -> float:
        return self.rows.information_cost

    @abstractmethod
    def evaluate(self, coefficients: Array, information: bool = False) -> Point: ...


@dataclass(frozen=True)
class _Steadied(_OnSample):
    """A sample's likelihood with a weak prior, as a sample may miss a level or be separated."""

    strength: float

    def evaluate(self, coefficients: Array, information: bool = False) -> Point:
        value, gradient, matrix = self.rows.evaluate(coefficients, information)
        precision = 0.01 * self.strength * self.reach**2
        precision[: self.rows.matrix.design.right.intercept] = 0
        pull = precision * coefficients
        matrix = None if matrix is None else matrix + np.diag(precision)
        return Point(value - pull @ coefficients / 2, gradient - pull, matrix)


def start_from(sample: Rows, rows: int, start: Array) -> tuple[Array, float, Array]:
    """A rough estimate, with the value and information to expect there in all the `rows`."""
    return maximise(_Steadied(sample, rows / len(sample)), start, tolerance=0.05)[:3]


@dataclass(frozen=True)
class _Anchored(_OnSample):
    """All the rows' likelihood to second order at `anchor`, and the sample's beyond that."""

    anchor: Array
    gap: Point  # All the rows' value, gradient and information there, less the sample's.

    def evaluate(self, coefficients: Array, information: bool = False) -> Point:
        value, gradient, matrix = self.rows.evaluate(coefficients, information)
        move, bend = coefficients - self.anchor, np.asarray(self.gap.information)
        return Point(
            value + self.gap.value + float(move @ (self.gap.gradient - bend @ move / 2)),
            gradient + self.gap.gradient - bend @ move,
            None if matrix is None else matrix + bend,
        )


def guided(rows: RowSource, sample: Rows, start: Array, point: Point) -> tuple[Maximum, Point]:
    """Newton's method from `point`, with the change in curvature along each step from the sample.

    That shortens the second step tenfold, and lets the last be longer, as the information follows
    it. Unless the maximum is attained, the result is the best point reached.
    """
    for passes in range(1, _MOST_PASSES + 1):
        assert point.information is not None
        own = sample.evaluate(start, True)
        gap = Point(*(whole - part for whole, part in zip(point, own, strict=True)))  # type: ignore[operator,arg-type]
        try:
            found = maximise(_Anchored(sample, start, gap), start, flat=1e-3, known=point)
        except FitError:
            break
        moves = np.abs(found.coefficients - start) * rows.reach / rows.unit
        # The sample's error in the information falls as the root of the rows behind a column.
        support = point.information.diagonal() / rows.reach**2 * len(sample) / len(rows)
        if found.attained and (moves <= TOLERANCE * np.sqrt(support.clip(1, 1000))).all():
            return found, point
        if not found.attained or passes == _MOST_PASSES:
            break
        reached = rows.evaluate(found.coefficients, True)
        if not reached.value >= point.value - 1e-12 * abs(point.value):
            break
        start, point = found.coefficients, reached
    return Maximum(start, point.value, np.asarray(point.information), False), point
