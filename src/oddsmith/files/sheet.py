"""A table as it came from a file, whose text columns are typed when first used."""

import contextlib
from dataclasses import dataclass, field

import polars as pl

from oddsmith.data import cells
from oddsmith.data.columns import Codebook
from oddsmith.data.options import ReadOptions
from oddsmith.data.unit_signs import sign_of, unit_note
from oddsmith.errors import DataError
from oddsmith.files.layout import HEAD_ROWS


@dataclass
class Sheet:
    body: pl.DataFrame
    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    untyped: bool = False  # Text and spreadsheet files leave it to us to tell numbers from words.
    decimal: str | None = None
    separator: str = ","
    variable_labels: dict[str, str] = field(default_factory=dict)
    column_notes: dict[str, str] = field(default_factory=dict)
    codebooks: dict[str, Codebook] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # Of the columns typed so far.

    def __getitem__(self, name: str) -> pl.Series:
        column = self.body[name]
        if not self.untyped or column.dtype != pl.String:
            return column
        if column.head(HEAD_ROWS).n_unique() < HEAD_ROWS / 2:
            # Categories are judged by their few labels, which mostly need no change.
            labels = column.unique()
            with contextlib.suppress(DataError):
                if self._typed(labels).equals(labels, check_dtypes=True):
                    return column
        return self._typed(column)

    def _typed(self, column: pl.Series) -> pl.Series:
        name = column.name
        values = cells.typed(name, column, self.options, self.decimal).alias(name)
        if values.dtype == pl.String and self.options.missing is None:
            return cells.without_r_missing(name, values)
        if values.dtype.is_numeric() and values.null_count() < len(values):
            first = column[values.is_not_null().arg_max() or 0]
            if sign := sign_of([first]):
                self.units[name], self.column_notes[name] = sign, unit_note(name, sign)
        return values
