"""Columns taken from pandas, polars, Arrow and NumPy, in place wherever that is possible."""

import datetime
import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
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

_EXACT_UP_TO = 2**53  # Longer whole numbers are IDs, whose last digits a float would lose.


@functools.cache
def library_of(kind: type) -> str:
    """The library that defines `kind` or a base class of it, found without importing any."""
    found = {base.__module__.partition(".")[0] for base in kind.__mro__}
    known = "pandas", "polars", "pyarrow", "dask", "oddsmith"
    return next((name for name in known if name in found), "")


def copied_columns(frame: Any) -> Any:
    """A small pandas frame's columns. Making a Series of each would cost a quarter of a fit."""
    dtypes = frame.dtypes.tolist()
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes):
        return frame.copy()
    matrix = frame.to_numpy(float)
    if (np.abs(matrix) >= _EXACT_UP_TO).any():
        return frame.copy()
    columns = zip(frame.columns.tolist(), matrix.T, dtypes, strict=True)
    return {name: values.astype(dtype) for name, values, dtype in columns}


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
    present = [v if label else None for v, label in zip(distinct, found.levels, strict=True)]
    if all(issubclass(kind, int | float | Decimal | np.integer | np.floating) for kind in kinds):
        if any(map(_is_long_id, present)):
            return found
        return found.lookup([math.nan if v is None else float(v) for v in present], math.nan)
    if all(issubclass(kind, datetime.date | np.datetime64) for kind in kinds):
        local = [v.replace(tzinfo=None) if isinstance(v, datetime.datetime) else v for v in present]
        return _from_numpy("", np.array([*local, None], "datetime64[us]").take(codes))
    return found


def _is_long_id(value: Any) -> bool:
    return _is_whole(value) and abs(int(value)) > _EXACT_UP_TO


def _is_whole(value: Any) -> bool:
    if isinstance(value, Decimal):
        return value.is_finite() and value == value.to_integral_value()
    return isinstance(value, int | np.integer)


def _label(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[int(value)]
    if _is_whole(value):
        return str(int(value))
    if isinstance(value, Decimal | np.datetime64) and value != value:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else number_label(float(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _categories(codes: Array, levels: Sequence[Any], ordered: bool) -> Factor:
    kind: FactorKind = "ordered" if ordered else "category"
    return Factor(codes, tuple(map(_label, levels)), kind)


def _from_pandas(name: str, series: Any) -> Column:
    if getattr(series, "ndim", 0) != 1:
        raise _unusable(name)
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, np.asarray(series.values))
    values = getattr(series, "array", series)
    if dtype.name == "category":
        return _categories(values.codes, dtype.categories.tolist(), dtype.ordered)
    if hasattr(dtype, "pyarrow_dtype"):
        import pyarrow

        return _from_arrow(name, pyarrow.array(values))
    if dtype.name.startswith("period"):
        return _from_numpy(name, np.asarray(values.to_timestamp(how="start")))
    if dtype.kind in "fiu":
        numbers = np.asarray(series.to_numpy(dtype=float, na_value=np.nan))
        is_rounded = dtype.kind != "f" and (np.abs(numbers) >= _EXACT_UP_TO).any()
        return _from_pandas(name, series.astype("string")) if is_rounded else numbers
    if dtype.kind == "M":  # The date is the one on the local calendar.
        return _from_numpy(
            name, np.asarray(values.tz_localize(None) if hasattr(dtype, "tz") else values)
        )
    try:
        codes, distinct = (series if dtype == "O" else values).factorize()
    except (TypeError, NotImplementedError):
        raise _unusable(name) from None
    return _from_objects(codes.astype(code_type(len(distinct))), distinct.tolist())


def _from_polars(name: str, series: Any) -> Column:
    import polars as pl

    # Categories that have a name are not equal to their class.
    dtype: Any = pl.Categorical() if isinstance(series.dtype, pl.Categorical) else series.dtype
    if dtype.is_float():
        return np.asarray(series.to_numpy())
    if dtype == pl.Object:
        return _from_numpy(name, np.fromiter(series, object, len(series)))
    if dtype.is_nested() or dtype == pl.Binary or isinstance(dtype, pl.BaseExtension):
        raise _unusable(name)
    if dtype == pl.Datetime and dtype.time_zone:
        series = series.dt.replace_time_zone(None)
    if dtype.is_decimal() and not (series == series.floor()).all():
        return np.asarray(series.cast(pl.Float64).to_numpy())
    if dtype.is_decimal() or dtype in (pl.Int128, pl.UInt128):
        whole = series.cast(pl.Int128) if dtype.is_decimal() else series
        series = whole.cast(pl.Int64, strict=False)
        if series.null_count() > whole.null_count():
            return _from_polars(name, whole.cast(pl.String))
    if dtype == pl.Null or (series.dtype.is_integer() and series.null_count()):
        numbers = series.cast(pl.Float64)
        if (numbers.abs() >= _EXACT_UP_TO).any():
            return _from_polars(name, series.cast(pl.String))
        series = numbers
    if series.dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _from_numpy(name, series.to_numpy())
    if dtype == pl.Boolean:
        return Factor(series.cast(pl.Int8).fill_null(-1).to_numpy(), LOGICAL_LEVELS, "logical")
    kind: FactorKind = (
        "declared" if dtype == pl.Enum else "category" if dtype == pl.Categorical else "raw"
    )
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

    kind = values.type
    if getattr(kind, "tz", None):  # polars knows no zone such as +05:30.
        from pyarrow import compute

        values = compute.local_timestamp(values)
    if hasattr(kind, "index_type"):
        whole = values.combine_chunks() if hasattr(values, "combine_chunks") else values
        codes = whole.indices.cast("int32").fill_null(-1).to_numpy()
        return _categories(codes, whole.dictionary.to_pylist(), kind.ordered)
    if str(kind) == "month_day_nano_interval":  # DuckDB's durations. A month has no one length.
        spans = values.to_pylist()
        if any(x and x.months for x in spans):
            raise DataError(
                f"Column {name!r} must hold one length in each row: give months as days."
            )
        return np.array([x.days + x.nanoseconds / 864e11 if x else math.nan for x in spans])
    if hasattr(kind, "extension_name") or str(kind).startswith("decimal256"):
        if getattr(kind, "extension_name", "") == "pandas.period":
            return _from_pandas(name, kind.to_pandas_dtype().__from_arrow__(values))
        return _from_numpy(name, np.fromiter(values.to_pylist(), object, len(values)))
    try:
        series = pl.Series(values)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise _unusable(name) from None
    return _from_polars(name, series)


def _unusable(name: str) -> DataError:
    return DataError(f"Column {name!r} must hold one number, word or date in each row.")
