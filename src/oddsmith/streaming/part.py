"""One run of rows from larger data, and the promise of one."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.adapters import to_column
from oddsmith.data.columns import Column
from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.errors import OddsmithError
from oddsmith.files.sheet import Sheet


class Part(Frame):
    """It knows every column's name, but `table` holds only those that were asked for."""

    is_part = True
    origin = ""

    def __init__(
        self, table: Any, names: list[Any], height: int, options: ReadOptions, before: int = 0
    ) -> None:
        super().__init__(table, names, height, options)
        self.table, self._before = table, before
        self._readers: Mapping[str, Callable[[Part, str], Column]] = {}

    def original(self, name: str) -> Any:
        """The library's own column, with text as it was typed."""
        table = self.table.body if isinstance(self.table, Sheet) else self.table
        return table[self._keys[name]]

    def verbatim(self, name: str) -> Column:
        return to_column(name, self.original(name))

    def by_itself(self, name: str) -> Column:
        """The column as it would be typed if these were the only rows."""
        return super()._read(name)

    def beside(self, name: str, labels: Sequence[str]) -> Column:
        """A column of text as it would be typed if it held `labels` too."""
        words = pl.Series(self.original(name)).cast(pl.String)
        body = pl.DataFrame({name: pl.concat([words, pl.Series(labels, dtype=pl.String)])})
        table = replace(self.table, body=body) if isinstance(self.table, Sheet) else body
        return self._interpreted(name, to_column(name, table[name]))[: self.height]

    def read_by(self, readers: Mapping[str, Callable[[Part, str], Column]]) -> Part:
        """With `meanings` for the columns whose type depends on the other parts too."""
        typed = copy.copy(self)
        typed._readers, typed._columns = readers, {}
        return typed

    def row_numbers(self, positions: Array) -> Array:
        numbers = super().row_numbers(positions)
        return numbers + self._before if self._parent is None else numbers

    def name_rows(self, mask: Array) -> str:
        """Other parts may have such rows too, so they are not counted."""
        return re.sub(r"[\d,]+ more$", "more", super().name_rows(mask))

    def _read(self, name: str) -> Column:
        return self._readers.get(name, Part.by_itself)(self, name)


@dataclass(frozen=True)
class Batch:
    """`origin` names the file or partition. `rows` may be an estimate."""

    origin: str
    rows: int
    read: Callable[[], Any]

    def through(self, steps: Iterable[Callable[[Any], Any]]) -> Any:
        with located(self.origin):
            value = self.read()
            if isinstance(value, Part):
                value.origin = self.origin
            for step in steps:
                value = step(value)
        return value


@contextmanager
def located(origin: str) -> Iterator[None]:
    """Makes an error name the place where it arose."""
    try:
        yield
    except OddsmithError as error:
        if origin and origin not in str(error):
            error.args = (f"In {origin}: {error}",)
        raise
