"""Columns from plain Python data: a dict of arrays or of Series, a record, or a list of records."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

from oddsmith import text
from oddsmith.data.adapters import library_of
from oddsmith.errors import DataError


def as_mapping(data: Any) -> Mapping[Any, Any] | None:
    """A dict, a named tuple or a database's row."""
    if hasattr(data, "_asdict"):
        return dict(data._asdict())
    return dict(data) if hasattr(data, "keys") else None


def from_records(records: Sequence[Any]) -> dict[Any, Any] | None:
    """A field that a record lacks is missing. None unless each item is a record."""
    rows = [row for row in map(as_mapping, records) if row is not None]
    if len(rows) < len(records):
        return None
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def from_mapping(data: Mapping[Any, Any]) -> tuple[dict[Any, Any], int]:
    """The columns and their length. An entry of the wrong shape is an error only when used."""
    columns = {name: values for name, values in data.items() if _is_column(values)}
    if 2 * len(columns) < len(data):
        return {name: [value] for name, value in data.items()}, 1
    lengths = {len(values): name for name, values in columns.items()}
    if len(lengths) > 1:
        sizes = text.listing(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise DataError(f"The columns differ in length: {sizes}.")
    indexes = [x.index for x in columns.values() if is_series(x)]
    if not all(index.equals(indexes[0]) for index in indexes):
        if len(indexes) < len(columns):
            raise DataError(
                "The Series have different indexes, so the plain arrays beside them could follow "
                "either. Put the columns in one DataFrame."
            )
        columns = {name: aligned(name, values, indexes[0]) for name, values in columns.items()}
    # A view of a Series keeps its rows, should the original be sorted in place.
    views = {name: values.copy(deep=False) for name, values in columns.items() if is_series(values)}
    return {**data, **columns, **views}, next(iter(lengths), 0)


def is_series(values: Any) -> bool:
    return (
        library_of(values.__class__) == "pandas"
        and hasattr(values, "to_frame")
        and hasattr(values, "index")
    )


def aligned(name: Any, series: Any, index: Any) -> Any:
    """A pandas Series in the order of `index`, which must have the same labels."""
    if series.index.equals(index):
        return series
    if not (index.is_unique and series.index.is_unique and index.isin(series.index).all()):
        raise DataError(
            f"The index of {name!r} does not match that of the other columns. Give them one index, "
            "or pass .to_numpy() to pair the rows by position."
        )
    return series.reindex(index)


def _is_column(values: Any) -> bool:
    is_single = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0
    return isinstance(values, Sized) and not is_single
