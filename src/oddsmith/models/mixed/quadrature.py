"""The likelihood of a model with one random intercept, by adaptive quadrature.

A group's effect is sd * u, for a standard normal u. The points are centred on the mode of u given
the group's rows, and spaced by the curvature there.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.design.rows import Derivatives, Rows
from oddsmith.design.scores import bordered
from oddsmith.errors import FitError
from oddsmith.models.glm.base import GLM, Contributions
from oddsmith.models.kind import Ability
from oddsmith.models.mixed.batches import Batch, batches_of
from oddsmith.models.mixed.structure import LARGEST_SD
from oddsmith.parallel import in_order, spare
from oddsmith.solvers.newton import Maximum, inverse_root, maximise

_LEAST_SD = 1e-10  # At zero itself the gradient could not show that the variance should grow.
_HERMITE_UP_TO = 0.5  # The SD of a group's effect, given its rows, past which it may be skewed.
_NEGLIGIBLE = 19.0  # A fall in the log of the integrand.


class _Peak(NamedTuple):
    """The mode and SD of each group's u, and the rows' linear predictors and curvatures there."""

    mode: Array
    spread: Array
    linear: Array
    curvature: Array


class Quadrature:
    """Without a number of `points`, each batch of groups has as many as its integrals need."""

    def __init__(self, rows: Rows, base: GLM, points: int | None) -> None:
        self._rows, self._base, self._points = rows, base, points
        self._batches = batches_of(rows)
        # Each group's last effect, from which to seek the next.
        self._effects = np.zeros(rows.groups[0].codes.max() + 1)

    def maximum(self, start: Array) -> Maximum:
        return maximise(self._rows, self._improved(start[:-1]))

    def evaluate(self, parameters: Array, information: bool) -> Derivatives:
        if not abs(parameters[-1]) < 2 * LARGEST_SD:  # No step does more than double it.
            raise FitError("The variance between groups has no finite estimate.")
        sd = math.copysign(max(abs(parameters[-1]), _LEAST_SD), parameters[-1])
        work = functools.partial(self._sums, parameters[:-1], sd, information)
        values, gradients, matrices = zip(*in_order(work, self._batches), strict=True)
        value, gradient = math.fsum(values), np.sum(gradients, axis=0)
        value = value if math.isfinite(value) else -math.inf
        if not information:
            return Derivatives(value, gradient)
        matrix = np.sum(matrices, axis=0)
        if self._points and math.isfinite(value):
            matrix = self._by_differences(parameters)
        return Derivatives(value, gradient, _definite(matrix, gradient, sd))

    def modes(self, parameters: Array) -> list[tuple[Array, Array]]:
        sd, count = abs(parameters[-1]), len(self._effects)
        modes, spreads = np.zeros((count, 1)), np.ones((count, 1))
        for batch in self._batches:
            peak = self._peak(batch, _fixed(batch, parameters[:-1]), max(sd, _LEAST_SD), 1e-10)
            modes[batch.codes, 0], spreads[batch.codes, 0] = peak.mode, peak.spread
        return [(sd * modes, sd * spreads)]

    def _improved(self, coefficients: Array) -> Array:
        """A start, from the plain fit's residuals by group."""
        pulls, weights = np.zeros((2, len(self._effects)))
        for batch in self._batches:
            _, excess, curvature = self._at(batch, _fixed(batch, coefficients))
            pulls[batch.codes] = -excess.sum(axis=1)
            weights[batch.codes] = np.asarray(curvature).sum(axis=1)
        variance = 1.0
        for _ in range(5):
            shrink = (1 + variance * weights) ** -2.0
            variance = float((pulls**2 - weights) @ shrink / (weights**2 @ shrink + 1e-300))
            variance = min(max(variance, 0.01), 4)
        self._effects = np.clip(pulls / (weights + 1 / variance), -3, 3)
        if self._base.can(Ability.BINARY):  # Averaging over groups flattens the slopes.
            coefficients = coefficients * math.sqrt(1 + 0.35 * variance)
        return np.append(coefficients, math.sqrt(variance))

    def _at(self, batch: Batch, linear: Array) -> Contributions:
        return self._base.contributions(linear, batch.response, batch.weights, True)

    def _around(self, batch: Batch, fixed: Array, effects: Array) -> Contributions:
        """`effects` are groups, or points by groups."""
        out = spare("linear", effects.shape + fixed.shape[1:])
        return self._at(batch, np.add(fixed, effects[..., None], out=out))

    @np.errstate(all="ignore")
    def _peak(self, batch: Batch, fixed: Array, sd: float, tolerance: float) -> _Peak:
        effects, ones = self._effects[batch.codes], np.ones(fixed.shape[1])
        for _ in range(1000):
            _, excess, curvature = self._around(batch, fixed, effects)
            precision = 1 + sd**2 * (np.asarray(curvature) @ ones)
            step = -(sd**2 * (excess @ ones) + effects) / precision
            # Curvature changes by at most exp(step), so a step this long always climbs.
            effects = effects + np.copysign(np.log1p(np.abs(step)), step)
            if not np.abs(step).max() > tolerance * min(abs(sd), 1):
                break
        self._effects[batch.codes] = np.nan_to_num(effects).clip(-30, 30)
        return _Peak(effects / sd, precision**-0.5, fixed + effects[:, None], np.array(curvature))

    def _rule(self, batch: Batch, fixed: Array, sd: float, peak: _Peak) -> tuple[Array, Array]:
        """Points, and the logs of their weights for an integrand of any shape."""
        width = abs(sd) * peak.spread.max()
        if self._points or not width > _HERMITE_UP_TO:
            return _hermite(self._points or 9 + int(np.nan_to_num(6 * width + 24 * width**2)))

        def heights(points: Array) -> Array:
            u = peak.mode + points[:, None] * peak.spread
            return np.asarray(self._around(batch, fixed, sd * u).value - u**2 / 2)

        # A group with no events has a long tail on one side and a cliff on the other. Even
        # spacing follows that with far fewer points than Gauss-Hermite does.
        reaches = 6.5 * 1.3 ** np.arange(9)
        found = heights(np.concatenate([[0], -reaches, reaches]))
        is_short = (found[1:] > found[0] - _NEGLIGIBLE).any(axis=1).reshape(2, -1)
        low, high = 6.5 * 1.3 ** is_short.sum(axis=1)
        step = 1 / math.hypot(1 / 0.85, width / 0.55)
        points = step * np.arange(-math.ceil(low / step), math.ceil(high / step) + 1)
        return points, np.full(len(points), math.log(step / math.sqrt(2 * math.pi)))

    @np.errstate(all="ignore")
    def _sums(
        self, coefficients: Array, sd: float, information: bool, batch: Batch
    ) -> tuple[float, Array, Array | float]:
        fixed = _fixed(batch, coefficients)
        peak = self._peak(batch, fixed, sd, 1e-10 if self._points else 1e-3)
        points, log_weights = self._rule(batch, fixed, sd, peak)
        u = peak.mode + points[:, None] * peak.spread
        values, excess, curvature = self._around(batch, fixed, sd * u)
        heights = values - u**2 / 2 + log_weights[:, None]
        top = heights.max(axis=0)
        shares = np.exp(heights - top)
        totals = shares.sum(axis=0)
        shares /= totals
        value = float(np.sum(top + np.log(totals * peak.spread)))

        # What the gradient would be if u were known: groups by points by parameters.
        pulls = -excess @ np.ones(excess.shape[-1])
        scores = np.dstack([-(excess.swapaxes(0, 1) @ batch.columns), (u * pulls).T])
        means = shares.T[:, None] @ scores
        gradient = means.sum(axis=(0, 1))
        if self._points:
            slopes = shares * (sd * pulls - u)
            gradient += self._adaptation(batch, sd, peak, slopes.sum(axis=0), points @ slopes)
        if not information:
            return value, gradient, 0.0

        # Louis's formula: the information if u were known, less the variance of that gradient.
        powers = np.stack([shares.T, (shares * u).T, (shares * u**2).T], axis=1)
        bends = (powers @ np.asarray(curvature).swapaxes(0, 1)).swapaxes(0, 1).reshape(3, -1)
        columns = batch.columns.reshape(bends.shape[1], -1)
        square = (columns.T * bends[0]) @ columns
        known = bordered(square, bends[1:2] @ columns, bends[2:].sum(keepdims=True))
        gaps = ((scores - means) * np.sqrt(shares.T)[..., None]).reshape(-1, len(gradient))
        return value, gradient, known - gaps.T @ gaps

    def _adaptation(
        self, batch: Batch, sd: float, peak: _Peak, by_mode: Array, by_spread: Array
    ) -> Array:
        """What the gradient gains as the points move, which is nothing once they are enough."""
        mode, spread, linear, curvature = peak
        pulls = mode / sd
        skew = curvature * self._base.curvature_growth(linear)
        bend, twist = curvature.sum(axis=1), skew.sum(axis=1)
        by_precision = -(by_spread * spread + 1) * spread**2 / 2
        by_slope = (by_mode + by_precision * sd**3 * twist) * spread**2
        per_row = sd**2 * by_precision[:, None] * skew - sd * by_slope[:, None] * curvature
        by_sd = by_slope @ (pulls - sd * mode * bend)
        by_sd += by_precision @ (2 * sd * bend + sd**2 * mode * twist)
        return np.append(np.tensordot(per_row, batch.columns), by_sd)

    def _by_differences(self, parameters: Array) -> Array:
        """With few points, Louis's formula is not the curvature of what is maximised."""
        sizes = 1e-5 / self._rows.reach
        before, after = (
            [self.evaluate(parameters + move, False).gradient for move in np.diag(way * sizes)]
            for way in (-1, 1)
        )
        matrix = np.subtract(before, after) / (2 * sizes[:, None])
        return np.asarray((matrix + matrix.T) / 2)


def _fixed(batch: Batch, coefficients: Array) -> Array:
    linear = batch.columns.reshape(batch.offset.size, -1) @ coefficients
    return np.asarray(linear.reshape(batch.offset.shape) + batch.offset)


@functools.cache
def _hermite(count: int) -> tuple[Array, Array]:
    points, weights = special.roots_hermitenorm(count)
    points, weights = points[weights > 0], weights[weights > 0]
    return points, np.log(weights / weights.sum()) + points**2 / 2


def _definite(information: Array, gradient: Array, sd: float) -> Array:
    """The likelihood is concave in the coefficients, but may not be in the SD.

    There, the curvature is made such that a step doubles or halves the SD, or leaves zero behind.
    """
    if not np.isfinite(information).all():
        return np.eye(len(gradient))
    root = inverse_root(information[:-1, :-1])
    explained = information[-1, :-1] @ root
    slope = gradient[-1] - explained @ (gradient[:-1] @ root)
    longest = max(abs(sd), 0.05) * (1 if slope * sd > 0 else 1.5)
    least = explained @ explained * (1 + 1e-12) + abs(slope) / longest
    information[-1, -1] = max(information[-1, -1], least)
    return information
