"""The three likelihoods, each with its canonical link."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.parallel import spare


class Contributions(NamedTuple):
    """What a block of rows adds to the likelihood. Rows run along the last axis."""

    value: Array  # The log likelihood, less any part that the coefficients cannot change.
    excess: Array  # Weighted fitted minus observed values.
    curvature: Array | None


class Family(ABC):
    name: str
    title: str
    scale_name: str
    ratio_name = ""

    @abstractmethod
    def link(self, mean: Array) -> Array: ...

    @abstractmethod
    def mean(self, linear: Array) -> Array: ...

    @abstractmethod
    def variance(self, linear: Array) -> Array: ...

    @abstractmethod
    def unit_deviance(self, linear: Array, y: Array) -> Array: ...

    @abstractmethod
    def contributions(
        self, linear: Array, response: Array, weights: Array | None, curvature: bool
    ) -> Contributions:
        """May overwrite `linear` and its last result. `response` comes from that method."""

    def response(self, y: Array) -> Array:
        return y.astype(float, copy=False)

    def residual(self, linear: Array, y: Array) -> Array:
        return np.asarray(y - self.mean(linear))

    def open_side(self, y: Array) -> Array:
        """The way, -1 or 1, in which a row's linear predictor can run off for ever; else 0."""
        return np.zeros(len(y))

    def saturated_value(self, y: Array, weights: Array | None) -> float:
        return 0.0


def _total(values: Array, weights: Array | None) -> Array:
    return np.asarray(values.sum(axis=-1) if weights is None else np.vecdot(values, weights))


def _weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else np.multiply(values, weights, out=values)


class Binomial(Family):
    name, title, scale_name, ratio_name = "binomial", "Logistic regression", "logit", "odds ratio"

    def link(self, mean: Array) -> Array:
        return np.asarray(special.logit(mean))

    def mean(self, linear: Array) -> Array:
        return np.asarray(special.expit(linear))

    def variance(self, linear: Array) -> Array:
        return np.asarray(self.mean(linear) * self.mean(-linear))

    def response(self, y: Array) -> Array:
        """1 for a non-event and -1 for an event: the direction of a wrong prediction."""
        wrong_way = np.multiply(y, -2.0, dtype=float)
        wrong_way += 1
        return np.asarray(wrong_way)

    def residual(self, linear: Array, y: Array) -> Array:
        wrong_way = self.response(y)
        return np.asarray(-wrong_way * self.mean(wrong_way * linear))

    def open_side(self, y: Array) -> Array:
        return -self.response(y)

    def unit_deviance(self, linear: Array, y: Array) -> Array:
        return np.asarray(-2 * special.log_expit(-self.response(y) * linear))

    def contributions(
        self, linear: Array, response: Array, weights: Array | None, curvature: bool
    ) -> Contributions:
        # In terms of the odds of being wrong, which stay exact for well-predicted rows.
        log_odds = np.multiply(linear, response, out=linear)
        odds = np.exp(log_odds, out=spare("odds", linear.shape))
        inverse_right = np.add(odds, 1, out=spare("inverse", linear.shape))
        loss = _sum_of_logs(inverse_right, weights)
        if not np.isfinite(loss).all():
            loss = _total(np.logaddexp(0, log_odds), weights)
            odds = np.minimum(odds, 1e300)
            inverse_right = odds + 1
        wrong = _weighted(np.divide(odds, inverse_right, out=odds), weights)
        spread = np.divide(wrong, inverse_right, out=inverse_right) if curvature else None
        return Contributions(-loss, np.multiply(wrong, response, out=wrong), spread)


def _sum_of_logs(values: Array, weights: Array | None) -> Array:
    """A logarithm costs as much as twenty products, so take one of each product of eight."""
    eighth = values.shape[-1] // 8
    if weights is not None or values.size < 2000:
        return _total(np.log(values), weights)
    products = values[..., : 8 * eighth].reshape(*values.shape[:-1], 8, eighth).prod(axis=-2)
    total = np.log(products).sum(axis=-1)
    if values.shape[-1] % 8:
        total += np.log(values[..., 8 * eighth :]).sum(axis=-1)
    return np.asarray(total)


class Poisson(Family):
    name, title, scale_name, ratio_name = "poisson", "Poisson regression", "log", "rate ratio"

    def link(self, mean: Array) -> Array:
        return np.asarray(np.log(mean))

    def mean(self, linear: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(linear))

    def variance(self, linear: Array) -> Array:
        return self.mean(linear)

    def open_side(self, y: Array) -> Array:
        return np.where(y == 0, -1.0, 0.0)

    def saturated_value(self, y: Array, weights: Array | None) -> float:
        return float(_total(special.xlogy(y, y) - y, weights))

    def unit_deviance(self, linear: Array, y: Array) -> Array:
        return np.asarray(2 * np.maximum(special.kl_div(y, self.mean(linear)), 0))

    def contributions(
        self, linear: Array, response: Array, weights: Array | None, curvature: bool
    ) -> Contributions:
        mean = np.exp(linear, out=spare("odds", linear.shape))
        value = _total(response * linear - mean, weights)
        excess = _weighted(np.subtract(mean, response, out=linear), weights)
        return Contributions(value, excess, _weighted(mean, weights) if curvature else None)


class Gaussian(Family):
    name, title, scale_name = "gaussian", "Linear regression", "mean"

    def link(self, mean: Array) -> Array:
        return mean

    def mean(self, linear: Array) -> Array:
        return linear

    def variance(self, linear: Array) -> Array:
        return np.ones_like(linear)

    def unit_deviance(self, linear: Array, y: Array) -> Array:
        return np.asarray(np.square(y - linear))

    def contributions(
        self, linear: Array, response: Array, weights: Array | None, curvature: bool
    ) -> Contributions:
        error = np.subtract(linear, response, out=linear)
        value = -0.5 * _total(np.square(error), weights)
        spread = _weighted(np.ones_like(error), weights) if curvature else None
        return Contributions(value, _weighted(error, weights), spread)


FAMILIES: dict[str, Family] = {
    family.name: family for family in (Binomial(), Poisson(), Gaussian())
}
