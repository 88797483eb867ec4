"""Writing and reading a model file, with its version and checksum."""

import hashlib
import json
import math
from pathlib import Path
from typing import Any

from oddsmith.errors import ModelFileError, OddsmithError
from oddsmith.model import Model
from oddsmith.output import MODEL, PathLike, write_text
from oddsmith.saving.contents import contents_of, model_from
from oddsmith.saving.migrations import MIGRATIONS
from oddsmith.saving.schema import FORMAT, VERSION, ModelFile
from oddsmith.version import __version__

_NOT_FINITE = "$number"  # JSON has no NaN or infinity, so they are written {"$number": "inf"}.


def save(model: Model, path: PathLike, groups: bool = False) -> None:
    write_text(path, dumps(model, groups), MODEL)


def dumps(model: Model, groups: bool = False) -> str:
    content = _spelt(contents_of(model, groups).model_dump())
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"oddsmith {__version__}",
        "checksum": _checksum(content),
    }
    lines = [
        f" {json.dumps(key)}: {json.dumps(value)}" for key, value in (header | content).items()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load(path: PathLike) -> Model:
    try:
        return loads(Path(path).expanduser().read_bytes(), str(path))
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror}.") from None


def loads(text: str | bytes, name: str = "The model") -> Model:
    """`name` says where `text` came from."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        raise ModelFileError(
            f"{name} is not a saved model, or it was cut short: it is not valid JSON."
        ) from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise ModelFileError(
            f"{name} is not a model that oddsmith saved. Write one with fit.save() or --save."
        )
    version, writer, checksum = (
        content.pop(key, None) for key in ("version", "written_by", "checksum")
    )
    if isinstance(version, int) and version > VERSION:
        raise ModelFileError(
            f"{name} was saved in format version {version} by a newer release ({writer}). This one "
            f"reads up to version {VERSION}: upgrade oddsmith."
        )
    damaged = (
        f"{name} is damaged, or was edited by hand. Restore it, or fit and save the model again."
    )
    if checksum != _checksum(content):
        raise ModelFileError(damaged)
    try:
        content = json.loads(json.dumps(content), object_hook=_restored)
        for older in range(version, VERSION):
            content = MIGRATIONS[older](content)
        return model_from(ModelFile.model_validate(content))
    except (OddsmithError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise ModelFileError(damaged) from error


def _spelt(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else {_NOT_FINITE: str(value)}
    if isinstance(value, dict):
        return {key: _spelt(item) for key, item in value.items()}
    return list(map(_spelt, value)) if isinstance(value, list | tuple) else value


def _restored(mapping: dict[str, Any]) -> Any:
    is_number = mapping.keys() == {_NOT_FINITE} and mapping[_NOT_FINITE] in ("nan", "inf", "-inf")
    return float(mapping[_NOT_FINITE]) if is_number else mapping


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
