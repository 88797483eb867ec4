"""The bytes of a file, read and decoded only as far as they are needed."""

import gzip
import os
import sys
import zlib
from functools import cached_property
from pathlib import Path

import charset_normalizer

from oddsmith.errors import DataError, OptionError, nearest_hint

_START = 1 << 20


class Content:
    """A large plain file stays on disk, where polars reads it faster than from our memory."""

    def __init__(self, path: Path, encoding: str | None, excerpt: bytes | None = None) -> None:
        """An `excerpt` stands in for the whole file."""
        self.path, self._asked = path, encoding
        self.encoding = encoding
        if excerpt is not None:
            self.raw = excerpt
        is_file = excerpt is None and os.path.isfile(path) and str(path) != "-"
        self.start = self._read(_START) if is_file else b""
        self.on_disk = len(self.start) == _START and not self.start.startswith(b"\x1f\x8b")
        if not self.on_disk:
            self.start = self.raw[:_START]

    @cached_property
    def raw(self) -> bytes:
        return self._read(-1)

    @cached_property
    def text(self) -> bytes:
        """All of it, as UTF-8."""
        content, self.encoding = _as_utf8(self.raw, self._asked)
        return content

    @cached_property
    def opening(self) -> bytes:
        """At least the first lines, as UTF-8. Afterwards `on_disk` holds only for UTF-8 files."""
        lines = self.start[: self.start.rfind(b"\n") + 1]
        self.on_disk = (
            self.on_disk
            and self._asked is None
            and lines.count(b"\n") > 50
            and b"\0" not in lines
            and _as_utf8(lines, None)[1] == "utf_8"
        )
        return lines if self.on_disk else self.text

    @property
    def notes(self) -> list[str]:
        guessed = self.encoding == "cp1252" and self._asked is None
        note = "The file was read as Windows-1252; if its words look wrong, pass encoding=."
        return [note] * guessed

    def _read(self, size: int) -> bytes:
        try:
            if str(self.path) == "-":
                raw = sys.stdin.buffer.read()
            else:
                with self.path.open("rb") as file:
                    raw = file.read(size)
            return gzip.decompress(raw) if size < 0 and raw.startswith(b"\x1f\x8b") else raw
        except FileNotFoundError:
            hint = nearest_hint(
                self.path.name, (other.name for other in self.path.parent.glob("*"))
            )
            raise DataError(f"There is no file {self.path}.{hint}") from None
        except (OSError, EOFError, ValueError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise DataError(f"Cannot read {self.path}: {reason}.") from None


def _as_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8, and the encoding that it was in."""
    if encoding is not None:
        try:
            return raw.decode(encoding).encode(), encoding
        except (LookupError, UnicodeError) as error:
            raise OptionError(f"The file cannot be read as {encoding}: {error}.") from None
    # Tables are full of symbols, which the library would take for a wrong guess: hence the high
    # threshold, and the precedence for UTF-8, which other text is almost never valid as.
    usual = (
        ["utf_16", "utf_16_le", "utf_16_be"]
        if raw[:400].count(0) > len(raw[:400]) / 8
        else ["utf_8", "cp1252"]
    )
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=usual, threshold=1e3, preemptive_behaviour=False
    )
    match = min(matches, key=lambda found: found.encoding != "utf_8", default=None)
    if match is None:
        raise DataError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its "
            "encoding with encoding= (--encoding)."
        )
    return raw if match.encoding == "utf_8" else str(match).encode(), match.encoding
