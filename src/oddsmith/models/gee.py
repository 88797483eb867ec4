"""Generalised estimating equations, with one correlation for any two subjects of a cluster.

That matrix has a closed-form inverse, so everything comes from sums by cluster.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array, or_ones
from oddsmith.design.rows import Rows, RowSource
from oddsmith.design.scores import Scores
from oddsmith.errors import FitError, OptionError
from oddsmith.models.glm.base import GLM
from oddsmith.models.kind import Ability, Choices, Kind
from oddsmith.solvers.likelihood import Solution, solve
from oddsmith.solvers.newton import Maximum, inverse_root

_MOST_STEPS = 200
_INSTEAD = "Drop correlation=: cluster= by itself estimates the same effects."


class _Standardised(NamedTuple):
    """Each row's residual, and the slope of its mean, in standard deviations."""

    residuals: Array
    slopes: Array
    counts: Array
    clusters: Array
    sizes: Array  # Of each cluster, ...
    totals: Array  # ... and the sum of its residuals.

    def correlation(self) -> float:
        """By the method of moments, with no allowance for df, as in R's geepack."""
        pairs, squares = self.sizes @ (self.sizes - 1), self.counts @ self.residuals**2
        if not pairs or not squares or np.count_nonzero(self.sizes) == 1:
            return 0.0
        found = float((self.totals @ self.totals / squares - 1) * self.sizes.sum() / pairs)
        if not -1 / (self.sizes.max() - 1) < found < 1 - 1e-9:
            raise FitError(
                f"The working correlation comes to {found:.3g}, which clusters of up to "
                f"{self.sizes.max():,.0f} cannot have. {_INSTEAD}"
            )
        return found

    def shrinkage(self, correlation: float) -> Array:
        return np.asarray(correlation / (1 + (self.sizes - 1).clip(0) * correlation))

    def pulls(self, correlation: float) -> Array:
        shared = (self.shrinkage(correlation) * self.totals)[self.clusters]
        return np.asarray(self.counts * self.slopes * (self.residuals - shared) / (1 - correlation))

    def information(self, rows: Rows, correlation: float) -> Array:
        weighted = self.counts * self.slopes
        sums = rows.matrix.group_sums(weighted, self.clusters, len(self.sizes))
        shared = sums.T * self.shrinkage(correlation) @ sums
        return np.asarray((rows.matrix.gram(weighted * self.slopes) - shared) / (1 - correlation))


class GEE(GLM):
    """Its class also derives from that of `base`, whose predictions it makes.

    Until it is fitted its correlation is zero, so checks and searches see a clustered GLM.
    """

    base: GLM
    correlation: float
    needs_robust_errors = uses_observed_information = True
    methods = ("ml",)

    @classmethod
    def of(cls, choices: Choices) -> Kind:
        if not isinstance(choices.base, GLM):
            raise OptionError(f"correlation= is for an outcome of one number a row. {_INSTEAD}")
        return _around(choices.base, 0.0)

    def __reduce__(self) -> tuple[Any, ...]:
        return _around, (self.base, self.correlation)

    def _standardised(self, rows: Rows, parameters: Array) -> _Standardised:
        linear, clusters = rows.linear(parameters), rows.groups[0].codes
        counts = or_ones(rows.weights, len(rows))
        weights = None if self.base.uses_observed_information else self.working_weights(linear)
        with np.errstate(all="ignore"):
            _, excess, curvature = self.contributions(linear, rows.response, None, True)
        slopes = np.sqrt(np.maximum(np.asarray(curvature) if weights is None else weights, 1e-300))
        residuals = -excess / slopes
        sizes, totals = (np.bincount(clusters, x) for x in (counts, counts * residuals))
        return _Standardised(residuals, slopes, counts, clusters, sizes, totals)

    def scores(self, rows: Rows, parameters: Array) -> Scores:
        pulls = self._standardised(rows, parameters).pulls(self.correlation)
        return Scores(np.zeros((0, len(rows))), rows.matrix, pulls)

    def information(self, rows: Rows, parameters: Array) -> Array:
        return self._standardised(rows, parameters).information(rows, self.correlation)

    def fit(self, rows: RowSource, method: str) -> Solution:
        """Fisher scoring from the fit of independent rows, which also finds any separation."""
        plain = solve(replace(rows.typical, likelihood=self.base, groups=()))
        working, part = replace(plain.held, groups=rows.typical.groups), plain.finite
        free, origin = part.maximum.coefficients, plain.parameters
        origin, size, root = origin - part.lifted(free), math.inf, np.zeros((0, 0))
        before = size
        for _ in range(_MOST_STEPS):
            own = self._standardised(working, origin + part.lifted(free))
            correlation, is_done = own.correlation(), size < 1e-8
            if is_done or size > min(0.2, before / 4):  # Else the old curvature is serving well.
                information = part.lowered(part.lowered(own.information(working, correlation)).T)
                root = inverse_root(information)
            if is_done:
                break
            step = root @ (
                part.lowered(working.matrix.transposed_times(own.pulls(correlation))) @ root
            )
            before = size
            size = float(np.abs(part.lifted(step) * working.reach).max(initial=0)) / working.unit
            free = free + step / max(size / 2, 1)
        else:
            raise FitError(f"The estimating equations did not settle. {_INSTEAD}")
        value = working.evaluate(origin + part.lifted(free)).value
        maximum = Maximum(free, value, information, True)
        solved = replace(plain, rows=replace(working, likelihood=_around(self.base, correlation)))
        if plain.separated is None:
            return replace(solved, maximum=maximum)
        return replace(solved, separated=replace(plain.separated, maximum=maximum))

    def notes(self, rows: RowSource, solution: Solution) -> list[tuple[str, str]]:
        fitted = solution.rows.likelihood
        assert isinstance(fitted, GEE)
        said = (
            "The estimates solve generalised estimating equations, with an exchangeable working "
            f"correlation of {text.number(fitted.correlation)}."
        )
        return [("variance", said)]

    def log_likelihood(self, rows: RowSource, value: Any) -> Any:
        return math.nan

    def explained(
        self, measures: Mapping[str, Any], rows: RowSource, linear: Callable[[Rows], Array]
    ) -> dict[str, float]:
        return {}


@functools.cache
def _class_around(base: type[GLM]) -> Any:
    return type(GEE.__name__, (GEE, base), {})


def _around(base: GLM, correlation: float) -> GEE:
    kind: GEE = object.__new__(_class_around(type(base)))
    vars(kind).update(vars(base), base=base, correlation=correlation)
    lost = Ability.LEVERAGE | Ability.PENALTY | Ability.DISPERSION | Ability.RETROSPECTIVE
    kind.abilities = base.abilities & ~lost | Ability.GROUPS
    note = "Effects are averaged over the population, and are not those within a cluster."
    kind.labels = replace(base.labels, title=f"{base.labels.title} (GEE)", note=note)
    return kind
