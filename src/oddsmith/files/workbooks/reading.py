"""Choosing a workbook's sheet, and finding the table in it."""

import contextlib
import io
import zipfile

import polars as pl

from oddsmith import text
from oddsmith.data.options import Caution, ReadOptions
from oddsmith.data.unit_signs import unit_note
from oddsmith.errors import DataError, OddsmithError, OptionError, nearest_hint
from oddsmith.files import layout, stray_rows
from oddsmith.files.sheet import Sheet
from oddsmith.files.workbooks.grid import Book, Grid
from oddsmith.files.workbooks.number_formats import in_one_unit
from oddsmith.files.workbooks.ods import Ods
from oddsmith.files.workbooks.xls import Xls
from oddsmith.files.workbooks.xlsx import Xlsb, Xlsx

_ALL = "*"  # No sheet's name can hold it.


def read_workbook(raw: bytes, options: ReadOptions, keep_empty: bool) -> Sheet:
    try:
        book = _opened(raw)
        names, notes = _chosen(book, options)
        grids = [book.grid(name) for name in names]
    except (OddsmithError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # Four parsers, each with its own.
        raise DataError(f"The workbook is damaged or protected: {error}") from None
    bodies = []
    for grid in grids:
        header, columns = _header(grid, options)
        cells = zip(grid.columns.values(), columns, strict=True)
        body = pl.DataFrame([words[header + 1 :].alias(name) for words, name in cells])
        body, more = stray_rows.data_rows(body, options, keep_empty)
        bodies.append(body)
        notes += [*grid.notes, *more]
    found = [in_one_unit(column) for column in pl.concat(bodies, how="diagonal")]
    sheet = Sheet(pl.DataFrame([column for column, _ in found]), options, notes, untyped=True)
    sheet.units = {column.name: unit for column, unit in found if unit}
    sheet.column_notes = {name: unit_note(name, unit) for name, unit in sheet.units.items()}
    return sheet


def _opened(raw: bytes) -> Book:
    if not raw.startswith(b"PK"):
        return Xls(raw)
    archive = zipfile.ZipFile(io.BytesIO(raw))
    if "content.xml" in archive.namelist():
        return Ods(archive)
    return Xlsb(raw) if "xl/workbook.bin" in archive.namelist() else Xlsx(archive)


def _header(grid: Grid, options: ReadOptions) -> tuple[int, list[str]]:
    """Its position, and the columns' names."""
    head = stray_rows.as_cells(grid.table().head(layout.HEAD_ROWS))
    header = layout.find_header(head, options)
    return header, layout.column_names(layout.header_cells(head, header, options), options)


def _chosen(book: Book, options: ReadOptions) -> tuple[list[str], list[str]]:
    """The sheets to read, and notes on the choice."""
    names = list(book.sheets)
    if options.sheet not in (None, _ALL):
        return [_named(names, str(options.sheet))], []
    if len(names) == 1:
        return names, []
    visible = [name for name in names if book.sheets[name]]
    grids = zip(visible, book.openings(visible), strict=True)
    tables = {name: grid for name, grid in grids if min(grid.table().shape) > 1}
    first = next(iter(tables), names[0])
    columns = {name: _columns(grid, options) for name, grid in tables.items()}
    alike = [first, *(x for x in list(tables)[1:] if columns[x] and columns[x] == columns[first])]
    if options.sheet is None and len(alike) > 1:
        raise DataError(
            f"Sheets {text.listing(map(repr, alike), 6)} have the same columns. Pass sheet='*' "
            f"(--sheet '*') to read them as one table, or sheet={first!r} for that one alone."
        )
    read = text.listing(map(repr, alike))
    note = (
        f"{f'Sheets {read} were' if len(alike) > 1 else f'Sheet {read} was'} read, of "
        f"{text.listing(map(repr, names))}; sheet= (--sheet) picks another."
    )
    return alike, [Caution(note) if len(tables) > len(alike) else note]


def _columns(grid: Grid, options: ReadOptions) -> set[str]:
    with contextlib.suppress(DataError):
        return {name for name in _header(grid, options)[1] if not layout.is_unnamed(name)}
    return set()


def _named(names: list[str], wanted: str) -> str:
    for name in sorted(names, key=lambda name: name != wanted):
        if name.casefold() == wanted.casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    shown = int(wanted) if wanted.isdecimal() else wanted
    raise OptionError(
        f"The workbook has no sheet {shown!r}. Give a name "
        f"({text.listing(map(repr, names), last='or')}) "
        "or a position counted from 1." + nearest_hint(wanted, names)
    )
