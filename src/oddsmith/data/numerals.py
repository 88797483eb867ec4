"""Numbers as people write them: either decimal mark, grouped thousands, a unit sign."""

from collections.abc import Iterable

import polars as pl

from oddsmith.errors import DataError

_GAP = "[ \u00a0\u202f\u2009'\u2019]"
# A workbook's cell that shows its unit in letters, which could be any word, is marked: ¤(kr)12.
LETTERED = r"¤\([^)]+\)"
_UNIT = rf"(?:{LETTERED}|[%\p{{Sc}}])"


def _pattern(decimal: str, grouping: str) -> str:
    grouped = (
        rf"[1-9][0-9]{{0,2}}(?:(?:{grouping}[0-9]{{2,3}})*{grouping}[0-9]{{3}}"
        rf"|(?:{_GAP}[0-9]{{3}})+)"
    )
    digits = rf"(?:(?:{grouped}|[0-9]+)(?:{decimal}[0-9]*)?|{decimal}[0-9]+)"
    return rf"^[+-]?(?:{digits}(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def _bare(cells: pl.Series) -> pl.Series:
    cells = cells.str.replace("\u2212", "-", literal=True)
    return cells.str.replace(rf"^([+-]?){_UNIT}\s*|\s*{_UNIT}$", "${1}")


def _fits(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which cells are numbers with a decimal point, and which with a decimal comma."""
    bare = _bare(cells)
    return bare.str.contains(_PATTERNS["."]), bare.str.contains(_PATTERNS[","])


def is_number(cells: pl.Series) -> pl.Series:
    with_point, with_comma = _fits(cells)
    return with_point | with_comma


def unit_sign(cells: pl.Series) -> str | None:
    signs = cells.str.extract(f"({_UNIT})").drop_nulls()
    return signs[0] if len(signs) else None


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark that a file's columns of numbers show, if they show just one."""
    numbers = [cells for cells in columns if is_number(cells).all()]
    with_point, with_comma = _fits(pl.concat([pl.Series(dtype=pl.String), *numbers]))
    if with_point.all() == with_comma.all():
        return None
    return "." if with_point.all() else ","


def parse(name: str, cells: pl.Series, chosen: str | None, likely: str | None) -> pl.Series:
    """Trimmed cells, each of which `is_number`, as numbers.

    `chosen` is the user's decimal mark. `likely` is the mark that the rest of the file shows, or
    "?" where even 1.234 is in doubt.
    """
    with_point, with_comma = _fits(cells)
    fitting = [mark for mark, fit in ((".", with_point), (",", with_comma)) if fit.all()]
    if chosen and chosen not in fitting:
        odd = cells.filter(~(with_point if chosen == "." else with_comma))[0]
        raise DataError(f"Column {name!r} holds {odd!r}, which does not fit decimal={chosen!r}.")
    if not fitting:
        raise DataError(
            f"Column {name!r} mixes decimal marks: {cells.filter(~with_comma)[0]!r} and "
            f"{cells.filter(~with_point)[0]!r}. Make them alike in the file."
        )
    _check_one_unit(name, cells)
    mark = chosen or (fitting[0] if len(fitting) == 1 else _settle(name, cells, likely))
    grouping = "," if mark == "." else r"\."
    digits = _bare(cells).str.replace_all(f"{grouping}|{_GAP}", "").str.replace(",", ".")
    return from_digits(digits.str.to_lowercase())


def from_digits(digits: pl.Series) -> pl.Series:
    """Plain numerals as integers where all are, and otherwise as floats; null where neither."""
    whole = digits.cast(pl.Int64, strict=False)
    if whole.null_count() == digits.null_count():
        return whole
    return digits.cast(pl.Float64, strict=False)


def _settle(name: str, cells: pl.Series, likely: str | None) -> str:
    if likely in (".", ","):
        return str(likely)
    doubtful = cells.filter(cells.str.contains("[.,]" if likely else ","))
    if doubtful.is_empty():
        return "."
    whole = doubtful[0].replace(",", "").replace(".", "")
    raise DataError(
        f"In column {name!r}, {doubtful[0]!r} could be {whole} or {doubtful[0].replace(',', '.')}. "
        "Name the file's decimal mark: decimal='.' or decimal=',' (--decimal)."
    )


def _check_one_unit(name: str, cells: pl.Series) -> None:
    signs = cells.drop_nulls().str.extract(f"({_UNIT})")
    if signs.n_unique() > 1:
        examples = cells.drop_nulls().filter(signs.is_first_distinct())
        raise DataError(
            f"Column {name!r} mixes units: {examples[0]!r} and {examples[1]!r}. "
            "Make them alike in the file."
        )
