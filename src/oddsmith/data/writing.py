"""Writing a file's rows back out, with new columns beside them."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data.files import finished
from oddsmith.data.sheet import Sheet
from oddsmith.errors import DataError, LimitError, check_choice
from oddsmith.output import PathLike, replacing

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT = 1_048_575, 16_384, 32_767


def check_format(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    check_choice("The output file's ending", suffix, (".csv", ".tsv", ".xlsx", ".parquet"))
    return suffix


def write_beside(sheet: Sheet, added: Mapping[str, Array], path: PathLike | None) -> None:
    """With no path, CSV goes to standard output. A new column never replaces one of the file's."""
    suffix = ".csv" if path is None else check_format(path)
    as_text = suffix in (".csv", ".tsv")
    table = (
        sheet.body
        if as_text
        else pl.DataFrame([_typed(sheet, name) for name in sheet.body.columns])
    )
    for name, values in added.items():
        while name.casefold() in map(str.casefold, table.columns):
            name += "_new"
        column = (
            pl.Series(name, values.tolist(), pl.String).replace("", None)
            if values.dtype == object
            else pl.Series(name, values, nan_to_null=True)
        )
        table = table.with_columns(column)
    if path is None:
        sys.stdout.write(_csv(table, sheet, sheet.separator, sys.stdout.isatty()))
        return
    with replacing(path) as draft:
        if as_text:
            content = _csv(table, sheet, "\t" if suffix == ".tsv" else sheet.separator, False)
            draft.write_text(
                content, encoding="utf-8" if content.isascii() else "utf-8-sig", newline=""
            )
        elif suffix == ".parquet":
            table.write_parquet(draft)
        else:
            _workbook(table, draft)


def _typed(sheet: Sheet, name: str) -> pl.Series:
    try:
        return finished(sheet, name)
    except DataError:  # An ambiguous column that the model does not read goes out as it came.
        return sheet.body[name]


def _words(column: pl.Series) -> pl.Series:
    """Any kind of column that is not a plain number, truth value or date, as text."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(
            column.name, [None if x is None else str(x) for x in column.to_list()], pl.String
        )
    return column.cast(pl.String) if column.dtype in (pl.Enum, pl.Categorical) else column


def _csv(table: pl.DataFrame, sheet: Sheet, separator: str, on_terminal: bool) -> str:
    def harmless(column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            runs = column.str.contains(text.FORMULA_START) & ~column.str.contains(
                text.SIGNED_NUMBER
            )
            column = (
                ("'" + column).zip_with(runs.fill_null(False), column).alias(column.name)
                if runs.any()
                else column
            )
            column = column.map_elements(text.printable, pl.String) if on_terminal else column
        return column

    header = pl.DataFrame([pl.Series(name, [name]) for name in table.columns])
    options: dict[str, Any] = {
        "include_header": False,
        "separator": separator,
        "decimal_comma": sheet.decimal == ",",
    }
    return "".join(
        pl.DataFrame([harmless(_words(column)) for column in part]).write_csv(**options)
        for part in (header, table)
    )


def _workbook(table: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    columns = [_words(column) for column in table]
    longest = max(
        (len(x) for column in columns if column.dtype == pl.String for x in column.drop_nulls()),
        default=0,
    )
    if table.height > _EXCEL_ROWS or table.width > _EXCEL_COLUMNS or longest > _EXCEL_TEXT:
        raise LimitError(
            "The result has more rows, columns or text than a worksheet holds. Write CSV or "
            "Parquet."
        )
    settings = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    with xlsxwriter.Workbook(str(path), settings) as book:
        page = book.add_worksheet()
        page.freeze_panes(1, 0)
        page.set_column(0, table.width - 1, 13)
        for i, row in enumerate([table.columns, *pl.DataFrame(columns).iter_rows()]):
            for j, value in enumerate(row):
                # Excel keeps 15 digits, which would change a long ID.
                if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
                    page.write_string(i, j, str(value))
                elif value is not None:
                    page.write(i, j, value)
