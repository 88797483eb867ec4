"""Parquet or Feather files as one table, with one type for each column."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError
from oddsmith.files import categories
from oddsmith.files.folders import files_named, root_of
from oddsmith.files.sheet import Sheet
from oddsmith.files.typed_files import ParquetFile, TypedFile
from oddsmith.files.versions import FileVersion, check_same_columns
from oddsmith.streaming.part import Batch, Part
from oddsmith.streaming.source import Batched, batch_rows

_WORDS = (pl.String, pl.Categorical, pl.Enum)
_WHOLE_NUMBER = "^(0|-?[1-9][0-9]{0,17})$"


class TypedFiles(Batched):
    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        root: Path,
        kind: type[TypedFile] = ParquetFile,
    ) -> None:
        """The names of the folders under `root` give columns."""
        self._files = list(map(kind, map(FileVersion.of, paths), _folder_columns(paths, root)))
        self._types: dict[str, Any] = {}
        self._filled: dict[str, list[TypedFile]] = {}
        first = self._files[0]
        super().__init__(first.schema.names(), sum(file.height for file in self._files), options)
        for file in self._files:
            check_same_columns(
                file.version.name, file.schema.names(), first.version.name, self.names
            )

    def stored_type(self, name: str) -> Any:
        if name not in self._types:
            self._types[name] = self._common_type(name)
        return self._types[name]

    def _common_type(self, name: str) -> Any:
        """The type that suits every file. One that has no values in the column has no say."""
        alike = len({_family(file.schema[name]) for file in self._files}) == 1
        filled = [file for file in self._files if alike or not file.is_empty(name)]
        self._filled[name] = filled = filled or self._files[:1]
        first, *others = filled
        usual = first.schema[name]
        for file in others:
            if _family(file.schema[name]) != _family(usual):
                raise DataError(
                    f"{file.version.name} stores {name!r} as {file.schema[name]}, but "
                    f"{first.version.name} stores it as {usual}. Make them alike, or leave one out."
                )
        if any(file.is_categorical(name) or file.schema[name] == pl.Enum for file in filled):
            return categories.common_type(name, (x for file in filled for x in file.levels(name)))
        return _widest({usual, *(file.schema[name] for file in others)})

    def batches(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Iterator[Batch]:
        dtypes = {name: self.stored_type(name) for name in columns}
        blank = {name: set(self._files) - set(self._filled[name]) for name in columns}
        for file in self._files:
            wanted = [
                _column(name, file.schema[name], dtypes[name], file in blank[name])
                for name in columns
            ]
            for start, stop in file.slices(batch_rows(len(columns))):
                read = partial(file.read, wanted, start, stop)
                yield Batch(
                    file.version.name,
                    stop - start,
                    partial(_part, read, self.names, self.options, start),
                )


def _part(read: partial[pl.DataFrame], names: list[str], options: ReadOptions, start: int) -> Part:
    body = read()
    return Part(Sheet(body, options), names, body.height, options, start)


def _column(name: str, stored: Any, dtype: Any, is_blank: bool) -> pl.Expr:
    if is_blank:
        return pl.repeat(None, pl.len(), dtype=dtype).alias(name)
    column = pl.selectors.by_name(name).as_expr()
    if dtype == pl.Enum and stored != dtype:
        return categories.as_levels(column, stored, dtype)
    return column.cast(dtype)


def _family(dtype: Any) -> Any:
    return "number" if dtype.is_numeric() else "text" if dtype in _WORDS else dtype.base_type()


def _widest(dtypes: set[Any]) -> Any:
    """Of types of one family, one that loses nothing of any."""
    if len(dtypes) == 1:
        return dtypes.pop()
    if any(dtype in _WORDS for dtype in dtypes):
        return pl.String
    if any(dtype.is_float() for dtype in dtypes):
        return pl.Float64
    if scales := [dtype.scale for dtype in dtypes if dtype.is_decimal()]:
        return pl.Decimal(38, max(scales))
    if all(dtype.is_integer() for dtype in dtypes):
        return pl.Int128 if dtypes & {pl.UInt64, pl.Int128} else pl.Int64
    return max(dtypes, key=str)


def _folder_columns(paths: Sequence[Path], root: Path) -> list[dict[str, pl.Series]]:
    """For each file, the columns that Spark and pandas keep in folders' names, as in year=2024."""
    folders = (path.parent.parts[len(root.parts) :] for path in paths)
    pairs = ([name.split("=", 1) for name in own if "=" in name] for own in folders)
    values = [{key: unquote(value) for key, value in own} for own in pairs]
    table = pl.DataFrame(values, infer_schema_length=None) if any(values) else pl.DataFrame()
    columns = [column.replace("__HIVE_DEFAULT_PARTITION__", None) for column in table]
    columns = [x.cast(pl.Int64) if x.str.contains(_WHOLE_NUMBER).all() else x for x in columns]
    return [{column.name: column[k : k + 1] for column in columns} for k in range(len(paths))]


def fault_among(patterns: Iterable[str]) -> str:
    """What is wrong with these Parquet files, where another library has failed without saying."""
    patterns = list(patterns)
    paths = [path for pattern in patterns for path in files_named(pattern)]
    try:
        if paths:
            files = TypedFiles(paths, ReadOptions(), root_of(patterns[0]))
            next(files.batches(files.names))
    except DataError as error:
        return f" {error}"
    return ""
