"""What a dot in a formula stands for: the other columns, but for dates, IDs and empty ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oddsmith import text
from oddsmith.data.columns import Column, Dates, Factor, is_empty, is_missing
from oddsmith.data.identifiers import is_identifier, looks_like_id, named_like_id, names_subjects
from oddsmith.data.sketches import Distinct, Extent, fingerprints
from oddsmith.formula.groupings import grouping_inputs
from oddsmith.formula.names import Names
from oddsmith.formula.syntax import Node
from oddsmith.frame.subjects import Subjects


def columns(
    names: Names,
    subjects: Subjects,
    predictors: Node,
    notes: list[str],
    skipped_among: Callable[[list[str]], dict[str, str]],
) -> list[Node]:
    """`skipped_among` gives the reason for each column that is to be skipped."""
    offsets = {name for node in predictors.walk() if node.is_call("offset") for name in node.inputs}
    reserved = subjects.reserved | grouping_inputs(predictors)
    nodes = {
        name: names.resolve(name, predictors.span)
        for name in dict.fromkeys([*names.frame.names, *names.derived])
        if name not in offsets
    }
    nodes = {name: node for name, node in nodes.items() if reserved.isdisjoint(node.inputs)}
    skipped = skipped_among([name for name, node in nodes.items() if node.kind == "column"])
    if skipped:
        reasons = (f"{name} ({reason})" for name, reason in skipped.items())
        notes.append(f"The dot in the formula skips {text.listing(reasons, 20)}.")
    return [node for name, node in nodes.items() if name not in skipped]


def skipped_in(subjects: Subjects, names: Sequence[str]) -> dict[str, str]:
    frame = subjects.frame
    return _reasons(
        subjects,
        names,
        lambda name: is_empty(frame[name]),
        lambda name: is_identifier(name, frame[name]),
        lambda name: _profile(frame[name]),
    )


def _reasons(
    subjects: Subjects,
    names: Sequence[str],
    empty: Callable[[str], bool],
    identifies: Callable[[str], bool],
    profile: Callable[[str], Profile],
) -> dict[str, str]:
    found = {}
    for name in names:
        if isinstance(subjects.frame[name], Dates):
            found[name] = "dates"
        elif empty(name):
            found[name] = "empty"
        elif subjects.counts is None and not _is_misread(subjects.frame[name]) and identifies(name):
            found[name] = "an ID"
        elif named_like_id(name) and names_subjects(name, profile(name).whole_values):
            found[name] = "an ID; if subjects repeat, pass it as cluster="
    return found


def _is_misread(column: Column) -> bool:
    """Numbers with a stray word are all distinct too, and must stop the fit, not pass for an ID."""
    return (
        isinstance(column, Factor)
        and column.problem is not None
        and not all(map(str.isdigit, column.levels))
    )


class Profile(NamedTuple):
    """What tells, of a column in parts, whether it is empty or an ID."""

    present: int
    fractional_parts: int = 0  # Those in which it holds fractions or dates, as no ID does.
    distinct: Distinct | None = None
    extent: Extent | None = None

    @property
    def whole_values(self) -> float:
        """How many different values there are, if they could be IDs."""
        return self.distinct.count if self.distinct and not self.fractional_parts else 0


def profiles(names: Sequence[str], subjects: Subjects) -> dict[str, Profile]:
    return {name: _profile(subjects.frame[name]) for name in names}


def _profile(column: Column) -> Profile:
    present = int(np.count_nonzero(~is_missing(column)))
    if isinstance(column, Factor):
        return Profile(present, 0, Distinct.of(fingerprints(column)))
    if isinstance(column, Dates) or (column > np.floor(column)).any():
        return Profile(present, 1)
    return Profile(present, 0, Distinct.of(fingerprints(column)), Extent.of(column))


def skipped_by_profile(found: Mapping[str, Profile], blank: Subjects) -> dict[str, str]:
    def identifies(name: str) -> bool:
        profile = found[name]
        ends = (profile.extent.low, profile.extent.high) if profile.extent else None
        return looks_like_id(name, profile.present, profile.whole_values, ends)

    return _reasons(
        blank, list(found), lambda name: not found[name].present, identifies, found.__getitem__
    )
