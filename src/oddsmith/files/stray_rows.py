"""The rows under a header that are not data: blank ones, units, totals and footnotes."""

import re
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data import dates, numerals
from oddsmith.data.options import MISSING_NUMBER_WORDS, ReadOptions
from oddsmith.errors import DataError
from oddsmith.files.layout import HEAD_ROWS, filled_cells, is_numeral, is_unnamed, numeric_columns

_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|totale?|totaal|sum|summe|suma|gesamt)\b.{0,12}")
_SUMMARY = re.compile(r"(?i)(means?|averages?|avg|median|all|overall|count):?")
_KEEP_ALL = "If it is data, pass skip_rows=[] (--skip-rows '')."


def data_rows(
    body: pl.DataFrame, options: ReadOptions, keep_empty: bool
) -> tuple[pl.DataFrame, list[str]]:
    """`body` without its blank rows, unnamed empty columns and skipped rows, and notes on them."""
    body = body.drop(name for name in body.columns if is_unnamed(name) and _blank(body[name]).all())
    if not body.width:
        raise DataError("The file is empty.")
    return rows_of_stretch(body, options, keep_empty, 0, True)


def rows_of_stretch(
    body: pl.DataFrame, options: ReadOptions, keep_empty: bool, before: int, last: bool
) -> tuple[pl.DataFrame, list[str]]:
    """The data among some of a file's rows, which come after `before` others."""
    notes = []
    if (blank := blank_rows(body)) is not None:
        if last:
            end = len(blank) - int(np.argmin(blank[::-1])) if not blank.all() else 0
            body, blank = body.head(end), blank[:end]
        if blank.any() and not keep_empty and body.width > 1:
            body = body.filter(~blank)
            notes.append(f"{text.counted(blank.sum(), 'blank row')} passed over.")
    if not before and _has_qualtrics_headers(body):
        body = body.slice(2)
        later = options.skip_rows and [
            x - 2 * (x > 0) for x in options.skip_rows if x not in (1, 2)
        ]
        options = replace(options, skip_rows=None if later is None else tuple(later))
        notes.append("The survey's 2 further rows of headers were passed over.")
    if options.skip_rows is None:
        if not before:
            _refuse_further_headers(body)
        if last:
            _refuse_closing_rows(body, before)
    elif options.skip_rows:
        rows = [row for row in options.skip_rows if (not before if row > 0 else last)]
        if any(abs(row) > body.height for row in rows):
            reach = (
                "the file has" if last and not before else "can be told at each end when streaming"
            )
            raise DataError(f"skip_rows names a row past the {body.height:,} that {reach}.")
        keep = np.ones(body.height, dtype=bool)
        keep[[row - 1 if row > 0 else row for row in rows]] = False
        body = body.filter(keep)
        notes.append(f"{text.counted((~keep).sum(), 'row')} skipped, as asked.")
    return body, notes


def blank_rows(body: pl.DataFrame) -> Array | None:
    """Which rows have no cell filled; None if plainly there are none."""
    if not all(_blank(column).any() for column in body):
        return None
    return np.asarray(np.all([_blank(column).to_numpy() for column in body], axis=0))


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return column.str.strip_chars().fill_null("") == ""


def as_cells(rows: pl.DataFrame) -> list[list[str]]:
    return [["" if cell is None else str(cell).strip() for cell in row] for row in rows.rows()]


def _has_qualtrics_headers(body: pl.DataFrame) -> bool:
    """Under the names come the questions, and then a key for each in JSON."""
    keys = as_cells(body.slice(1, 1))
    return any(re.match(r"""\{["']ImportId["']""", cell) for row in keys for cell in row)


def _refuse_further_headers(body: pl.DataFrame) -> None:
    if any(map(is_numeral, chain(*as_cells(body.head(1))))):
        return
    head = as_cells(body.head(HEAD_ROWS))
    # The longest run is sought, since one row of headers hides the numbers from another.
    for count in range(min(3, len(head) - 3), 0, -1):
        found = [_header_words(row, head[count:]) for row in head[:count]]
        if all(found):
            rows = list(range(1, count + 1))
            raise DataError(
                f"Row 1, under the header, holds {text.listing(map(repr, found[0]), 4)}, unlike "
                "the other rows: it looks like units or a second header"
                + (f", as does each row down to row {count}" if count > 1 else "")
                + f". Pass skip_rows={rows} (--skip-rows {','.join(map(str, rows))}) to start "
                f"below, or header_row (--header-row) if it is the header. {_KEEP_ALL}"
            )


def _header_words(row: list[str], rest: list[list[str]]) -> list[str]:
    """The cells that mark a row as units or questions, if any do."""
    numeric = set(numeric_columns(rest[:30]))
    given = [j for j in sorted(filled_cells(row)) if row[j].lower() not in MISSING_NUMBER_WORDS]
    words = [row[j] for j in given if j in numeric]
    if not given or (words and numerals.is_number(pl.Series(words)).any()):
        return []
    if len(words) > 1 or (words and (words[0][0] in "([" or len(filled_cells(row)) == 1)):
        return words
    cells = pl.Series([row[j] for j in given])
    if (numerals.is_number(cells) | dates.is_date(cells)).any():
        return []
    # Among words, a heading is a label that a column of few levels has nowhere else.
    columns = {j: [other[j] for other in rest if other[j]] for j in given if j not in numeric}
    recurring = [j for j, column in columns.items() if row[j] in column]
    lone = [
        row[j]
        for j, column in columns.items()
        if j not in recurring and len(column) >= 5 * max(len(set(column)), 2)
    ]
    is_survey = "Response" in lone or "Open-Ended Response" in row  # As SurveyMonkey writes them.
    return words + lone if is_survey or (len(words + lone) > 1 and not recurring) else []


def _refuse_closing_rows(body: pl.DataFrame, before: int) -> None:
    if body.height < 3:
        return
    count = min(5, body.height - 2)
    for back, row in zip(range(count, 0, -1), as_cells(body.tail(count)), strict=True):
        if what := _closing_kind(body.head(-back), row, is_whole=not before):
            rows = list(range(-back, 0))
            raise DataError(
                f"Row {before + body.height - back + 1:,}, at the end of the data, looks like "
                f"{what}: {', '.join(filter(None, row))[:60]!r}. Pass skip_rows={rows} "
                f"(--skip-rows={','.join(map(str, rows))}) to leave it out. {_KEEP_ALL}"
            )


def _closing_kind(above: pl.DataFrame, row: list[str], is_whole: bool) -> str | None:
    numeric = numeric_columns(as_cells(above.tail(20)))
    if kind := _kind_by_its_words(above, row, numeric):
        return kind
    given = [j for j in numeric if is_numeral(row[j])]
    if above.height < 8 or len(given) <= (len(filled_cells(row)) == above.width):
        return None
    pairs = ((_plain(above[:, j]), _plain(pl.Series([row[j]]))[0] or 0) for j in given)
    if is_whole:
        is_totals = all(_is_sum(*pair) for pair in pairs)
    else:  # The earlier rows are out of sight, but their sum dwarfs any one of them.
        is_totals = 2 * sum(_dwarfs(*pair) for pair in pairs) >= len(given)
    return "a row of totals" if is_totals else None


def _kind_by_its_words(above: pl.DataFrame, row: list[str], numeric: list[int]) -> str | None:
    j = next((j for j in sorted(filled_cells(row)) if not is_numeral(row[j])), None)
    if j is None or row[j].lower() in MISSING_NUMBER_WORDS:
        return None
    word = row[j]
    alone = filled_cells(row) == {0} and above.width > 1 and (j in numeric or " " in word)
    summary = _SUMMARY.fullmatch(word) and (j in numeric or len(filled_cells(row)) < above.width)
    total = _TOTAL.fullmatch(word) or summary
    if not (total or alone) or (above[:, j].cast(pl.String) == word).any():
        return None
    return "a row of totals" if total else "a footnote"


def _dwarfs(values: pl.Series, total: float) -> bool:
    return bool((values != 0).any() and (10 * values.abs() < abs(total)).all())


def _plain(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars().str.replace(",", ".")
    return cells.cast(pl.Float64, strict=False)


def _is_sum(values: pl.Series, total: float) -> bool:
    gap = abs(float(values.sum()) - total)
    return bool(total and (values != 0).sum() > 1 and gap <= 1e-6 * abs(total))
