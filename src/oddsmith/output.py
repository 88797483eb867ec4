"""Writing files so that a failure never leaves half of one."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oddsmith.errors import OptionError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft's path, and move the draft onto `path` once it is whole."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OptionError(f"Cannot write {path}: it is not an ordinary file. Name a file.")
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OptionError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def refuse_overwrite(path: PathLike, *inputs: PathLike) -> None:
    target = Path(path).expanduser()
    named = [os.path.expanduser(name) for name in inputs]
    for source in (x for name in named for x in matching_files(name)):
        if target.exists() and target.samefile(source):
            raise OptionError(f"{path} is an input, and would be lost. Name another file to write.")


def matching_files(name: str) -> list[str]:
    """The file of that name, a folder's Parquet files, or the files that match a pattern."""
    if os.path.isfile(name):
        return [name]
    pattern = os.path.join(glob.escape(name), "**", "*.parquet") if os.path.isdir(name) else name
    return list(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
