"""Parquet files, read a slice of rows and a few columns at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.data.options import ReadOptions
from oddsmith.data.sheet import Sheet
from oddsmith.data.streams.part import Batch, Part
from oddsmith.data.streams.source import Source, batch_rows
from oddsmith.data.streams.stamps import Stamp, check_same_columns
from oddsmith.errors import DataError
from oddsmith.output import matching_files

_WORDS = (pl.String, pl.Categorical, pl.Enum)


class ParquetFiles(Source):
    def __init__(self, paths: Sequence[Path], options: ReadOptions) -> None:
        self._files: list[tuple[Stamp, pl.Schema, int]] = []
        self._groups: dict[Stamp, int] = {}
        for stamp in map(Stamp.of, paths):
            with _scanning(stamp) as table:
                height = table.select(pl.len()).collect().item()
                self._files.append((stamp, table.collect_schema(), height))
        first, usual, _ = self._files[0]
        super().__init__(usual.names(), sum(file[2] for file in self._files), options)
        for stamp, schema, _ in self._files:
            check_same_columns(stamp.name, schema.names(), first.name, self.names)
        for name in self.names:
            dtypes = [schema[name] for _, schema, _ in self._files]
            self.schema[name] = next((x for x in dtypes if x != pl.Null), dtypes[0])

    def batches(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Iterator[Batch]:
        casts = {name: dtype for name in columns if (dtype := self._shared_type(name)) is not None}
        read = partial(_read, names=self.names, columns=columns, casts=casts, options=self.options)
        for stamp, _, height in self._files:
            size = batch_rows(len(columns))
            if height > size and (group := self._group_rows(stamp, columns[0])) < 2 * size:
                size = group * max(round(size / group), 1)
            for start in range(0, max(height, 1), size):
                stop = min(start + size, height)
                yield Batch(stamp.name, stop - start, partial(read, stamp, start, stop))

    def _group_rows(self, stamp: Stamp, column: str) -> int:
        """The rows in a file's first row group. Slices that split groups decode them twice."""
        if stamp not in self._groups:
            with _scanning(stamp) as table:
                start = table.select(pl.selectors.by_name(column)).head(2 * batch_rows(1)).collect()
            self._groups[stamp] = max(start.to_series().chunk_lengths()[0], 1)
        return self._groups[stamp]

    def _shared_type(self, name: str) -> Any:
        """The type that the column must be given, if the files store it in different ways."""
        usual = self.schema[name]
        stored = [(stamp.name, schema[name]) for stamp, schema, _ in self._files]
        others = [(file, dtype) for file, dtype in stored if dtype != usual]
        for file, dtype in others:
            if dtype != pl.Null and _family(dtype) != _family(usual):
                first = next(file for file, dtype in stored if dtype == usual)
                raise DataError(
                    f"{file} stores {name!r} as {dtype}, but {first} stores it as {usual}. Make "
                    "the files alike, or leave one out."
                )
        if not others or (usual.is_numeric() and all(x.is_numeric() for _, x in others)):
            return None
        return pl.String if usual in _WORDS else usual


def fault_among(patterns: Iterable[str]) -> str:
    """What is wrong with these Parquet files, where another library has failed without saying."""
    paths = [Path(name) for pattern in patterns for name in sorted(matching_files(pattern))]
    try:
        if paths:
            files = ParquetFiles(paths, ReadOptions())
            next(files.batches(files.names))
    except DataError as error:
        return f" {error}"
    return ""


def _family(dtype: Any) -> Any:
    return "number" if dtype.is_numeric() else "text" if dtype in _WORDS else dtype.base_type()


@contextmanager
def _scanning(stamp: Stamp) -> Iterator[pl.LazyFrame]:
    with stamp.unchanged() as path:
        try:
            yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise DataError(f"{stamp.name} is damaged or cut short: {reason}") from None


def _read(
    stamp: Stamp,
    start: int,
    stop: int,
    *,
    names: list[str],
    columns: Sequence[str],
    casts: dict[Any, Any],
    options: ReadOptions,
) -> Part:
    with _scanning(stamp) as table:
        body = table.select(pl.selectors.by_name(columns)).slice(start, stop - start).collect()
    body = body.cast(casts) if casts else body
    return Part(Sheet(body, options), names, stop - start, options, start)
