"""The most likely random effects, at given parameters."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.rows import Rows
from oddsmith.errors import FitError
from oddsmith.models.glm.base import GLM
from oddsmith.models.mixed.laplace_layout import Layout
from oddsmith.models.mixed.laplace_precision import Loading, Precision

_TOLERANCE = 2e-10
_MOST_STEPS = 200


class _Point(NamedTuple):
    effects: Array
    value: float
    linear: Array
    excess: Array
    curvature: Array


class Mode(NamedTuple):
    effects: Array
    value: float
    linear: Array
    excess: Array
    curvature: Array
    precision: Precision
    posterior: Posterior


class Posterior(NamedTuple):
    """Of the standardised effects u, where the linear predictors are `fixed` + Z u."""

    base: GLM
    rows: Rows
    layout: Layout
    fixed: Array
    loadings: list[Loading]

    def times(self, effects: Array) -> Array:
        """Z u."""
        total = np.zeros(len(self.fixed))
        for span, codes, x in zip(self.layout.spans, self.layout.codes, self.loadings, strict=True):
            own = effects[span]
            total += (x * own).take(codes) if isinstance(x, float) else x * own.take(codes)
        return total

    def sums(self, per_row: Array) -> Array:
        """Z' r."""
        return np.concatenate(
            [
                x * np.bincount(codes, per_row)
                if isinstance(x, float)
                else np.bincount(codes, x * per_row)
                for codes, x in zip(self.layout.codes, self.loadings, strict=True)
            ]
        )

    @np.errstate(all="ignore")
    def mode(self, near: Mode | None) -> Mode:
        """Newton's method, which keeps an old factorisation while its steps shrink fast."""
        point = self._at(np.zeros(sum(self.layout.counts)) if near is None else near.effects)
        if near is not None and not abs(point.value - near.value) < 1:
            origin = self._at(0 * near.effects)
            if not point.value > origin.value:
                point, near = origin, None
        precision, last = None if near is None else near.precision, 1.0
        tolerance = _TOLERANCE / max(1, *(np.abs(x).max() for x in self.loadings))
        last_exact = math.inf
        for _ in range(_MOST_STEPS):
            if not math.isfinite(point.value):
                break
            gradient = -self.sums(point.excess) - point.effects
            if precision is not None:
                step = precision.solve(gradient)
                size = np.abs(step).max()
            if precision is None or not tolerance < size < last / 5:
                precision = Precision(self.layout, self.loadings, point.curvature)
                step = precision.solve(gradient)
                size = np.abs(step).max()
                is_rounding, last_exact = last_exact / 2 < size < 1e5 * tolerance, size
                if size <= 2 * tolerance or is_rounding:
                    # Among large counts, even so short a step changes the gradient.
                    excess = point.excess + point.curvature * self.times(step)
                    point = point._replace(effects=point.effects + step, excess=excess)
                    return Mode(*point, precision, self)
            point, last = self._ascent(point, step, size), size
        raise FitError("The random effects cannot be estimated. Look for extreme values.")

    def _at(self, effects: Array) -> _Point:
        linear = self.times(effects)
        linear += self.fixed
        value, excess, curvature = self.base.contributions(
            linear.copy(), self.rows.response, self.rows.weights, True
        )
        value = value - effects @ effects / 2
        return _Point(effects, float(value), linear, excess.copy(), np.array(curvature))

    def _ascent(self, point: _Point, step: Array, size: float) -> _Point:
        floor = point.value - 1e-12 * abs(point.value)
        while True:
            reached = self._at(point.effects + step)
            if reached.value >= floor or not 1e-7 < size < math.inf:
                return reached
            shrink = min(0.5, 10 / size)
            step, size = step * shrink, size * shrink
