"""Climbing a likelihood whose information is dear, and which has saddles where a variance is 0."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.rows import Derivatives
from oddsmith.errors import FitError
from oddsmith.solvers.newton import Maximum, inverse_root

_NUDGE = 1e-4  # The step of a finite difference, in standard errors.
_CLOSE = 1e-7  # The squared length, in standard errors, of a step that can be the last.
_FLAT = 1e-7  # Curvature this far below the guess is rounding.
_MOST_STEPS = 60


class Surface(Protocol):
    width: int  # The number of coefficients, which come before the parameters of the variances.

    def at(self, parameters: Array) -> Derivatives: ...

    def rough_information(self, parameters: Array) -> Array:
        """Cheap, and positive definite."""

    def stride(self, parameters: Array, step: Array) -> float:
        """The length of a step, where 1 is as far as it is wise to go at once."""


class Observed(NamedTuple):
    """The observed information, as its size along each of some conjugate directions."""

    directions: Array
    curvatures: Array  # Those below zero are ways off a saddle.

    @classmethod
    def of(cls, surface: Surface, parameters: Array, gradient: Array) -> Observed:
        """Differences along axes of equal curvature lose nothing to correlated columns."""
        axes = inverse_root(surface.rough_information(parameters))
        nudges = _NUDGE / np.maximum([surface.stride(parameters, axis) for axis in axes.T], 1)
        # Each cross term is found twice, and the shorter nudge has the more rounding.
        trust = nudges[:, None] ** 2 / np.add.outer(nudges**2, nudges**2)

        def differences(sign: int) -> Array:
            changes = [
                (gradient - surface.at(parameters + nudge * axis).gradient) / nudge
                for nudge, axis in zip(sign * nudges, axes.T, strict=True)
            ]
            square = np.array(changes) @ axes * trust
            if not np.isfinite(square).all():
                raise FitError("The information cannot be computed. Look for extreme values.")
            return np.asarray(square + square.T)

        square = differences(1)
        if np.linalg.eigvalsh(square)[0] < 0.2:  # A slight curvature needs central differences.
            square = (square + differences(-1)) / 2
        return cls._resolved(axes, square, surface.width)

    @classmethod
    def _resolved(cls, axes: Array, square: Array, width: int) -> Observed:
        """The coefficients go first, so that mending a saddle leaves their block as it is."""
        own, turns = np.linalg.eigh(square[:width, :width])
        fixed = np.pad(turns, ((0, len(axes) - width), (0, 0)))
        rest = np.eye(len(axes))[:, width:]
        rest -= fixed / np.maximum(np.abs(own), _FLAT) @ (fixed.T @ square @ rest)
        others, turns = np.linalg.eigh(rest.T @ square @ rest)
        return cls(axes @ np.hstack([fixed, rest @ turns]), np.append(own, others))

    @property
    def root(self) -> Array:
        """R, for which R R' is the inverse of the information, once that is made positive."""
        return np.asarray(self.directions / np.sqrt(np.maximum(np.abs(self.curvatures), _FLAT)))

    @property
    def information(self) -> Array:
        inverse = np.linalg.inv(self.root)
        return np.asarray(inverse.T @ inverse)


def climb(surface: Surface, start: Array) -> Maximum:
    """Quasi-Newton steps, until the observed information confirms a maximum."""
    (here, point), before = _approach(surface, start), -np.inf
    for _ in range(_MOST_STEPS):
        observed = Observed.of(surface, here, point.gradient)
        covariance = observed.root @ observed.root.T
        step = covariance @ point.gradient
        gain = float(step @ point.gradient)
        if observed.curvatures.min() < -1e-3 and gain < 1e-2:
            way = observed.directions[:, observed.curvatures.argmin()]
            moved, reached = _ascent(
                surface, here, point, way * np.copysign(1, way @ point.gradient)
            )
            if reached.value > point.value + _CLOSE:
                here, point = _quasi_newton(surface, here + moved, reached, covariance)
                continue
        is_stalled, before = gain < 1e-5 and point.value < before + _CLOSE, point.value
        if is_stalled or _is_last(surface, here, step, gain):
            if surface.stride(here, step) > 0.02:
                # Variances may lie on a level ridge, but coefficients that move are running off.
                step[surface.width :] = 0
                attained = surface.stride(here, step) < 0.02
                return Maximum(here, point.value, observed.information, attained)
            return Maximum(here + step, point.value + gain / 2, observed.information, True)
        here, point = _quasi_newton(surface, here, point, covariance)
    raise FitError(
        "The mixed model did not converge. Look for extreme values, and for random slopes that "
        "the data cannot support."
    )


def _is_last(surface: Surface, here: Array, step: Array, gain: float) -> bool:
    """Whether the information is as good as the same at both ends of a step."""
    return gain < _CLOSE and (gain < _CLOSE / 1e4 or surface.stride(here, step) < 1e-4)


def _approach(surface: Surface, here: Array) -> tuple[Array, Derivatives]:
    """Curvature changes too fast to be learned while the steps are long."""
    point = surface.at(here)
    if not np.isfinite(point.value):
        raise FitError("The mixed model has no likelihood at its start. Look for huge offsets.")
    for _ in range(_MOST_STEPS):
        root = inverse_root(surface.rough_information(here))
        step = root @ (point.gradient @ root)
        if surface.stride(here, step) < 0.1:
            break
        step, reached = _ascent(surface, here, point, step)
        here, point, gain = here + step, reached, reached.value - point.value
        if gain < 1:
            break
    return _quasi_newton(surface, here, point, root @ root.T)


def _quasi_newton(
    surface: Surface, here: Array, point: Derivatives, covariance: Array
) -> tuple[Array, Derivatives]:
    """BFGS, from a guess at the inverse of the information."""
    for _ in range(_MOST_STEPS):
        step = covariance @ point.gradient
        if _is_last(surface, here, 2 * step, 4 * step @ point.gradient):
            break
        step, reached = _ascent(surface, here, point, step)
        change = point.gradient - reached.gradient
        here, point = here + step, reached
        if not (overlap := step @ change) > 0:
            break
        turn = np.eye(len(step)) - np.outer(step, change) / overlap
        covariance = turn @ covariance @ turn.T + np.outer(step, step) / overlap
    return here, point


def _ascent(
    surface: Surface, here: Array, point: Derivatives, step: Array
) -> tuple[Array, Derivatives]:
    step = step / max(surface.stride(here, step), 1)
    for _ in range(30):
        reached = surface.at(here + step)
        if reached.value >= point.value - 1e-13 * abs(point.value) - 1e-9:
            return step, reached
        step = step / 3
    return 0 * step, point
