"""The AUC with DeLong's standard error."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from oddsmith.arrays import Array, or_ones, product
from oddsmith.design.clusters import scatter
from oddsmith.inference.discrimination import Ranking
from oddsmith.inference.scored import Pooled, Scored

# For non-events and then events: sorted predictions, the pull of a unit of weight at each, and
# the number of subjects.
_Placements = list[tuple[Array, Array, float]]


def delong_parts(scores: Array, y: Array, weights: Array) -> tuple[float, Array]:
    """The AUC, and each subject's placement less the AUC."""
    ranking = Ranking.of(scores, y, weights)
    below, above = ranking.placements()
    return ranking.auc, np.where(y == 1, below[ranking.of_row], above[ranking.of_row]) - ranking.auc


def auc_with_error(scored: Scored) -> tuple[float, float]:
    auc, parts = delong_parts(scored.linear, scored.y, scored.weights)
    pooled = scored.pooled
    if pooled is None or not (pooled.sketch.clusters or pooled.sketch.is_sampled.value):
        return auc, delong_error(scored, parts)
    return auc, _error_by_rows(scored, pooled, parts)


def _error_by_rows(scored: Scored, pooled: Pooled, parts: Array) -> float:
    """Pooling loses clusters and the spread of weights, so each row is placed in a second pass."""
    subjects, tables = scored.subjects, []
    weights = np.asarray(product(subjects.counts, subjects.sampling))
    for rows in (np.flatnonzero(scored.y == 0), np.flatnonzero(scored.y == 1)):
        if not len(rows):
            return math.nan
        rows = rows[np.argsort(scored.linear[rows])]
        size = np.asarray(subjects.counts)[rows].sum()
        tables.append((scored.linear[rows], parts[rows] / weights[rows].sum(), size))
    if pooled.sketch.clusters is None:
        return math.sqrt(pooled.total(partial(_squared_pulls, tables), "DeLong's error"))
    summing = partial(_pulls_by_cluster, tables)
    squares, count = scatter(pooled.total, summing, 1, pooled.sketch.clusters.count)
    return math.sqrt(squares.item() * count / (count - 1)) if count > 1 else math.nan


def _pulls(tables: _Placements, part: Scored) -> Array:
    as_other, as_event = (np.interp(part.linear, scores, pulls) for scores, pulls, _ in tables)
    pulls = np.where(part.y == 1, as_event, as_other)
    return np.asarray(product(pulls, product(part.subjects.counts, part.subjects.sampling)))


@np.errstate(all="ignore")
def _squared_pulls(tables: _Placements, part: Scored) -> float:
    counts, sizes = part.subjects.counts, np.where(part.y == 1, tables[1][2], tables[0][2])
    squares = _pulls(tables, part) ** 2 * sizes / (sizes - 1)
    return float(np.sum(squares if counts is None else squares / counts))


def _pulls_by_cluster(tables: _Placements, part: Scored) -> tuple[Array, Callable[..., Array]]:
    pulls = _pulls(tables, part)

    def summed(rows: Array, members: Array, count: int) -> Array:
        return np.bincount(members, pulls[rows], count)[:, None]

    return np.asarray(part.subjects.cluster), summed


@np.errstate(all="ignore")
def delong_error(scored: Scored, parts: Array) -> float:
    """DeLong's standard error, extended to sampling weights and, as Obuchowski did, to clusters."""
    y, weights, cluster = scored.y, scored.weights, scored.subjects.cluster
    counts = or_ones(scored.subjects.counts, len(y))
    totals = np.where(y == 1, weights @ y, weights @ (1 - y))
    pulls = weights * parts / totals
    if cluster is not None:
        sums = np.bincount(np.unique(cluster, return_inverse=True)[1], pulls)
        return float(np.sqrt(sums @ sums * len(sums) / np.float64(len(sums) - 1)))
    subjects = np.where(y == 1, counts @ y, counts @ (1 - y))
    return float(np.sqrt(np.sum(pulls**2 / counts * subjects / (subjects - 1))))
