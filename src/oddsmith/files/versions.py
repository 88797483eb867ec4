"""Making sure that several files are alike, and that each stays as it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from oddsmith import text
from oddsmith.errors import DataError


@dataclass(frozen=True)
class FileVersion:
    """A file as it was when first opened. `name` is as the user gave it."""

    name: str
    path: Path
    size: int
    changed: int

    @classmethod
    def of(cls, path: Path) -> FileVersion:
        try:
            status = path.stat()
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from None
        return cls(str(path), path.absolute(), status.st_size, status.st_mtime_ns)

    @contextmanager
    def unchanged(self) -> Iterator[Path]:
        """A change explains any error in reading, so it is reported in that error's place."""
        self.check()
        try:
            yield self.path
        except OSError as error:
            raise DataError(f"Cannot read {self.name}: {error.strerror or error}.") from None
        finally:
            self.check()

    def check(self) -> None:
        now = FileVersion.of(self.path)
        if (now.size, now.changed) != (self.size, self.changed):
            raise DataError(
                f"{self.name} has changed since it was first read. Start again once nothing is "
                "writing to it."
            )


def check_same_columns(file: str, names: Sequence[str], first: str, usual: Sequence[str]) -> None:
    differences = [
        f"{verb} {text.listing(map(repr, found), 5)}"
        for verb, found in (
            ("lacks", sorted(set(usual) - set(names))),
            ("adds", sorted(set(names) - set(usual))),
        )
        if found
    ]
    if differences:
        raise DataError(
            f"{file} has other columns than {first}: it {' and '.join(differences)}. Make the "
            "files alike, or leave that one out."
        )
