"""Deciding whether a column of text holds numbers, dates or words."""

import re
from collections.abc import Callable

import polars as pl

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data import dates, numerals
from oddsmith.data.options import MISSING_AMONG_WORDS, MISSING_NUMBER_WORDS, ReadOptions
from oddsmith.errors import DataError

LEADING_ZERO = r"^0[0-9]+$"
_NUMBER = r"[0-9]+(?:[.,][0-9]+)?"
_BAND = (
    rf"(?i)^(?:{_NUMBER}\s*(?:-|–|to)\s*{_NUMBER}|{_NUMBER}\s*(?:\+|(?:or|and) \w+)"
    rf"|(?:[<>]=?|[≤≥]|under|over|more than|less than)\s*{_NUMBER})$"
)
_REGION = re.compile("EMEI?A|APAC|APJC?|LATAM|LatAm|MENA|ANZ|ASEAN|DACH")
_CAPITALISED_WORD = re.compile(
    "YES|NO|TRUE|FALSE|(FE)?MALE|(WO)?M[AE]N|LOW|MID|MED(IUM)?|HIGH|POS|NEG|DEAD|ALIVE|NONE|MILD"
    "|SEVERE|GOOD|FAIR|POOR|BAD|PASS|FAIL|LEFT|RIGHT|NORTH|SOUTH|EAST|WEST|URBAN|RURAL|OTHER"
    "|WHITE|BLACK|ASIAN|NEVER|FORMER|[IVX]+"
)


def typed(
    name: str, cells: pl.Series, options: ReadOptions, decimal: str | None = None
) -> pl.Series:
    """Numbers or dates if every cell is one or is missing; otherwise the trimmed text."""
    cells = _null_where(cells.str.strip_chars(), ["", *(options.missing or ())])
    plain = decimal in (None, ".") and options.decimal != ","
    if plain and not cells.str.contains(f"{LEADING_ZERO}|(?i)nan").any():
        numbers = numerals.from_digits(cells)
        if numbers.null_count() == cells.null_count():
            is_rounded = numbers.dtype.is_float() and (numbers.abs() > 2**63).any()
            return cells if is_rounded and cells.str.contains("^[0-9]+$").all() else numbers
    values = _without_missing_numbers(cells, options)
    first = values.drop_nulls().head(1)
    if numerals.is_number(first).all() and numerals.is_number(values).all():
        if values.str.contains(LEADING_ZERO).any():
            return values
        return numerals.parse(name, values, options.decimal, decimal)
    if dates.is_date(first).all() and dates.is_date(values).all():
        parsed = dates.parse(values, options.date_order)
        return values if parsed is None else parsed
    return cells


def without_r_missing(name: str, cells: pl.Series) -> pl.Series:
    """Text with NA made missing, as R writes it, unless NA may be one code among others."""
    cells = _null_where(cells, list(MISSING_AMONG_WORDS))
    count = int((cells == "NA").sum())
    if not count:
        return cells
    others = [label for label in cells.drop_nulls().unique().sort() if label != "NA"]
    if _are_codes(others):
        raise DataError(
            f"Column {name!r} has NA in {text.counted(count, 'row')}, among codes such as "
            f"{text.listing(others[:3])}. If NA is one of the codes, pass missing=[] "
            "(--missing ''); if it means missing, pass missing=['NA'] (--missing NA)."
        )
    return _null_where(cells, ["NA"])


def _are_codes(labels: list[str]) -> bool:
    """Whether NA would be at home among them, as North America, Namibia or sodium."""
    if any(map(_REGION.fullmatch, labels)):
        return True
    codes = [label for label in labels if not _CAPITALISED_WORD.fullmatch(label)]
    return 2 * len(codes) > len(labels) and all(re.fullmatch("[A-Z]{2,6}", x) for x in labels)


def misfit(
    name: str, labels: list[str], counts: Array, options: ReadOptions, rows: Callable[[Array], str]
) -> str | None:
    """Why text that is mostly numbers or dates cannot be taken as categories, if it cannot.

    `rows` names the rows that hold the labels picked by a mask.
    """
    cells = _without_missing_numbers(pl.Series(labels, dtype=pl.String), options)
    given = cells.is_not_null().to_numpy()
    for kind, test in (("numbers", numerals.is_number), ("dates", dates.is_date)):
        fits = test(cells).fill_null(False).to_numpy()
        stray = given & ~fits
        if not fits.any() or (
            counts[fits].sum() <= counts[stray].sum() and fits.sum() <= max(stray.sum(), 2)
        ):
            continue
        if not stray.any():
            return _unreadable(name, kind, cells.filter(fits))
        bands = cells.filter(stray).str.contains(_BAND).all() and fits.sum() <= 10
        if bands and counts[stray].sum() > max(1, counts.sum() / 100):
            return None
        words = cells.filter(stray).to_list()
        return (
            f"Column {name!r} holds {kind}, but also {text.listing(map(repr, words), 4)} in "
            f"{rows(stray)}. Correct the data; or, if that means missing, pass "
            f"missing={words[:4]!r} (--missing); or write factor({name}) if these are categories."
        )
    return None


def _unreadable(name: str, kind: str, cells: pl.Series) -> str:
    if kind == "dates":
        return (
            f"Column {name!r} holds dates such as {cells[0]!r} whose day and month cannot be told "
            "apart, or that are not all valid and written alike. Pass date_order='dmy' or 'mdy' "
            "(--date-order), or write them as year-month-day."
        )
    return (
        f"Column {name!r} holds numerals with leading zeros, such as "
        f"{cells.filter(cells.str.contains(LEADING_ZERO))[0]!r}, which may be codes. Write "
        f"factor({name}) for categories or as.numeric({name}) for numbers."
    )


def _null_where(cells: pl.Series, words: list[str]) -> pl.Series:
    return _null_at(cells, cells.is_in(words))


def _null_at(cells: pl.Series, mask: pl.Series) -> pl.Series:
    return cells.set(mask.fill_null(False), None) if mask.any() else cells


def _without_missing_numbers(cells: pl.Series, options: ReadOptions) -> pl.Series:
    if options.missing is not None:
        return cells
    return _null_at(cells, cells.str.to_lowercase().is_in(list(MISSING_NUMBER_WORDS)))
