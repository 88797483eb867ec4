"""A run of rows of the model matrix, behind three products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Array, or_ones, product
from oddsmith.parallel import scratch, spare

_TILE = 512  # Rows transposed at a time, so that both sides stay in cache.
_FEW_GROUPS = 12  # Up to this many, a dense product is quicker than a sparse one.


@dataclass(frozen=True)
class Coded:
    """A wide term of which each row has at most one column that is not zero.

    `cell` is that column, counted from 1; rows that have none point at the spare slot 0.
    """

    slots: slice
    cell: Array
    value: Array | None

    @property
    def width(self) -> int:
        return int(self.slots.stop - self.slots.start)

    def sums(self, per_row: Array) -> Array:
        return np.bincount(self.cell, product(per_row, self.value), self.width)


@dataclass(frozen=True)
class Block:
    """`dense` holds one column of the model matrix in each of its rows. Coded terms follow it."""

    dense: Array
    coded: tuple[Coded, ...] = ()
    is_kept: bool = True  # If not, `gram` may overwrite it, which halves its use of the cache.

    @cached_property
    def width(self) -> int:
        return len(self.dense) + sum(term.width for term in self.coded)

    def times(self, coefficients: Array, evenly: bool = False, out: Array | None = None) -> Array:
        """X b, for one vector b or for each row of a matrix.

        BLAS rounds a block's last rows differently from the rest, which would split ties.
        `evenly` is a little slower, and gives equal rows equal results wherever they stand.
        """
        own = coefficients[..., : len(self.dense)] if self.coded else coefficients
        result = (
            np.einsum("i,ij->j", own, self.dense, out=out)
            if evenly
            else np.matmul(own, self.dense, out=out)
        )
        for term in self.coded:
            picked = coefficients[..., term.slots].take(term.cell, axis=-1, mode="wrap")
            result += picked if term.value is None else picked * term.value
        return np.asarray(result)

    def transposed_times(self, per_row: Array) -> Array:
        """X' r, for one vector r or for each row of a matrix."""
        sums = np.dot(per_row, self.dense.T)
        if not self.coded:
            return np.asarray(sums)
        coded = [np.apply_along_axis(term.sums, -1, per_row) for term in self.coded]
        return np.concatenate([sums, *coded], axis=-1)

    def gram(self, weights: Array | None) -> Array:
        """X' W X, for weights that are not negative."""
        (size, height), scaled, roots = self.dense.shape, self.dense, None
        if weights is not None:
            roots = np.sqrt(weights, out=spare("roots", weights.shape))
            out = scratch("weighted", size, height) if self.is_kept else self.dense
            scaled = np.multiply(self.dense, roots, out=out)
        corner: Array = np.dot(scaled, scaled.T)
        if not self.coded:
            return corner
        gram = np.zeros((self.width, self.width))
        gram[:size, :size] = corner
        by_row = scratch("by row", height, size)
        for start in range(0, height, _TILE):
            by_row[start : start + _TILE] = scaled[:, start : start + _TILE].T
        for i, term in enumerate(self.coded):
            own = or_ones(product(roots, term.value), height)
            weighted = or_ones(product(weights, term.value), height)
            gram[term.slots, :size] = _scatter(term, own) @ by_row
            gram[:size, term.slots] = gram[term.slots, :size].T
            np.fill_diagonal(gram[term.slots, term.slots], term.sums(weighted))
            for other in self.coded[:i]:
                gram[term.slots, other.slots] = _cross_table(term, other, weighted)
                gram[other.slots, term.slots] = gram[term.slots, other.slots].T
        return gram

    def level_sums(self, per_row: Array, codes: Array, count: int) -> Array:
        """The sum of per_row * x within each of `count` groups, one group a row."""
        grouping = Coded(slice(0, count), codes, None)
        if count <= _FEW_GROUPS:
            sums = [((codes == np.arange(count)[:, None]) * per_row) @ self.dense.T]
        else:
            sums = [_scatter(grouping, per_row) @ self.dense.T]
        return np.hstack(sums + [_cross_table(grouping, term, per_row) for term in self.coded])

    def mapped(self, function: np.ufunc) -> "Block":
        """With a function, which must keep 0 and 1 as they are, applied to every entry."""
        coded = (
            Coded(x.slots, x.cell, None if x.value is None else function(x.value))
            for x in self.coded
        )
        return Block(function(self.dense, out=scratch("weighted", *self.dense.shape)), tuple(coded))

    def largest(self) -> Array:
        """The largest magnitude in each column; for a coded term, in the whole term."""
        dense = np.maximum(self.dense.max(axis=1), -self.dense.min(axis=1))
        coded = [
            np.full(term.width, 1.0 if term.value is None else np.abs(term.value).max())
            for term in self.coded
        ]
        return np.concatenate([dense, *coded])


def _cross_table(term: Coded, other: Coded, values: Array) -> Array:
    pairs = term.cell * other.width + other.cell
    table = np.bincount(pairs, product(values, other.value), term.width * other.width)
    return table.reshape(term.width, other.width)


def _scatter(term: Coded, values: Array) -> Any:
    from scipy.sparse import csc_array

    height = len(values)
    return csc_array((values, term.cell, np.arange(height + 1)), shape=(term.width, height))
