"""The source of rows that solvers ask for the log likelihood, gradient and information."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy import special

from oddsmith.arrays import Array, mean_and_sd, pick, product
from oddsmith.design.basis import Basis, Columns
from oddsmith.design.blocks import Block
from oddsmith.design.drawing import drawn_rows
from oddsmith.design.families import Family
from oddsmith.design.matrix import ModelMatrix
from oddsmith.parallel import in_order, spare

Result = TypeVar("Result")

_BATCH_SIZE = 60_000  # Linear predictors worked on at a time when many fits advance together.
SAMPLE_FROM_ROWS = 16_000


class Point(NamedTuple):
    value: float
    gradient: Array
    information: Array | None = None


class RowSource(ABC):
    """Rows in memory, or in parts that are each rows in memory."""

    matrix: Columns
    family: Family
    reach: Array  # About how far a change of 1 in each coefficient can move a linear predictor.

    @abstractmethod
    def __len__(self) -> int: ...
    @property
    @abstractmethod
    def total_weight(self) -> float: ...
    @property
    @abstractmethod
    def mean_outcome(self) -> float: ...
    @property
    @abstractmethod
    def has_zeros(self) -> bool: ...
    @property
    @abstractmethod
    def mean_offset(self) -> float: ...
    @property
    @abstractmethod
    def unit(self) -> float: ...
    @property
    @abstractmethod
    def information_cost(self) -> float: ...
    @abstractmethod
    def total(self, work: Callable[[Rows], Result], doing: str) -> Result: ...
    @abstractmethod
    def where(self, test: RowTest) -> Self: ...
    @abstractmethod
    def in_basis(self, basis: Basis) -> Self: ...
    @abstractmethod
    def sample(self) -> Rows | None: ...
    @abstractmethod
    def evaluate(self, coefficients: Array, information: bool = False) -> Point: ...
    @abstractmethod
    def evaluate_many(
        self, coefficients: Array, weights: Array | None = None
    ) -> tuple[Array, Array]: ...

    @cached_property
    def constants(self) -> tuple[float, float]:
        """The value of a perfect fit, and what the log likelihood has that the value lacks."""
        return (
            self.total(_poisson_constants, "Counting") if self.family.name == "poisson" else (0, 0)
        )


RowTest = Callable[["Rows"], Array]


def _poisson_constants(rows: Rows) -> tuple[float, float]:
    factorials = np.sum(np.asarray(product(special.gammaln(rows.y + 1.0), rows.weights)))
    return rows.family.saturated_value(rows.y, rows.weights), -float(factorials)


@dataclass(frozen=True, eq=False)
class Rows(RowSource):
    matrix: ModelMatrix
    family: Family
    y: Array
    weights: Array | None = None
    offset: Array | None = None
    reach: Array = None  # type: ignore[assignment]  # Known once a basis has been chosen.

    def __len__(self) -> int:
        return self.matrix.height

    @cached_property
    def _response(self) -> Array:
        return self.family.response(self.y)

    @cached_property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def mean_outcome(self) -> float:
        total = self.y.sum(dtype=float) if self.weights is None else self.weights @ self.y
        return float(total) / self.total_weight

    @property
    def has_zeros(self) -> bool:
        return not self.y.all()

    @property
    def mean_offset(self) -> float:
        return 0.0 if self.offset is None else float(self.offset.mean())

    @cached_property
    def unit(self) -> float:
        """The natural size of a linear predictor."""
        if self.family.name != "gaussian":
            return 1.0
        mean, sd = mean_and_sd(self._response if self.offset is None else self.y - self.offset)
        return sd + 1e-5 * abs(mean) or 1.0

    @property
    def information_cost(self) -> float:
        """The cost of a pass that forms the information, in passes that do not."""
        size = self.matrix.dense_width
        if len(self) * size**2 + self.matrix.width**3 < 1e6:
            return 1.0
        return 2 + size / 50 + self.matrix.width**3 / (30 * len(self) * max(size, 10))

    def total(self, work: Callable[[Rows], Result], doing: str) -> Result:
        return work(self)

    def where(self, test: RowTest) -> Rows:
        return self.subset(np.flatnonzero(test(self))) if len(self) else self

    def in_basis(self, basis: Basis) -> Rows:
        return replace(self, matrix=basis.applied(self.matrix), reach=basis.reach)

    def subset(self, rows: Array) -> Rows:
        return replace(
            self,
            matrix=self.matrix.subset(rows),
            y=self.y[rows],
            weights=pick(self.weights, rows),
            offset=pick(self.offset, rows),
        )

    def sample(self) -> Rows | None:
        """A twelfth or so of many rows, weighted to stand for them all. Rare outcomes are kept."""
        size = min(
            max(len(self) // 12, 25 * self.matrix.dense_width),
            3_000_000 // (self.matrix.dense_width + 1),
        )
        if len(self) < SAMPLE_FROM_ROWS or size * 4 > len(self) or size < 5 * self.matrix.width:
            return None
        chosen, stands_for = drawn_rows(self.y, size, self.family.name, *self.matrix.variables())
        part = self.subset(chosen)
        return replace(part, weights=product(part.weights, stands_for))

    def linear(self, coefficients: Array) -> Array:
        values = self.matrix.times(coefficients)
        return values if self.offset is None else np.add(values, self.offset, out=values)

    def evaluate(self, coefficients: Array, information: bool = False) -> Point:
        by_slot, response = self.matrix.spread(coefficients), self._response

        def sums(block: Block, span: slice) -> tuple[Array, Array, Array | None]:
            weights = pick(self.weights, span)
            return self._block_sums(block, span, by_slot, response, weights, information)

        parts = self.matrix.each(sums)
        value, excess, gram = next(parts)
        for more in parts:
            value, excess = value + more[0], excess + more[1]
            if gram is not None:
                gram += more[2]
        return Point(
            float(value),
            -self.matrix.gather(excess),
            None if gram is None else self.matrix.gather_square(gram),
        )

    def evaluate_many(
        self, coefficients: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        """The value and gradient at each row of `coefficients`, each under its own `weights`."""
        by_slot, response, spans = (
            self.matrix.spread(coefficients),
            self._response,
            self.matrix.spans,
        )
        step = max(_BATCH_SIZE // (spans[0].stop - spans[0].start), 12)
        batches = [slice(start, start + step) for start in range(0, len(coefficients), step)]

        def sums(block: Block, span: slice) -> tuple[Array, Array]:
            def batch_sums(batch: slice) -> tuple[Array, Array, Array | None]:
                own = pick(self.weights, span) if weights is None else weights[batch, span]
                with np.errstate(all="ignore"):
                    return self._block_sums(block, span, by_slot[batch], response, own, False)

            values, excesses, _ = zip(*in_order(batch_sums, batches), strict=True)
            return np.concatenate(values), np.concatenate(excesses)

        values, excess = np.zeros(len(coefficients)), np.zeros(by_slot.shape)
        for part in self.matrix.each(sums):
            values += part[0]
            excess += part[1]
        return values, -self.matrix.gather(excess)

    def _block_sums(
        self,
        block: Block,
        span: slice,
        coefficients: Array,
        response: Array,
        weights: Array | None,
        information: bool,
    ) -> tuple[Array, Array, Array | None]:
        shape = *coefficients.shape[:-1], span.stop - span.start
        linear = block.times(coefficients, out=spare("linear", shape))
        if self.offset is not None:
            linear += self.offset[span]
        value, excess, curvature = self.family.contributions(
            linear, response[span], weights, information
        )
        return value, block.transposed_times(excess), block.gram(curvature) if information else None
