"""Finding the header of a sheet of cells, and the rows under it that are not data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data import numerals
from oddsmith.data.columns import tidy
from oddsmith.data.options import MISSING_NUMBER_WORDS, ReadOptions
from oddsmith.errors import DataError

HEAD_ROWS = 300
Cells = Sequence[Sequence[str]]

_NUMERAL = re.compile(r"[+\-−]?[.,]?[0-9][0-9.,' ]*([eE][+-]?[0-9]+)?")
_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|totale?|totaal|sum|summe|suma|gesamt)\b.{0,12}")
_SUMMARY = re.compile(r"(?i)(means?|averages?|avg|median|all|overall|count):?")
_KEEP_ALL = "If it is data, pass skip_rows=[] (--skip-rows '')."


def is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell.strip()))


def _filled(row: Sequence[str]) -> set[int]:
    return {i for i, cell in enumerate(row) if cell.strip()}


def find_header(head: Cells, options: ReadOptions) -> int:
    """The header's position among a sheet's first rows, past any titles."""
    occupied = [i for i, row in enumerate(head) if _filled(row)]
    if not occupied:
        raise DataError("The file is empty.")
    if options.header_row is not None:
        if options.header_row - 1 not in occupied:
            raise DataError(f"header_row={options.header_row} points at an empty row.")
        return options.header_row - 1
    late = Counter(j for i in occupied[len(occupied) // 2 :] for j in _filled(head[i]))
    used = set(late)
    header = next((i for i in occupied if len(_filled(head[i])) > len(used) / 2), occupied[0])
    if not any(map(is_numeral, head[header])) or len(_filled(head[header])) < len(used):
        header = _past_titles(head, occupied, header, used)
    if header != occupied[0] and _looks_like_data(head, header):
        header = next(i for i in reversed(occupied) if i < header)
    if _looks_like_data(head, header):
        raise DataError(
            f"Line {header + 1} holds data where column names should be. Add a row of names; or, "
            f"if those are the names, pass header_row={header + 1} (--header-row)."
        )
    return header


def _past_titles(head: Cells, occupied: list[int], header: int, used: set[int]) -> int:
    """Move down to a later row of names, if the first wide row is only a wordy title."""
    for i in (i for i in occupied[:50] if i > header):
        filled, title = _filled(head[i]), _filled(head[header])
        if any(map(is_numeral, head[i])):
            if len(filled) >= len(title):
                break
            continue
        set_apart = i > header + 1 or head[header][0].startswith("#")
        better = len(filled & used) > len(title & used) or len(head[header]) > len(head[i])
        recurs = any(j < len(row) and row[j] == head[i][j] for row in head[i + 1 :] for j in filled)
        numbers_below = any(is_numeral(cell) for row in head[i + 1 : i + 6] for cell in row)
        if filled >= used - {0} and (set_apart or better) and numbers_below and not recurs:
            header = i
    return header


def _numeric_columns(rows: Cells) -> list[int]:
    given = Counter(
        j for row in rows for j in _filled(row) if row[j].lower() not in MISSING_NUMBER_WORDS
    )
    numbers = Counter(j for row in rows for j, cell in enumerate(row) if is_numeral(cell))
    return [j for j, count in numbers.items() if count >= 0.9 * given[j]]


def _looks_like_data(head: Cells, position: int) -> bool:
    row = head[position]
    cells = [
        row[j] for j in _numeric_columns(head[position + 1 : position + 21]) if j in _filled(row)
    ]
    cells = [cell for cell in cells if cell.lower() not in MISSING_NUMBER_WORDS]
    years = all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in cells)
    return not years and all(map(is_numeral, cells))


def column_names(header: Sequence[str], options: ReadOptions) -> list[str]:
    """Trimmed names; a column that has none is called by its position."""
    given = [" ".join(tidy(cell).splitlines()) for cell in header]
    names = [name or f"unnamed_{i + 1}" for i, name in enumerate(given)]
    taken: dict[str, int] = {}
    for i, name in enumerate(names):
        if name in taken and given[i] and not options.rename_duplicates:
            raise DataError(
                f"Duplicate header: columns {taken[name] + 1} and {i + 1} are both named {name!r}. "
                "Rename one, or pass rename_duplicates=True (--rename-duplicates) to call the "
                f"later one {name + '_2'!r}."
            )
        suffix = 1
        while names[i] in taken or (suffix > 1 and names[i] in given):
            suffix += 1
            names[i] = f"{name}_{suffix}"
        taken[names[i]] = i
    return names


def data_rows(
    body: pl.DataFrame, options: ReadOptions, keep_empty: bool
) -> tuple[pl.DataFrame, list[str]]:
    """`body` without its blank rows, unnamed empty columns and skipped rows, and notes on them."""
    body = body.drop(
        name
        for name in body.columns
        if re.fullmatch(r"unnamed_\d+", name) and _blank(body[name]).all()
    )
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
    if options.skip_rows is None:
        if not before:
            _refuse_units_row(body)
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


def _refuse_units_row(body: pl.DataFrame) -> None:
    if body.height < 4:
        return
    first, *rest = as_cells(body.head(30))
    cells = [first[j] for j in _numeric_columns(rest) if first[j]]
    words = [cell for cell in cells if cell.lower() not in MISSING_NUMBER_WORDS]
    if not words or numerals.is_number(pl.Series(words)).any():
        return
    if len(words) > 1 or words[0][0] in "([" or sum(map(bool, first)) == 1:
        raise DataError(
            f"Row 1, under the header, holds {text.listing(map(repr, words), 4)} where the other "
            "rows hold numbers: it looks like units or a second header. Pass skip_rows=[1] "
            f"(--skip-rows 1) to leave it out, or header_row (--header-row) if it is the header. "
            f"{_KEEP_ALL}"
        )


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
    numeric = _numeric_columns(as_cells(above.tail(20)))
    words = [j for j in sorted(_filled(row)) if not is_numeral(row[j])]
    if words and row[words[0]].lower() not in MISSING_NUMBER_WORDS:
        j, word = words[0], row[words[0]]
        alone = _filled(row) == {0} and above.width > 1 and (j in numeric or " " in word)
        summary = _SUMMARY.fullmatch(word) and (j in numeric or len(_filled(row)) < above.width)
        total = _TOTAL.fullmatch(word) or summary
        if (total or alone) and not (above[:, j].cast(pl.String) == word).any():
            return "a row of totals" if total else "a footnote"
    given = [j for j in numeric if is_numeral(row[j])]
    telling = above.height >= 8 and len(given) > (len(_filled(row)) == above.width)
    if not telling:
        return None
    pairs = [(_plain(above[:, j]), _plain(pl.Series([row[j]]))[0] or 0) for j in given]
    if is_whole:
        return "a row of totals" if all(_is_sum(*pair) for pair in pairs) else None
    # The earlier rows are out of sight, but their sum dwarfs any one of them.
    dwarfing = sum(bool(0 < 10 * (values.abs().max() or 0) < abs(cell)) for values, cell in pairs)  # type: ignore[operator]
    return "a row of totals" if 2 * dwarfing >= len(pairs) else None


def _plain(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars().str.replace(",", ".")
    return cells.cast(pl.Float64, strict=False)


def _is_sum(values: pl.Series, total: float) -> bool:
    gap = abs(float(values.sum()) - total)
    return bool(total and (values != 0).sum() > 1 and gap <= 1e-6 * abs(total))
