"""One Parquet or Feather file, read a slice of rows at a time."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.errors import DataError
from oddsmith.files import categories
from oddsmith.files.categories import Levels
from oddsmith.files.periods import periods_as_dates
from oddsmith.files.versions import FileVersion

_LONGEST_GROUP = 1 << 20  # Rows; what pyarrow writes.
DAMAGE = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError


@dataclass(frozen=True, eq=False)
class TypedFile(ABC):
    version: FileVersion
    folders: dict[str, pl.Series]  # The columns that its folders' names give, each with one value.

    @abstractmethod
    def _scan(self, path: Path, start: int, stop: int | None) -> pl.LazyFrame: ...

    @abstractmethod
    def slices(self, size: int) -> Iterable[tuple[int, int]]:
        """Of about `size` rows."""

    @abstractmethod
    def is_categorical(self, name: str) -> bool:
        """Whether the column was written as categories whose levels polars does not give."""

    @abstractmethod
    def _declared(self, name: str) -> list[Levels]: ...

    @contextmanager
    def _reading(self) -> Iterator[Path]:
        with self.version.unchanged() as path:
            try:
                yield path
            except DAMAGE as error:
                reason = str(error).partition("\n")[0]
                raise DataError(f"{self.version.name} is damaged or cut short: {reason}") from None

    @contextmanager
    def scanning(self, start: int = 0, stop: int | None = None) -> Iterator[pl.LazyFrame]:
        with self._reading() as path:
            table = self._scan(path, start, stop)
            own = table.collect_schema() if self.folders else ()
            added = [
                pl.lit(x[0], x.dtype).alias(k) for k, x in self.folders.items() if k not in own
            ]
            yield table.with_columns(added) if added else table

    @cached_property
    def schema(self) -> pl.Schema:
        with self.scanning(0, 0) as table:
            return table.collect_schema()

    @cached_property
    def height(self) -> int:
        with self.scanning() as table:
            return int(table.select(pl.len()).collect().item())

    def levels(self, name: str) -> list[Levels]:
        """Those that it declares, or else the values that it has."""
        if isinstance(dtype := self.schema[name], pl.Enum):
            return [Levels(tuple(dtype.categories))]
        if self.is_categorical(name) and name not in self.folders:
            return self._declared(name)
        with self.scanning() as table:
            values = table.select(pl.selectors.by_name(name)).unique().collect().to_series()
        return [Levels(tuple(values.drop_nulls()), self._had_order(name), in_order=False)]

    def _had_order(self, name: str) -> bool:
        return False

    def is_empty(self, name: str) -> bool:
        with self.scanning() as table:
            return not table.select(pl.selectors.by_name(name).count()).collect().item()

    def read(self, columns: Sequence[pl.Expr], start: int, stop: int) -> pl.DataFrame:
        with self.scanning(start, stop) as table:
            return table.select(columns).collect()


class ParquetFile(TypedFile):
    def _scan(self, path: Path, start: int, stop: int | None) -> pl.LazyFrame:
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        return periods_as_dates(table if stop is None else table.slice(start, stop - start))

    def slices(self, size: int) -> Iterable[tuple[int, int]]:
        """One that held parts of two row groups would decode more than it."""
        group = self._group_rows if self.height > size else size
        run = group * max(round(size / group), 1)
        pieces = max(round(run / size), 1)
        starts = (x + run * k // pieces for x in range(0, self.height, run) for k in range(pieces))
        return itertools.pairwise([0, *(x for x in starts if 0 < x < self.height), self.height])

    @cached_property
    def _group_rows(self) -> int:
        """The rows in the first row group, as most writers make them all alike."""
        with self.scanning() as table:
            start = table.select(pl.first()).head(_LONGEST_GROUP).collect()
        return max(start.to_series().chunk_lengths()[0], 1)

    @cached_property
    def _categorical(self) -> dict[str, bool]:
        with self._reading() as path:
            found = categories.parquet_categories(path, self.schema)
        # Folders keep no order, so words in their names are plain text, unless they had one.
        words = {name for name, value in self.folders.items() if value.dtype == pl.String}
        return {name: ordered for name, ordered in found.items() if ordered or name not in words}

    def is_categorical(self, name: str) -> bool:
        return name in self._categorical

    def _had_order(self, name: str) -> bool:
        return self._categorical.get(name, False)

    def _declared(self, name: str) -> list[Levels]:
        with self._reading() as path:
            return categories.parquet_levels(path, name, self._categorical[name])


class FeatherFile(TypedFile):
    """It is read in the record batches in which it was written."""

    def _batches(self, path: Path, wanted: Iterable[int] | None = None) -> Iterator[Any]:
        import pyarrow

        with pyarrow.OSFile(str(path)) as file:
            reader = pyarrow.ipc.open_file(file)
            yield pyarrow.Table.from_batches([], reader.schema)
            for k in range(reader.num_record_batches) if wanted is None else wanted:
                yield pyarrow.Table.from_batches([reader.get_batch(k)])

    @cached_property
    def _contents(self) -> tuple[list[int], dict[str, set[Levels]]]:
        """Where each batch starts and the last one ends, and the dictionaries."""
        edges: list[int] = []
        declared: dict[str, set[Levels]] = {}
        with self._reading() as path:
            for batch in self._batches(path):
                edges.append(sum(edges[-1:]) + len(batch))
                for name, levels in categories.arrow_levels(batch).items():
                    declared.setdefault(name, set()).update(levels)
        return edges, declared

    @cached_property
    def height(self) -> int:
        return self._contents[0][-1]

    def _scan(self, path: Path, start: int, stop: int | None) -> pl.LazyFrame:
        edges = enumerate(self._contents[0][:-1])
        wanted = None if stop is None else [k for k, edge in edges if start <= edge < stop]
        return periods_as_dates(
            pl.concat(map(categories.from_arrow, self._batches(path, wanted))).lazy()
        )

    def slices(self, size: int) -> Iterable[tuple[int, int]]:
        starts = {edge // size: edge for edge in reversed(self._contents[0][:-1])}
        return itertools.pairwise([*sorted({0, *starts.values()}), self.height])

    def is_categorical(self, name: str) -> bool:
        return name in self._contents[1]

    def _declared(self, name: str) -> list[Levels]:
        return list(self._contents[1][name])
