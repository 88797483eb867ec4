"""The precision of the standardised random effects, I + Z'WZ, factorised as L D L'."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from oddsmith.arrays import Array
from oddsmith.models.mixed.laplace_layout import Layout, subtract_gram
from oddsmith.solvers.newton import cholesky

Loading = Array | float  # A term's entry of Z in each row.


class Precision:
    def __init__(self, layout: Layout, loadings: Sequence[Loading], curvature: Array) -> None:
        self.layout = layout
        nested, beside, corner = _entries(layout, loadings, curvature)
        # L's entries between the terms of the chain, and between those and the crossed effects.
        self._nested: dict[tuple[int, int], Array] = {}
        self._beside, self._tables, self._pivots = {}, {}, {}
        for s in layout.chain:
            cells, later = layout.cells[s], layout.after(s)
            self._pivots[s] = pivots = np.maximum(nested[s, s], 1)  # Less would be rounding.
            for k, t in enumerate(later):
                self._nested[s, t] = share = nested[s, t] / pivots
                for other in later[k:]:
                    nested[t, other] -= np.bincount(layout.parents[s, t], share * nested[s, other])
                beside[t] -= np.bincount(layout.parent_cells[s, t], share[cells.groups] * beside[s])
            self._beside[s] = beside[s] / pivots[cells.groups]
            self._tables[s] = table = cells.table(beside[s] / np.sqrt(pivots)[cells.groups])
            subtract_gram(corner, table)
        self._root = cholesky(corner)[0]
        self.log_determinant = float(
            sum(np.log(x).sum() for x in self._pivots.values())
            + 2 * np.log(self._root.diagonal()).sum()
        )

    def solve(self, right: Array) -> Array:
        layout, result = self.layout, right.copy()
        parts, crossed = [result[span] for span in layout.spans], right[layout.crossed_effects]
        for s in layout.chain:
            for t in layout.after(s):
                parts[t] -= np.bincount(layout.parents[s, t], self._nested[s, t] * parts[s])
            parts[s] /= np.sqrt(self._pivots[s])
            crossed -= parts[s] @ self._tables[s]
        if layout.width:
            result[layout.crossed_effects] = crossed = lapack.dpotrs(self._root, crossed, 1)[0]
        for s in reversed(layout.chain):
            parts[s] -= self._tables[s] @ crossed
            parts[s] /= np.sqrt(self._pivots[s])
            for t in layout.after(s):
                parts[s] -= self._nested[s, t] * parts[t][layout.parents[s, t]]
        return result

    def covariances(self) -> dict[tuple[int, int], Array]:
        """For each two terms, the inverse's entry at each row's effects, by Takahashi's method."""
        layout = self.layout
        lower = lapack.dpotri(self._root, lower=1)[0] if layout.width else self._root
        corner = np.add(lower, lower.T, order="C")
        np.fill_diagonal(corner, lower.diagonal())
        nested: dict[tuple[int, int], Array] = {}
        beside: dict[int, Array] = {}
        for s in reversed(layout.chain):
            cells, later = layout.cells[s], layout.after(s)
            beside[s] = -cells.times(self._beside[s], corner)
            for t in later:
                beside[s] -= self._nested[s, t][cells.groups] * beside[t][layout.parent_cells[s, t]]
            for t in [*later, s]:
                through = self._beside[s] * beside[t][layout.parent_cells[s, t]]
                entry = (s == t) / self._pivots[s]
                entry -= np.bincount(cells.groups, through, len(entry))
                for other in later:
                    pair = (other, t) if (other, t) in nested else (t, other)
                    entry -= self._nested[s, other] * nested[pair][layout.parents[s, pair[0]]]
                nested[s, t] = entry
        found = {(s, t): entry.take(layout.codes[s]) for (s, t), entry in nested.items()}
        for k, (t, columns) in enumerate(zip(layout.crossed, layout.columns, strict=True)):
            found[t, t] = corner.diagonal().take(columns)
            for s in layout.chain:
                found[s, t] = beside[s].take(layout.cells[s].of_rows[k])
            for s, others in zip(layout.crossed[:k], layout.columns, strict=False):
                found[s, t] = corner[others, columns]
        return found | {(t, s): entry for (s, t), entry in found.items()}


def _entries(
    layout: Layout, loadings: Sequence[Loading], curvature: Array
) -> tuple[dict[tuple[int, int], Array], dict[int, Array], Array]:
    """Those within the chain, in its cells, and in the lower triangle of the crossed effects."""

    def sums(places: Array, s: int, t: int, count: int = 0) -> Array:
        both = loadings[s] * loadings[t]
        if isinstance(both, float):
            return both * np.bincount(places, curvature, count)
        return np.bincount(places, both * curvature, count)

    nested = {(s, t): sums(layout.codes[s], s, t) + (s == t) for s, t in layout.parents}
    beside = {s: np.zeros(len(cells)) for s, cells in layout.cells.items()}
    width, corner = layout.width, np.eye(layout.width)
    for k, t in enumerate(layout.crossed):
        corner.ravel()[:: width + 1] += sums(layout.columns[k], t, t, width)
        for s, cells in layout.cells.items():
            beside[s] += sums(cells.of_rows[k], s, t, len(cells))
    for (j, s), (k, t) in itertools.combinations(enumerate(layout.crossed), 2):
        places = layout.columns[k] * width + layout.columns[j]
        corner += sums(places, s, t, width**2).reshape(width, width)
    return nested, beside, corner
