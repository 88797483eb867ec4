"""A polars query, run afresh in each pass."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError
from oddsmith.files.sheet import Sheet
from oddsmith.streaming.part import Batch, Part
from oddsmith.streaming.source import Batched, batch_rows

_FAILURES = Exception, pl.exceptions.PanicException  # A query may run the user's own code.


class Query(Batched):
    is_seekable = False

    def __init__(self, query: pl.LazyFrame, options: ReadOptions) -> None:
        self._query = query
        self._sums: dict[tuple[str, str], float] = {}
        with self._running():
            self._schema = query.collect_schema()
            rows = query.select(pl.len()).collect(engine="streaming").item()
        super().__init__(self._schema.names(), rows, options)

    def stored_type(self, name: str) -> Any:
        return self._schema[name]

    def batches(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Iterator[Batch]:
        query = self._query.select(pl.selectors.by_name(columns))
        before, sums, sizes = 0, np.zeros(len(columns)), np.zeros(len(columns))
        with self._running():
            chunks = query.collect_batches(chunk_size=batch_rows(len(columns)), lazy=True)
            for body in chunks if self.rows else [query.collect()]:
                part = partial(Part, Sheet(body, self.options), self.names, len(body), self.options)
                yield Batch("", len(body), partial(part, before))
                own = _checksums(body)
                before, sums, sizes = before + len(body), sums + own, sizes + np.abs(own)
        keys = [(columns[0], name) for name in columns]
        earlier = [self._sums.setdefault(*pair) for pair in zip(keys, sums, strict=True)]
        if before != self.rows or (np.abs(sums - earlier) > 1e-9 * (sizes + np.abs(earlier))).any():
            raise DataError(
                "The LazyFrame gave other rows than when it was first read. If "
                "its files are changing, wait; if it is random, write it out with sink_parquet()."
            )

    def gathered(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Sheet:
        """Every column if there is room, since another run may give the rows in another order."""
        wanted = columns if self.streams(self.names) else self.names
        with self._running():
            return self.sheet(self._query.select(pl.selectors.by_name(wanted)).collect())

    def another_column(self, name: str) -> pl.DataFrame:
        raise DataError(
            f"Only the columns of the first formula were collected from the LazyFrame, and not "
            f"{name!r}. Fit again, or pass stream=False to collect them all."
        )

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise DataError(
                f"The LazyFrame cannot be read: {str(error).rstrip('.')}. If it only scans files, "
                "pass their path or pattern instead, and the error will name the one at fault."
            ) from None


def _checksums(body: pl.DataFrame) -> Array:
    """Each column's sum, weighted by the first: the same in any order, to within rounding."""
    first = body.to_series()
    weights = first > 0 if first.dtype.is_float() else first.hash() % 1024
    weights = weights.cast(pl.Float64).fill_null(0) + 1

    def numbers(column: pl.Series) -> pl.Series:
        return (column if column.dtype.is_float() else column.hash() % 1024).cast(pl.Float64)

    sums = np.array([numbers(column).dot(weights) or 0 for column in body])
    for j in np.flatnonzero(np.isnan(sums)).tolist():
        sums[j] = numbers(body.to_series(j)).fill_nan(None).dot(weights) or 0
    return np.where(np.isfinite(sums), sums, 0)
