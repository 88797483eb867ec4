"""Opening a data file of any supported kind."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from oddsmith.data.columns import same_meaning
from oddsmith.data.content import Content
from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.data.sheet import Sheet
from oddsmith.errors import DataError
from oddsmith.output import PathLike
from oddsmith.parallel import in_order

_LABELLED = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
_UNREADABLE = (".json", ".jsonl", ".rds", ".rda", ".rdata", ".pkl", ".parquet", ".xlsx")
_SIGNATURES = {
    b"PAR1": ".parquet",
    b"ARROW1": ".arrow",
    b"PK\x03\x04": ".xlsx",
    b"\xd0\xcf\x11\xe0": ".xlsx",
    b"<stata_dta>": ".dta",
    b"$FL": ".sav",
    b"HEADER RECORD*": ".xpt",
}


def read(
    path: PathLike,
    *,
    missing: Sequence[str | float] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    skip_rows: Sequence[int] | None = None,
    rename_duplicates: bool = False,
    date_order: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, Excel, Parquet, Arrow, Stata, SPSS or SAS file; "-" is standard input.

    A pattern such as "claims/*.csv" reads several CSV or Parquet files as one.

    The layout is worked out from the file. Where it is ambiguous, the error names the option here
    that settles it.

    Args:
        missing: The words and codes that mean missing, in place of the usual ones.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        encoding: A text encoding other than UTF-8, UTF-16 and Windows-1252.
        sheet: A sheet's name, or its position counted from 1.
        header_row: The line that holds the column names, counted from 1.
        skip_rows: Rows that are not data: 1 is the first under the header and -1 the last.
        rename_duplicates: Call a second column x by the name x_2.
        date_order: "dmy" or "mdy", for dates such as 01/02/2024.
    """
    options = ReadOptions(
        missing,  # type: ignore[arg-type]
        separator,
        decimal,
        encoding,
        sheet,
        header_row,
        skip_rows,  # type: ignore[arg-type]
        rename_duplicates,
        date_order,
        stream=False,
    )
    from oddsmith.data.opening import open_source
    from oddsmith.data.streams.source import Batched

    source = open_source(path, options)
    table = (
        source.gathered(source.names) if isinstance(source, Batched) else read_sheet(path, options)
    )
    return pl.DataFrame(list(in_order(partial(finished, table), table.body.columns)))


def variable_labels(path: PathLike) -> dict[str, str]:
    """The descriptions that a Stata, SPSS or SAS file holds for its columns."""
    return read_sheet(path, ReadOptions()).variable_labels


def frame_of(sheet: Sheet) -> Frame:
    frame = Frame(sheet, sheet.body.columns, sheet.body.height, sheet.options)
    frame.notes = tuple(sheet.notes)
    frame.column_notes = sheet.column_notes
    frame.variable_labels = sheet.variable_labels
    return frame


def kind_of_file(path: Path) -> str:
    """The usual ending of its format, which is ".csv" for any text."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
            file.seek(max(path.stat().st_size - 4, 0))
            return _kind(path, start, file.read())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None


def _kind(path: Path, start: bytes, end: bytes) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    found = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), None)
    if found == ".parquet" and suffix != found and not end.endswith(b"PAR1"):
        found = None  # A column's name can start with these letters too.
    if found is None and suffix in _UNREADABLE:
        raise DataError(
            f"{path} is not a readable CSV, Excel, Parquet, Arrow, Stata, SPSS or SAS file. "
            "Save the data as one of those."
        )
    return found or (suffix if suffix in _LABELLED else ".csv")


def read_sheet(
    source: PathLike,
    options: ReadOptions,
    trained: ReadOptions | None = None,
    as_text: bool = False,
) -> Sheet:
    """`trained` is as for `open_data`. `as_text` keeps each cell as typed, for writing back out."""
    sheet = _sheet(Path(source).expanduser(), options, trained is not None, as_text)
    if trained is not None and sheet.decimal in (None, "?"):
        sheet.decimal = trained.decimal or sheet.decimal
    return sheet


def _sheet(path: Path, options: ReadOptions, keep_empty: bool, as_text: bool) -> Sheet:
    content = Content(path, options.encoding)
    found = kind_of_file(path) if content.on_disk else _kind(path, content.start, content.raw)
    if found in (".parquet", ".arrow"):
        try:
            return Sheet(
                (pl.read_parquet if found == ".parquet" else pl.read_ipc)(content.raw), options
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise DataError(f"{path} is damaged or cut short: {error}") from None
    if found == ".xlsx":
        from oddsmith.data.workbooks import read_workbook

        return read_workbook(content.raw, options, keep_empty)
    if found in _LABELLED:
        from oddsmith.data.labelled import read_labelled

        return read_labelled(content.raw, found, path, options)
    from oddsmith.data.delimited import read_delimited

    return read_delimited(content, options, keep_empty, as_text)


def finished(sheet: Sheet, name: str) -> pl.Series:
    """The column with its missing codes applied, and as integers if the file gave only those."""
    column = sheet[name]
    words = sheet.options.missing or ()
    if column.dtype.is_numeric():
        codes = [code for code in map(same_meaning, words) if isinstance(code, float)]
        column = column.replace(codes, None) if codes and column.dtype.is_float() else column
        if codes and column.dtype.is_integer():
            column = column.set(column.cast(pl.Float64).is_in(codes).fill_null(False), None)
    elif words and column.dtype in (pl.String, pl.Categorical, pl.Enum):
        absent = column.cast(pl.String).str.strip_chars().is_in(words)
        column = pl.select(pl.when(~absent).then(column).alias(name)).to_series()
    if sheet.untyped and column.dtype == pl.Float64 and _whole(column.head(50)) and _whole(column):
        return column.cast(pl.Int64)
    return column


def _whole(column: pl.Series) -> bool:
    return bool(((column == column.floor()) & (column.abs() < 2**53)).all())
