"""Models as versioned JSON. A file holds no rows of data, and loading one runs no code."""

import hashlib
import json
import math
import re
from dataclasses import fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.design.coding import Design
from oddsmith.design.exclusions import Exclusions
from oddsmith.design.outcome import Outcome
from oddsmith.design.privacy import public_state
from oddsmith.design.spec import Spec
from oddsmith.design.summaries import ANY_NAME, Summary, anonymous
from oddsmith.errors import ModelFileError, OddsmithError
from oddsmith.formula.conventions import CONVENTIONS, Convention
from oddsmith.formula.parser import names_for, parse_expression
from oddsmith.formula.terms import RightSide
from oddsmith.inference.coefficients import notes
from oddsmith.model import Baseline, Cutoff, Estimates, Model, Separation, Statistics
from oddsmith.output import MODEL, PathLike, write_text
from oddsmith.table import Table
from oddsmith.validation.baseline import baseline_of
from oddsmith.version import __version__

FORMAT, VERSION = "oddsmith model", 1
_NOT_FINITE = "$number"  # JSON has no NaN or infinity, so they are written {"$number": "inf"}.


def save(model: Model, path: PathLike) -> None:
    """Write the model to a JSON file, which is replaced only once the new one is whole."""
    write_text(path, dumps(model), MODEL)


def dumps(model: Model) -> str:
    right = model.design.right
    content = _plain(
        {
            "formula": model.formula,
            "estimator": model.estimator,
            "spec": replace(model.spec, event=None if model.spec.event is None else model.event),
            "search": model.search,
            "reading": {k: v for k, v in vars(model.reading).items() if k != "stream"},
            "outcome": {
                "text": model.outcome.node.text,
                "inputs": model.outcome.node.inputs,
                "event": model.event,
                "non_event": model.outcome.non_event,
                "is_proportion": model.outcome.is_proportion,
            },
            "design": {
                "variables": [node.text for node in right.variables.values()],
                "terms": right.terms,
                "intercept": right.intercept,
                "offsets": [node.text for node in right.offsets],
                "levels": model.design.levels,
                "parts": model.design.parts,
                "inputs": model.design.inputs,
                "learned": _learned_in_use(model),
                "columns": model.design.names,
            },
            "estimates": model.estimates,
            "separated": model.separated,
            "cutoff": model.cutoff,
            "statistics": model.statistics,
            "exclusions": model.exclusions,
            "notes": notes(model),
            "caveats": model.caveats,
            "selection": model.selection,
            "path": model.path,
            "summaries": {name: _without_names(model, name) for name in model.summaries},
            "ranges": dict(model.ranges),
            "baseline": baseline_of(model),
        }
    )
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


def _learned_in_use(model: Model) -> dict[str, Any]:
    """A search may have dropped terms, and what they learned goes with them."""
    unused = (
        {part.key for node in model.scope.design.right.variables.values() for part in node.walk()}
        if model.scope
        else set()
    )
    unused -= {
        part.key
        for node in (
            *model.design.right.variables.values(),
            *model.design.right.offsets,
            model.outcome.node,
        )
        for part in node.walk()
    }
    spec, outcome = model.spec, model.outcome
    # What a function learned stays if the filter calls it too, directly or by a derived variable.
    filtering = " ".join([spec.where, *spec.derive.values()]) if spec.where else ""
    unused = {key for key in unused if key.partition("(")[0] not in filtering}
    words = model.formula, spec.where, *spec.derive.values(), outcome.event, outcome.non_event
    learned = public_state(model.design, filter(None, words))
    return {key: state for key, state in learned.items() if key not in unused or key == CONVENTIONS}


def _without_names(model: Model, name: str) -> Summary:
    """A column of names or IDs that an expression reads is not written out."""
    summary = anonymous(model.design, name, model.summaries[name])
    if name in model.design.levels or not summary.names_rows:
        return summary
    return Summary(summary.kind, (sum(summary.counts),), (ANY_NAME,))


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
    if version != VERSION or checksum != _checksum(content):
        raise ModelFileError(damaged)
    try:
        return _model(json.loads(json.dumps(content), object_hook=_restored))
    except (OddsmithError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise ModelFileError(damaged) from error


def _model(content: dict[str, Any]) -> Model:
    spec, saved, outcome = Spec(**content["spec"]), content["design"], content["outcome"]
    headers = list(dict.fromkeys([*saved["inputs"], *outcome["inputs"]]))
    parse = partial(
        parse_expression,
        names=names_for(Frame.header_only(headers), spec.derive, skip_absent=True),
    )
    variables = {node.label: node for node in map(parse, saved["variables"])}
    right = RightSide(
        tuple(map(tuple, saved["terms"])),
        saved["intercept"],
        variables,
        tuple(map(parse, saved["offsets"])),
    )
    learned = saved["learned"]
    learned.setdefault(CONVENTIONS, _units_in_notes(content))
    design = Design(
        right, _tuples(saved["levels"]), _tuples(saved["parts"]), saved["inputs"], learned
    )
    if design.names != saved["columns"]:
        raise ValueError("The terms do not give the saved columns.")
    baseline = content["baseline"]
    return Model(
        spec,
        Outcome(
            parse(outcome["text"]),
            outcome["event"],
            outcome["non_event"],
            outcome.get("is_proportion", False),
        ),
        design,
        ReadOptions(**content["reading"]),
        _estimates(content["estimates"], design.width),
        Exclusions(**content["exclusions"]),
        tuple(content["notes"]),
        content["separated"],
        {name: Summary(**_tuples(summary)) for name, summary in content["summaries"].items()},
        _tuples(content["ranges"]),
        partial(replace, Statistics(**content["statistics"])),
        caveats=tuple(content["caveats"]),
        estimator=content["estimator"],
        selection=content["selection"] and Table(**content["selection"]),
        path=content["path"] and Table(**content["path"]),
        search=content["search"],
        cutoff=content["cutoff"] and Cutoff(**content["cutoff"]),
        baseline=Baseline(**baseline | {"scores": Summary(**_tuples(baseline["scores"]))}),
    )


def _units_in_notes(content: dict[str, Any]) -> dict[str, Convention]:
    """The first release kept a column's unit only as a note, and none for text held in memory."""
    found: dict[str, Convention] = {}
    for name, ends in content["ranges"].items():
        for note in content["notes"]:
            if stated := re.match(rf"{re.escape(name)} is in (.): 12 stands", note):
                found[name] = {"unit": stated[1], "under_one": max(map(abs, ends)) <= 1}
            elif note.startswith(f"{name} holds numbers stored as text"):
                found[name] = {"unit": None}
    return found


def _estimates(saved: dict[str, Any], width: int) -> Estimates:
    def matrix(rows: Any) -> Any:
        return np.array(rows, dtype=float).reshape(width, len(rows[0]))

    limits = saved["separation"]
    separation = limits and Separation(
        matrix(limits["free"]), np.array(limits["inside"]), np.array(limits["signs"])
    )
    finite, aliased = (
        np.array(saved["finite"], dtype=float).reshape(width),
        np.array(saved["aliased"], dtype=int),
    )
    return Estimates(
        finite, matrix(saved["root"]), aliased, matrix(saved["null"]), separation, saved["df"]
    )


def _tuples(mapping: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in mapping.items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return (
            value.tolist()
            if value.dtype.kind == "f" and np.isfinite(value).all()
            else _plain(value.tolist())
        )
    if isinstance(value, Table):
        return _plain({"columns": value.to_dict(), "title": value.title, "notes": value.notes})
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return (
        {_NOT_FINITE: str(value)}
        if isinstance(value, float) and not math.isfinite(value)
        else value
    )


def _restored(mapping: dict[str, Any]) -> Any:
    return (
        float(mapping[_NOT_FINITE])
        if mapping.keys() == {_NOT_FINITE} and mapping[_NOT_FINITE] in ("nan", "inf", "-inf")
        else mapping
    )


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
