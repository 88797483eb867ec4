"""Training rows that lie in parts. Each sum over them adds up what the rows in memory give."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.data.sketches import Extent
from oddsmith.design.basis import Basis
from oddsmith.design.coding import Design
from oddsmith.design.matrix import ModelMatrix, Variable
from oddsmith.design.rows import Derivatives, Likelihood, Rows, RowSource, Totals
from oddsmith.errors import DataError, needs_memory
from oddsmith.formula.syntax import Node
from oddsmith.frame.exclusions import Exclusions
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.frame.sampling_design import SamplingDesign
from oddsmith.frame.spec import Spec
from oddsmith.frame.summaries import Summary
from oddsmith.frame.training import Training
from oddsmith.models.outcome import Outcome
from oddsmith.streaming.summaries import AllAtOnce, Columns

if TYPE_CHECKING:
    from oddsmith.streaming.column_types import Typed
    from oddsmith.streaming.parts import Parts

Result = TypeVar("Result")


class Sample(NamedTuple):
    """A few rows from each part, which give a fit its start and have no say in where it ends."""

    values: Mapping[str, Variable]
    y: Array
    weights: Array
    offset: Array | None


def _unless_empty(size: Callable[[Any], int], work: Callable[[Any], Any], part: Any) -> Any:
    return work(part) if size(part) else None


@dataclass(frozen=True, eq=False)
class StreamedMatrix:
    """`layout` has the shape of the whole matrix, and no rows to multiply."""

    parts: Parts[ModelMatrix]
    layout: ModelMatrix

    @property
    def design(self) -> Design:
        return self.layout.design

    @property
    def width(self) -> int:
        return self.layout.width

    @property
    def dense_columns(self) -> Array:
        return self.layout.dense_columns

    def recombined(
        self, kept: Array, mixed: Array | None = None, mixing: tuple[Array, Array] | None = None
    ) -> StreamedMatrix:
        change = methodcaller("recombined", kept, mixed, mixing)
        return StreamedMatrix(self.parts.then(change), change(self.layout))

    def gram(self) -> Array:
        return np.asarray(self._total(ModelMatrix.gram))

    def largest(self) -> Array:
        return np.asarray(self._total(_reach).high)

    def _total(self, work: Callable[[ModelMatrix], Any]) -> Any:
        work = partial(_unless_empty, attrgetter("height"), work)
        return self.parts.total(work, "Comparing the columns")


def _reach(matrix: ModelMatrix) -> Extent:
    return Extent(0, matrix.largest())


@dataclass(frozen=True, eq=False)
class StreamedRows(RowSource):
    parts: Parts[Rows]
    layout: ModelMatrix
    totals: Totals
    typical: Rows

    @property
    def matrix(self) -> StreamedMatrix:  # type: ignore[override]
        return StreamedMatrix(self.parts.then(attrgetter("matrix")), self.layout)

    @property
    def likelihood(self) -> Likelihood:  # type: ignore[override]
        return self.typical.likelihood

    @property
    def reach(self) -> Array:  # type: ignore[override]
        return self.typical.reach

    @property
    def information_cost(self) -> float:
        """Fetching the rows costs more than the arithmetic, unless there are very many columns."""
        return 1.1 + self.layout.dense_width / 200

    def total(self, work: Callable[[Rows], Result], doing: str = "Fitting") -> Result:
        total: Result = self.parts.total(partial(_unless_empty, len, work), doing)
        return total

    def transformed(self, change: Callable[[Rows], Rows]) -> StreamedRows:
        typical = change(self.typical)
        if typical is self.typical and len(typical):
            return self
        layout = self.layout if typical.matrix.width == self.layout.width else typical.matrix
        changed = StreamedRows(self.parts.then(change), layout, self.totals, typical)
        totals = changed.total(attrgetter("totals")) or Totals(0, 0, 0, 0, None)
        return replace(changed, totals=totals)

    def in_basis(self, basis: Basis) -> StreamedRows:
        change = methodcaller("in_basis", basis)
        layout = basis.applied(self.layout)
        return StreamedRows(self.parts.then(change), layout, self.totals, change(self.typical))

    def sample(self) -> Rows | None:
        return self.typical if len(self.typical) >= max(5 * self.layout.width, 1000) else None

    def evaluate(self, parameters: Array, information: bool = False) -> Derivatives:
        work = partial(_counted, methodcaller("evaluate", parameters, information))
        found, rows = self.total(work)
        if rows != len(self):
            raise DataError("The data have changed since they were first read. Start again.")
        return Derivatives(*found)

    def evaluate_many(self, parameters: Array, weights: Array | None = None) -> tuple[Array, Array]:
        assert weights is None
        found: tuple[Array, Array] = self.total(methodcaller("evaluate_many", parameters))
        return found


def _counted(work: Callable[[Any], Result], part: Sized) -> tuple[Result, int]:
    return work(part), len(part)


@dataclass(frozen=True, eq=False)
class Streamed(ModelFrame):
    """Each part is a `Training` with the design of them all."""

    is_in_memory = False
    spec: Spec
    outcome: Outcome
    options: ReadOptions
    design: Design
    exclusions: Exclusions
    notes: tuple[str, ...]
    supervised: tuple[Node, ...]
    parts: Parts[Training]
    n: int
    events: float
    totals: Totals
    sample: Sample
    ranges: Mapping[str, tuple[float, float]]
    sampling_design: SamplingDesign
    all_data: Typed

    @property
    def header(self) -> Frame:  # type: ignore[override]
        return self.all_data.blank

    @cached_property
    def rows(self) -> StreamedRows:  # type: ignore[override]
        values, y, weights, offset = self.sample
        return StreamedRows(
            self.parts.then(attrgetter("rows")),
            ModelMatrix(self.design, values, self.totals.rows),
            self.totals,
            Rows(ModelMatrix(self.design, values, len(y)), self.kind, y, weights, offset),
        )

    def total(self, work: Callable[[Training], Result], doing: str) -> Result:
        total: Result = self.parts.total(partial(_unless_empty, attrgetter("n"), work), doing)
        return total

    def total_of_all(self, work: Callable[[Training], Result], doing: str) -> Result:
        return self.parts.total(work, doing)

    def summarised(self, columns: Columns) -> Callable[[str], Summary]:
        return AllAtOnce(self, columns)

    def in_memory(self, what: str) -> NoReturn:
        raise needs_memory(what)

    def check_unchanged(self) -> None:
        """Each pass does that as it reads."""

    def redesigned(self, design: Design) -> Streamed:
        ranges = {name: ends for name, ends in self.ranges.items() if name in design.inputs}
        parts = self.parts.then(methodcaller("redesigned", design))
        sampling = self.sampling_design.over(parts.total)
        return replace(self, design=design, parts=parts, ranges=ranges, sampling_design=sampling)
