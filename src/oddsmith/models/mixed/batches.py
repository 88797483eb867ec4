"""Groups of like size, padded to one length, so that sums by group are matrix products."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.rows import Rows

_ROWS = 13_000  # At every point of a rule, these about fill the cache.
_SMALL = 1_500  # Up to this many, padding costs less than another batch does.
_NOTHING = -300.0  # The offset of a row of padding, which then has no chance of an event.


@dataclass(frozen=True, eq=False)
class Batch:
    """Arrays are groups by rows, and `columns` is groups by rows by columns."""

    codes: Array
    columns: Array
    response: Array
    offset: Array
    weights: Array | None


def batches_of(rows: Rows) -> list[Batch]:
    codes = rows.groups[0].codes
    sizes = np.bincount(codes)
    # Small integers are sorted by counting.
    order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    firsts, by_size = np.cumsum(sizes) - sizes, np.argsort(sizes, kind="stable")
    by_size = by_size[sizes[by_size] > 0]
    matrix = np.ascontiguousarray(rows.matrix.to_array())
    no_event = rows.likelihood.response(np.zeros(1))

    def batch(own: Array) -> Batch:
        places = np.arange(sizes[own[-1]])
        is_real = places < sizes[own, None]
        index = order[firsts[own, None] + places * is_real]
        return Batch(
            own,
            matrix.take(index, axis=0) * is_real[..., None],
            np.where(is_real, rows.response[index], no_event),
            np.where(is_real, 0 if rows.offset is None else rows.offset[index], _NOTHING),
            None if rows.weights is None else rows.weights[index] * is_real,
        )

    return [batch(by_size[span]) for span in _spans(sizes[by_size])]


def _spans(sizes: Array) -> Iterator[slice]:
    """Runs of the ascending `sizes`."""
    start = 0
    while start < len(sizes):
        own = sizes[start : start + _ROWS]
        padded = own * np.arange(1, len(own) + 1)
        fits = (padded <= _SMALL) | ((padded <= _ROWS) & (padded <= 1.3 * np.cumsum(own)))
        count = len(own) if fits.all() else max(int(fits.argmin()), 1)
        yield slice(start, start := start + count)
