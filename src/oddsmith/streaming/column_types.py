"""Typing each column alike in every part, as it would be typed if all its rows were in memory."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith import limits
from oddsmith.arrays import Array
from oddsmith.data.codebooks import given_out
from oddsmith.data.columns import Column, Dates, Factor, InputKind, is_empty, kind_of
from oddsmith.data.frame import Frame
from oddsmith.data.options import MISSING_AMONG_WORDS, MISSING_NUMBER_WORDS
from oddsmith.data.sketches import First, Levels, added
from oddsmith.data.unit_signs import sign_of
from oddsmith.errors import DataError
from oddsmith.files.layout import is_numeral
from oddsmith.streaming.part import Part
from oddsmith.streaming.parts import Parts
from oddsmith.streaming.source import Source

ColumnReader = Callable[[Part, str], Column]
_STAND_INS = 2_000_000  # Rows of labels, in their true proportions, by which text is judged.
_NOUNS: dict[InputKind, str] = {
    "number": "numbers",
    "date": "dates",
    "logical": "true or false",
    "category": "text",
}


class Typed(NamedTuple):
    """`blank` has no rows, and each column of the kind and with the levels that the parts have."""

    parts: Parts[Part]
    blank: Part
    readers: Mapping[str, ColumnReader]
    rows: int
    unlisted: frozenset[str] = frozenset()  # Text of which `blank` has only a few levels.


def typed(source: Source, columns: Sequence[str], keys: Collection[str] = ()) -> Typed:
    """`keys` are columns of which it matters only whether two values are the same."""
    blanks = {name: source.typed_by_schema(name) for name in columns}
    unknown = [name for name, blank in blanks.items() if blank is None]
    parts, rows = source.parts(columns), source.rows
    found: dict[str, _Found] = {}
    if unknown:
        with source.first_reading():
            found, rows = _survey(parts, unknown, keys)
        if mixed := [name for name in unknown if found[name].is_mixed and source.is_text]:
            parts = source.parts(columns, as_text=mixed)
            found |= _survey(parts, mixed, keys)[0]
    readers: dict[str, ColumnReader] = {}
    notes: dict[str, str] = {}
    for name, one in found.items():
        readers[name], blanks[name] = _reader(source, name, one, name in keys, notes)
    units = {name: sign for name, one in found.items() if (sign := _unit(one, blanks[name]))}
    readers |= {name: partial(_in_unit, sign, readers[name]) for name, sign in units.items()}
    given = {name: partial(_given, blank) for name, blank in blanks.items()}
    empty = Part(None, source.names, 0, source.options).read_by(given)
    empty.notes, empty.column_notes = tuple(source.notes), notes
    empty.units = units
    empty.codebooks = {
        k: x.codebook for k, x in blanks.items() if isinstance(x, Factor) and x.codebook
    }
    unlisted = frozenset(
        name for name, one in found.items() if one.labels is None or one.has_values
    )
    return Typed(parts.then(methodcaller("read_by", readers)), empty, readers, rows, unlisted)


def _unit(found: _Found, blank: Column | None) -> str:
    if not isinstance(blank, np.ndarray):
        return ""
    examples = [example.value for example in (found.examples or {}).values()]
    return sign_of([*examples, *(found.labels.counts if found.labels else ())])


def _in_unit(sign: str, read_by: ColumnReader, part: Part, name: str) -> Column:
    part.units[name] = sign
    return read_by(part, name)


def _given(column: Any, part: Part, name: str) -> Any:
    return column


@dataclass(frozen=True)
class _Found:
    """What some parts hold in one column. `labels` is None if there are none, or too many."""

    kinds: dict[InputKind, First[tuple[str, Column]]]  # Each with a place and a blank column.
    has_values: bool  # Whether any part stores something other than text.
    has_text: bool = False
    labels: Levels | None = None
    places: dict[str, First[str]] | None = None
    examples: dict[str, First[str]] | None = None  # Of each way in which text spells a value.

    @property
    def is_mixed(self) -> bool:
        return self.has_values and self.has_text and "category" in self.kinds

    def __add__(self, other: _Found) -> _Found:
        labels, places = added(self.labels, other.labels), added(self.places, other.places)
        lost = any(one.has_text and one.labels is None for one in (self, other))
        if lost or len(places or ()) > limits.LEVELS:
            labels = places = None
        examples = added(self.examples, other.examples)
        has = self.has_values or other.has_values, self.has_text or other.has_text
        return _Found(added(self.kinds, other.kinds), *has, labels, places, examples)


def _survey(
    parts: Parts[Part], names: Sequence[str], keys: Collection[str]
) -> tuple[dict[str, _Found], int]:
    return parts.only(names).total(partial(_surveyed, names, keys), "Finding the levels")


def _surveyed(
    names: Sequence[str], keys: Collection[str], part: Part
) -> tuple[dict[str, _Found], int]:
    return {name: _found(part, name, name in keys) for name in names}, part.height


def _found(part: Part, name: str, is_key: bool) -> _Found:
    raw = part.verbatim(name)
    if not isinstance(raw, Factor) or raw.kind == "logical":
        empty = is_empty(raw)
        return _Found({} if empty else _kinds(part, raw), not empty)
    many = len(raw.levels) > limits.LEVELS
    try:
        kinds = _kinds(part, raw if many and is_key else part.by_itself(name))
    except DataError:  # The other parts may settle what is ambiguous here.
        kinds = _kinds(part, raw)
    examples = _examples(raw.levels) if kinds.keys() & {"number", "date"} else None
    if many:
        return _Found(kinds, False, True, examples=examples)
    firsts = np.zeros(len(raw.levels) + 1, dtype=int)
    firsts[raw.codes[::-1]] = np.arange(len(raw))[::-1]
    rows = zip(raw.levels, part.row_numbers(firsts).tolist(), strict=False)
    places = {label: First(f"{row}{part.origin and ' of '}{part.origin}") for label, row in rows}
    return _Found(kinds, False, True, Levels.of(raw), places, examples)


def _examples(labels: Sequence[str]) -> dict[str, First[str]]:
    """One label of each shape, which shows its unit, its decimal mark and where the day stands."""
    words = pl.Series(labels, dtype=pl.String)
    shapes = words.str.replace_all(r"\b(1[3-9]|[23][0-9])\b", "D").str.replace_all("[0-9]", "9")
    shapes = shapes.str.replace_all("9{4,}", "9999")
    firsts = shapes.is_first_distinct()
    return dict(zip(shapes.filter(firsts)[:1000], map(First, words.filter(firsts)), strict=False))


def _kinds(part: Part, column: Column) -> dict[InputKind, First[tuple[str, Column]]]:
    blank = column[np.arange(0)]
    if isinstance(blank, Factor):
        problem = blank.problem and f"In {part.origin or 'the data'}: {blank.problem}"
        blank = replace(blank, levels=blank.levels[:5], problem=problem)
    return {} if is_empty(column) else {kind_of(column): First((part.origin, blank))}


def _reader(
    source: Source, name: str, found: _Found, is_key: bool, notes: dict[str, str]
) -> tuple[ColumnReader, Column]:
    if found.labels is not None and not found.has_values:
        table = _table(source, name, found.labels, found.places or {}, notes)
        return table, table.column[np.arange(0)]
    if is_key and found.has_text and not found.has_values:
        return partial(_hashed, _hash_of_a_word(), _missing_words(source, found)), np.zeros(0)
    kinds = [found.kinds[kind].value for kind in _NOUNS if kind in found.kinds]
    origin, blank = kinds[0] if kinds else ("", np.zeros(0))
    examples = [x.value for x in (found.examples or {}).values()]
    examples += ["1"] if examples and found.has_values and kind_of(blank) == "number" else []
    return partial(_like, origin, blank, examples), blank


@dataclass(frozen=True)
class _Table:
    """`column` has the meaning of each of `labels`, and then a missing value."""

    labels: tuple[str, ...]
    column: Column

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: k for k, label in enumerate(self.labels)}

    def __call__(self, part: Part, name: str) -> Column:
        raw = part.verbatim(name)
        if not isinstance(raw, Factor):
            return self.column[np.full(len(raw), -1)]
        if not self._positions.keys() >= set(raw.levels):
            raise DataError(f"Column {name!r} has changed since it was first read.")
        meant = self.column[np.array([*map(self._positions.__getitem__, raw.levels), -1])]
        return meant[raw.codes]


class _StandIns(Frame):
    """Rows that repeat each label, and go by the place where it first stands in the data."""

    places: Array

    def row_numbers(self, positions: Array) -> Array:
        return np.asarray(self.places[positions])


def _table(
    source: Source, name: str, labels: Levels, places: dict[str, First[str]], notes: dict[str, str]
) -> _Table:
    raw, counts = labels.points()
    repeats = np.ceil(counts * min(1, _STAND_INS / max(counts.sum(), 1))).astype(int)
    # Each label comes once first, even a category that no row has, and then a missing value.
    codes = np.concatenate([raw.codes, [-1], np.repeat(raw.codes, (repeats - 1).clip(0))])
    table = source.labelled(name, replace(raw, codes=codes))
    frame = _StandIns(table, [name], len(codes), source.options)
    frame.places = np.array([*(places[x].value for x in raw.levels), ""], dtype=object)[codes]
    frame.codebooks = given_out(name, raw.levels) if raw.has_order else {}
    frame.column_notes = getattr(table, "column_notes", {})
    column = frame[name][np.arange(len(raw) + 1)]
    notes |= frame.column_notes
    return _Table(raw.levels, column)


def _like(origin: str, blank: Column, examples: list[str], part: Part, name: str) -> Column:
    """A column with too many values to list. Text is typed beside `examples` from every part."""
    is_text = examples and isinstance(pl.Series(part.original(name)[:1]).dtype, pl.String)
    column = part.beside(name, examples) if is_text else part.by_itself(name)
    if kind_of(column) == kind_of(blank):
        return column
    if is_empty(column):
        absent = np.full(len(column), np.nan)
        if isinstance(blank, Factor):
            return replace(blank, codes=np.full(len(column), -1, np.int8))
        return Dates(absent) if isinstance(blank, Dates) else absent
    if isinstance(column, Factor) and column.problem:
        return column  # The filter may yet leave out the rows at fault.
    raise DataError(
        f"Column {name!r} holds {_NOUNS[kind_of(column)]}, but {_NOUNS[kind_of(blank)]} in "
        f"{origin or 'earlier rows'}. Make them alike."
    )


def _missing_words(source: Source, found: _Found) -> list[str]:
    """As for any column, they depend on whether it holds numbers or words."""
    if source.options.missing is not None:
        return list(source.options.missing)
    labels = [x for one in found.kinds.values() for x in getattr(one.value[1], "levels", ())]
    if all(x.lower() in MISSING_NUMBER_WORDS or is_numeral(x) for x in labels):
        return [
            form(word) for word in MISSING_NUMBER_WORDS for form in (str, str.upper, str.title)
        ] + ["NaN"]
    return ["NA", *MISSING_AMONG_WORDS] if source.is_text else []


def _hash_of_a_word() -> int:
    return int(pl.Series(["oddsmith"]).hash()[0])


def _hashed(expected: int, missing: list[str], part: Part, name: str) -> Array:
    """Text as numbers that are equal where it is, which spares a million Python strings."""
    if _hash_of_a_word() != expected:
        raise DataError("This worker has another release of polars. Install the same on all.")
    words = pl.Series(part.original(name)).cast(pl.String).str.strip_chars()
    absent = words.is_in(["", *missing])
    # With its exponent kept clear of the extremes, a hash is the bits of an ordinary number.
    numbers = (words.hash().to_numpy() >> 3 | 1 << 61).view(float)
    return np.where(absent.fill_null(True).to_numpy(), np.nan, numbers)
