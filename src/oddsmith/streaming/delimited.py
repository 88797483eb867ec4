"""CSV files, cut between records into stretches that are each parsed as a whole file is."""

import contextlib
import io
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith import limits, text
from oddsmith.data.columns import Factor
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError
from oddsmith.files import delimited, layout, stray_rows
from oddsmith.files.content import UTF_8, Content, unpacked
from oddsmith.files.delimited import Dialect
from oddsmith.files.sheet import Sheet
from oddsmith.files.versions import FileVersion, check_same_columns
from oddsmith.progress import progress
from oddsmith.streaming.part import Batch, Part, located
from oddsmith.streaming.source import Batched

_OPENING = 1 << 20
_LONGEST_RECORD = 1 << 20  # Past this, a quotation mark is taken to be a stray one.


class _Place(NamedTuple):
    """What comes before a stretch of a file, and how much the stretch holds."""

    start: int
    size: int
    lines_before: int
    rows_before: int
    rows: int
    last: bool


@dataclass(frozen=True, eq=False)
class _File:
    """`encoding` is set if the text must be converted before it can be cut at line feeds."""

    version: FileVersion
    dialect: Dialect
    packed: bool
    encoding: str | None
    rows: int

    @classmethod
    def of(cls, path: Path, options: ReadOptions) -> "_File":
        version = FileVersion.of(path)
        with version.unchanged(), unpacked(path) as found:
            packed, start = found.is_packed, found.file.read(_OPENING)
            # A decompressor reads ahead, so a longer sample shows better how tightly it is packed.
            sampled = len(start) + (len(found.file.read(8 * _OPENING)) if packed else 0)
            size = version.size * sampled / max(found.stored.tell(), 1)
        share = max(len(start), 1) / max(size, 1)
        with located(version.name):
            whole = _whole_lines(start) if len(start) == _OPENING else start
            content = Content(path, options.encoding, whole)
            dialect = delimited.find_dialect(content.text, options)
        plain = content.encoding in (*UTF_8, "cp1252") and b"\n" in start
        lines = content.text.count(b"\n") or content.text.count(b"\r")
        dialect = replace(dialect, notes=[*dialect.notes, *content.notes])
        encoding = "utf-8" if content.encoding == "ascii" else content.encoding  # As yet.
        return cls(version, dialect, packed, None if plain else encoding, int(lines / share))

    def stretches(self) -> Iterator[tuple[_Place, Callable[[], bytes]]]:
        if self.packed or self.encoding:
            return ((place, partial(bytes, content)) for place, content in self._cut())
        return ((place, partial(_read_at, self.version, place)) for place in self._places)

    @cached_property
    def _places(self) -> list[_Place]:
        places = []
        with progress(f"Finding the rows of {self.version.name}", self.version.size) as advance:
            for place, _ in self._cut():
                places.append(place)
                advance(place.size)
        return places

    def _cut(self) -> Iterator[tuple[_Place, bytes]]:
        size = limits.CELLS_IN_BATCH * 6
        with self.version.unchanged() as path, unpacked(path) as raw:
            file: IO[Any] = io.TextIOWrapper(raw.file, self.encoding) if self.encoding else raw.file

            def read(count: int) -> bytes:
                return bytes(file.read(count).encode() if self.encoding else file.read(count))

            start = sum(map(len, itertools.islice(file, self.dialect.skip)))
            lines, rows, pending, last = self.dialect.skip, 0, b"", False
            while not last:
                pending += read(size)
                # Looking ahead keeps the last stretch long enough to show a row of totals.
                following = read(size // 100)
                last = len(following) < size // 100
                content = pending + following if last else pending
                ends = _record_ends(content)
                length = len(content) if last else int(ends[-1]) if len(ends) else 0
                content, pending = content[:length], content[length:] + following
                if length or last:
                    yield _Place(start, length, lines, rows, len(ends), last), content
                start, lines, rows = start + length, lines + content.count(b"\n"), rows + len(ends)


class DelimitedFiles(Batched):
    """`keep_empty` keeps the rows whose cells are all empty."""

    is_text = True

    def __init__(self, paths: Sequence[Path], options: ReadOptions, keep_empty: bool) -> None:
        self._files, self._keep_empty = [_File.of(path, options) for path in paths], keep_empty
        first = self._files[0]
        super().__init__(first.dialect.names, sum(x.rows for x in self._files), options)
        for file in self._files:
            check_same_columns(
                file.version.name, file.dialect.names, first.version.name, self.names
            )
        marks = {file.dialect.decimal: file.version.name for file in self._files}
        if {".", ","} <= marks.keys():
            raise DataError(
                f"{marks[',']} has decimal commas, but {marks['.']} has decimal points. Make the "
                "files alike."
            )
        self.decimal: str | None = next((mark for mark in (".", ",", "?") if mark in marks), None)
        self.notes = list(dict.fromkeys(x for file in self._files for x in file.dialect.notes))
        if options.skip_rows:
            skipped = len(set(options.skip_rows)) * len(paths)
            self.notes.append(f"{text.counted(skipped, 'row')} skipped, as asked.")
        self.is_seekable = not any(file.packed or file.encoding for file in self._files)

    def sheet(self, body: pl.DataFrame) -> Sheet:
        dialect = replace(self._files[0].dialect, decimal=self.decimal, notes=self.notes)
        return dialect.sheet(body, self.options)

    def labelled(self, name: str, labels: Factor) -> Sheet:
        return self.sheet(
            pl.Series(name, [*labels.levels, None], pl.String).gather(labels.codes).to_frame()
        )

    def batches(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Iterator[Batch]:
        for file in self._files:
            numeric = {k: v for k, v in file.dialect.numeric.items() if k not in as_text}
            dialect = replace(file.dialect, numeric=numeric, decimal=self.decimal)
            reader = _Reader(dialect, self.names, columns, self.options, self._keep_empty)
            for place, read in file.stretches():
                yield Batch(file.version.name, place.rows, partial(reader.part, place, read))


@dataclass(frozen=True)
class _Reader:
    dialect: Dialect
    names: list[str]
    columns: Sequence[str]
    options: ReadOptions
    keep_empty: bool

    def part(self, place: _Place, read: Callable[[], bytes]) -> Part:
        content = read()
        # Units and totals lie at a file's ends, and show only when every column is read.
        inner = place.rows_before and not place.last
        body = self._wanted_columns(content) if inner else None
        body = self._all_columns(content, place) if body is None else body
        sheet = self.dialect.sheet(body.select(pl.selectors.by_name(self.columns)), self.options)
        return Part(sheet, self.names, body.height, self.options, place.rows_before)

    def _wanted_columns(self, content: bytes) -> pl.DataFrame | None:
        """None unless every line is plainly whole."""
        dialect, codes = self.dialect, np.frombuffer(content, np.uint8)
        marks, ends = (np.flatnonzero(codes == ord(x)) for x in (dialect.separator, "\n"))
        by_line = np.diff(np.searchsorted(marks, ends), prepend=0)
        if dialect.regular and (by_line == len(dialect.names) - 1).all():
            with contextlib.suppress(pl.exceptions.PolarsError, OSError):
                body = delimited.polars_csv(content, replace(dialect, skip=0), self.columns)
                if body.height == len(ends) and stray_rows.blank_rows(body) is None:
                    return body
        return None

    def _all_columns(self, content: bytes, place: _Place) -> pl.DataFrame:
        dialect = self.dialect
        tail = content[content.rfind(b"\n") + 1 :].strip()
        lone = dialect.separator.encode() not in tail and len(dialect.names) > 1
        if lone and layout.is_numeral(tail.decode("latin-1")):
            raise DataError("The last line has only one cell: the file was cut short.")
        # A blank line stands in for the header, so that none of the stretch's own is passed over.
        excerpt = Content(Path(), None, b"\n" + content)
        body = delimited.parse(
            excerpt, replace(dialect, skip=1), self.keep_empty, place.lines_before - 1, place.last
        )
        return stray_rows.rows_of_stretch(
            body, self.options, self.keep_empty, place.rows_before, place.last
        )[0]


def _read_at(version: FileVersion, place: _Place) -> bytes:
    with version.unchanged() as path, path.open("rb") as file:
        file.seek(place.start)
        return file.read(place.size)


def _whole_lines(start: bytes) -> bytes:
    """Cut so as to split no character, in UTF-16 as in any encoding that extends ASCII."""
    end = max(start.rfind(b"\n"), start.rfind(b"\r"), 0) + 1
    return start[: end + (end % 2 if b"\0" in start[:400] else 0)]


def _record_ends(content: bytes) -> Any:
    """The position after each line feed that is not within quotation marks."""
    codes = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(codes == ord("\n")) + 1
    if b'"' not in content:
        return ends
    outside = ends[np.searchsorted(np.flatnonzero(codes == ord('"')), ends) % 2 == 0]
    unclosed = len(content) - (outside[-1] if len(outside) else 0)
    return ends if unclosed > _LONGEST_RECORD else outside
