"""Robust errors, with the small-sample factors that R's sandwich package uses by default."""

from collections.abc import Callable
from functools import partial

import numpy as np

from oddsmith.arrays import Array, pick, product
from oddsmith.design.clusters import is_clustered, rough_count, scatter
from oddsmith.design.rows import Rows
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.training import Training
from oddsmith.errors import DataError
from oddsmith.solvers.likelihood import Predictor, Solution


def robust_root(training: AnyTraining, solution: Solution, root: Array) -> Array:
    """A root of the sandwich, given one of the inverse information."""
    if is_clustered(training):
        summing = partial(_cluster_scores, solution.predictor)
        meat, count = scatter(training.total, summing, len(root), rough_count(training))
        if count < 2:
            raise DataError(f"cluster={training.spec.cluster!r} has one value; it needs many.")
        meat *= count / (count - 1)
        if training.spec.family == "gaussian":
            meat *= (training.n - 1) / max(training.n - len(root), 1)
    else:
        meat = training.total(partial(_subject_scatter, solution.predictor), "Robust errors")
    spreads, axes = np.linalg.eigh(root.T @ meat @ root)
    spreads[spreads < 1e-13 * spreads.max(initial=0)] = 0  # Few clusters leave the meat singular.
    return np.asarray(root @ (axes * np.sqrt(spreads)))


def _scores(fit: Predictor, rows: Rows) -> Array:
    residuals = rows.family.residual(rows.linear(fit.coefficients), rows.y)
    return np.asarray(product(residuals, rows.weights))


def _subject_scatter(fit: Predictor, training: Training) -> Array:
    kept, rows = fit.overlap(training.rows)
    squares, counts = _scores(fit, rows) ** 2, pick(training.subjects.counts, kept)
    return rows.matrix.gram(squares if counts is None else squares / counts)


def _cluster_scores(
    fit: Predictor, training: Training
) -> tuple[Array, Callable[[Array, Array, int], Array]]:
    def summed(chosen: Array, members: Array, count: int) -> Array:
        whole = len(chosen) == len(training.rows)
        kept, rows = fit.overlap(training.rows if whole else training.rows.subset(chosen))
        return rows.matrix.group_sums(_scores(fit, rows), members[kept], count)

    return np.asarray(training.subjects.cluster), summed
