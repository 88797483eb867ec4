"""Wald statistics, and the tails of the distributions that tests refer to."""

import math
from typing import Any

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.errors import check_fraction
from oddsmith.model import Estimates


def chi_square_tail(statistic: Any, df: Any) -> Any:
    return np.where(np.asarray(df) > 0, special.chdtrc(df, np.maximum(statistic, 0)), np.nan)[()]


def f_tail(statistic: Any, df: Any, df_residual: Any) -> Any:
    return special.fdtrc(df, df_residual, statistic)


def two_sided(statistic: Any, df: float = math.inf) -> Any:
    size = -np.abs(statistic)
    return 2 * (special.ndtr(size) if math.isinf(df) else special.stdtr(df, size))


def critical_value(level: float, df: float = math.inf) -> float:
    check_fraction("level", level)
    tail = (1 + level) / 2
    return float(special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail))


def moves_along(contrasts: Array, directions: Array) -> Array:
    """For each contrast and direction, whether their product is more than rounding."""
    return np.asarray(
        np.abs(contrasts @ directions) > 1e-7 * (np.abs(contrasts) @ np.abs(directions))
    )


def wald_statistic(estimates: Estimates, contrasts: Array) -> tuple[float, int]:
    """The chi-square for all the contrasts being zero, and its degrees of freedom.

    It is NaN if a contrast is infinite, or if there are too few clusters to estimate its variance.
    """
    contrasts = contrasts.copy()
    contrasts[:, estimates.aliased] = 0
    contrasts = contrasts[contrasts.any(axis=1)]
    if not len(contrasts):
        return 0.0, 0
    scaled = contrasts / np.where(contrasts.any(axis=0), np.abs(contrasts).max(axis=0), 1)
    df = int(np.linalg.matrix_rank(scaled))
    if estimates.separation and moves_along(contrasts, estimates.separation.free).any():
        return math.nan, df
    spread = contrasts @ estimates.root
    errors = np.linalg.norm(spread, axis=1)
    if not (errors > 0).all():
        return math.nan, df
    axes, lengths, _ = np.linalg.svd(spread / errors[:, None], full_matrices=False)
    if len(lengths) < df or lengths[df - 1] < 1e-13:
        return math.nan, df
    whitened = (contrasts @ estimates.finite / errors) @ axes[:, :df] / lengths[:df]
    return float(whitened @ whitened), df
