"""A polars query, run afresh in each pass."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from oddsmith import text
from oddsmith.data.options import ReadOptions
from oddsmith.data.sheet import Sheet
from oddsmith.data.streams.parquet import fault_among
from oddsmith.data.streams.part import Batch, Part
from oddsmith.data.streams.source import Source, batch_rows
from oddsmith.errors import DataError

_FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


class Query(Source):
    def __init__(self, query: pl.LazyFrame, options: ReadOptions) -> None:
        self._query = query
        self._sums: dict[str, float] = {}
        with self._running():
            schema = query.collect_schema()
            rows = query.select(pl.len()).collect(engine="streaming").item()
        super().__init__(schema.names(), rows, options)
        self.schema = dict(schema)

    def batches(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Iterator[Batch]:
        query = self._query.select(pl.selectors.by_name(columns))
        before, sums = 0, np.zeros(len(columns))
        with self._running():
            chunks = query.collect_batches(chunk_size=batch_rows(len(columns)), lazy=True)
            for body in chunks if self.rows else [query.collect()]:
                part = partial(Part, Sheet(body, self.options), self.names, len(body), self.options)
                yield Batch("", len(body), partial(part, before))
                before, sums = before + len(body), sums + list(map(_checksum, body))
        earlier = [self._sums.setdefault(*pair) for pair in zip(columns, sums, strict=True)]
        if before != self.rows or not np.allclose(sums, earlier, 1e-11, 0, equal_nan=True):
            raise DataError(
                f"The LazyFrame{self._files()} gave other rows than when it was first read. If "
                "its files are changing, wait; if it is random, write it out with sink_parquet()."
            )

    def _scans(self, kind: str = "") -> list[str]:
        """What the query reads, such as "a.parquet, ... 3 other sources"."""
        with suppress(*_FAILURES):
            return re.findall(kind + r" SCAN \[(.+)\]", self._query.explain(optimized=False))
        return []

    def _files(self) -> str:
        return f" over {text.listing(scans)}" if (scans := self._scans()) else ""

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            # The plan names only the first of several files; the others mostly lie beside it.
            firsts = [Path(x.partition(", ")[0]) for x in self._scans("Parquet") if ", " in x]
            fault = fault_among(
                os.path.join(glob.escape(str(x.parent)), f"*{x.suffix}") for x in firsts
            )
            raise DataError(
                f"The LazyFrame{self._files()} cannot be read: {str(error).rstrip('.')}.{fault}"
            ) from None


def _checksum(column: pl.Series) -> float:
    """The same in any order of the rows, to within rounding."""
    if column.dtype.is_float():
        return float(column.cast(pl.Float64).fill_nan(None).abs().sum())
    return float((column.hash() % 1024).sum())
