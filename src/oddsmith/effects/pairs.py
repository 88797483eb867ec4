"""Tables of matched sets by exposure, with exact inference for their common odds ratio."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.errors import check_fraction
from oddsmith.table import Table

_FAR = 60.0  # A log odds ratio past any that counts can give.


def set_counts(name: str, levels: tuple[str, ...], cases: Array, controls: Array) -> Table:
    """`cases` and `controls` are by level and set. Pairs are counted by their two levels."""
    cases, controls = cases.astype(np.int64), controls.astype(np.int64)
    if (cases.sum(axis=0) == 1).all() and (controls.sum(axis=0) == 1).all():
        pairs = cases @ controls.T
        columns = {"case": list(levels)}
        by_control = {f"control[{x}]": own for x, own in zip(levels, pairs.T, strict=True)}
        discordant = pairs.sum() - pairs.trace()
        note = f"Only the {discordant:,} discordant pairs, off the diagonal, give evidence."
        return Table(columns | by_control, f"Matched pairs, by {name}", [note])
    patterns, sets = np.unique(np.vstack([cases, controls]), axis=1, return_counts=True)
    names = [f"{who}[{x}]" for who in ("cases", "controls") for x in levels]
    note = "Only the sets whose subjects differ in exposure give evidence."
    counts = dict(zip(names, patterns, strict=True)) | {"sets": sets}
    return Table(counts, f"Matched sets, by their subjects at each level of {name}", [note])


class _Distribution(NamedTuple):
    """Of a count, from `least` up."""

    least: int
    chances: Array

    @classmethod
    def trimmed(cls, least: int, chances: Array) -> "_Distribution":
        kept = np.flatnonzero(chances > 1e-150 * chances.max())
        return cls(least + int(kept[0]), chances[kept[0] : kept[-1] + 1] / chances.sum())

    @property
    def counts(self) -> Array:
        return self.least + np.arange(len(self.chances))

    def plus(self, other: "_Distribution") -> "_Distribution":
        return self.trimmed(self.least + other.least, np.convolve(self.chances, other.chances))

    def times(self, copies: int) -> "_Distribution":
        if copies == 1:
            return self
        half = self.times(copies // 2)
        return half.plus(half).plus(self) if copies % 2 else half.plus(half)


class Exact(NamedTuple):
    odds_ratio: float
    low: float
    high: float
    p_value: float


def exact_odds_ratio(cells: Array, level: float) -> Exact:
    """The conditional estimate and exact limits, as R's mantelhaen.test gives them.

    `cells` has, by set, the exposed cases and controls, and then the unexposed.
    """
    from scipy.optimize import brentq

    check_fraction("level", level)
    a, b, c, d = cells
    margins, copies = np.unique(np.c_[a + b, c + d, a + c].astype(int), axis=0, return_counts=True)
    supports = [np.arange(max(m - others, 0), min(m, n) + 1) for n, others, m in margins]
    logs = [
        -special.gammaln(np.array([k, n - k, m - k, others - m + k]) + 1).sum(axis=0)
        for k, (n, others, m) in zip(supports, margins, strict=True)
    ]

    def by_set(log_ratio: float) -> list[_Distribution]:
        return [
            _Distribution.trimmed(int(k[0]), special.softmax(own + log_ratio * (k - k[0])))
            for k, own in zip(supports, logs, strict=True)
        ]

    def total(log_ratio: float) -> _Distribution:
        parts = map(_Distribution.times, by_set(log_ratio), copies.tolist())
        return functools.reduce(_Distribution.plus, parts)

    seen, (least, most) = a.sum(), copies @ np.array([k[[0, -1]] for k in supports])
    aim = np.clip(seen, least + 0.5, most - 0.5)
    centre = brentq(lambda x: copies @ [y.counts @ y.chances for y in by_set(x)] - aim, -_FAR, _FAR)
    near, null = total(centre), total(0.0)

    def limit(side: int) -> float:
        def excess(log_ratio: float) -> float:
            tilted = special.softmax(np.log(near.chances) + (log_ratio - centre) * gaps)
            return float(tilted[gaps * side <= 0].sum() - (1 - level) / 2)

        gaps = near.counts - seen
        return float(np.exp(brentq(excess, -_FAR, _FAR)))

    own = null.chances[null.counts == seen].sum()
    return Exact(
        0.0 if seen == least else np.inf if seen == most else float(np.exp(centre)),
        0.0 if seen == least else limit(-1),
        np.inf if seen == most else limit(1),
        min(float(null.chances[null.chances <= own * (1 + 1e-7)].sum()), 1.0),
    )
