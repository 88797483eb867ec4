"""Matched sets, laid side by side so that many are worked on at once."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, pick, product
from oddsmith.design.matrix import ModelMatrix
from oddsmith.formula.values import Matrix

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


def differences(matrix: ModelMatrix, first: Array, second: Array) -> ModelMatrix:
    """The rows `first` less the rows `second`. The intercept becomes a column of zeros."""
    left = columns_of(matrix, first)
    gaps = left - columns_of(matrix, second)
    gaps[np.abs(gaps) <= 1e-14 * np.abs(left)] = 0  # A transform may round equal values apart.
    design, label = matrix.design, "(difference)"
    plain = replace(
        design,
        right=replace(design.right, terms=((label,),), intercept=False, variables={}),
        levels={},
        parts={label: tuple(design.names)},
    )
    return ModelMatrix(plain, {label: Matrix(gaps, tuple(design.names))}, len(first))


def case_control_pairs(codes: Array, y: Array) -> tuple[Array, Array]:
    """Each row of cases, with each row of controls in its set."""
    cases, controls = np.flatnonzero(y > 0), np.flatnonzero(y == 0)
    controls = controls[np.argsort(codes[controls], kind="stable")]
    sizes = np.bincount(codes[controls], minlength=codes.max() + 1)
    starts, times = (np.cumsum(sizes) - sizes)[codes[cases]], sizes[codes[cases]]
    places = np.arange(times.sum()) + np.repeat(starts - np.cumsum(times) + times, times)
    return np.repeat(cases, times), controls[places]
