"""Reading a data frame that R saved with saveRDS() or save()."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from oddsmith import text
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError
from oddsmith.files import layout

_SECONDS = {"secs": 1, "mins": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}
Attributes = Mapping[str, Any]


def read_r(raw: bytes, options: ReadOptions) -> pl.DataFrame:
    try:
        import rdata
    except ImportError:
        raise DataError("R's files need an extra package: pip install 'oddsmith[r]'.") from None
    is_workspace = raw.startswith(b"RD")
    classes: Any = {
        "data.frame": lambda columns, _: _Columns(columns),
        "factor": _factor,
        "ordered": _factor,
        "Date": lambda days, _: _plain(days).cast(pl.Float64).floor().cast(pl.Int32).cast(pl.Date),
        "POSIXct": _moments,
        "difftime": _durations,
        "integer64": _long_integers,
    }
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="rdata")  # Of classes such as tibble.
            parsed = rdata.parser.parse_file(
                io.BytesIO(raw), extension=".rda" if is_workspace else ".rds"
            )
            found = rdata.conversion.convert(parsed, classes, default_encoding=options.encoding)
    except Exception as error:  # The library has no error class of its own.
        raise DataError(f"The R file is damaged, or cannot be read: {error}") from None
    objects = found if is_workspace else {"": found}
    frames = {str(name): x for name, x in objects.items() if isinstance(x, _Columns)}
    if len(frames) != 1:
        held = f"the data frames {text.listing(frames)}" if frames else "no data frame"
        raise DataError(f"The R file holds {held}. Save just one, with saveRDS().")
    (frame,) = frames.values()
    names = layout.column_names(list(map(str, frame)), options)
    given = zip(names, frame.values(), strict=True)
    return pl.DataFrame([_plain(x).alias(name) for name, x in given if _is_vector(x)])


class _Columns(dict[str, Any]):
    """A data frame."""


def _is_vector(values: Any) -> bool:
    """scale() gives a matrix of one column, which will do. A list or a wider matrix will not."""
    shape = getattr(values, "shape", ())
    return bool(shape) and shape[1:] in ((), (1,)) and getattr(values.dtype, "kind", "") != "c"


def _plain(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    array = np.asarray(values).ravel()
    if array.dtype.kind in "OUS":
        return pl.Series(array.tolist(), dtype=pl.String)
    column = pl.Series(array, nan_to_null=True)
    absent = values.mask if isinstance(values, np.ma.MaskedArray) else None
    return column if absent is None else column.scatter(np.flatnonzero(absent), None)


def _factor(codes: Any, attributes: Attributes) -> pl.Series:
    levels = _plain(attributes["levels"])
    return levels.cast(pl.Enum(levels.drop_nulls())).gather(_plain(codes) - 1)


def _microseconds(seconds: Any, scale: int = 1) -> pl.Series:
    return (_plain(seconds) * (scale * 1e6)).round().cast(pl.Int64, strict=False)


def _moments(seconds: Any, attributes: Attributes) -> pl.Series:
    """By the clock of the column's time zone. Without one, R uses the computer's."""
    from dateutil import tz

    zone = tz.gettz(str(attributes.get("tzone", [""])[0]) or None) or tz.UTC
    moments = _microseconds(seconds).cast(pl.Datetime("us", "UTC")).to_list()
    local = [x and x.astimezone(zone).replace(tzinfo=None) for x in moments]
    return pl.Series(local, dtype=pl.Datetime("us"))


def _durations(values: Any, attributes: Attributes) -> pl.Series:
    return _microseconds(values, _SECONDS[str(attributes["units"][0])]).cast(pl.Duration("us"))


def _long_integers(values: Any, _: Attributes) -> pl.Series:
    """bit64 keeps each one in the bits of a double."""
    return pl.Series(np.asarray(values, np.float64).view(np.int64)).replace(-(2**63), None)
