"""One view of any table of data, which converts a column only when it is asked for."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data.adapters import PandasColumns, library_of, to_column
from oddsmith.data.columns import Column, Factor, same_meaning, tidy
from oddsmith.data.labels import cleaned
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError, nearest_hint
from oddsmith.parallel import in_order

# Smaller columns are copied, so that later edits to the user's data cannot reach a fit.
_COPY_UP_TO = 20_000


class Frame:
    """Typed columns over `source`, which gives a library's own column for each of `keys`."""

    is_part = False  # Of larger data, in which case it may well have no usable rows.

    def __init__(self, source: Any, keys: list[Any], height: int, options: ReadOptions) -> None:
        self._source = source
        self._keys = {str(key): key for key in keys}
        self._repeated = set() if len(self._keys) == len(keys) else _repeats(keys)
        self._columns: dict[str, Column] = {}
        self._parent: tuple[Frame, Array] | None = None
        self.height = height
        self.options = options
        self.notes: tuple[str, ...] = ()
        self.column_notes: dict[str, str] = {}
        self.variable_labels: dict[str, str] = {}

    @classmethod
    def of(cls, columns: Mapping[str, Column], height: int) -> Frame:
        """A frame of columns that need no interpreting."""
        frame = cls(None, list(columns), height, ReadOptions())
        frame._columns = dict(columns)
        return frame

    @classmethod
    def header_only(cls, names: Iterable[str]) -> Frame:
        """Enough to parse a formula by."""
        return cls(None, list(names), 0, ReadOptions())

    @property
    def names(self) -> list[str]:
        return list(self._keys)

    def find(self, name: str) -> str | None:
        """The header that `name` means: itself, or the only one that differs in case or spaces."""
        if name in self._keys:
            return name
        for loosen in (tidy, lambda header: tidy(header).casefold()):
            alike = [header for header in self._keys if loosen(header) == loosen(name)]
            if len(alike) == 1:
                return alike[0]
        return None

    def header(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise DataError(self.absence(name))
        return found

    def absence(self, name: str) -> str:
        hint = nearest_hint(name, self._keys)
        return f"The data have no column {name!r}." + (
            hint or f" The columns are {text.listing(map(repr, self._keys), 12)}."
        )

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            header = self.header(name)
            self._columns[name] = self._load(name) if header == name else self[header]
        return self._columns[name]

    def read_ahead(self, names: Iterable[str]) -> None:
        """Convert long columns on every core. Any fault waits until its column is asked for."""

        def read(name: str) -> None:
            with contextlib.suppress(DataError):
                self[name]

        if self.height > 200_000:
            list(
                in_order(read, [name for name in dict.fromkeys(names) if name not in self._columns])
            )

    def take(self, positions: Array) -> Frame:
        taken = copy.copy(self)
        taken._columns, taken._parent, taken.height = {}, (self, positions), len(positions)
        return taken

    def with_column(self, name: str, values: Any) -> Frame:
        column = to_column(name, values)
        if len(column) != self.height:
            raise DataError(f"{name} has {len(column):,} values for {self.height:,} rows of data.")
        wider = copy.copy(self)
        wider._keys = {**self._keys, name: name}
        wider._columns = {**self._columns, name: self._interpreted(name, column)}
        return wider

    @property
    def root(self) -> Frame:
        """The user's data, before any rows were taken from it."""
        return self if self._parent is None else self._parent[0].root

    def row_numbers(self, positions: Array) -> Array:
        """The rows' numbers in the user's data, counted from 1."""
        if self._parent is None:
            return positions + 1
        parent, taken = self._parent
        return parent.row_numbers(taken[positions])

    def name_rows(self, mask: Array) -> str:
        return text.named_rows(self.row_numbers(np.flatnonzero(mask)).tolist())

    def _load(self, name: str) -> Column:
        if self._parent is not None:
            parent, positions = self._parent
            column = parent[name][positions]
            if isinstance(column, Factor) and column.problem:
                # The rows at fault may be among those left behind.
                return cleaned(name, column, self.options, self.row_numbers)
            return column
        if name in self._repeated:
            raise DataError(f"The data have more than one column named {name!r}. Rename one.")
        return self._read(name)

    def _read(self, name: str) -> Column:
        return self._interpreted(name, to_column(name, self._source[self._keys[name]]))

    def _interpreted(self, name: str, column: Column) -> Column:
        if isinstance(column, np.ndarray):
            codes = [same_meaning(word) for word in self.options.missing or ()]
            if codes := [code for code in codes if isinstance(code, float)]:
                return np.where(np.isin(column, codes), np.nan, column)
            return column.copy() if len(column) <= _COPY_UP_TO else column
        if not isinstance(column, Factor) or column.kind == "logical":
            return column
        if len(column) <= _COPY_UP_TO:
            column = replace(column, codes=column.codes.copy())
        result = cleaned(name, column, self.options, self.row_numbers)
        if isinstance(result, np.ndarray):
            self.column_notes[name] = f"{name} holds numbers stored as text; they count as numbers."
            return self._interpreted(name, result)
        return result


def in_memory(data: Any, options: ReadOptions) -> Frame:
    """A frame over pandas, polars or Arrow data, or a dict of arrays."""
    library = library_of(data.__class__)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return Frame(data, data.column_names, data.num_rows, options)
    if library == "polars" and hasattr(data, "columns"):
        return Frame(data.clone(), data.columns, data.height, options)
    if library == "pandas" and hasattr(data, "columns"):
        columns = PandasColumns(data)
        return Frame(columns, columns.names, len(data), options)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        return Frame(dict(data), list(data), _common_length(data), options)
    raise DataError(
        "The data must be a pandas, polars or Dask frame, an Arrow table, a dict of arrays or the "
        f"path of a file, not {type(data).__name__}."
    )


def _common_length(columns: Mapping[Any, Any]) -> int:
    lengths = {}
    for name, values in columns.items():
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise DataError(f"Column {name!r} must be a list or an array, with one value a row.")
        lengths[len(values)] = name
    if len(lengths) > 1:
        sizes = text.listing(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise DataError(f"The columns differ in length: {sizes}.")
    return next(iter(lengths), 0)


def _repeats(keys: list[Any]) -> set[str]:
    names = [str(key) for key in keys]
    return {name for name in names if names.count(name) > 1}
