"""Drawing the sample of rows from which a large fit starts."""

from collections.abc import Collection

import numpy as np

from oddsmith.arrays import Array, spread_sample
from oddsmith.data.columns import Factor
from oddsmith.design.matrix import Variable

_FEW = (30, 1)  # Rows of a level in the sample, below which all its rows are taken if they fit.


def drawn_rows(
    y: Array, size: int, variables: Collection[Variable], index: Array | None
) -> tuple[Array, Array]:
    """About `size` rows, and how many each stands for. `index` places them in `variables`.

    A rare outcome gets half of the sample, and rare levels are taken whole if they fit in as much.
    """
    chosen, stands_for = _by_outcome(y, size)
    seen = chosen if index is None else index[chosen]
    for few in _FEW:
        masks = [mask for value in variables if (mask := _scarce(value, seen, few)) is not None]
        if not masks:
            break
        scarce = np.any(masks, axis=0) if index is None else np.any(masks, axis=0)[index]
        whole, ordinary = np.flatnonzero(scarce), ~scarce[chosen]
        if len(whole) <= size // 2:
            weights = np.append(stands_for[ordinary], np.ones(len(whole)))
            return np.append(chosen[ordinary], whole), weights
    return chosen, stands_for


def _by_outcome(y: Array, size: int) -> tuple[Array, Array]:
    share = np.count_nonzero(y) / len(y)
    if not 0 < min(share, 1 - share) < 0.1:
        chosen = spread_sample(len(y), size)
        return chosen, np.full(len(chosen), len(y) / len(chosen))
    strata = [np.flatnonzero(y), np.flatnonzero(y == 0)]
    picks = [rows[spread_sample(len(rows), size // 2 + 1)] for rows in strata]
    ratios = [len(rows) / len(some) for rows, some in zip(strata, picks, strict=True)]
    return np.concatenate(picks), np.repeat(ratios, list(map(len, picks)))


def _scarce(value: Variable, seen: Array, few: int) -> Array | None:
    """The rows with a level, or a number other than zero, that few of the rows `seen` have."""
    if isinstance(value, Factor):
        is_rare = value[seen].counts() < few
        return value.lookup(is_rare, False) if is_rare.any() else None
    if not isinstance(value, np.ndarray) or np.count_nonzero(value[seen[:200]]) >= few:
        return None
    return np.asarray(value != 0) if np.count_nonzero(value[seen]) < few else None
