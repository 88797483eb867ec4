"""Differences between the rows of a set, which are all that the likelihood sees of the columns."""

from dataclasses import replace

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.basis import Basis, find_basis
from oddsmith.design.matrix import ModelMatrix
from oddsmith.design.rows import Rows
from oddsmith.formula.values import Matrix
from oddsmith.models.conditional.sets import Census, columns_of

_SAMPLE_ROWS = 4_000
_ROUNDING = 1e-14  # Of a value, which is not lost when values are subtracted.


def differences(matrix: ModelMatrix, first: Array, second: Array) -> ModelMatrix:
    """The rows `first` less the rows `second`. The intercept becomes a column of zeros."""
    left = columns_of(matrix, first)
    gaps = left - columns_of(matrix, second)
    gaps[np.abs(gaps) <= _ROUNDING * np.abs(left)] = 0  # A transform may round equal values apart.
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


def basis_within_sets(rows: Rows, among: Array | None) -> Basis:
    """A sample of sets that has full rank saves a pass."""
    width = rows.matrix.width
    among = np.arange(width) if among is None else among
    slopes = among[among >= rows.matrix.design.right.intercept]
    if (step := len(rows) // max(_SAMPLE_ROWS, 50 * width)) > 1:
        part = _within_sets(rows.subset(np.flatnonzero(rows.groups[0].codes % step == 0)))
        if part.height and not len((found := find_basis(part, None, slopes)).aliased):
            intercept = np.setdiff1d(among, slopes)
            if not len(found.mixed):
                return _with_aliased(found, intercept, np.eye(width)[:, intercept])
    return _without_rounding(_within_sets(rows), rows.matrix, among)


def _within_sets(rows: Rows) -> ModelMatrix:
    """Each row of an informative set, less another row of that set."""
    codes = rows.groups[0].codes
    census = Census.of(codes, rows.y, rows.weights)
    used, leaders = np.flatnonzero(census.is_informative[codes]), np.zeros_like(census.rows)
    leaders[codes[used]] = used
    return differences(rows.matrix, used, leaders[codes[used]])


def _without_rounding(within: ModelMatrix, whole: ModelMatrix, among: Array) -> Basis:
    """What a column adds to the others must exceed the rounding in the values themselves."""
    basis = find_basis(within, None, among)
    if len(basis.mixed):
        noise = _ROUNDING * whole.largest() @ np.abs(basis.mixing)
        for k in np.flatnonzero(basis.reach[basis.mixed] <= noise)[:1]:
            column, null = basis.kept[basis.mixed[[k]]], basis.mixing[:, k]
            null = np.where(np.abs(null) * basis.null_reach > noise[k], null, 0)
            rest = _without_rounding(within, whole, np.setdiff1d(among, column))
            return _with_aliased(rest, column, null[:, None])
    return basis


def _with_aliased(basis: Basis, columns: Array, null: Array) -> Basis:
    aliased = np.append(basis.aliased, columns)
    return replace(
        basis,
        aliased=np.sort(aliased),
        null=np.hstack([basis.null, null])[:, np.argsort(aliased)],
        null_reach=np.where(basis.null_reach > 0, basis.null_reach, 1.0),
    )
