"""Principal and partial least squares components of collinear columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsmith.arrays import Array, mean_and_sd
from oddsmith.formula.context import Call
from oddsmith.formula.values import Matrix, MisuseError, Value, flag, numeric_column, whole


def _principal(covariance: Array, count: int) -> tuple[Array, Array]:
    vectors = np.linalg.eigh(covariance).eigenvectors[:, ::-1][:, :count]
    largest = np.abs(vectors).round(9).argmax(axis=0)
    vectors = vectors * np.sign(vectors[largest, np.arange(count)])
    return vectors, vectors


def _partial(covariance: Array, with_outcome: Array, count: int) -> tuple[Array, Array]:
    remaining = with_outcome
    weights, loadings = np.zeros((2, len(covariance), count))
    for k in range(count):
        direction = remaining / np.linalg.norm(remaining)
        weights[:, k] = direction - weights @ (loadings.T @ direction)
        spread = covariance @ weights[:, k]
        loadings[:, k] = spread / (weights[:, k] @ spread)
        remaining = remaining - loadings[:, k] * (weights[:, k] @ remaining)
    return weights, loadings


def _components(partial: bool) -> Callable[..., Value]:
    def apply(call: Call, *columns: Value, n: Value = None, scale: Value = True) -> Value:
        if len(columns) < 2:
            raise MisuseError("Name at least two columns, then the components wanted: n = 2.")
        values = np.stack([numeric_column(column) for column in columns])
        count = min(2, len(values) - 1) if n is None else whole(n, "n", 1, len(values))
        state = call.remember(lambda: _learned(call, partial, values, count, flag(scale, "scale")))
        standard = (values - np.c_[state["center"]]) / np.c_[state["scale"]]
        return Matrix.numbered(call.checked(np.array(state["weights"]).T @ standard, *values))

    return apply


def _learned(call: Call, partial: bool, values: Array, count: int, scale: bool) -> dict[str, Any]:
    if partial:
        known, counts, outcome = call.training_with_outcome(values)
    else:
        known, counts = call.training(values)
    means, spreads = np.array([mean_and_sd(column, counts) for column in known]).T
    spreads = np.where(scale & (np.ptp(known, axis=1) > 0), spreads, 1.0)
    standard = (known - means[:, None]) / spreads[:, None]
    weighted = standard if counts is None else standard * counts
    covariance = weighted @ standard.T
    if not np.isfinite(covariance).all() or np.linalg.matrix_rank(covariance) < count:
        raise MisuseError(f"These columns do not have {count} independent components. Lower n.")
    weights, loadings = (
        _partial(covariance, weighted @ outcome, count)
        if partial
        else _principal(covariance, count)
    )
    if not np.isfinite(weights).all():
        raise MisuseError(f"Fewer than {count} components are related to the outcome. Lower n.")
    variances = np.diag(weights.T @ covariance @ weights) * (loadings**2).sum(axis=0)
    arguments = zip(call.node.children, call.node.tags, strict=True)
    return {
        "columns": [child.label for child, tag in arguments if not tag],
        "center": means.tolist(),
        "scale": spreads.tolist(),
        "weights": weights.tolist(),
        "loadings": loadings.tolist(),
        "explained": (variances / np.trace(covariance)).tolist(),
    }


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "pca": _components(partial=False),
    "pls": _components(partial=True),
}
