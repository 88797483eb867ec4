"""Sums within clusters, whose rows may be spread over any number of parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.streamed import AnyTraining, Streamed
from oddsmith.design.training import Training

_HELD = 5_000_000  # Numbers held at a time. With more, the clusters take turns, a pass each.

# Given a part, the cluster of each row, and a function that sums rows by the groups it is given.
Summing = Callable[[Any], tuple[Array, Callable[[Array, Array, int], Array]]]


@dataclass(frozen=True)
class _Sums:
    """Runs of clusters and their sums, which are merged once that would halve their size."""

    runs: tuple[tuple[Array, Array], ...]

    def __add__(self, other: _Sums) -> _Sums:
        both = _Sums(self.runs + other.runs)
        due = sum(len(keys) for keys, _ in both.runs) > 2 * len(self.runs[0][0])
        return _Sums((both.merged(),)) if due else both

    def merged(self) -> tuple[Array, Array]:
        if len(self.runs) == 1:
            return self.runs[0]
        keys, places = np.unique(np.concatenate([x for x, _ in self.runs]), return_inverse=True)
        total, start = np.zeros((len(keys), self.runs[0][1].shape[1])), 0
        for _, sums in self.runs:
            total[places[start : start + len(sums)]] += sums
            start += len(sums)
        return keys, total


def scatter(
    total: Callable[..., Any], summing: Summing, width: int, clusters: float
) -> tuple[Array, int]:
    """The sum of the outer products of the clusters' sums, and the number of clusters.

    `total` adds up work over the parts, in which there are about `clusters`.
    """
    turns = math.ceil(clusters * (width + 1) / _HELD) or 1
    products, count = np.zeros((width, width)), 0
    for turn in range(turns):
        found = total(partial(_sums, summing, turn, turns), "Adding up clusters")
        _, sums = found.merged()
        products, count = products + sums.T @ sums, count + len(sums)
    return products, count


def _sums(summing: Summing, turn: int, turns: int, part: Any) -> _Sums:
    clusters, summed = summing(part)
    rows = np.flatnonzero(clusters % turns == turn)
    keys, members = np.unique(clusters[rows], return_inverse=True)
    return _Sums(((keys, summed(rows, members, len(keys))),))


def is_clustered(training: AnyTraining) -> bool:
    found = training.cluster_keys if isinstance(training, Streamed) else training.subjects.cluster
    return found is not None


def rough_count(training: AnyTraining) -> float:
    """Enough to plan memory by; rows that are in memory need no planning."""
    return (
        training.cluster_keys.count
        if isinstance(training, Streamed) and training.cluster_keys
        else 0
    )


def cluster_count(training: AnyTraining) -> int:
    if isinstance(training, Streamed) and training.cluster_keys and training.cluster_keys.is_exact:
        return int(training.cluster_keys.count)
    return scatter(training.total, _nothing_by_cluster, 0, rough_count(training))[1]


def _nothing_by_cluster(training: Training) -> tuple[Array, Callable[[Array, Array, int], Array]]:
    return np.asarray(training.subjects.cluster), lambda _, __, count: np.zeros((count, 0))
