"""Linear programs over the directions d that misclassify no row: A d >= 0."""

from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.errors import FitError

_SLACK = 1e-9
_POSITIVE = 1e-7


class Cone:
    """Only the constraints that bind are handed to the solver, so any number of rows is cheap."""

    def __init__(self, constraints: Array) -> None:
        lengths = np.linalg.norm(constraints, axis=1, keepdims=True)
        self._rows = constraints / np.where(lengths > 0, lengths, 1)
        self._binding = np.zeros(len(constraints), dtype=bool)
        self._binding[:: max(len(constraints) // 300, 1)] = True

    def strict_rows(self) -> tuple[Array, Array]:
        """The rows that some direction makes positive, and one direction that does so for all."""
        strict = np.zeros(len(self._rows), dtype=bool)
        total = np.zeros(self._rows.shape[1])
        while not strict.all():
            direction = self._furthest(self._rows[~strict].mean(axis=0))
            gained = ~strict & (self._rows @ direction > _POSITIVE)
            if not gained.any():
                break
            strict |= gained
            total += direction
        return strict, total

    def sign(self, contrast: Array, inside: Array) -> float:
        """1 or -1 if `contrast` has that sign throughout the cone, and otherwise NaN."""
        contrast = contrast / np.linalg.norm(contrast)
        sign = 1.0 if contrast @ inside > 0 else -1.0
        if len(contrast) > 1 and -sign * contrast @ self._furthest(-sign * contrast) > _POSITIVE:
            return np.nan
        return sign

    def _furthest(self, objective: Array) -> Array:
        from scipy.optimize import linprog

        objective = objective / (np.abs(objective).max() or 1)
        while True:
            binding = self._rows[self._binding]
            tolerances = {
                "primal_feasibility_tolerance": 1e-10,
                "dual_feasibility_tolerance": 1e-10,
            }
            result: Any = linprog(
                -objective, -binding, np.zeros(len(binding)), bounds=(-1, 1), options=tolerances
            )
            if result.x is None:
                raise FitError(f"Could not decide whether the data are separated: {result.message}")
            margins = self._rows @ result.x
            broken = np.flatnonzero((margins < -_SLACK) & ~self._binding)
            if not len(broken):
                return np.asarray(result.x)
            self._binding[broken[np.argsort(margins[broken])[: 50 + 4 * len(objective)]]] = True
