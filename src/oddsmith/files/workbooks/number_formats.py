"""The unit in which a cell shows its number, and the text that a CSV export would hold."""

import datetime
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from oddsmith.data.numerals import LETTERED


class Unit(NamedTuple):
    """`shift` is the places by which the decimal point moves: 0.12 shows as 12%."""

    sign: str = ""
    shift: int = 0


PERCENT = Unit("%", 2)
ELAPSED = Unit("[h]")  # As dates, these would lose a day to Excel's 29 February 1900.
_DAY_ZERO = datetime.datetime(1899, 12, 31)  # The day on which Excel's times fall.
# The formats that a workbook may name by number alone.
BUILT_IN = {9: "0%", 10: "0%", 46: "[h]:mm:ss"} | dict.fromkeys((5, 6, 7, 8, 42, 44), "$0")
_LITERAL = r'"[^"]*"|\\.'
_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "￥": "¥", "INR": "₹"}


def unit_of(code: str) -> Unit:
    """From a format such as 0.0%, #,##0 [$€-407] or 0.00 "kr"."""
    if re.search(r"(?i)\[(h+|m+|s+)\]", code):
        return ELAPSED
    shown = re.sub(r"\[\$([^\]-]*)[^\]]*\]", r'"\1"', code)
    shown = re.sub(rf"({_LITERAL})|\[[^\]]*\]|[_*].", r"\1", shown)
    if "%" in re.sub(_LITERAL, "", shown):
        return PERCENT
    positive = re.findall(rf"(?:{_LITERAL}|[^;])*", shown)[0]
    pattern = re.sub(_LITERAL, "", positive)
    # Letters are no unit in a date, in place of the number, or beside one shown in thousands.
    is_amount = re.search("[0#?]|General", pattern) and not re.search("[dhmsy]|,\\W*$", pattern)
    return Unit(sign_in(re.sub(r'General|["\\]', "", positive), bool(is_amount)))


def sign_in(shown: str, with_letters: bool) -> str:
    """The unit that stands beside a number, or beside its pattern."""
    if "%" in shown:
        return "%"
    sign = "".join(
        mark
        for mark in re.sub(r"[0-9#]E[+-]?[0-9#]", "", shown)
        if unicodedata.category(mark) == "Sc" or (with_letters and mark.isalpha())
    )
    sign = _SIGNS.get(sign, sign)
    return f"¤({sign})" if len(sign) > 1 or sign.isalpha() else sign


def in_one_unit(cells: pl.Series) -> tuple[pl.Series, str | None]:
    """Ledgers show the sign on only some of a column's amounts, but it holds for them all.

    A unit in letters is taken off the cells, and given beside them.
    """
    signs = cells.str.extract(rf"^-?({LETTERED}|\p{{Sc}})[0-9.]+$").drop_nulls().unique()
    if len(signs) != 1:
        return cells, None
    if len(sign := signs[0]) > 1:
        return cells.str.replace(sign, "", literal=True), sign[2:-1]
    signed = "${1}" + sign.replace("$", "$$") + "${2}"
    return cells.str.replace(r"^(-?)([0-9][0-9.]*)$", signed), None


def time_text(days: float) -> str:
    return str(_DAY_ZERO + datetime.timedelta(milliseconds=round(days * 86_400_000)))


def number_text(value: float, unit: Unit) -> str:
    """With every digit, however few the format shows."""
    if unit == ELAPSED:
        return time_text(value)
    digits = f"{Decimal(repr(abs(value))).scaleb(unit.shift).normalize():f}"
    return "-" * (value < 0) + (digits + "%" if unit.sign == "%" else unit.sign + digits)
