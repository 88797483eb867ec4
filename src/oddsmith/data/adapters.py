"""Columns taken from pandas, polars, Arrow and NumPy, in place wherever that is possible."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.columns import (
    LOGICAL_LEVELS,
    Column,
    Dates,
    Factor,
    FactorKind,
    code_type,
    logical,
    natural_order,
    number_label,
)
from oddsmith.errors import DataError


@functools.cache
def library_of(kind: type) -> str:
    """The library that defines `kind` or a base class of it, found without importing any."""
    found = {base.__module__.partition(".")[0] for base in kind.__mro__}
    known = "pandas", "polars", "pyarrow", "dask", "oddsmith"
    return next((name for name in known if name in found), "")


class PandasColumns:
    """A frame's columns as bare arrays, since making a Series of each takes longer than a fit."""

    def __init__(self, frame: Any) -> None:
        # While a shallow copy lives, pandas copies a column before the user's edit changes it.
        self._frame = frame.copy(deep=False)
        self.names: list[Any] = frame.columns.tolist()
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __getitem__(self, name: Any) -> Any:
        position = self._positions[name]
        if hasattr(self._frame, "_get_column_array"):  # Private, so a later pandas may lack it.
            values = self._frame._get_column_array(position)
            if values.dtype.kind in "fiub" or values.dtype.name == "category":
                return values
        return self._frame.iloc[:, position]


def to_column(name: str, values: Any) -> Column:
    """Text comes back as a raw factor, for the frame to interpret."""
    if type(values) is np.ndarray:
        return _from_numpy(name, values)
    if isinstance(values, Factor):
        return values
    match library_of(values.__class__):
        case "pandas":
            return _from_pandas(name, values)
        case "polars":
            return _from_polars(name, values)
        case "pyarrow":
            return _from_arrow(name, values)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    return _from_numpy(name, np.array(values, dtype=None if hasattr(values, "dtype") else object))


def _from_numpy(name: str, values: Array) -> Column:
    kind = values.dtype.kind
    if values.ndim != 1 or kind in "cV":
        raise _unusable(name)
    if kind in "fiu":
        return values
    if kind == "b":
        return logical(values)
    if kind == "M":
        return Dates((values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))
    if kind == "m":
        return np.asarray(values / np.timedelta64(1, "D"))
    try:
        return _from_objects(*_factorised(values.tolist()))
    except TypeError:
        raise _unusable(name) from None


def _factorised(values: list[Any]) -> tuple[Array, list[Any]]:
    distinct = list(dict.fromkeys(values))
    code_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(code_of.__getitem__, values), np.int32, len(values)), distinct


def _from_objects(codes: Array, distinct: Sequence[Any]) -> Column:
    found = Factor(codes, tuple(map(_label, distinct)), "raw")
    kinds = {type(value) for value, label in zip(distinct, found.levels, strict=True) if label}
    if kinds and kinds <= {bool, np.bool_}:
        return Factor(found.with_levels(LOGICAL_LEVELS).codes, LOGICAL_LEVELS, "logical")
    if all(issubclass(kind, int | float | np.integer | np.floating) for kind in kinds):
        numbers = [
            v if label else math.nan for v, label in zip(distinct, found.levels, strict=True)
        ]
        return found.lookup(numbers, math.nan).astype(float)
    return found


def _label(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[int(value)]
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else number_label(float(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _categories(codes: Array, levels: Sequence[Any], ordered: bool) -> Factor:
    kind: FactorKind = "ordered" if ordered else "category"
    return Factor(codes, tuple(map(_label, levels)), kind)


def _from_pandas(name: str, series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, np.asarray(series.values))
    if dtype.name == "category":
        values = getattr(series, "array", series)
        return _categories(values.codes, dtype.categories.tolist(), dtype.ordered)
    if dtype.kind in "fiu":
        numbers = np.asarray(series.to_numpy(dtype=float, na_value=np.nan))
        is_rounded = dtype.kind != "f" and (numbers > 2**53).any()
        return _from_pandas(name, series.astype("string")) if is_rounded else numbers
    if dtype.kind == "M":
        return _from_numpy(name, series.to_numpy(dtype="datetime64[us]"))
    try:
        codes, distinct = (series if dtype == "O" else getattr(series, "array", series)).factorize()
    except (TypeError, NotImplementedError):
        raise _unusable(name) from None
    return _from_objects(codes.astype(code_type(len(distinct))), distinct.tolist())


def _from_polars(name: str, series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype.is_float():
        return np.asarray(series.to_numpy())
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        raise _unusable(name)
    if dtype.is_decimal() or dtype in (pl.Null, pl.Int128):
        series = series.cast(pl.Float64)
    if series.dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        if series.null_count() and dtype.is_integer():
            if (series > 2**53).any():  # IDs, whose last digits a float would lose.
                return _from_polars(name, series.cast(pl.String))
            series = series.cast(pl.Float64)
        return _from_numpy(name, series.to_numpy())
    if dtype == pl.Boolean:
        return Factor(series.cast(pl.Int8).fill_null(-1).to_numpy(), LOGICAL_LEVELS, "logical")
    kind: FactorKind = "raw" if dtype not in (pl.Enum, pl.Categorical) else "category"
    if dtype in (pl.String, pl.Categorical) and len(series) < 2_000:
        codes, distinct = _factorised(series.to_list())  # Quicker than waking polars' threads.
        found = Factor(codes, tuple(map(_label, distinct)), "raw")
        levels = sorted(filter(None, found.levels), key=natural_order)
        return found if kind == "raw" else replace(found.with_levels(levels), kind=kind)
    if dtype == pl.Categorical:
        labels = series.unique().drop_nulls().cast(pl.String).to_list()
        series = series.cast(pl.Enum(sorted(labels, key=natural_order)))
    elif dtype != pl.Enum:  # One pass on every core, into categories that no other column shares.
        own = pl.first().cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
        series = series.to_frame().lazy().select(own).collect(engine="streaming").to_series()
    known = series.dtype.categories
    levels = (known if series.dtype == pl.Enum else known.to_series()).to_list()
    signed = pl.Series(np.zeros(0, code_type(len(levels)))).dtype
    return Factor(series.to_physical().cast(signed).fill_null(-1).to_numpy(), tuple(levels), kind)


def _from_arrow(name: str, values: Any) -> Column:
    import polars as pl

    if not hasattr(values.type, "index_type"):
        return _from_polars(name, pl.Series(values))
    whole = values.combine_chunks() if hasattr(values, "combine_chunks") else values
    codes = whole.indices.cast("int32").fill_null(-1).to_numpy()
    return _categories(codes, whole.dictionary.to_pylist(), values.type.ordered)


def _unusable(name: str) -> DataError:
    return DataError(f"Column {name!r} must hold one number, word or date in each row.")
