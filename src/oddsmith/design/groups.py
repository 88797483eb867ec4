"""Rows that a likelihood takes together: matched sets, clusters, or groups with random effects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.coding import Design
from oddsmith.design.matrix import ModelMatrix
from oddsmith.errors import FormulaError
from oddsmith.formula.groupings import Grouping
from oddsmith.formula.terms import term_label


class Groups(NamedTuple):
    codes: Array  # Each row's group, from 0 and in any order. Some codes may have no rows.
    varying: Array | None = None  # The columns with random coefficients, unless only the intercept.

    @classmethod
    def of(cls, codes: Array, matrix: ModelMatrix, grouping: Grouping) -> Groups:
        if not grouping.slopes:
            return cls(codes)
        return cls(
            codes, matrix.times(np.array([*varying_columns(matrix.design, grouping).values()]))
        )

    def subset(self, rows: Array) -> Groups:
        return Groups(self.codes[rows], None if self.varying is None else self.varying[:, rows])


def varying_columns(design: Design, grouping: Grouping) -> dict[str, Array]:
    """Each column that has a random coefficient, by name, as a combination of the design's."""
    found = {"(Intercept)": _ones(design)} if grouping.intercept else {}
    for term in grouping.slopes:
        if not grouping.intercept and all(label in design.levels for label in term):
            raise FormulaError(
                f"A random effect for each level of {term_label(term)} is written with the "
                f"intercept: (1 + {term_label(term)} | {grouping.label})."
            )
        found |= {design.names[j]: np.eye(1, design.width, j)[0] for j in design.columns[term]}
    return found


def _ones(design: Design) -> Array:
    whole = [range(1)] * design.right.intercept + [
        design.columns[term]
        for term, pieces in design.pieces.items()
        if all(x.label in design.levels and not x.first for x in pieces)
    ]
    if not whole:
        raise FormulaError(
            "A random intercept varies about a mean: drop the 0 or -1 in the formula."
        )
    return np.isin(np.arange(design.width), whole[0]).astype(float)
