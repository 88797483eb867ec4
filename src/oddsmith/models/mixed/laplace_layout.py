"""Where the precision matrix of the random effects has entries.

A term is one random coefficient of one grouping, with an effect for each group. The largest
`chain` of terms in which each is nested in the next can be eliminated in linear time. A slope is
nested in its own intercept, so it needs no blocks. The other terms are `crossed`, and dense.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from oddsmith import limits
from oddsmith.arrays import Array, coded, is_nested
from oddsmith.errors import LimitError
from oddsmith.parallel import in_order

_DENSE_FROM = 0.08  # Dense products are the quicker once this share of a table is filled.
_PAIRS_AT_ONCE = 100_000  # More would fall out of the cache.
_BANDS = 6  # In which a large triangle is formed.


class Cells:
    """The pairs of a term's group and a crossed effect that share a row: a sparse table."""

    def __init__(self, codes: Array, columns: Array, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.places, of_rows = coded((codes * shape[1] + columns).ravel())
        self.of_rows = of_rows.reshape(columns.shape)  # For each crossed term, each row's cell.
        self.groups, self.columns = np.divmod(self.places, max(shape[1], 1))
        self._starts = np.searchsorted(self.groups, np.arange(shape[0] + 1))
        self._is_dense = len(self) >= _DENSE_FROM * shape[0] * shape[1]

    def __len__(self) -> int:
        return len(self.places)

    def table(self, values: Array) -> Array | sparse.csr_array:
        if not self._is_dense:
            return sparse.csr_array((values, self.columns, self._starts), self.shape)
        table = np.zeros(self.shape)
        table.ravel()[self.places] = values
        return table

    def times(self, values: Array, square: Array) -> Array:
        """The table of `values` times a dense matrix, at these cells only."""
        if self._is_dense:
            return np.asarray((self.table(values) @ square).take(self.places))
        result = np.empty(len(self))

        def fill(cells: Array) -> None:
            columns = self.columns[cells]
            pairs = columns[:, :, None] * self.shape[1] + columns[:, None, :]
            result[cells] = np.matvec(square.take(pairs), values[cells])

        list(in_order(fill, self._batches))
        return result

    @cached_property
    def _batches(self) -> list[Array]:
        """The cells of groups that have equally many, a group to a row."""
        sizes, batches = np.diff(self._starts), []
        for size in np.unique(sizes):
            cells = self._starts[:-1][sizes == size, None] + np.arange(size)
            step = max(_PAIRS_AT_ONCE // size**2, 1)
            batches += [cells[start : start + step] for start in range(0, len(cells), step)]
        return batches


def subtract_gram(corner: Array, table: Array | sparse.csr_array) -> None:
    """Take T'T from `corner`, of which only the lower triangle is kept right."""
    if isinstance(table, np.ndarray):
        corner -= table.T @ table
        return
    turned = table.T.tocsr()

    def subtract(band: slice) -> None:
        corner[band, : band.stop] -= (turned[band] @ table[:, : band.stop]).toarray()

    bands = np.array_split(corner, _BANDS if table.nnz > _PAIRS_AT_ONCE else 1)
    list(in_order(subtract, _spans([len(band) for band in bands])[::-1]))


class Layout:
    """`codes` has each term's group for each row, with no code unused."""

    def __init__(self, codes: Sequence[Array]) -> None:
        self.codes, self.counts = codes, [int(own.max()) + 1 for own in codes]
        self.spans = _spans(self.counts)  # Of each term, among all the effects.
        self.chain = self._largest_chain()
        self.crossed = [t for t in range(len(codes)) if t not in self.chain]
        spans = _spans([self.counts[t] for t in self.crossed])
        self.width = sum(self.counts[t] for t in self.crossed)
        if self.width > limits.CROSSED_EFFECTS:
            raise LimitError(
                f"Beside its largest grouping, the model has {self.width:,} crossed random "
                f"effects, and the limit is {limits.CROSSED_EFFECTS:,}. Drop a grouping or a "
                "random slope, or write (1 | a / b) if b is numbered afresh within each a."
            )
        # Each row's places among the crossed effects, and theirs among all.
        self.columns = np.zeros((len(self.crossed), len(codes[0])), np.intp)
        self.crossed_effects = np.zeros(self.width, np.intp)
        for row, t, span in zip(self.columns, self.crossed, spans, strict=True):
            row[:] = codes[t] + span.start
            self.crossed_effects[span] = np.arange(self.spans[t].start, self.spans[t].stop)
        self.cells = {
            t: Cells(codes[t], self.columns, (self.counts[t], self.width)) for t in self.chain
        }
        # For a term and itself or one further along the chain, where its groups and cells lie.
        self.parents: dict[tuple[int, int], Array] = {}
        self.parent_cells: dict[tuple[int, int], Array] = {}
        for s, t in itertools.combinations_with_replacement(self.chain, 2):
            inner, outer = self.cells[s], self.cells[t]
            self.parents[s, t] = _mapping(codes[s], codes[t], self.counts[s])
            self.parent_cells[s, t] = _mapping(inner.of_rows, outer.of_rows, len(inner))

    def after(self, term: int) -> list[int]:
        return self.chain[self.chain.index(term) + 1 :]

    def _largest_chain(self) -> list[int]:
        best: list[list[int]] = []  # The largest that ends in each term so far.
        for t in sorted(range(len(self.codes)), key=lambda t: -self.counts[t]):
            inner = [x for x in best if is_nested(self.codes[x[-1]], self.codes[t])]
            best.append([*max(inner, key=self._size, default=[]), t])
        return max(best, key=self._size)

    def _size(self, terms: list[int]) -> int:
        return sum(self.counts[t] for t in terms)


def _spans(counts: list[int]) -> list[slice]:
    return [slice(*x) for x in itertools.pairwise(itertools.accumulate(counts, initial=0))]


def _mapping(inner: Array, outer: Array, count: int) -> Array:
    found = np.zeros(count, np.intp)
    found[inner] = outer
    return found
