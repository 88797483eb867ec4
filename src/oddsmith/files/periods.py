"""The periods that pandas writes to a file, as counts from 1970."""

import importlib.util
import json
from functools import partial

import polars as pl


def periods_as_dates(table: pl.LazyFrame) -> pl.LazyFrame:
    """The time at which each starts. Only pandas knows its calendars, such as fiscal quarters."""
    periods = [
        pl.selectors.by_name(name)
        .as_expr()
        .ext.storage()
        .map_batches(partial(_starts, dtype.ext_metadata()), pl.Datetime("us"), is_elementwise=True)
        for name, dtype in table.collect_schema().items()
        if isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period"
    ]
    return table.with_columns(periods) if periods and importlib.util.find_spec("pandas") else table


def _starts(about: str | None, counts: pl.Series) -> pl.Series:
    import pandas

    ordinals = counts.fill_null(-(2**63)).to_numpy()  # As pandas stores a missing one.
    periods = pandas.PeriodIndex.from_ordinals(ordinals, freq=json.loads(about or "")["freq"])
    return pl.Series(periods.start_time.to_numpy("datetime64[us]"))
