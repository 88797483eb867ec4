"""Telling a file's format, and reading the whole of it as a sheet."""

import re
from pathlib import Path
from typing import cast

import polars as pl

from oddsmith.data.columns import same_meaning
from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError
from oddsmith.files import categories
from oddsmith.files.content import Content, unpacked
from oddsmith.files.periods import periods_as_dates
from oddsmith.files.sheet import Sheet
from oddsmith.files.typed_files import DAMAGE
from oddsmith.output import PathLike

_LABELLED = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
_JSON = (".json", ".jsonl", ".ndjson")
_UNREADABLE = (".rds", ".rda", ".rdata", ".pkl", ".parquet", ".xlsx", ".feather", ".arrow")
_SIGNATURES = {
    b"PAR1\x15": ".parquet",
    b"ARROW1": ".arrow",
    b"\xff\xff\xff\xff": ".arrow",
    b"PK\x03\x04": ".xlsx",
    b"\xd0\xcf\x11\xe0": ".xlsx",
    b"<stata_dta>": ".dta",
    b"$FL": ".sav",
    b"HEADER RECORD*": ".xpt",
    b"X\n\0\0\0": ".rds",
    b"RDX2\n": ".rds",
    b"RDX3\n": ".rds",
}
_RECORD = re.compile(rb'(\xef\xbb\xbf)?\s*\[?\s*\{\s*"[^"]*"\s*:')  # How JSON starts.


def frame_of(sheet: Sheet) -> Frame:
    frame = Frame(sheet, sheet.body.columns, sheet.body.height, sheet.options)
    frame.notes = tuple(sheet.notes)
    frame.column_notes = sheet.column_notes
    frame.variable_labels = sheet.variable_labels
    return frame


def kind_of_file(path: Path) -> tuple[str, bool]:
    """The usual ending of its format, which is ".csv" for any text; and whether it is packed."""
    with unpacked(path) as found:
        return _kind(path, found.suffix, found.file.read(256)), found.is_packed


def _kind(path: Path, suffix: str, start: bytes) -> str:
    found = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), None)
    if start.startswith(b"PAR1") and suffix == ".parquet":  # With no rows.
        return suffix
    if found is None and suffix in _UNREADABLE:
        raise DataError(
            f"{path} is not a readable CSV, Excel, Parquet, Arrow, JSON, R, Stata, SPSS or SAS "
            "file. Save the data as one of those."
        )
    if found is None and (suffix in _JSON or _RECORD.match(start)):
        return ".json"
    return found or (suffix if suffix in _LABELLED else ".csv")


def read_sheet(
    source: PathLike,
    options: ReadOptions,
    trained: ReadOptions | None = None,
    as_text: bool = False,
) -> Sheet:
    """`trained` is as for `open_data`. `as_text` keeps each cell as typed, for writing back out."""
    path, keep_empty = Path(source).expanduser(), trained is not None
    content = Content(path, options.encoding)
    found = _kind(path, content.suffix, content.start)
    if found in (".parquet", ".arrow"):
        read = categories.read_parquet if found == ".parquet" else categories.read_feather
        try:
            return Sheet(periods_as_dates(read(content.raw).lazy()).collect(), options)
        except DAMAGE as error:
            raise DataError(f"{path} is damaged or cut short: {error}") from None
    if found == ".rds":
        from oddsmith.files.r_files import read_r

        return Sheet(read_r(content.raw, options), options)
    if found == ".json":
        return Sheet(_read_json(content), options, content.notes)
    if found == ".xlsx":
        from oddsmith.files.workbooks.reading import read_workbook

        return read_workbook(content.raw, options, keep_empty)
    if found in _LABELLED:
        from oddsmith.files.labelled import read_labelled

        return read_labelled(content.raw, found, path, options)
    from oddsmith.files.delimited import read_delimited

    sheet = read_delimited(content, options, keep_empty, as_text)
    if trained is not None and sheet.decimal in (None, "?"):
        sheet.decimal = trained.decimal or sheet.decimal
    return sheet


def _read_json(content: Content) -> pl.DataFrame:
    """One record to a line, or a list of records."""
    is_list = content.text.lstrip().startswith(b"[")
    advice = "Write one record for each row, in a list or one to a line."
    try:
        body = (pl.read_json if is_list else pl.read_ndjson)(content.text, infer_schema_length=None)
    except DAMAGE as error:
        raise DataError(f"{content.path} cannot be read as JSON ({error}). {advice}") from None
    if body.height < 2 and (
        all(dtype.is_nested() for dtype in body.dtypes) or body.schema.get("data") == pl.List
    ):
        raise DataError(f"{content.path} is not a table. {advice}")
    return body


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
    is_float = sheet.untyped and column.dtype == pl.Float64
    if is_float and _as_whole(column.head(50)) is not None:
        return column if (whole := _as_whole(column)) is None else whole
    return column


def _as_whole(column: pl.Series) -> pl.Series | None:
    whole = column.cast(pl.Int64, strict=False)
    is_exact = all(abs(cast(int, end or 0)) < 2**53 for end in (whole.min(), whole.max()))
    return whole if is_exact and whole.cast(pl.Float64).equals(column) else None
