"""Turning raw text into clean levels, or into the numbers or dates that it spells."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data import codebooks
from oddsmith.data.adapters import to_column
from oddsmith.data.columns import (
    EVENT_WORDS,
    JUMBLED,
    NON_EVENT_WORDS,
    Column,
    Factor,
    natural_order,
    tidy,
)
from oddsmith.data.options import ReadOptions

# Lets plainly verbal columns, the usual kind, skip the search for numbers and dates.
_MAY_BE_VALUE = re.compile(
    r"[^a-z]*[0-9](?:[^a-z]*$|e[0-9+-]|.*[0-9]{2}$|.*[0-9]:)|\w+\.? \d+,? \d{4}", re.I
)
_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]* ?([^\d\s]{1,10}[23]?)")


def cleaned(
    name: str, raw: Factor, options: ReadOptions, row_numbers: Callable[[Array], Array]
) -> Column:
    """Trim and merge the labels of `raw`; if it is text, also sort and interpret them."""
    if raw.codebook:
        present = codebooks.without_missing(raw, options.missing or ())
        return (
            codebooks.interpreted(name, present, row_numbers) if raw.kind == "labelled" else present
        )
    raw = replace(raw, kind="jumbled") if raw.levels[-1:] == (JUMBLED,) else raw
    absent = {"", JUMBLED, *(options.missing or ())}
    labels = [None if label in absent else label for label in map(tidy, raw.levels)]
    levels = list(dict.fromkeys(label for label in labels if label is not None))
    factor = replace(raw.relabelled(labels, levels), problem=None)
    if raw.kind in ("raw", "text"):
        if any(map(_MAY_BE_VALUE.match, levels)) and not _are_long_codes(levels):
            found = _as_values(name, factor.with_levels(factor.observed()), options, row_numbers)
            if not isinstance(found, Factor):
                return found
            factor = found
        if len(factor.levels) <= 20_000:  # More than this can never be used as categories.
            factor = factor.with_levels(sorted(factor.levels, key=natural_order))
        factor = replace(factor, kind="text")
    return _with_slips_flagged(name, _with_cases_settled(name, factor))


def _are_long_codes(levels: list[str]) -> bool:
    """As numbers they would lose their last digits, and different IDs would become one."""
    digits = [level.removeprefix("-") for level in levels]
    return all(x.isascii() and x.isdigit() for x in digits) and max(map(float, digits)) > 2**53


def _with_slips_flagged(name: str, factor: Factor) -> Factor:
    """Measurements with their unit, and a label that is another but for a stop or a space."""
    measured = [_WITH_UNIT.fullmatch(level) for level in factor.levels[:200]]
    if (
        not factor.problem
        and factor.kind == "text"
        and len(measured) > 12
        and len({x and x[1] for x in measured}) == 1
        and measured[0]
    ):
        return replace(
            factor,
            problem=f"Column {name!r} has numbers with a unit, such as {factor.levels[0]!r}. Move "
            f"the unit to the header, or write factor({name}) if these are categories.",
        )
    if factor.problem or len(factor.levels) > 1000:
        return factor
    for level in factor.levels:
        meant = " ".join(level.split()).rstrip(".,;")
        if meant != level and meant in factor.levels and {level, meant} <= set(factor.observed()):
            return replace(
                factor,
                problem=f"Column {name!r} has both {meant!r} and {level!r}. Write recode({name}, "
                f"{level!r} = {meant!r}) to merge them, or factor({name}) to keep them apart.",
                problem_in="spelling",
            )
    return factor


def _as_values(
    name: str, factor: Factor, options: ReadOptions, row_numbers: Callable[[Array], Array]
) -> Column:
    import polars as pl

    from oddsmith.data import cells

    values = cells.typed(name, pl.Series([*factor.levels, None], dtype=pl.String), options)
    if values.dtype != pl.String:
        return to_column(name, values)[factor.codes]

    def rows(chosen: Array) -> str:
        positions = np.flatnonzero(factor.lookup(chosen, False))
        return text.named_rows(row_numbers(positions))

    problem = cells.misfit(name, list(factor.levels), factor.counts(), options, rows)
    return replace(factor, problem=problem)


def _with_cases_settled(name: str, factor: Factor) -> Factor:
    """Merge Yes with yes. Other labels that differ only in case may differ in meaning."""
    if len({level.casefold() for level in factor.levels}) == len(factor.levels):
        return factor
    counts = dict(zip(factor.levels, factor.counts(), strict=True))
    spellings = defaultdict(list)
    for level in sorted(factor.levels, key=lambda level: -counts[level]):
        spellings[level.casefold()].append(level)
    words = EVENT_WORDS | NON_EVENT_WORDS
    labels = [spellings[x.casefold()][0] if x.casefold() in words else x for x in factor.levels]
    merged = factor.relabelled(labels, list(dict.fromkeys(labels)))
    clashes = [
        " and ".join(map(repr, sorted(group)))
        for word, group in spellings.items()
        if word not in words and sum(counts[level] > 0 for level in group) > 1
    ]
    if not clashes or factor.problem:
        return merged
    return replace(
        merged,
        problem=f"Column {name!r} has labels that differ only in letter case: "
        f"{'; '.join(clashes[:4])}. Write lower({name}) to merge them, or factor({name}) to keep "
        "them apart.",
        problem_in="case",
    )
