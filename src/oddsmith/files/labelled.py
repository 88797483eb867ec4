"""Reading Stata, SPSS and SAS files, with their labels and missing codes."""

import io
import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from oddsmith import text
from oddsmith.data import codebooks
from oddsmith.data.columns import Codebook, Factor, code_label, tidy
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError
from oddsmith.files.sheet import Sheet

# For each program: its first day, and for each type its display formats and microseconds a unit.
_SECOND, _DAY = 10**6, 86_400 * 10**6
_STATA = date(1960, 1, 1), [(pl.Date, "%-?t?d.*", _DAY), (pl.Datetime, "%-?t[cC].*", 1000)]
# Stata's %tC counts the leap second that came before each of these months.
_AFTER_LEAPS = sorted(
    [date(1900 + y, 1, 1) for y in (*range(73, 81), 88, 90, 91, 96, 99, 106, 109, 117)]
    + [date(1900 + y, 7, 1) for y in (72, 81, 82, 83, 85, 92, 93, 94, 97, 112, 115)]
)
_SPSS = (
    date(1582, 10, 14),
    [
        (pl.Date, "[AEJS]?DATE|QYR|MOYR|WKYR", _SECOND),
        (pl.Datetime, "DATETIME|YMDHMS", _SECOND),
        (pl.Duration, "[DM]?TIME", _SECOND),
    ],
)
_SAS = (
    date(1960, 1, 1),
    [
        (
            pl.Date,
            "(NL)?DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON"
            "|JULIAN|(B|E|IS)8601DA",
            _DAY,
        ),
        (pl.Datetime, "DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(B|E|IS)8601D[NTZ]", _SECOND),
        (pl.Duration, "TIME|TIMEAMPM|TOD|HHMM|MMSS|(B|E|IS)8601TM", _SECOND),
    ],
)
_CALENDARS: dict[str, Any] = {".dta": _STATA, ".sas7bdat": _SAS, ".xpt": _SAS}


def read_labelled(raw: bytes, suffix: str, path: Path, options: ReadOptions) -> Sheet:
    readers: dict[str, Any] = {
        ".dta": pyreadstat.read_dta,
        ".sav": pyreadstat.read_sav,
        ".zsav": pyreadstat.read_sav,
        ".por": pyreadstat.read_por,
        ".sas7bdat": pyreadstat.read_sas7bdat,
        ".xpt": pyreadstat.read_xport,
    }
    encoding = {"encoding": options.encoding} if options.encoding and suffix != ".por" else {}
    try:
        body, about = readers[suffix](
            io.BytesIO(raw), output_format="polars", disable_datetime_conversion=True, **encoding
        )
        value_labels = about.variable_value_labels or _catalogue_labels(path, about)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise DataError(f"The {suffix} file is damaged or of another kind: {error}") from None
    sheet = Sheet(body, options)
    sheet.variable_labels = {k: v for k, v in about.column_names_to_labels.items() if v}
    changed = []
    for column in body:
        codebook = _codebook(column, value_labels.get(column.name, {}))
        display = about.original_variable_types.get(column.name) or ""
        times = _times(column, display, _CALENDARS.get(suffix, _SPSS))
        if times is not None:
            changed.append(_with_labelled_times(column, times, codebook, options))
        elif codebook:
            sheet.codebooks[column.name] = codebook
            changed.append(_with_labels(sheet, column, codebook))
    sheet.body = body.with_columns(changed)
    return sheet


def _catalogue_labels(path: Path, about: Any) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels in a catalogue file beside the data."""
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if path.suffix.lower() == ".sas7bdat" and catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(str(catalogue), output_format="dict")[1].value_labels
            return {k: formats[v] for k, v in about.variable_to_label.items() if v in formats}
    return {}


def _times(column: pl.Series, display: str, calendar: Any) -> pl.Series | None:
    """The dates or durations that a column's display format says it holds, if it says so."""
    start, kinds = calendar
    for dtype, formats, unit in kinds if column.dtype.is_numeric() else ():
        if re.fullmatch(f"({formats})[0-9.]*", display):
            micros: pl.Series = (
                (column.cast(pl.Float64) * unit).round().cast(pl.Int64, strict=False)
            )
            if dtype == pl.Duration:
                return micros.cast(pl.Duration("us"))
            if re.match("%-?tC", display):
                leaps = [(x - start).days * _DAY + k * _SECOND for k, x in enumerate(_AFTER_LEAPS)]
                micros -= pl.Series(np.searchsorted(leaps, micros.to_numpy(), "right") * _SECOND)
            since_1970: pl.Series = micros + (start - date(1970, 1, 1)).days * _DAY
            return since_1970.cast(pl.Datetime("us")).cast(dtype)
    return None


def _with_labelled_times(
    column: pl.Series, times: pl.Series, codebook: Codebook, options: ReadOptions
) -> pl.Series:
    """A label far from the other dates, such as "never", is a word that stops a fit."""
    if not codebook:
        return times
    column = column.cast(pl.Float64)
    absent = codebooks.missing_labels(codebook, options.missing or ())
    times = times.scatter(column.is_in([codebook[x] for x in absent]).arg_true(), None)
    others = column.filter(~column.is_in(list(codebook.values()))).to_numpy()
    reach = np.ptp(others) if len(others) else np.inf
    words = {
        code: label
        for label, code in codebook.items()
        if label not in absent
        and code in column
        and (
            codebooks.NO_ANSWER.search(label) or (len(others) and abs(others - code).min() > reach)
        )
    }
    if not words:
        return times
    said = column.replace_strict(words, default=None, return_dtype=pl.String)
    times = times.scatter(said.is_not_null().arg_true(), None)
    if times.dtype == pl.Duration:
        times = times.dt.total_microseconds() / _DAY
    return said.fill_null(times.cast(pl.String))


def _codebook(column: pl.Series, labels: dict[Any, str]) -> Codebook:
    """A label that two codes share is told apart by its code. Stata's .a to .z are missing."""
    is_text = column.dtype == pl.String
    found = {
        code if is_text else float(code): tidy(label)
        for code, label in labels.items()
        if isinstance(code, str) == is_text and code == code and code != "" and tidy(label)
    }
    uses = Counter(found.values())
    return {
        label + f" ({code_label(code)})" * (uses[label] > 1): code
        for code, label in sorted(found.items())
    }


def _with_labels(sheet: Sheet, column: pl.Series, codebook: Codebook) -> pl.Series:
    name, labels = column.name, {code: label for label, code in codebook.items()}
    stored = column if column.dtype == pl.String else column.cast(pl.Float64)
    codes = [code for code in stored.drop_nulls().unique().sort().to_list() if code != ""]
    words = [labels.get(code) or code_label(code) for code in codes]
    distinct = Factor(np.arange(len(words)), tuple(words), "labelled", codebook=codebook)
    distinct = codebooks.without_missing(distinct, sheet.options.missing or ())
    found = codebooks.interpreted(name, distinct)
    if not isinstance(found, Factor):
        if used := [f"{code_label(codebook[x])} = {x}" for x in distinct.levels if x in codebook]:
            sheet.column_notes[name] = (
                f"Only the ends of {name} have labels ({text.listing(used)}), so it is numeric."
            )
        absent = [code for code, kept in zip(codes, distinct.codes >= 0, strict=True) if not kept]
        return column.clone().scatter(stored.is_in(absent).arg_true(), None)
    # Among many numbers a label stays text, which stops a fit even by way of pandas.
    is_stray = found.problem and 2 * sum(x in codebook for x in found.levels) < len(found.levels)
    dtype = pl.String if is_stray else pl.Enum(found.levels)
    shown = pl.Series(found.lookup(found.levels, None).tolist(), dtype=pl.String)
    return stored.replace_strict(codes, shown, default=None, return_dtype=pl.String).cast(dtype)
