"""A Dask DataFrame, whose partitions are the parts."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from oddsmith.data.frame import Frame, in_memory
from oddsmith.data.options import ReadOptions
from oddsmith.errors import DataError, OddsmithError
from oddsmith.streaming.parquet import fault_among
from oddsmith.streaming.part import Part
from oddsmith.streaming.parts import Parts
from oddsmith.streaming.source import Source
from oddsmith.streaming.workers import OnWorkers, current_client


class DaskFrame(Source):
    def __init__(self, frame: Any, options: ReadOptions) -> None:
        self._frame, self._keys = frame, {str(key): key for key in frame.columns}
        super().__init__(list(self._keys), 0, options)
        self.scheduler = current_client()

    def streams(self, columns: Sequence[str]) -> bool:
        return self.options.stream is not False

    def parts(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Parts[Part]:
        read = partial(_as_part, list(self._keys.values()), self.options)
        partitions = self._frame[[self._keys[name] for name in columns]].to_delayed()
        jobs = [(f"partition {k}", read, [partition]) for k, partition in enumerate(partitions)]
        return OnWorkers.reading(jobs, len(columns), self.scheduler)

    @contextlib.contextmanager
    def first_reading(self) -> Iterator[None]:
        try:
            yield
        except OddsmithError:
            raise
        except Exception as error:  # Whatever the user's own graph raises.
            fault = fault_among(self._parquet_paths())
            raise DataError(f"The Dask DataFrame cannot be computed: {error}{fault}") from error

    def _parquet_paths(self) -> list[str]:
        readers = (step for step in self._frame.expr.walk() if "ReadParquet" in type(step).__name__)
        return [str(path) for step in readers for path in np.ravel(step.operand("path"))]

    def _in_memory(self, columns: Sequence[str]) -> Frame:
        with self.first_reading():
            whole = self._frame.compute()
        return in_memory(whole, self.options)


def _as_part(keys: list[Any], options: ReadOptions, partition: Any) -> Part:
    return Part(partition, keys, len(partition), options)
