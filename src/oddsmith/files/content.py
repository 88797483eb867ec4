"""The bytes of a file, unpacked and decoded only as far as they are needed."""

import codecs
import io
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, NamedTuple

import chardet
from xopen import xopen

from oddsmith import text
from oddsmith.data.options import Caution
from oddsmith.errors import DataError, OddsmithError, OptionError, nearest_hint

_START = 1 << 20
UTF_8 = ("ascii", "utf-8", "utf-8-sig")
_ENCODINGS = (*UTF_8, "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_PACKINGS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype", "content.xml"}


class Unpacked(NamedTuple):
    """`file` is read out of `stored`, and `suffix` is the ending of its own name."""

    file: IO[bytes]
    stored: IO[bytes]
    suffix: str

    @property
    def is_packed(self) -> bool:
        return self.file is not self.stored


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        if str(path) == "-":
            yield io.BytesIO(sys.stdin.buffer.read())
        else:
            # Opened by number, so that its content shows how it is packed, and not its name.
            with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
                yield file if file.seekable() else io.BytesIO(file.read())
    except FileNotFoundError:
        hint = nearest_hint(path.name, (other.name for other in path.parent.glob("*")))
        raise DataError(f"There is no file {path}.{hint}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {path}: {reason}.") from None


@contextmanager
def unpacked(path: Path) -> Iterator[Unpacked]:
    """What a file holds, be it plain, compressed, or the one table in a zip archive."""
    with _opened(path) as stored:
        is_zip = stored.read(4) == b"PK\x03\x04"
        try:
            archive = zipfile.ZipFile(stored) if is_zip else None
            if archive and _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                member = _only_member(archive, path)
                with archive.open(member) as file:
                    yield Unpacked(file, stored, PurePath(member.filename).suffix.lower())
                return
            stored.seek(0)
            name = PurePath(path.stem) if path.suffix.lower() in _PACKINGS else path
            with xopen(stored, "rb", threads=0) as file:
                yield Unpacked(file, stored, name.suffix.lower())
        except (OddsmithError, MemoryError):
            raise
        except Exception as error:  # Each decompressor has error classes of its own.
            raise DataError(f"{path} is damaged, protected or cut short: {error}.") from None


def _only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and not member.filename.startswith("__MACOSX/")
        and not PurePath(member.filename).name.lower().startswith((".", "readme", "licen"))
    ]
    if len(members) != 1:
        held = text.listing((repr(member.filename) for member in members), 5) or "no data"
        raise DataError(f"{path} holds {held}. Unpack it, and name the file to read.")
    return members[0]


class Content:
    """A large plain file stays on disk, where polars reads it faster than from our memory."""

    def __init__(self, path: Path, encoding: str | None, excerpt: bytes | None = None) -> None:
        """An `excerpt` stands in for the whole file."""
        self.path, self._asked = path, encoding
        self.encoding, self.suffix, self.on_disk = encoding, "", False
        if excerpt is None:
            with unpacked(path) as found:
                excerpt, self.suffix = found.file.read(_START), found.suffix
                is_file = os.path.isfile(path) and str(path) != "-"
                self.on_disk = is_file and not found.is_packed and len(excerpt) == _START
                excerpt += b"" if self.on_disk else found.file.read()
        if not self.on_disk:
            self.raw = excerpt
        self.start = excerpt[:_START]

    @cached_property
    def raw(self) -> bytes:
        with _opened(self.path) as file:
            return file.read()

    @cached_property
    def text(self) -> bytes:
        """All of it, as UTF-8."""
        encoding = self._asked or _encoding_of(self.raw)
        try:
            self.encoding = codecs.lookup(encoding).name
            if self.encoding == "ascii" and not self._asked:
                return self.raw
            return self.raw.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            if self._asked:
                raise OptionError(f"The file cannot be read as {encoding}: {error}.") from None
            raise DataError(
                "The file is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its "
                "encoding with encoding= (--encoding)."
            ) from None

    @cached_property
    def opening(self) -> bytes:
        """At least the first lines, as UTF-8. Afterwards `on_disk` holds only for UTF-8 files."""
        lines = self.start[: self.start.rfind(b"\n") + 1]
        self.on_disk = (
            self.on_disk
            and self._asked is None
            and lines.count(b"\n") > 50
            and _encoding_of(lines) in UTF_8
        )
        return lines if self.on_disk else self.text

    @property
    def notes(self) -> list[str]:
        guessed = self.encoding == "cp1252" and self._asked is None
        note = "The file was read as Windows-1252; if its words look wrong, pass encoding=."
        return [Caution(note)] if guessed else []


def _encoding_of(raw: bytes) -> str:
    found = chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"
