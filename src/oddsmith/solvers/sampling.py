"""Using a sample of the rows to save passes over all of them. It never moves the maximum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.rows import Derivatives, Rows, RowSource
from oddsmith.errors import FitError
from oddsmith.solvers.newton import EAGER_BELOW, Maximum, maximise


@dataclass(frozen=True)
class _OnSample(ABC):
    rows: Rows
    may_have_other_peaks = False

    @property
    def reach(self) -> Array:
        return self.rows.reach

    @property
    def unit(self) -> float:
        return self.rows.unit

    @property
    def information_cost(self) -> float:
        return self.rows.information_cost

    def start(self) -> Array:
        return self.rows.start()

    @abstractmethod
    def evaluate(self, coefficients: Array, information: bool = False) -> Derivatives: ...

    def evaluate_many(self, coefficients: Array) -> tuple[Array, Array]:
        raise NotImplementedError


@dataclass(frozen=True)
class _Steadied(_OnSample):
    """A sample's likelihood with a weak prior, as a sample may miss a level or be separated."""

    strength: float

    def evaluate(self, coefficients: Array, information: bool = False) -> Derivatives:
        value, gradient, matrix = self.rows.evaluate(coefficients, information)
        precision = 0.01 * self.strength * self.reach**2
        precision[: self.rows.matrix.design.right.intercept] = 0
        pull = precision * coefficients
        matrix = None if matrix is None else matrix + np.diag(precision)
        return Derivatives(value - pull @ coefficients / 2, gradient - pull, matrix)


def start_from(sample: Rows, rows: int, start: Array) -> tuple[Array, float, Array]:
    """A rough estimate, with the value and information to expect there in all the `rows`."""
    return maximise(_Steadied(sample, rows / len(sample)), start, tolerance=0.05)[:3]


@dataclass(frozen=True)
class _Anchored(_OnSample):
    """All the rows' likelihood to second order at `anchor`, and the sample's beyond that."""

    anchor: Array
    gap: Derivatives  # All the rows' value, gradient and information there, less the sample's.

    def evaluate(self, coefficients: Array, information: bool = False) -> Derivatives:
        value, gradient, matrix = self.rows.evaluate(coefficients, information)
        move, bend = coefficients - self.anchor, np.asarray(self.gap.information)
        return Derivatives(
            value + self.gap.value + float(move @ (self.gap.gradient - bend @ move / 2)),
            gradient + self.gap.gradient - bend @ move,
            None if matrix is None else matrix + bend,
        )


@dataclass(frozen=True)
class SampleGuide:
    """Takes the change in curvature along a step from the sample.

    That makes a Newton step ten times as accurate, and lets the last be longer, as the information
    follows it.
    """

    sample: Rows
    slack: Array

    @classmethod
    def of(cls, rows: RowSource, sample: Rows, information: Array) -> "SampleGuide | None":
        """None where the sample is too slight to save a pass, or would cost most of one."""
        share = len(sample) / len(rows)
        is_slight = len(sample) < 16_000 and rows.information_cost >= EAGER_BELOW
        if is_slight or share * rows.information_cost > 0.3:
            return None
        # The sample's error in the information falls with its size, and with its rows behind each
        # column. This leaves standard errors right to about 3e-8.
        behind = information.diagonal() / rows.reach**2 * len(sample) / rows.totals.weight
        return cls(sample, np.sqrt((behind * min(len(sample) / 16_000, 5)).clip(1, 5000)))

    def follow(self, coefficients: Array, point: Derivatives) -> Maximum | None:
        own = self.sample.evaluate(coefficients, True)
        bend = np.asarray(point.information) - own.information
        gap = Derivatives(point.value - own.value, point.gradient - own.gradient, bend)
        try:
            anchored = _Anchored(self.sample, coefficients, gap)
            found = maximise(anchored, coefficients, flat=1e-3, known=point)
        except FitError:
            return None
        return found if found.attained else None
