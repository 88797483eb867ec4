"""The profile likelihood of one standard deviation: its limits, and its test against zero."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import optimize

from oddsmith.arrays import Array
from oddsmith.design.groups import Groups
from oddsmith.distributions import chi_square_tail
from oddsmith.models.mixed.structure import LARGEST_SD, Structure, largest, varying
from oddsmith.solvers.likelihood import Solution
from oddsmith.solvers.newton import Objective, Restricted, cholesky, inverse_root, maximise


class Profile:
    """The term is put first in its grouping, where its standard deviation is a parameter."""

    def __init__(self, solution: Solution, structure: Structure, grouping: int, term: int) -> None:
        rows, finite, part = solution.held, solution.finite, structure.parts[grouping]
        order, own = np.roll(np.arange(len(part.names)), -term), rows.groups[grouping]
        self._best, start = finite.maximum.value, finite.maximum.coefficients.copy()
        root = part.root(start)
        spreads = np.linalg.norm(part.root(inverse_root(finite.maximum.information))[term], axis=1)
        self.estimate = float(np.linalg.norm(root[term]))
        # What moves the rows by about 1. For an intercept far from the data, that is a lot.
        self._unit = math.sqrt(len(rows)) * float(
            np.linalg.norm(np.linalg.pinv(varying(own))[:, term])
        )
        self._stride = min(2 * spreads.max(), max(self.estimate, self._unit / 2))
        if term:
            groups, reach = list(rows.groups), rows.reach.copy()
            groups[grouping] = own = Groups(own.codes, varying(own)[order])
            reach[part.places] = largest(own)[part.triangle[0]]
            rows = replace(rows, groups=tuple(groups), reach=reach)
        root = np.linalg.qr(root[order].T).R.T
        start[part.places] = (root * np.copysign(1, root.diagonal()))[part.triangle]
        separated = solution.separated
        self._objective: Objective = replace(separated.limit, whole=rows) if separated else rows
        self._column, self._fixed = part.places[part.triangle[1] == 0], len(start) - structure.size
        self._starts: dict[float, Array] = {self.estimate: start}
        self._found: dict[float, tuple[float, float]] = {}

    def test(self) -> tuple[float, float]:
        """A variance cannot be negative, so the statistic is a mixture of two chi-squares."""
        statistic, count = max(2 * (self._best - self._at(0.0)[0]), 0), len(self._column)
        if statistic < 1e-7:
            return 0.0, 1.0
        return statistic, float(np.nansum(chi_square_tail(statistic, [count - 1, count])) / 2)

    def limits(self, z: float) -> tuple[float, float]:
        """The lower one agrees with the test. With few groups the upper one would be too low, so
        it is from Cox and Reid's adjusted profile, which is akin to REML.
        """
        return self._lower(z), self._upper(z)

    def _lower(self, z: float) -> float:
        def beyond(sd: float) -> float:
            return _root_deviance(self._best, self._at(sd)[0]) - z

        sd, stride = self.estimate, 1.2 * self._stride
        while beyond(further := max(sd - stride, 0)) <= 0:
            if not further:
                return 0.0
            sd, stride = further, 2 * stride
        return float(optimize.brentq(beyond, further, sd, xtol=self._stride / 2000))

    def _upper(self, z: float) -> float:
        def height(sd: float) -> float:
            return self._at(sd)[1]

        tried, stride, most = [self.estimate], 1.2 * self._stride, LARGEST_SD * self._unit
        while height(tried[-1]) > max(map(height, tried)) - z**2 / 2:
            if tried[-1] >= most:
                return math.inf
            tried.append(min(tried[-1] + stride, most))
            stride *= 2
        k = tried.index(max(tried, key=height))
        found = optimize.minimize_scalar(
            lambda sd: -height(sd),
            bounds=(tried[max(k - 1, 0)], tried[k + 1]),
            options={"xatol": self._stride / 50},
        )
        top = max(found.x, tried[k], key=height)

        def beyond(sd: float) -> float:
            return _root_deviance(height(top), height(sd)) - z

        return float(optimize.brentq(beyond, top, tried[-1], xtol=self._stride / 2000))

    def _at(self, sd: float) -> tuple[float, float]:
        """The best value with this standard deviation, and that less the adjustment."""
        if sd not in self._found:
            self._found[sd] = self._maximised(sd)
        return self._found[sd]

    def _maximised(self, sd: float) -> tuple[float, float]:
        start, fixed = self._start(sd), self._fixed
        is_free = np.ones(len(start), dtype=bool)
        is_free[self._column[:1] if sd else self._column] = False  # Zero has no correlations.
        origin = np.zeros(len(start))
        origin[self._column[0]] = sd
        held = Restricted(self._objective, origin, np.eye(len(start))[:, is_free])
        found = maximise(held, start[is_free], flat=1e-6, tolerance=1e-3)
        if sd:
            self._starts[sd] = held.expanded(found.coefficients)
        factor = cholesky(found.information[:fixed, :fixed])[0] if fixed else np.eye(1)
        return found.value, found.value - float(np.log(factor.diagonal()).sum())

    def _start(self, sd: float) -> Array:
        near, *others = sorted(self._starts, key=lambda other: abs(other - sd))
        start = self._starts[near].copy()
        if others and abs(sd - near) < abs(sd - others[0]) <= 2 * abs(others[0] - near):
            start += (self._starts[others[0]] - start) * (sd - near) / (others[0] - near)
        # A climb that began with a variance of zero would stay there.
        roots, least = start[self._fixed :], 0.05 / self._objective.reach[self._fixed :]
        roots[:] = np.copysign(np.maximum(np.abs(roots), least), roots)
        return start


def _root_deviance(best: float, value: float) -> float:
    return math.sqrt(2 * max(best - value, 0))
