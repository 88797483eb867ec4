"""The unit in which a cell shows its number, and the text that a CSV export would hold."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import polars as pl


class Unit(NamedTuple):
    """`shift` is the places by which the decimal point moves: 0.12 shows as 12%."""

    sign: str = ""
    shift: int = 0


PERCENT = Unit("%", 2)
# The formats that a workbook may name by number alone.
BUILT_IN = {9: "0%", 10: "0%"} | dict.fromkeys((5, 6, 7, 8, 42, 44), "$0")


def unit_of(code: str) -> Unit:
    """From a format such as 0.0% or #,##0 [$€-407]."""
    shown = re.sub(r"\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].", r"\1", code)
    if "%" in re.sub(r'"[^"]*"|\\.', "", shown):
        return PERCENT
    return Unit("%" if "%" in shown else currency_in(shown))


def currency_in(shown: str) -> str:
    return next((mark for mark in shown if unicodedata.category(mark) == "Sc"), "")


def in_one_currency(cells: pl.Series) -> pl.Series:
    """Ledgers show the sign on only some of a column's amounts, but it holds for them all."""
    amounts = cells.filter(cells.str.contains(r"^-?\p{Sc}[0-9.]+$"))
    signs = amounts.str.extract(r"(\p{Sc})").unique()
    if len(signs) != 1:
        return cells
    return cells.str.replace(r"^(-?)([0-9][0-9.]*)$", "${1}" + signs[0].replace("$", "$$") + "${2}")


def number_text(value: float, unit: Unit) -> str:
    """With every digit, however few the format shows."""
    digits = f"{Decimal(repr(abs(value))).scaleb(unit.shift).normalize():f}"
    return "-" * (value < 0) + (digits + "%" if unit.sign == "%" else unit.sign + digits)
