"""Passes over all the parts of some data. Only what the work returns is kept."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from oddsmith.data.sketches import added
from oddsmith.parallel import ahead
from oddsmith.progress import progress
from oddsmith.streaming.part import Batch

Item = TypeVar("Item")
Result = TypeVar("Result")
Steps = tuple[Callable[[Any], Any], ...]

_AT_ONCE = 4  # Batches in memory, however many cores there are.


class Parts(ABC, Generic[Item]):
    """Work may be sent to other machines, so it should hold on to nothing large."""

    @abstractmethod
    def then(self, step: Callable[[Item], Result]) -> Parts[Result]:
        """The parts with `step` applied to each, whenever it is read."""

    @abstractmethod
    def each(self, work: Callable[[Item], Result], doing: str) -> Iterator[Result]:
        """The result for each part, in order. `doing` labels the progress bar."""

    @abstractmethod
    def first(self, work: Callable[[Item], Result]) -> Result: ...

    def total(self, work: Callable[[Item], Result], doing: str) -> Result:
        """The results `added` up, in a fixed order."""
        total: Result = functools.reduce(added, self.each(work, doing))
        return total

    def kept(self) -> Parts[Item]:
        """Where there is room for them, the parts are made once and stay there."""
        return self

    def only(self, columns: Sequence[str]) -> Parts[Item]:
        """A promise that the work needs no other columns."""
        return self


@dataclass(frozen=True)
class Stream(Parts[Item]):
    """Batches that are read afresh in each pass."""

    batches: Callable[[Sequence[str]], Iterable[Batch]]
    columns: Sequence[str]
    size: int
    steps: Steps = ()

    def then(self, step: Callable[[Item], Result]) -> Parts[Result]:
        return Stream(self.batches, self.columns, self.size, (*self.steps, step))

    def only(self, columns: Sequence[str]) -> Parts[Item]:
        return replace(self, columns=list(dict.fromkeys(columns)))

    def each(self, work: Callable[[Item], Result], doing: str) -> Iterator[Result]:
        def run(batch: Batch) -> tuple[int, Result]:
            return batch.rows, batch.through((*self.steps, work))

        batches = self.batches(self.columns)
        with progress(doing, self.size) as advance:
            for rows, result in ahead(run, batches, _AT_ONCE):
                advance(rows)
                yield result

    def first(self, work: Callable[[Item], Result]) -> Result:
        result: Result = next(iter(self.batches(self.columns))).through((*self.steps, work))
        return result
