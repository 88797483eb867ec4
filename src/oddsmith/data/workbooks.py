"""Reading one sheet of an Excel or OpenDocument workbook."""

import fastexcel
import polars as pl

from oddsmith import text
from oddsmith.data import layout, stray_rows
from oddsmith.data.options import ReadOptions
from oddsmith.data.sheet import Sheet
from oddsmith.errors import DataError, OptionError, nearest_hint


def read_workbook(raw: bytes, options: ReadOptions, keep_empty: bool) -> Sheet:
    try:
        book = fastexcel.read_excel(raw)
        name = _sheet_name(book, options.sheet)
        # As text, since typed reading turns a late "<5" into a null.
        cells = _load(book, name, "string")
        head = stray_rows.as_cells(cells.head(layout.HEAD_ROWS))
        header = layout.find_header(head, options)
        numbers = _load(book, name, "float")
    except fastexcel.FastExcelError as error:
        raise DataError(f"The workbook is damaged or protected: {error}") from None
    names = layout.column_names(head[header], options)
    body = pl.DataFrame(
        _best(words[header + 1 :], values[header + 1 :]).alias(column)
        for column, words, values in zip(names, cells, numbers, strict=True)
    )
    body, notes = stray_rows.data_rows(body, options, keep_empty)
    if len(book.sheet_names) > 1 and options.sheet is None:
        sheets = text.listing(map(repr, book.sheet_names))
        notes.insert(0, f"Sheet {name!r} was read, of {sheets}; sheet= (--sheet) picks another.")
    return Sheet(body, options, notes, untyped=True)


def _load(book: fastexcel.ExcelReader, name: str, dtype: "fastexcel.DType") -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _best(words: pl.Series, values: pl.Series) -> pl.Series:
    """The column's text, but with every digit of its numbers, which the text rounds."""
    rounded = words.cast(pl.Float64, strict=False)
    differs = ((rounded != values) & values.is_not_null()).fill_null(False)
    return values.cast(pl.String).zip_with(differs, words)


def _sheet_name(book: fastexcel.ExcelReader, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is None:
        sheets = (book.load_sheet(name, header_row=None, n_rows=5) for name in names)
        tables = (s.name for s in sheets if s.visible == "visible" and s.width > 1 and s.height > 1)
        return names[0] if len(names) == 1 else next(tables, names[0])
    for name in sorted(names, key=lambda name: name != str(wanted)):
        if name.casefold() == str(wanted).casefold():
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise OptionError(
        f"The workbook has no sheet {wanted!r}. Give a name "
        f"({text.listing(map(repr, names), last='or')}) "
        "or a position counted from 1." + nearest_hint(str(wanted), names)
    )
