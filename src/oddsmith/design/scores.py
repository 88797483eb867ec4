"""What each row adds to a set of totals, such as a gradient. Every sandwich is made from these."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.matrix import ModelMatrix


@dataclass(frozen=True)
class Scores:
    """For each row, its columns of `matrix` times `along`, and then its column of `extra`.

    With several sets of coefficients, `along` has a row for each.
    """

    extra: Array
    matrix: ModelMatrix | None = None
    along: Array = None  # type: ignore[assignment]  # Goes with `matrix`.

    def subset(self, rows: Array) -> Scores:
        if self.matrix is None:
            return Scores(self.extra[:, rows])
        return Scores(self.extra[:, rows], self.matrix.subset(rows), self.along[..., rows])

    def sums(self, groups: Array, count: int) -> Array:
        """The total in each of `count` groups, one group a row."""
        sums = [np.bincount(groups, values, count)[:, None] for values in self.extra]
        if self.matrix is not None:
            sums[:0] = (self.matrix.group_sums(x, groups, count) for x in np.atleast_2d(self.along))
        return np.hstack([np.zeros((count, 0)), *sums])

    def scatter(self, weights: Array | float) -> Array:
        """The weighted sum of the rows' outer products."""
        weighted = self.extra * weights
        corner = weighted @ self.extra.T
        if self.matrix is None:
            return np.asarray(corner)
        if self.along.ndim > 1:
            return _crossed(self.matrix, self.along * np.sqrt(weights))
        gram = self.matrix.gram(self.along**2 * weights)
        if not len(corner):
            return gram
        return bordered(gram, self.matrix.transposed_times(weighted * self.along), corner)


def _crossed(matrix: ModelMatrix, scales: Array) -> Array:
    """Weights of a Gram matrix cannot be negative, so each product is a difference of two."""
    blocks = np.zeros((len(scales), matrix.width) * 2)
    for j, k in zip(*np.triu_indices(len(scales)), strict=True):
        weights = scales[j] * scales[k]
        gram = matrix.gram(weights.clip(0)) - (0 if j == k else matrix.gram((-weights).clip(0)))
        blocks[j, :, k] = blocks[k, :, j] = gram
    return blocks.reshape(len(scales) * matrix.width, -1)


def bordered(square: Array, side: Array, corner: Array) -> Array:
    """The symmetric matrix with `side` under `square`, and `corner` at the bottom right."""
    return np.block([[square, side.T], [side, corner]])
