"""Training rows that lie in parts. Each sum over them adds up what the rows in memory give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from oddsmith.arrays import Array, product
from oddsmith.data.options import ReadOptions
from oddsmith.data.sketches import Distinct, Extent
from oddsmith.design.basis import Basis
from oddsmith.design.coding import Design
from oddsmith.design.exclusions import Exclusions
from oddsmith.design.families import FAMILIES, Family
from oddsmith.design.matrix import ModelMatrix, Variable
from oddsmith.design.outcome import Outcome
from oddsmith.design.rows import Point, Rows, RowSource, RowTest
from oddsmith.design.spec import Spec
from oddsmith.design.training import Training
from oddsmith.errors import DataError
from oddsmith.formula.syntax import Node
from oddsmith.formula.terms import Term

if TYPE_CHECKING:
    from oddsmith.data.streams.meanings import Typed
    from oddsmith.data.streams.parts import Parts

Result = TypeVar("Result")


class Totals(NamedTuple):
    rows: int
    zeros: int  # Rows whose outcome is zero.
    subjects: float
    events: float
    weight: float
    weighted_outcome: float

    @classmethod
    def of(cls, y: Array, counts: Array | None, sampling: Array | None = None) -> Totals:
        plain = len(y), float(y.sum(dtype=None if y.dtype.kind in "iu" else float))

        def sums(weights: Array | None) -> tuple[float, float]:
            return plain if weights is None else (float(weights.sum()), float(weights @ y))

        zeros = len(y) - int(np.count_nonzero(y))
        return cls(len(y), zeros, *sums(counts), *sums(product(counts, sampling)))

    @property
    def mean_weight(self) -> float:
        """What sampling weights are divided by, so that they sum to the subjects."""
        return self.weight / self.subjects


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
    drawn: Rows

    def __len__(self) -> int:
        return self.totals.rows

    @property
    def matrix(self) -> StreamedMatrix:  # type: ignore[override]
        return StreamedMatrix(self.parts.then(attrgetter("matrix")), self.layout)

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self.drawn.family

    @property
    def reach(self) -> Array:  # type: ignore[override]
        return self.drawn.reach

    @property
    def total_weight(self) -> float:
        return self.totals.weight

    @property
    def mean_outcome(self) -> float:
        return self.totals.weighted_outcome / self.totals.weight

    @property
    def has_zeros(self) -> bool:
        return self.totals.zeros > 0

    @property
    def mean_offset(self) -> float:
        return self.drawn.mean_offset if len(self.drawn) else 0.0

    @property
    def unit(self) -> float:
        return self.drawn.unit if len(self.drawn) > 1 else 1.0

    @property
    def information_cost(self) -> float:
        """Fetching the rows costs more than the arithmetic, unless there are very many columns."""
        return 1.1 + self.layout.dense_width / 200

    def total(self, work: Callable[[Rows], Result], doing: str = "Fitting") -> Result:
        total: Result = self.parts.total(partial(_unless_empty, len, work), doing)
        return total

    def where(self, test: RowTest) -> StreamedRows:
        chosen = replace(self, parts=self.parts.then(methodcaller("where", test)))
        totals = chosen.total(_totals) or Totals(0, 0, 0, 0, 0, 0)
        return replace(chosen, totals=totals, drawn=self.drawn.where(test))

    def in_basis(self, basis: Basis) -> StreamedRows:
        change = methodcaller("in_basis", basis)
        layout = basis.applied(self.layout)
        return StreamedRows(self.parts.then(change), layout, self.totals, change(self.drawn))

    def sample(self) -> Rows | None:
        return self.drawn if len(self.drawn) >= max(5 * self.layout.width, 1000) else None

    def evaluate(self, coefficients: Array, information: bool = False) -> Point:
        point, rows = self.total(
            partial(_counted, methodcaller("evaluate", coefficients, information))
        )
        if rows != len(self):
            raise DataError("The data have changed since they were first read. Start again.")
        return Point(*point)

    def evaluate_many(
        self, coefficients: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        assert weights is None
        found: tuple[Array, Array] = self.total(methodcaller("evaluate_many", coefficients))
        return found


def _counted(work: Callable[[Any], Result], part: Sized) -> tuple[Result, int]:
    return work(part), len(part)


def _totals(rows: Rows) -> Totals:
    return Totals.of(rows.y, rows.weights)


@dataclass(frozen=True, eq=False)
class Streamed:
    """What a `Training` is to rows in memory. Each part is one, with the design of them all."""

    spec: Spec
    outcome: Outcome
    options: ReadOptions
    design: Design
    exclusions: Exclusions
    notes: tuple[str, ...]
    supervised: tuple[Node, ...]
    parts: Parts[Training]
    totals: Totals
    sample: Sample
    ranges: Mapping[str, tuple[float, float]]
    cluster_keys: Distinct | None
    data: Typed  # Every row, used or not.

    @property
    def n(self) -> int:
        return round(self.totals.subjects)

    @property
    def events(self) -> float:
        return self.totals.events

    @cached_property
    def rows(self) -> StreamedRows:
        values, y, weights, offset = self.sample
        totals, family = self.totals, FAMILIES[self.spec.family]
        scale = totals.mean_weight
        return StreamedRows(
            self.parts.then(attrgetter("rows")),
            ModelMatrix(self.design, values, totals.rows),
            totals._replace(
                weight=totals.subjects, weighted_outcome=totals.weighted_outcome / scale
            ),
            Rows(ModelMatrix(self.design, values, len(y)), family, y, weights, offset),
        )

    def total(self, work: Callable[[Training], Result], doing: str) -> Result:
        """The sum of `work` over the parts that have any complete rows."""
        total: Result = self.parts.total(partial(_unless_empty, attrgetter("n"), work), doing)
        return total

    def only(self, terms: Iterable[Term]) -> Streamed:
        return self._coded_by(self.design.only(terms))

    def with_intercept(self) -> Streamed:
        return self._coded_by(self.design.with_intercept())

    def _coded_by(self, design: Design) -> Streamed:
        ranges = {name: ends for name, ends in self.ranges.items() if name in design.inputs}
        parts = self.parts.then(methodcaller("redesigned", design))
        return replace(self, design=design, parts=parts, ranges=ranges)


AnyTraining = Training | Streamed
