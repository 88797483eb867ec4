"""polars has no room for units, so the columns that `read` gave out are known by their values."""

import weakref
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.columns import Column

_COMPARED, _TELLING = 200, 10  # Rows; and the distinct values that no other column would share.


class LikelySign(str):
    """Of a frame that was probably made from one that `read` gave out."""


class _Given(NamedTuple):
    frame: weakref.ref[Any]
    name: str
    sign: str
    values: Array  # Distinct, and in order.

    def holds(self, values: Array) -> bool:
        places = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        return bool((self.values[places] == values).all())


_given_out: deque[_Given] = deque(maxlen=500)  # The latest first.


def remember(frame: Any, units: Mapping[str, str]) -> None:
    for name, sign in units.items():
        column = frame[name]
        if column.dtype.is_numeric() and len(values := column.drop_nulls().unique().sort()):
            _given_out.appendleft(_Given(weakref.ref(frame), name, sign, values.to_numpy()))


def recalled(frame_id: int | None, name: str, column: Column) -> str | None:
    """The unit outlives a filter or a new name, but not a conversion, which changes the values."""
    if not _given_out or frame_id is None or not isinstance(column, np.ndarray):
        return None
    sample = column[:: len(column) // _COMPARED + 1]
    sample = np.unique(sample[~np.isnan(sample)])
    found = [given for given in tuple(_given_out) if len(sample) and given.holds(sample)]
    named = [given for given in found if given.name == name]
    for given in named:
        if id(given.frame()) == frame_id:
            return given.sign
    # Any column of counts would fit in a run of whole numbers.
    renamed = [
        x for x in found if len(sample) >= _TELLING and np.ptp(x.values) >= 3 * len(x.values)
    ]
    renamed += [x for x in found if np.count_nonzero(sample % 1) >= _TELLING]
    likeliest = min(named or renamed, key=lambda given: len(given.values), default=None)
    return None if likeliest is None else LikelySign(likeliest.sign)
