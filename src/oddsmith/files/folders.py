"""The files that a folder or a pattern stands for."""

import glob
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from oddsmith.data.columns import natural_order
from oddsmith.errors import DataError

# Only such a table's log tells which of its files hold today's rows.
_TABLE_LOGS = {
    "_delta_log": ("a Delta", "pl.scan_delta(path)"),
    "metadata/*.metadata.json": ("an Iceberg", "pl.scan_iceberg(path)"),
    ".hoodie": ("a Hudi", "the frame that Hudi's own reader gives"),
}


def files_named(name: str) -> list[Path]:
    """The file of that name, a folder's Parquet files, or the files that match a pattern."""
    if os.path.isfile(name):
        return [Path(name)]
    if os.path.isdir(name):
        found = [path for path in _walk(name) if _is_parquet(path)]
    else:
        root, matches = root_of(name), map(Path, glob.glob(name, recursive=True))
        found = [
            path
            for path in matches
            if path.is_file()
            and path.name not in ("_SUCCESS", "_metadata", "_common_metadata")
            and not any(map(_is_hidden, path.parent.parts[len(root.parts) :]))
        ]
    return sorted(found, key=lambda path: natural_order(str(path)))


def root_of(name: str) -> Path:
    """The folder that was named: for a pattern, its part before any wildcard."""
    if os.path.exists(name):
        return Path(name) if os.path.isdir(name) else Path(name).parent
    return Path(*itertools.takewhile(lambda part: glob.escape(part) == part, Path(name).parts))


def refuse_logged_table(name: str, paths: Sequence[Path]) -> None:
    folders = {path.absolute().parent for path in paths}
    for folder in sorted({above for own in folders for above in (own, *own.parents)}):
        for log, (kind, reader) in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder, include_hidden=True):
                raise DataError(
                    f"{name} has files of {kind} table, {folder}, and they may hold rows that "
                    f"have been deleted. Pass {reader} as the data, or export the table."
                )


def _is_hidden(name: str) -> bool:
    """As pyarrow and Spark have it: unfinished output, logs and checksums."""
    return name.startswith((".", "_"))


def _walk(root: str) -> Iterator[Path]:
    for folder, inner, names in os.walk(root, followlinks=True):
        inner[:] = itertools.filterfalse(_is_hidden, inner)
        yield from (Path(folder, name) for name in names if not _is_hidden(name))


def _is_parquet(path: Path) -> bool:
    """A file that cannot be opened counts, so that reading it says what is wrong."""
    if path.suffix.lower() in (".parquet", ".parq", ".pq"):
        return True
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return True
