"""What every kind of large data offers: its columns' names, and parts that hold some of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import polars as pl

from oddsmith import limits
from oddsmith.data.adapters import to_column
from oddsmith.data.columns import Column, Factor
from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.errors import OptionError, needs_memory
from oddsmith.files.sheet import Sheet
from oddsmith.streaming.part import Batch, Part
from oddsmith.streaming.parts import Parts, Stream


def batch_rows(columns: int) -> int:
    return min(max(limits.CELLS_IN_BATCH // max(columns, 1), 1), limits.CELLS_IN_BATCH // 10)


class Source(ABC):
    """`rows` may be an estimate."""

    is_text = False  # In which case a column's type is only a guess from each part.

    def __init__(self, names: list[str], rows: int, options: ReadOptions) -> None:
        self.names, self.rows, self.options = names, rows, options
        self.notes: list[str] = []
        self.scheduler: Any = None

    @abstractmethod
    def parts(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Parts[Part]:
        """At least one part. A text file's columns `as_text` are not parsed as numbers."""

    @abstractmethod
    def _in_memory(self, columns: Sequence[str]) -> Frame: ...

    def streams(self, columns: Sequence[str]) -> bool:
        if self.options.stream is not None:
            return self.options.stream
        cells = self.rows * (len(columns) + 4)
        return self.scheduler is not None or cells > limits.CELLS_IN_MEMORY

    def loaded(self, columns: Sequence[str], what: str) -> Frame:
        """At least `columns` in memory, unless they are to be streamed, which `what` cannot use."""
        if self.streams(columns):
            raise needs_memory(what)
        return self._in_memory(columns)

    def first_reading(self) -> AbstractContextManager[None]:
        """Explains the failures of a library that makes the parts."""
        return nullcontext()

    def sheet(self, body: pl.DataFrame) -> Sheet:
        return Sheet(body, self.options)

    def labelled(self, name: str, labels: Factor) -> Any:
        """A table of one column of text, to be typed as this source's text is."""
        return {name: labels}

    def stored_type(self, name: str) -> Any:
        """The polars type of a column, where the data hold one."""
        return None

    def typed_by_schema(self, name: str) -> Column | None:
        """A column of no rows, if the schema alone tells its kind."""
        dtype = self.stored_type(name)
        if dtype is None or isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Time):
            return None
        if dtype == pl.Int128 or (dtype.is_decimal() and not dtype.scale):  # They may be IDs.
            return None
        return to_column(name, pl.Series(dtype=dtype))


class Batched(Source):
    """A source that oddsmith reads itself."""

    is_seekable = True  # Whether a batch can be read without reading those before it.

    @abstractmethod
    def batches(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Iterable[Batch]: ...

    def parts(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Parts[Part]:
        if self.scheduler is None:
            return Stream(partial(self.batches, as_text=as_text), columns, self.rows)
        if not self.is_seekable:
            raise OptionError(
                "Workers can share out only Parquet files and uncompressed CSV files in UTF-8 or "
                "Windows-1252. Drop scheduler= (--scheduler), or pass a Dask DataFrame."
            )
        from oddsmith.streaming.workers import OnWorkers

        jobs = [(batch.origin, batch.read, ()) for batch in self.batches(columns, as_text)]
        return OnWorkers.reading(jobs, len(columns), self.scheduler)

    def gathered(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Sheet:
        stream: Parts[Part] = Stream(partial(self.batches, as_text=as_text), columns, self.rows)
        bodies = list(stream.each(attrgetter("table.body"), "Reading"))
        mixed = {x for x in columns if len({body[x].dtype == pl.String for body in bodies}) > 1}
        if mixed and self.is_text:
            return self.gathered(columns, {*as_text, *mixed})
        return self.sheet(pl.concat(bodies, how="vertical_relaxed"))

    def another_column(self, name: str) -> pl.DataFrame:
        """For rows that are loaded, a column that was not needed at first."""
        return self.gathered([name]).body

    def _in_memory(self, columns: Sequence[str]) -> Frame:
        table = _Loaded(self, self.gathered(columns or self.names[:1]))
        frame = Frame(table, self.names, table.sheet.body.height, self.options)
        frame.notes, frame.column_notes = tuple(self.notes), table.sheet.column_notes
        return frame


class _Loaded:
    def __init__(self, source: Batched, sheet: Sheet) -> None:
        self._source, self.sheet = source, sheet
        self.units = sheet.units

    def __getitem__(self, name: str) -> pl.Series:
        if name in self.sheet.body.columns:
            return self.sheet[name]
        return replace(self.sheet, body=self._source.another_column(name))[name]
