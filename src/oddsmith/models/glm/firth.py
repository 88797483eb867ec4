"""Firth's method: the log likelihood plus half the log determinant of the information."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.linalg import lapack

from oddsmith.arrays import Array
from oddsmith.design.rows import Derivatives, Rows
from oddsmith.parallel import in_order
from oddsmith.solvers.likelihood import Solution
from oddsmith.solvers.newton import inverse_root, maximise

_FAR_OUT = 0.15  # A subject's leverage.
_SEARCHED = 5e5  # Rows times columns cubed, past which a search for peaks would take seconds.


@dataclass(frozen=True)
class Firth:
    rows: Rows
    unit: float = 1.0
    information_cost: float = 1.0

    @property
    def reach(self) -> Array:
        return self.rows.reach

    def start(self) -> Array:
        return self.rows.start()

    @cached_property
    def may_have_other_peaks(self) -> bool:
        """The penalty rewards a fit that leaves a far-out row undecided, which can make a peak.

        A rare level's rows carry a coefficient too, but lie no further out than its others.
        """
        matrix = self.rows.matrix
        if all(label in matrix.design.levels for label in matrix.design.right.variables):
            return False
        root = inverse_root(matrix.gram(self.rows.weights))
        return bool(
            matrix.squared_lengths(root).max() > _FAR_OUT
            and len(self.rows) * matrix.width**3 < _SEARCHED
        )

    def evaluate(self, coefficients: Array, information: bool = False) -> Derivatives:
        rows = self.rows
        value, gradient, fisher = rows.evaluate(coefficients, True)
        factor, failed = lapack.dpotrf(fisher, lower=1)
        if failed or fisher is None:
            return Derivatives(-np.inf, gradient, fisher)
        root = lapack.dtrtri(factor, lower=1)[0].T
        fitted = special.expit(rows.linear(coefficients))
        variance = fitted * (1 - fitted)
        weights = variance if rows.weights is None else variance * rows.weights
        leverage = weights * rows.matrix.squared_lengths(root)
        return Derivatives(
            value + float(np.log(factor.diagonal()).sum()),
            gradient + rows.matrix.transposed_times(leverage * (0.5 - fitted)),
            self._curvature(fisher, root, fitted, weights, leverage) if information else None,
        )

    def evaluate_many(self, coefficients: Array) -> tuple[Array, Array]:
        points = list(in_order(self.evaluate, list(coefficients)))
        return np.array([p.value for p in points]), np.array([p.gradient for p in points])

    def _curvature(
        self, fisher: Array, root: Array, fitted: Array, weights: Array, leverage: Array
    ) -> Array:
        """Minus the second derivative, or where that is dear, a steady stand-in."""
        matrix = self.rows.matrix
        variance = fitted * (1 - fitted)
        stand_in = fisher + matrix.gram(leverage * variance)
        if matrix.height * matrix.width**3 > 2e9 or leverage.max() < 0.02:
            return stand_in
        columns = matrix.to_array()
        whitened = columns @ root
        exact = fisher + columns.T @ (columns * (leverage * (3 * variance - 0.5))[:, None])
        tilted = columns * (weights * (1 - 2 * fitted))[:, None]
        for direction in whitened.T:
            derivative = (whitened * direction[:, None]).T @ tilted
            exact += derivative.T @ derivative / 2
        if not lapack.dpotrf(exact, lower=1)[1]:
            return np.asarray(exact)
        # Where the surface curves upwards, going by the size of the curvature still climbs quickly.
        sizes, axes = np.linalg.eigh(root.T @ exact @ root)
        axes = fisher @ root @ axes
        return np.asarray(axes * np.maximum(np.abs(sizes), 1e-3) @ axes.T)


def solve_firth(ordinary: Solution) -> Solution:
    """The Firth fit on the rows and columns of a maximum likelihood fit."""
    rows = ordinary.held
    objective = Firth(rows)
    start = rows.start() if ordinary.separated else ordinary.maximum.coefficients
    maximum = maximise(objective, start, flat=0)
    return Solution(rows, ordinary.basis, maximum, bias_reduced=objective, ordinary=ordinary)
