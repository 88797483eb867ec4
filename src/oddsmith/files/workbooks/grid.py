"""A sheet's cells as text, whatever the format of its workbook."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from oddsmith import limits, text
from oddsmith.arrays import Array
from oddsmith.data.options import Caution
from oddsmith.errors import LimitError

_ROW_GAP, _COLUMN_GAP, _FEW = 1_000, 20, 10


class Merge(NamedTuple):
    """A merged cell, by the rows that it covers and its first column, all counted from 0."""

    top: int
    bottom: int
    column: int


@dataclass
class Grid:
    """`columns` go by their positions in the sheet, and each starts at its first row."""

    columns: dict[int, pl.Series]
    notes: list[str] = field(default_factory=list)

    def filled_down(self, merges: Sequence[Merge]) -> "Grid":
        """A cell that is merged down several rows holds its value in each of them."""
        sources: dict[int, Array] = {}
        for top, bottom, j in merges:
            if bottom > top and j in self.columns:
                if j not in sources:
                    sources[j] = np.arange(len(self.columns[j]))
                sources[j][top : bottom + 1] = top
        filled = {j: self.columns[j].gather(rows) for j, rows in sources.items()}
        return Grid(self.columns | filled, self.notes)

    def table(self) -> pl.DataFrame:
        return pl.DataFrame([column.alias(str(j)) for j, column in self.columns.items()])


class Book(Protocol):
    """`sheets` tells whether each is visible."""

    sheets: dict[str, bool]

    def grid(self, name: str) -> Grid: ...

    def openings(self, names: Sequence[str]) -> list[Grid]:
        """At least the first rows of each."""


def address(row: int, column: int) -> str:
    letters, rest = "", column + 1
    while rest:
        rest, letter = divmod(rest - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"


def strays(rows: Array, columns: Array) -> tuple[Array, list[str]]:
    """Which of the filled cells lie far from the table, where a slip of the hand put them."""
    far = _apart(rows, _ROW_GAP) | _apart(columns, _COLUMN_GAP)
    if not far.all():
        check_size((int(rows[~far].max()) + 1) * (int(np.ptp(columns[~far])) + 1))
    if far.all() or not far.any():
        return np.zeros_like(far), []
    places = text.listing(map(address, rows[far].tolist(), columns[far].tolist()), 5)
    return far, [Caution(f"What stands far from the table, in {places}, was passed over.")]


def check_size(cells: int) -> None:
    if cells > limits.CELLS_IN_MEMORY:
        raise LimitError(
            f"The sheet spans over {limits.CELLS_IN_MEMORY:,} cells. Delete whatever lies outside "
            "the table, or save it as CSV."
        )


def _apart(positions: Array, gap: int) -> Array:
    order, counts = np.unique(positions, return_counts=True)
    runs = np.cumsum(np.diff(order, prepend=order[:1]) > gap)
    sizes = np.bincount(runs, counts, minlength=1)
    is_small = (sizes <= _FEW) & (np.arange(len(sizes)) != sizes.argmax())
    return np.isin(positions, order[is_small[runs]])


def grid_of(cells: Sequence[tuple[int, int, str]], merges: Sequence[Merge]) -> Grid:
    """From the row, column and text of each filled cell."""
    if not cells:
        return Grid({})
    rows, columns, words = (np.array(x, dtype=object) for x in zip(*cells, strict=True))
    far, notes = strays(rows.astype(int), columns.astype(int))
    rows, columns = rows[~far].astype(int), columns[~far].astype(int)
    first = int(columns.min())
    dense = np.full((np.ptp(columns) + 1, rows.max() + 1), None)
    dense[columns - first, rows] = words[~far]
    found = {j: pl.Series(x.tolist(), dtype=pl.String) for j, x in enumerate(dense, first)}
    return Grid(found, notes).filled_down(merges)
