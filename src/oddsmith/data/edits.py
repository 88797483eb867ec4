"""Noticing edits to data that a fit reads in place, where a copy would cost too much."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from oddsmith.arrays import Array
from oddsmith.data.adapters import library_of
from oddsmith.data.columns import Column, Factor
from oddsmith.errors import DataError
from oddsmith.parallel import in_order

# Columns that a fit has not read are compared in full up to this many cells, and then by a sample.
_CELLS_IN_FULL = 5_000_000
_SAMPLED_ROWS = 2_000


class EditWatch:
    """Checksums of the columns that have been read, and marks of those that may be read later."""

    def __init__(self) -> None:
        self.is_started = False
        self._checksums: dict[int, int] = {}
        self._held: list[Array] = []  # While an array lives, its id is its own.
        self._marks: dict[str, Any] = {}
        self._step = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return EditWatch, ()  # A copy of the data is no longer the user's.

    def start(self, unread: Mapping[str, Any], height: int) -> None:
        if height * len(unread) > _CELLS_IN_FULL:
            self._step = height // _SAMPLED_ROWS | 1
        self._marks = {name: _mark(values, self._step) for name, values in unread.items()}
        self.is_started = True

    def add(self, columns: Iterable[Column]) -> None:
        arrays = [array for array in _memory(columns) if id(array) not in self._checksums]
        self._held += arrays
        self._checksums.update(zip(map(id, arrays), in_order(_checksum, arrays), strict=True))

    def check(self, columns: Iterable[Column]) -> None:
        arrays = [array for array in _memory(columns) if id(array) in self._checksums]
        if list(in_order(_checksum, arrays)) != [self._checksums[id(x)] for x in arrays]:
            raise _edited()

    def check_unread(self, name: str, values: Any) -> None:
        if name in self._marks:
            before, now = self._marks[name], _mark(values, self._step)
            if not (before.equals(now) if hasattr(before, "equals") else before == now):
                raise _edited()


def _edited() -> DataError:
    return DataError("The data were changed in place after the model was fitted: fit it again.")


def _memory(columns: Iterable[Column]) -> list[Array]:
    """The arrays that the user may hold too. Columns that interleave count as their one matrix."""
    found = {}
    for column in columns:
        array = column.codes if isinstance(column, Factor) else column
        if isinstance(array, np.ndarray):
            whole = array.base
            if (
                not array.flags.forc
                and isinstance(whole, np.ndarray)
                and not whole.dtype.hasobject
                and whole.nbytes <= 64 * array.nbytes
            ):
                array = whole
            found[id(array)] = array
    return list(found.values())


def _checksum(array: Array) -> int:
    return xxh3_64_intdigest(array.ravel("K").view(np.uint8).data)


def _mark(values: Any, step: int) -> Any:
    """Something that differs once a library's own column is edited; None if it cannot be."""
    match library_of(values.__class__):
        case "pandas":
            if not isinstance(values.dtype, np.dtype) or values.dtype.hasobject:
                return values.array[::step].copy()
            values = np.asarray(values)
        case "polars":  # Like Arrow, it can share only numbers and times with NumPy.
            kind = str(values.dtype)
            if "128" in kind or not kind.startswith(("Int", "UInt", "Float", "Date", "Duration")):
                return None
            return _checksum((values.gather_every(step) if step > 1 else values).to_numpy())
        case "pyarrow":
            from pyarrow import types

            if not types.is_primitive(values.type):
                return None
            values = values[::step].to_numpy(zero_copy_only=False)
            return None if values.dtype.hasobject else _checksum(values)
    if isinstance(values, np.ma.MaskedArray):
        return _mark(values.data, step), _mark(np.broadcast_to(values.mask, values.shape), step)
    if isinstance(values, np.ndarray) and values.ndim == 1 and not values.dtype.hasobject:
        return _checksum(values[::step])
    try:
        return list(values[::step])
    except (TypeError, KeyError, IndexError):  # It is not a column, as reading it will say.
        return None
