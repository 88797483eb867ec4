"""The chance that a set's cases are the ones observed, given how many there are.

With one case it is a softmax. With m, give the set any intercept: the chance is then that of the
outcomes as independent trials, over the chance that such trials have m events. That divisor is a
coefficient of the polynomial prod (1 - p + p z)^weight, which a mean over the roots of unity picks
out exactly. An intercept that makes m the expected count keeps the divisor large, so nothing
overflows or cancels, and under 40 roots matter however large the set is.

Arrays are laid out as in a `Batch`. Linear predictors and columns are differences from each set's
first row, which they leave out.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.logistic import weighted
from oddsmith.models.conditional.sets import Batch
from oddsmith.parallel import scratch

_NEGLIGIBLE = 42.0  # Minus the log of a term that no sum would notice.


class Chances(NamedTuple):
    log_likelihood: Array  # By set.
    excess: Array  # Each row's expected cases, less its cases.
    gradient: Array
    information: Array | None


def chances(batch: Batch, linear: Array, columns: Array, information: bool = False) -> Chances:
    with np.errstate(all="ignore"):
        work = _one_case if batch.is_case is None else _several_cases
        return work(batch, linear, columns, information)


def _one_case(batch: Batch, linear: Array, columns: Array, information: bool) -> Chances:
    top = linear.max(axis=0, initial=0)
    shares = weighted(np.exp(linear - top), None if batch.weights is None else batch.weights[1:])
    others = shares.sum(axis=0)
    value = -top - np.log1p(np.expm1(-top) + others)
    shares /= np.exp(-top) + others
    flat = columns.reshape(len(columns), shares.size)
    gradient = -np.dot(flat, shares.ravel())
    if not information:
        return Chances(value, shares, gradient, None)
    means = np.einsum("ijk,jk->ik", columns, shares)
    scaled = np.multiply(flat, np.sqrt(shares).ravel(), out=scratch("weighted", *flat.shape))
    return Chances(value, shares, gradient, scaled @ scaled.T - means @ means.T)


def _several_cases(batch: Batch, linear: Array, columns: Array, information: bool) -> Chances:
    linear = np.pad(linear, ((1, 0), (0, 0)))
    weights = np.ones_like(linear) if batch.weights is None else batch.weights
    sign = np.where(np.asarray(batch.is_case), -1.0, 1.0)
    cases, controls = weights * (sign < 0), weights * (sign > 0)
    log_odds = sign * (linear + _intercepts(linear, cases, controls))  # Of the other outcome.
    right, wrong = special.expit(-log_odds), special.expit(log_odds)
    angles, shares = _roots(
        (weights * right * wrong).sum(axis=0), np.maximum(cases.sum(axis=0), controls.sum(axis=0))
    )
    # Counting the changes from the observed outcomes makes the wanted coefficient that of z^0.
    roots = np.exp(1j * angles)[:, None]
    changed = wrong * np.where(sign > 0, roots, roots.conj())
    factors = right + changed
    terms = shares * (factors if batch.weights is None else factors**weights).prod(axis=1)
    divisor = terms.real.sum(axis=0)
    value = (weights * special.log_expit(-log_odds)).sum(axis=0) - np.log(divisor)
    terms /= divisor
    changed /= factors
    pulls = changed * (weights * sign)
    excess = np.einsum("rk,rjk->jk", terms, pulls).real
    # Measured from the row most in doubt, a separating column is zero wherever terms cancel.
    columns = np.pad(columns, ((0, 0), (1, 0), (0, 0)))
    columns -= np.take_along_axis(columns, (right * wrong).argmax(axis=0)[None, None], axis=1)
    means = np.einsum("ijk,jk->ik", columns, excess)
    if not information:
        return Chances(value, excess[1:], -means.sum(axis=1), None)
    bends = np.einsum("rk,rjk->jk", terms, pulls * (1 - changed)).real * sign
    flat = columns.reshape(len(columns), excess.size)
    sums = pulls.transpose(2, 0, 1) @ columns.T  # By set, root and column.
    sums = sums.reshape(terms.size, len(columns))
    between = ((sums.T * terms.T.ravel()) @ sums).real - means @ means.T
    return Chances(value, excess[1:], -means.sum(axis=1), (flat * bends.ravel()) @ flat.T + between)


def _intercepts(linear: Array, cases: Array, controls: Array) -> Array:
    """Those that about balance the cases' residuals with the controls', by guarded Newton steps."""
    even = np.log(cases.sum(axis=0) / controls.sum(axis=0))
    low, high = even - linear.max(axis=0), even - linear.min(axis=0)
    found = even - np.average(linear, axis=0, weights=cases + controls)
    for step in range(200):
        risks, rest = special.expit(linear + found), special.expit(-linear - found)
        short, over = cases * rest, controls * risks
        lack, excess = short.sum(axis=0) + 1e-300, over.sum(axis=0) + 1e-300
        is_open = np.abs(lack - excess) > 0.1 * np.minimum(lack + excess, 1)
        if not is_open.any():
            break
        low, high = np.where(lack > excess, found, low), np.where(lack > excess, high, found)
        slope = (short * risks).sum(axis=0) / lack + (over * rest).sum(axis=0) / excess
        newton = found + np.log(lack / excess) / slope
        is_safe = (newton > low) & (newton < high) & (step % 4 < 3)
        found = np.where(is_open, np.where(is_safe, newton, (low + high) / 2), found)
    return np.asarray(found)


def _roots(variance: Array, widest: Array) -> tuple[Array, Array]:
    """The angles of each set's roots of unity in the upper half plane, and their shares of a mean.

    With n roots, counts that differ by n are confused. So n exceeds either the `widest` possible
    difference, or any that has a chance. It is odd, since a factor can vanish at -1.
    """
    variance = np.nan_to_num(variance)
    count = np.minimum(widest + 1, 9.2 * np.sqrt(variance) + 29) // 2 * 2 + 1
    # A term is at most exp(-variance * (1 - cos(angle))).
    furthest = np.arccos(np.maximum(1 - _NEGLIGIBLE / variance, -1))
    last = np.floor(furthest * count / (2 * np.pi))
    places = np.arange(last.max() + 1)[:, None]
    shares = np.where(places > 0, 2, 1) * (places <= last) / count
    return 2 * np.pi * np.minimum(places, last) / count, shares
