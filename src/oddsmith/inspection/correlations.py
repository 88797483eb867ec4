"""Pearson correlations, each on the rows that have both numbers."""

import numpy as np

from oddsmith.arrays import Array
from oddsmith.inspection.variables import Variable
from oddsmith.parallel import in_order


def correlation_matrix(variables: list[Variable], counts: Array | None) -> Array:
    if not variables:
        return np.zeros((0, 0))
    columns = [np.asarray(variable.column) for variable in variables]
    means = np.array([[variable.figures[0]] for variable in variables])
    complete = not any(variable.missing for variable in variables)
    step = max(400_000 // len(columns), 1000)

    def sums(start: int) -> Array:
        block = np.array([column[start : start + step] for column in columns], dtype=float)
        block -= means
        roots = 1.0 if counts is None else np.sqrt(counts[start : start + step])
        if complete:
            block *= roots
            return np.asarray(block @ block.T)
        known = np.isfinite(block)
        block[~known] = 0
        present, weighted = known * roots, block * roots
        return np.array(
            [
                weighted @ weighted.T,
                weighted @ present.T,
                (weighted * block) @ present.T,
                present @ present.T,
            ]
        )

    with np.errstate(all="ignore"):
        totals = sum(in_order(sums, range(0, len(columns[0]), step), held=8), np.zeros(1))
        if complete:
            products, squares = totals, np.diag(totals)[:, None]
        else:
            products = totals[0] - totals[1] * totals[1].T / totals[3]
            squares = totals[2] - totals[1] ** 2 / totals[3]
        return np.asarray(np.clip(products / np.sqrt(squares * squares.T), -1, 1))
