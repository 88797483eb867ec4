"""Reading Stata, SPSS and SAS files, with their labels and missing codes."""

import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from oddsmith import text
from oddsmith.data.columns import number_label
from oddsmith.data.options import ReadOptions
from oddsmith.data.sheet import Sheet
from oddsmith.errors import DataError

_NO_ANSWER = re.compile(
    r"(?i)missing|unknown|refus|don.?t know|not (applic|known|stated|answer|asked|recorded)"
    r"|no (answer|response|data)|^(n/?a|dk)$"
)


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
        body, about = readers[suffix](io.BytesIO(raw), output_format="polars", **encoding)
        value_labels = about.variable_value_labels or _catalogue_labels(path, about)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise DataError(f"The {suffix} file is damaged or of another kind: {error}") from None
    sheet = Sheet(body, options)
    sheet.variable_labels = {k: v for k, v in about.column_names_to_labels.items() if v}
    for name, labels in value_labels.items():
        sheet.body = sheet.body.with_columns(_with_labels(sheet, name, labels))
    return sheet


def _catalogue_labels(path: Path, about: Any) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels in a catalogue file beside the data."""
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if path.suffix.lower() == ".sas7bdat" and catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(str(catalogue), output_format="dict")[1].value_labels
            return {k: formats[v] for k, v in about.variable_to_label.items() if v in formats}
    return {}


def _with_labels(sheet: Sheet, name: str, labels: dict[Any, str]) -> pl.Series:
    column = sheet.body[name]
    absent = sheet.options.missing or ()

    def plain(code: Any) -> str:
        return code if isinstance(code, str) else number_label(code)

    codes = column.drop_nulls().unique().sort().to_list()
    codes = [c for c in codes if c != "" and plain(c) not in absent and labels.get(c) not in absent]
    labelled = [code for code in codes if code in labels]
    if len(labelled) == len(codes) or column.dtype == pl.String:
        uses = Counter(labels.get(code) for code in labelled)
        levels = [
            plain(c)
            if c not in labels
            else labels[c] + (f" ({plain(c)})" if uses[labels[c]] > 1 else "")
            for c in codes
        ]
        dtype = pl.Enum(list(dict.fromkeys(levels)))
        return column.replace_strict(codes, levels, default=None, return_dtype=dtype)
    if any(_NO_ANSWER.search(labels[code]) for code in labelled):
        # As text, "Refused" stops a fit like any word among numbers; as 99 it would bend the fit.
        words = [labels[c] if _NO_ANSWER.search(labels.get(c, "")) else plain(c) for c in codes]
        return column.replace_strict(codes, words, default=None, return_dtype=pl.String)
    if labelled:
        pairs = text.listing(f"{plain(code)} = {labels[code]}" for code in labelled)
        sheet.column_notes[name] = (
            f"Only some values of {name} have labels ({pairs}), so it is numeric."
        )
    return column.replace_strict(codes, codes, default=None)
