"""Sums within clusters, whose rows may be spread over any number of parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Array, coded, pick
from oddsmith.design.scores import Scores
from oddsmith.frame.units import Units

_HELD = 5_000_000  # Numbers held at a time. With more, the clusters take turns, a pass each.

Total = Callable[[Callable[[Any], Any], str], Any]  # Adds up work over the parts of some data.


@dataclass(frozen=True)
class KeyedSums:
    """Runs of keys, each with its stratum and its sums. They merge once that would halve them."""

    runs: tuple[tuple[Array, Array, Array], ...]

    @classmethod
    def of(cls, keys: Array, strata: Array | None, scores: Scores) -> KeyedSums:
        distinct, members = coded(keys)
        own = np.zeros(len(distinct), dtype=np.int64)
        if strata is not None:
            own[members] = strata
        return cls(((distinct, own, scores.sums(members, len(distinct))),))

    def __add__(self, other: KeyedSums) -> KeyedSums:
        both = KeyedSums(self.runs + other.runs)
        due = sum(len(run[0]) for run in both.runs) > 2 * len(self.runs[0][0])
        return KeyedSums((both.merged(),)) if due else both

    def merged(self) -> tuple[Array, Array, Array]:
        if len(self.runs) == 1:
            return self.runs[0]
        keys, places = coded(np.concatenate([run[0] for run in self.runs]))
        total, start = np.zeros((len(keys), self.runs[0][2].shape[1])), 0
        strata = np.zeros(len(keys), dtype=np.int64)
        for _, own, sums in self.runs:
            total[places[start : start + len(sums)]] += sums
            strata[places[start : start + len(sums)]] = own
            start += len(sums)
        return keys, strata, total


def cluster_sums(
    total: Total, work: Callable[[Any], tuple[Units, Scores]], size: float
) -> Iterator[tuple[Array, Array]]:
    """Some clusters at a time: the stratum of each, and its sums. `size` is about how many
    numbers that makes in all.
    """
    turns = math.ceil(size / _HELD) or 1
    for turn in range(turns):
        yield total(partial(_sums, work, turn, turns), "Adding up clusters").merged()[1:]


def _sums(
    work: Callable[[Any], tuple[Units, Scores]], turn: int, turns: int, part: Any
) -> KeyedSums:
    units, scores = work(part)
    clusters = np.asarray(units.cluster)
    if turns == 1:
        return KeyedSums.of(clusters, units.stratum, scores)
    rows = np.flatnonzero(clusters % turns == turn)
    return KeyedSums.of(clusters[rows], pick(units.stratum, rows), scores.subset(rows))
