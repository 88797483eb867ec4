"""Matched sets, laid side by side so that many are worked on at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, pick, product
from oddsmith.design.matrix import ModelMatrix

_BATCH_ROWS = {True: 16_000, False: 4_000}  # By whether each set has one case.


class Census(NamedTuple):
    """By set."""

    rows: Array
    cases: Array
    subjects: Array

    @classmethod
    def of(cls, codes: Array, y: Array, weights: Array | None) -> Census:
        rows = np.bincount(codes)
        subjects = rows if weights is None else np.bincount(codes, weights)
        return cls(rows, np.bincount(codes, product(y, weights)), subjects)

    @property
    def is_informative(self) -> Array:
        return np.asarray((self.cases > 0) & (self.cases < self.subjects))


class Batch(NamedTuple):
    """One set a column, led by one of its cases. Short sets repeat that row, with no weight."""

    codes: Array
    rows: Array
    weights: Array | None
    is_case: Array | None  # None if each set has just the one.


def batches(codes: Array, y: Array, weights: Array | None) -> list[Batch]:
    """Only the sets that have both a case and a control."""
    census = Census.of(codes, y, weights)
    order = np.argsort(2 * codes.astype(np.intp) + (y == 0))
    starts, used = np.cumsum(census.rows) - census.rows, np.flatnonzero(census.is_informative)
    # Sizes are rounded up by at most a quarter, so that there are few shapes.
    steps = 2 ** np.maximum(np.frexp(census.rows[used])[1] - 3, 0)
    shapes = -(-census.rows[used] // steps) * steps * 2 + (census.cases[used] == 1)
    found = []
    for shape in np.flatnonzero(np.bincount(shapes)).tolist():
        size, is_single, alike = shape // 2, bool(shape % 2), used[shapes == shape]
        count = min(-(-len(alike) * size // _BATCH_ROWS[is_single]), len(alike))
        for own in np.array_split(alike, count):
            places = np.arange(size)[:, None]
            is_real = places < census.rows[own]
            rows = order[starts[own] + places * is_real]
            counts = product(pick(weights, rows), None if is_real.all() else is_real * 1.0)
            found.append(Batch(own, rows, counts, None if is_single else y[rows] > 0))
    return found


def columns_of(matrix: ModelMatrix, rows: Array) -> Array:
    """Each column, along the first axis, at each of `rows`."""
    part = matrix.subset(rows.ravel())
    found = np.empty((part.width, part.height))
    for span in part.spans:
        block = part.block(span)
        found[:, span] = (
            block.times(part.spread(np.eye(part.width))) if block.coded else block.dense[part.slots]
        )
    return found.reshape(part.width, *rows.shape)
