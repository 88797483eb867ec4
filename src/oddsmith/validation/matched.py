"""How well a model tells the cases from the controls within matched sets."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, coded, or_ones
from oddsmith.frame.subjects import Subjects
from oddsmith.inference.discrimination import Ranking
from oddsmith.logistic import SUREST
from oddsmith.models.kind import Kind

NOTE = (
    "The AUC is the concordance of the pairs of a case and a control in the same set. The log loss "
    "is the conditional one, for each set that has both."
)


class Sets(NamedTuple):
    """By row."""

    codes: Array
    counts: Array

    @classmethod
    def of(cls, subjects: Subjects) -> Sets:
        codes = coded(np.asarray(subjects.cluster))[1]
        return cls(codes, or_ones(subjects.counts, len(codes)))

    def take(self, rows: Array) -> Sets:
        return Sets(self.codes[rows], self.counts[rows])

    def concordance(self, linear: Array, y: Array) -> tuple[Array, Array]:
        """In each set, the pairs of a case and a control that are ranked rightly, and all such."""
        keys = self.codes * np.int64(len(y)) + Ranking.by(linear).of_row
        ranking = Ranking.of(keys, y, self.counts)
        cases, controls = (np.bincount(self.codes, self.counts * x) for x in (y, 1 - y))
        below = ranking.placements()[0][ranking.of_row]
        right = np.bincount(self.codes, self.counts * y * below)
        return right - cases * (np.cumsum(controls) - controls), cases * controls


@np.errstate(invalid="ignore")
def measured(kind: Kind, linear: Array, y: Array, weights: Array, sets: Sets) -> dict[str, float]:
    """A set whose `weights` are twice its counts was drawn twice, and is not one larger set."""
    rows = np.flatnonzero(weights)
    linear, y, sets = linear[rows], y[rows], sets.take(rows)
    right, pairs = sets.concordance(linear, y)
    copies = np.zeros(len(pairs))
    copies[sets.codes] = weights[rows] / sets.counts
    losses = -kind.within_sets(linear, y, sets.counts, sets.codes)[0]
    return {
        "auc": float((copies @ right) / (copies @ pairs)),
        "log_loss": float((copies @ np.minimum(losses, SUREST * pairs)) / (copies @ (pairs > 0))),
    }


def concordance_with_error(linear: Array, y: Array, sets: Sets) -> tuple[float, float, float]:
    """By linearisation over the sets, with its df."""
    right, pairs = sets.concordance(linear, y)
    count = int(np.count_nonzero(pairs))
    value = float(right.sum() / pairs.sum()) if count else math.nan
    if count < 2:
        return value, math.nan, math.inf
    error = np.linalg.norm(right - value * pairs) / pairs.sum() * math.sqrt(count / (count - 1))
    return value, float(error), count - 1
