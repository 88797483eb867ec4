"""The logistic loss, which several kinds of model and every measure of a risk are built on."""

import numpy as np

from oddsmith.arrays import Array
from oddsmith.parallel import spare

SUREST = 20.0  # A separated fit predicts 0 or 1, and one miss would make the log loss infinite.


def total(values: Array, weights: Array | None) -> Array:
    return np.asarray(values.sum(axis=-1) if weights is None else np.vecdot(values, weights))


def weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else np.multiply(values, weights, out=values)


def logistic_loss(
    log_odds: Array, weights: Array | None, curvature: bool
) -> tuple[Array, Array, Array | None]:
    """The log likelihood, and each row's weighted chance of being wrong and its curvature.

    `log_odds` are those of being wrong, which keep well-predicted rows exact. The next call may
    overwrite the results.
    """
    odds = np.exp(log_odds, out=spare("odds", log_odds.shape))
    inverse_right = np.add(odds, 1, out=spare("inverse", log_odds.shape))
    loss = _sum_of_logs(inverse_right, weights)
    if not np.isfinite(loss).all():
        loss = total(np.logaddexp(0, log_odds), weights)
        odds = np.minimum(odds, 1e300)
        inverse_right = odds + 1
    wrong = weighted(np.divide(odds, inverse_right, out=odds), weights)
    return -loss, wrong, np.divide(wrong, inverse_right, out=inverse_right) if curvature else None


def _sum_of_logs(values: Array, weights: Array | None) -> Array:
    """A logarithm costs as much as twenty products, so take one of each product of eight."""
    eighth = values.shape[-1] // 8
    if weights is not None or values.size < 2000:
        return total(np.log(values), weights)
    products = values[..., : 8 * eighth].reshape(*values.shape[:-1], 8, eighth).prod(axis=-2)
    sums = np.log(products).sum(axis=-1)
    if values.shape[-1] % 8:
        sums += np.log(values[..., 8 * eighth :]).sum(axis=-1)
    return np.asarray(sums)


def binary_losses(log_odds: Array, y: Array) -> dict[str, Array]:
    """Each row's part in the Brier score and the log loss."""
    odds = np.exp(np.clip(log_odds, -SUREST, SUREST) * (1 - 2.0 * y))  # Of being wrong.
    return {"brier": np.square(odds / (1 + odds)), "log_loss": np.log(1 + odds)}
