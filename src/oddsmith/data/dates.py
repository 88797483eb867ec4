"""Dates as people write them."""

import re

import polars as pl

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
    r"|[0-9]{1,2}[-/][0-9]{1,2}[-/](?:[0-9]{4}|[0-9]{2})"
    r"|[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
    rf"|[0-9]{{1,2}}[-. ]*{_MONTH}[-., ]*(?:[0-9]{{4}}|[0-9]{{2}})"
    rf"|{_MONTH}\.? [0-9]{{1,2}},? [0-9]{{4}}"
)
_TIME = r"[T ,:]+([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))? ?([ap]m)?"
_ZONE = r" ?(?:Z|UTC|GMT|[+-][0-9]{2}:?(?:[0-9]{2})?)"  # Passed over: the local clock counts.
PATTERN = rf"(?i)^({_DAY})(?:{_TIME}(?:{_ZONE})?)?$"


def is_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(PATTERN)


def parse(cells: pl.Series, order: str | None) -> pl.Series | None:
    """Cells that each `is_date`, as dates. None if no layout fits them all, or if two do."""
    parts = cells.str.extract_groups(PATTERN).struct.unnest()
    days = parts["1"].str.replace_all(r"(?:([0-9]+)|([A-Za-z]{3})[A-Za-z]*)[-/., ]*", "$1$2 ")
    days = days.str.strip_chars()
    fitting = []
    for layout in _layouts(parts["1"].drop_nulls()[0], order):
        parsed = days.str.to_date(layout, strict=False)
        if parsed.null_count() == cells.null_count():
            fitting.append(parsed)
    if not fitting or not fitting[0].equals(fitting[-1]):
        return None
    if parts["2"].is_null().all():
        return fitting[0]
    return parts.select(pl.lit(fitting[0]).cast(pl.Datetime) + _time_of_day()).to_series()


def _layouts(example: str, order: str | None) -> list[str]:
    if re.match("[0-9]{4}", example):
        return ["%Y %m %d"]
    year = "%Y" if example[-4:].isdigit() else "%y"
    if example[0].isalpha():
        return [f"%b %d {year}"]
    if re.search("[A-Za-z]", example):
        return [f"%d %b {year}"]
    layouts = {"dmy": f"%d %m {year}", "mdy": f"%m %d {year}"}
    order = order or ("dmy" if "." in example else None)
    return [layouts[order]] if order else list(layouts.values())


def _time_of_day() -> pl.Expr:
    def part(group: int) -> pl.Expr:
        return pl.col(str(group)).cast(pl.Float64).fill_null(0)

    afternoon = pl.col("5").str.to_lowercase() == "pm"
    hour = (part(2) % 12 + 12 * afternoon.cast(pl.Int8)).fill_null(part(2))
    seconds = (hour * 60 + part(3)) * 60 + part(4)
    return pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
