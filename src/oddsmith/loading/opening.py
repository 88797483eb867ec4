"""From whatever a user passes as data to a frame in memory, or to a source of batches."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oddsmith import limits, text
from oddsmith.data.adapters import library_of
from oddsmith.data.frame import Frame, in_memory
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError, OptionError
from oddsmith.files.folders import files_named, refuse_logged_table, root_of
from oddsmith.output import protect

if TYPE_CHECKING:
    from oddsmith.streaming.source import Source


def as_frame(data: Any, options: ReadOptions | None = None, what: str = "This") -> Frame:
    """For work that needs all the rows at once. `what` names it, should they be too many."""
    opened = open_data(data, options or ReadOptions())
    return opened if isinstance(opened, Frame) else opened.loaded(opened.names, what)


def open_data(
    data: Any, options: ReadOptions, scheduler: Any = None, trained: ReadOptions | None = None
) -> Frame | Source:
    """`trained` is how a model's own data were read, when these are new data for it.

    New data keep their rows of empty cells, since results go one to a row.
    """
    if isinstance(data, Frame) and scheduler is None:
        return data
    if trained is not None:
        options = options.following(trained)
    source = open_source(data, options, scheduler, trained)
    if source is not None:
        return source
    if not isinstance(data, str | os.PathLike):
        return in_memory(data, options)
    from oddsmith.files import formats

    return formats.frame_of(formats.read_sheet(data, options, trained))


def open_source(
    data: Any, options: ReadOptions, scheduler: Any = None, trained: ReadOptions | None = None
) -> Source | None:
    """None for data that are simply held, or read whole."""
    asked = bool(options.stream) or scheduler is not None
    source = _source(data, options, asked, trained)
    is_absent = isinstance(data, str | os.PathLike) and not os.path.exists(data) and data != "-"
    if source is None and asked and not is_absent:
        raise OptionError(
            "stream= and scheduler= apply to Parquet, Feather and CSV files, a polars LazyFrame "
            "and a Dask DataFrame."
        )
    if source is not None and scheduler is not None:
        from oddsmith.streaming.workers import connect

        source.scheduler = connect(scheduler)
    return source


def _source(
    data: Any, options: ReadOptions, asked: bool, trained: ReadOptions | None
) -> Source | None:
    library = library_of(data.__class__)
    if library == "oddsmith" and hasattr(data, "streams"):  # A command has opened it already.
        source: Source = data
        return source
    if library == "polars" and hasattr(data, "collect"):
        from oddsmith.streaming.lazy import Query

        return Query(data, options)
    if library == "dask" and hasattr(data, "columns"):
        from oddsmith.streaming.dask_frame import DaskFrame

        return DaskFrame(data, options)
    if not isinstance(data, str | os.PathLike) or not (paths := paths_of(data)):
        return None
    alone = paths == [Path(data).expanduser()]
    return _files(str(data), paths, alone and not asked, options, trained)


def paths_of(name: str | os.PathLike[str]) -> list[Path]:
    path = os.path.expanduser(name)
    found = files_named(path)
    if not found and not os.path.exists(path) and {"*", "?"} & set(str(path)):
        raise DataError(f"No file matches {name}.")
    if not found and os.path.isdir(path):
        pattern = os.path.join(name, "*.csv")
        raise DataError(
            f"{name} is a folder with no Parquet files. For CSV files, pass {pattern!r}."
        )
    protect(found)
    return found


def _files(
    title: str,
    paths: Sequence[Path],
    may_read_whole: bool,
    options: ReadOptions,
    trained: ReadOptions | None,
) -> Source | None:
    from oddsmith.files.formats import kind_of_file

    found = [kind_of_file(path) for path in paths]
    kinds = {kind: path for (kind, _), path in zip(found, paths, strict=True)}
    is_packed = any(is_packed for _, is_packed in found)
    packed = kinds.keys() != {".csv"} or is_packed
    is_small = paths[0].stat().st_size * (100 if packed else 2) < limits.CELLS_IN_MEMORY
    if kinds.keys() in ({".parquet"}, {".arrow"}) and not is_packed:
        from oddsmith.files.typed_files import FeatherFile, ParquetFile
        from oddsmith.streaming.parquet import TypedFiles

        if may_read_whole and (is_small or ".arrow" in kinds):
            return None
        name = os.path.expanduser(title)
        if not os.path.isfile(name):
            refuse_logged_table(title, paths)
        kind = FeatherFile if ".arrow" in kinds else ParquetFile
        typed = TypedFiles(paths, options, root_of(name), kind)
        is_modest = typed.rows * len(typed.names) < limits.CELLS_IN_MEMORY / 10
        return None if may_read_whole and is_modest else typed
    if kinds.keys() == {".csv"}:
        if may_read_whole and (is_small or options.stream is False):
            return None
        from oddsmith.streaming.delimited import DelimitedFiles

        source = DelimitedFiles(paths, options, keep_empty=trained is not None)
        if trained is not None and source.decimal in (None, "?"):
            source.decimal = trained.decimal or source.decimal
        return None if may_read_whole and not source.streams(source.names) else source
    if len(paths) == 1:
        return None
    raise DataError(
        f"{title} matches {text.listing(kinds.values())}, but files that are read together must "
        "all be Parquet, all Feather or all CSV."
    )
