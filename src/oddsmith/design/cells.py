"""Counting subjects in each combination of levels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.arrays import Array, product
from oddsmith.data.columns import Factor


@dataclass(frozen=True)
class Cells:
    """A cross-classification of rows. The last factor changes fastest."""

    factors: Sequence[Factor]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor.levels) for factor in self.factors)

    @cached_property
    def of_row(self) -> Array:
        cells = self.factors[0].codes.astype(np.intp)
        for factor in self.factors[1:]:
            cells = cells * len(factor.levels) + factor.codes
        return cells

    def sums(self, *weights: Array | None) -> Array:
        """The product of `weights`, added up within each cell."""
        per_row = None
        for more in weights:
            per_row = product(per_row, more)
        return np.bincount(self.of_row, per_row, math.prod(self.shape))

    def levels(self, cell: int) -> list[str]:
        places = np.unravel_index(cell, self.shape)
        return [factor.levels[i] for factor, i in zip(self.factors, places, strict=True)]


def cell_name(levels: Mapping[str, Sequence[str]], cell: int) -> str:
    """Such as "drug c with dose lo", given each factor's levels."""
    places = np.unravel_index(cell, [len(own) for own in levels.values()])
    return " with ".join(
        f"{k} {own[int(i)]}" for (k, own), i in zip(levels.items(), places, strict=True)
    )
