"""The one pass over rows that every generalised linear model shares."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, pick, product
from oddsmith.design.blocks import Block
from oddsmith.design.rows import Derivatives, Rows, RowSource
from oddsmith.design.scores import Scores
from oddsmith.models.kind import Kind
from oddsmith.parallel import in_order, spare

_BATCH_SIZE = 60_000  # Linear predictors worked on at a time when many fits advance together.


class Contributions(NamedTuple):
    """What a block of rows adds to the likelihood. Rows run along the last axis."""

    value: Array
    excess: Array  # Minus its slope in each linear predictor.
    curvature: Array | None


class GLM(Kind):
    means = (-np.inf, np.inf)  # The range within which a start is kept.

    @abstractmethod
    def contributions(
        self, linear: Array, response: Array, weights: Array | None, curvature: bool
    ) -> Contributions:
        """May overwrite `linear`, and its own last result."""

    def curvature_growth(self, linear: Array) -> Array | float:
        """The slope of the log of a row's curvature, for links that take random effects."""
        raise NotImplementedError

    def mean(self, linear: Array) -> Array:
        return self.inverse_link(linear)

    def variance(self, linear: Array) -> Array:
        return self.inverse_link_slope(linear)  # As it is under a canonical link.

    def jacobian(self, linear: Array) -> Array:
        return self.inverse_link_slope(linear)[None, None]

    def start(self, rows: RowSource) -> Array:
        start, offset = np.zeros(rows.matrix.width), rows.typical.offset
        if rows.matrix.design.right.intercept:
            start[0] = self.link(np.array(min(max(rows.totals.mean, self.means[0]), self.means[1])))
            start[0] -= offset.mean() if offset is not None and len(offset) else 0
        return start

    def scores(self, rows: Rows, parameters: Array) -> Scores:
        with np.errstate(all="ignore"):
            found = self.contributions(rows.linear(parameters), rows.response, rows.weights, False)
        return Scores(np.zeros((0, len(rows))), rows.matrix, -found.excess)

    def information(self, rows: Rows, parameters: Array) -> Array:
        weights = self.working_weights(rows.linear(parameters))
        return rows.matrix.gram(product(weights, rows.weights))

    def evaluate(self, rows: Rows, parameters: Array, information: bool) -> Derivatives:
        matrix, response = rows.matrix, rows.response
        by_slot = matrix.spread(parameters)

        def sums(block: Block, span: slice) -> tuple[Array, Array, Array | None]:
            own = response[span], pick(rows.weights, span), pick(rows.offset, span)
            return self._block_sums(block, by_slot, *own, information)

        parts = matrix.each(sums)
        value, excess, gram = next(parts)
        for more in parts:
            value, excess = value + more[0], excess + more[1]
            if gram is not None:
                gram += more[2]
        return Derivatives(
            float(value),
            -matrix.gather(excess),
            None if gram is None else matrix.gather_square(gram),
        )

    def evaluate_many(
        self, rows: Rows, parameters: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        matrix, response = rows.matrix, rows.response
        by_slot, first = matrix.spread(parameters), matrix.spans[0]
        step = max(_BATCH_SIZE // (first.stop - first.start), 12)
        batches = [slice(start, start + step) for start in range(0, len(parameters), step)]

        def sums(block: Block, span: slice) -> tuple[Array, Array]:
            def batch_sums(batch: slice) -> tuple[Array, Array, Array | None]:
                own = pick(rows.weights, span) if weights is None else weights[batch, span]
                with np.errstate(all="ignore"):
                    return self._block_sums(
                        block, by_slot[batch], response[span], own, pick(rows.offset, span), False
                    )

            values, excesses, _ = zip(*in_order(batch_sums, batches), strict=True)
            return np.concatenate(values), np.concatenate(excesses)

        values, excess = np.zeros(len(parameters)), np.zeros(by_slot.shape)
        for part in matrix.each(sums):
            values += part[0]
            excess += part[1]
        return values, -matrix.gather(excess)

    def _block_sums(
        self,
        block: Block,
        coefficients: Array,
        response: Array,
        weights: Array | None,
        offset: Array | None,
        information: bool,
    ) -> tuple[Array, Array, Array | None]:
        shape = *coefficients.shape[:-1], len(response)
        linear = block.times(coefficients, out=spare("linear", shape))
        if offset is not None:
            linear += offset
        value, excess, curvature = self.contributions(linear, response, weights, information)
        return value, block.transposed_times(excess), block.gram(curvature) if information else None
