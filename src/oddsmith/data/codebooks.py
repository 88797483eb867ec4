"""Value labels: whether a labelled column holds categories or numbers, and what its codes are."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data.columns import Codebook, Column, Factor, code_label, same_meaning
from oddsmith.data.missing_codes import na_if

NO_ANSWER = re.compile(
    r"(?i)missing|unknown|refus|don.?t know|inapplic|no (answer|response|data)|^(n/?a|dk|niu)$"
    r"|not (applic|known|stated|answer|asked|recorded|in universe)"
)

# A polars Enum has no room for codes, so those of the columns that `read` gave out are kept here.
_given_out: dict[tuple[str, tuple[str, ...]], Codebook] = {}


def remember(columns: Iterable[Any], codebooks: Mapping[str, Codebook]) -> None:
    """Let these polars columns be known again by their names and labels.

    If two files give different codes to the same ones, then neither has codes.
    """
    for column in columns:
        if column.name in codebooks and (key := _key(column.name, column)):
            codebook = codebooks[column.name]
            _given_out[key] = codebook if _given_out.get(key, codebook) == codebook else {}


def _key(name: str, values: Any) -> tuple[str, tuple[str, ...]] | None:
    """An Enum lists its labels, as it still does in pandas. Text has a few among numerals."""
    dtype: Any = getattr(values, "dtype", None)
    if type(dtype).__name__ in ("Enum", "String") or getattr(dtype, "ordered", False):
        return name, tuple(getattr(dtype, "categories", ()))
    return None


def given_out(name: str, labels: tuple[str, ...]) -> dict[str, Codebook]:
    """The codebook, by name, of a column that `read` gave these categories."""
    found = _given_out.get((name, labels), _in_doubt(labels)) if labels else None
    return {} if found is None else {name: found}


def _in_doubt(levels: tuple[str, ...]) -> Codebook | None:
    """No codes, if these may be labels that `read` gave out, and their ranks are not codes."""
    ranks = list(range(1, len(levels) + 1))
    for codebook in tuple(_given_out.values()):
        if codebook.keys().isdisjoint(levels):
            continue
        codes = [codebook.get(level, same_meaning(level)) for level in levels]
        if all(isinstance(code, float) for code in codes) and codes != ranks:
            return {}
    return {} if any(not x and key[1] == levels for key, x in tuple(_given_out.items())) else None


def _recalled(name: str, values: Any, factor: Factor) -> Codebook | None:
    key = _key(name, values) if _given_out else None
    if key is None or key not in _given_out:
        return None if factor.kind in ("raw", "logical") else _in_doubt(factor.levels)
    codebook = _given_out[key]
    words = {x for x in factor.levels if x and isinstance(same_meaning(x), str)}
    return codebook if key[1] or (words and words <= codebook.keys()) else None


def with_codes(name: str, values: Any, column: Column, codebooks: dict[str, Codebook]) -> Column:
    """`column`, which was made from a library's `values`, with any value labels that it has."""
    if not isinstance(column, Factor):
        return column
    if name not in codebooks and (recalled := _recalled(name, values, column)) is not None:
        codebooks[name] = recalled
    if name not in codebooks:
        return column
    if not codebooks[name]:
        return replace(column, codebook={})
    column = replace(column, kind="labelled", codebook=codebooks[name])
    return _in_code_order(column.with_levels([level for level in column.levels if level]))


def _in_code_order(factor: Factor) -> Factor:
    codes = dict(zip(factor.levels, factor.level_codes(), strict=True))
    return factor.with_levels(sorted(codes, key=lambda x: (isinstance(codes[x], str), codes[x])))


def missing_labels(codebook: Codebook, missing: Collection[str]) -> list[str]:
    """The labels that `missing` names, by their words or by their codes."""
    codes = {*missing, *map(same_meaning, missing)}
    return [label for label, code in codebook.items() if label in missing or code in codes]


def without_missing(factor: Factor, missing: Collection[str]) -> Factor:
    codes = {code: code_label(code) for code in map(same_meaning, missing)}
    every = {label: code for code, label in codes.items()} | dict(factor.codebook or {})
    absent = set(missing_labels(every, missing))
    return factor.with_levels([level for level in factor.levels if level not in absent])


def interpreted(
    name: str, factor: Factor, row_numbers: Callable[[Array], Array] | None = None
) -> Array | Factor:
    """Categories if every value has a label, and numbers if only the ends of a scale have one.

    Anything between could be either, and has a `problem` that offers both readings.
    """
    codebook, observed = factor.codebook or {}, factor.observed()
    labelled = [level for level in observed if level in codebook]
    bare = [same_meaning(level) for level in observed if level not in codebook]
    numbers = [code for code in bare if isinstance(code, float)]
    if not numbers or any(isinstance(code, str) for code in codebook.values()):
        return replace(factor, kind="declared", problem=None)
    if set(labelled) <= set(measuring_labels(codebook, np.array(numbers), labelled)):
        return factor.code_numbers()
    pairs = text.listing((f"{code_label(codebook[x])} = {x}" for x in labelled), 4)
    likely = [x for x in labelled if NO_ANSWER.search(x)] or labelled
    codes = [codebook[x] for x in likely] if len(numbers) >= len(labelled) else [*numbers]
    example = ", ".join(map(code_label, codes[:6]))
    rows = np.flatnonzero(factor.codes == factor.levels.index(likely[0]))
    where = f" It is {likely[0]!r} in {text.named_rows(row_numbers(rows))}." if row_numbers else ""
    return replace(
        factor,
        kind="labelled",
        problem=f"Column {name!r} has labels for some values ({pairs}) but not for "
        f"{text.listing(map(code_label, numbers), 4)}, so it could hold categories or "
        f"numbers.{where} "
        f"Write factor({name}) for categories, or as.numeric({name}) for its codes as numbers. "
        f"If some codes mean missing, pass them as in missing=[{example}] (--missing).",
    )


def likely_term(typed: str, factor: Factor) -> str | None:
    """The likelier reading of a partly labelled column, if either is plain."""
    codebook = factor.codebook or {}
    labelled = [level for level in factor.levels if level in codebook]
    if all(map(NO_ANSWER.search, labelled)):
        return na_if(typed, [code_label(codebook[label]) for label in labelled])
    return f"factor({typed})" if 2 * len(labelled) > len(factor.levels) else None


def measuring_labels(codebook: Codebook, values: Array, used: Collection[str] = ()) -> list[str]:
    """The labels that mark points on the scale of `values`, and so stand for numbers.

    Those that are `used` must also lie close to `values`, as a code for "no answer" does not.
    """
    codes = {label: code for label, code in codebook.items() if isinstance(code, float)}
    answers = {label: code for label, code in codes.items() if not NO_ANSWER.search(label)}
    values = values[~np.isnan(values) & ~np.isin(values, list(codes.values()))]
    if not len(values):
        return list(answers)
    least, greatest = float(values.min()), float(values.max())
    if least == greatest and least in (0, 1):  # An indicator with one of its values labelled.
        other = [label for label, code in answers.items() if code == 1 - least]
        if other and set(used) <= set(other):
            return other
    for first, last in pairwise(codes):
        low, high = codes[first], codes[last]
        if low < least and greatest < high and {first, last} <= answers.keys():
            if (low < 0 and low != -high) or re.fullmatch("9+[6-9]", code_label(high)):
                return []
            gaps = {first: least - low, last: high - greatest}
            near = max(3, (high - low) / 4)
            return [label for label, gap in gaps.items() if label not in used or gap <= near]
    return []
