"""How well scores rank events above non-events. Ties count one half."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Array


@dataclass(frozen=True)
class Ranking:
    """The events and non-events at each distinct score, from the lowest score up."""

    scores: Array
    events: Array
    others: Array
    of_row: Array

    @classmethod
    def by(cls, scores: Array) -> "Ranking":
        """The order alone, to be `reweighted`."""
        distinct, of_row = np.unique(scores, return_inverse=True)
        return cls(distinct, distinct, distinct, of_row)

    @classmethod
    def of(cls, scores: Array, y: Array, weights: Array | None = None) -> "Ranking":
        return cls.by(scores).reweighted(y, weights)

    def reweighted(self, y: Array, weights: Array | None) -> "Ranking":
        events, others = (x if weights is None else x * weights for x in (y, 1 - y))
        return Ranking(
            self.scores,
            np.bincount(self.of_row, events),
            np.bincount(self.of_row, others),
            self.of_row,
        )

    def by_level(self, y: Array, weights: Array) -> Iterator["Ranking"]:
        """Each level of an ordered outcome as the events, against those below it."""
        for level in range(1, int(y.max(initial=0)) + 1):
            yield self.reweighted(1.0 * (y == level), weights * (y <= level))

    def placements(self) -> tuple[Array, Array]:
        """At each score, the non-events that rank below it, and the events that rank above."""
        below = np.cumsum(self.others) - self.others / 2
        return below, self.events.sum() - np.cumsum(self.events) + self.events / 2

    def concordance(self) -> tuple[float, float]:
        """The pairs of an event and a non-event that are ranked rightly, and all such pairs."""
        passed = self.others.cumsum()
        right = self.events @ passed - self.events @ self.others / 2
        return float(right), float(self.events.sum() * passed[-1:].sum())

    @property
    def auc(self) -> float:
        right, pairs = self.concordance()
        return right / pairs if pairs else np.nan


def auc(scores: Array, y: Array, weights: Array | None = None) -> float:
    return Ranking.of(scores, y, weights).auc
