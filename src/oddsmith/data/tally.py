"""The distribution of a number in bounded memory, whatever the order or split of its rows.

Each distinct value is a cell until there are too many. Then values that agree in their leading
binary digits share one, which keeps their count, mean, variance and range.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, pick

MOST_CELLS = 1 << 18
_NEIGHBOURS = np.arange(-3, 3)  # An estimated quantile is within a cell or two of the true one.


class Points(NamedTuple):
    """Weighted rows that stand for all the rows. `extra` is the mean of a second variable."""

    values: Array
    counts: Array
    extra: Array


class Focus(NamedTuple):
    """The cells of a tally that deserve a second, closer look."""

    shift: int
    cells: Array


@dataclass(frozen=True)
class Tally:
    most: int
    shift: int  # The trailing binary digits that are ignored.
    keys: Array
    # In rows: each cell's count, mean, sum of squares about that, sum of extra, least and greatest.
    sums: Array

    @classmethod
    def of(
        cls,
        values: Array,
        counts: Array | None = None,
        extra: Array | None = None,
        most: int = MOST_CELLS,
        focus: Focus | None = None,
    ) -> Tally:
        """Only finite values count, and with a `focus`, only those within it."""
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            values, counts, extra = values[finite], pick(counts, finite), pick(extra, finite)
        if counts is None and extra is None:
            values = np.sort(values)
            if len(values) > 1000 and values[0] == values[1]:  # Ties are quickest to count now.
                starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
                values, counts = values[starts], np.diff(starts, append=len(values))
        else:
            order = np.argsort(values)
            order = order if counts is None else order[counts[order] > 0]
            values, counts, extra = values[order], pick(counts, order), pick(extra, order)
        values = np.add(values, 0.0, dtype=float)
        keys = _keys(values)
        if focus is not None:
            chosen = _within(keys >> focus.shift, focus.cells)
            keys, values = keys[chosen], values[chosen]
            counts, extra = pick(counts, chosen), pick(extra, chosen)
        sums = np.zeros((6, len(values)))
        sums[0], sums[[1, 4, 5]] = 1 if counts is None else counts, values
        if extra is not None:
            sums[3] = sums[0] * extra
        return _merged(most, 0, keys, sums)

    def __add__(self, other: Tally) -> Tally:
        keys = np.concatenate([self.keys, other.keys])
        order = np.argsort(keys, kind="stable")
        sums = np.hstack([self.sums, other.sums]).take(order, axis=1)
        shift = max(self.shift, other.shift)
        return _merged(self.most, shift, keys[order], sums)

    def near(self, landmarks: Iterable[float]) -> Focus | None:
        """None if the tally is exact already."""
        marks = np.array(list(landmarks), dtype=float)
        if not self.shift or not len(marks):
            return None
        places = np.searchsorted(self.sums[1], marks)[:, None] + _NEIGHBOURS
        return Focus(self.shift, np.unique(self.keys.take(places, mode="clip") >> self.shift))

    def points(self, focus: Focus | None = None, closer: Tally | None = None) -> Points:
        """With the same count, mean, variance and extremes. `closer` is the tally of `focus`."""
        keys, sums = self._with_extremes_apart()
        if focus is not None and closer is not None:
            sums = sums[:, ~np.isin(keys >> focus.shift, focus.cells)]
            sums = np.hstack([sums, closer._with_extremes_apart()[1]])
        counts, means, squares, extra, low, high = sums
        # Two values for each cell, with such counts that they stay within it.
        spread = (squares > 0) & (counts > 1) & (high > low)
        share = (high - means) / np.where(spread, high - low, 1)
        below = np.round(share * counts).clip(1, counts - 1) * spread
        above = counts - below
        gap = np.sqrt(squares * spread / counts / np.maximum(below * above, 1))
        values = np.append(means - gap * above, means + gap * below)
        values = values.clip(low.min(initial=np.inf), high.max(initial=-np.inf))
        counts, extra = np.append(below, above), np.tile(extra / counts, 2)
        return Points(values[counts > 0], counts[counts > 0], extra[counts > 0])

    def _with_extremes_apart(self) -> tuple[Array, Array]:
        sums, ends, apart = self.sums.copy(), [], []
        for end, row in ((0, 4), (-1, 5)) if self.shift else ():
            (count, mean, squares, extra), value = sums[:4, end], sums[row, end]
            if mean != value and count > 1:
                gap, rest = mean - value, count - 1
                squares -= gap**2 * count / rest
                sums[:4, end] = rest, mean + gap / rest, squares, extra * rest / count
                ends.append(end)
                apart.append([1, value, 0, extra / count, value, value])
        keys = np.append(self.keys, self.keys[np.array(ends, dtype=int)])
        return keys, np.hstack([sums, np.reshape(apart, (-1, 6)).T])


def _keys(values: Array) -> Array:
    """Integers in the same order as the numbers."""
    bits = values.view(np.int64)
    return np.asarray(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))


def _within(cells: Array, wanted: Array) -> Array:
    """The positions in sorted `cells` that hold any of `wanted`."""
    runs = map(np.arange, np.searchsorted(cells, wanted), np.searchsorted(cells, wanted, "right"))
    return np.concatenate(list(runs))


def _merged(most: int, shift: int, keys: Array, sums: Array) -> Tally:
    """Join sorted cells, ignoring as few digits as leave no more than `most` of them."""
    changes = (keys[1:] ^ keys[:-1]).view(np.uint64)
    if np.count_nonzero(changes >= 1 << shift) >= most:
        shift = int(np.partition(changes, -most)[-most]).bit_length()
    starts = np.flatnonzero(np.append(True, changes >= 1 << shift))
    if len(starts) >= len(keys):
        return Tally(most, shift, keys, sums)
    counts, means, squares, extra, low, high = sums
    # Measured from its first value, a cell of equal values keeps that value exactly.
    origins = means[starts]
    gaps = means - np.repeat(origins, np.diff(starts, append=len(keys)))
    total, pull, spread, extra = (
        np.add.reduceat(x, starts)
        for x in (counts, counts * gaps, squares + counts * gaps**2, extra)
    )
    ends = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    sums = np.array([total, origins + pull / total, spread - pull**2 / total, extra, *ends])
    return Tally(most, shift, keys[starts], sums)
