"""How much less a count of clustered subjects says than one of independent subjects."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Array, coded, or_ones
from oddsmith.design.scores import Scores
from oddsmith.frame.cluster_sums import KeyedSums, Total
from oddsmith.frame.subjects import Subjects, for_learning

_BANDS = 12  # Further levels share these.
_HELD = 20_000_000  # Counts held at a time. With more, the clusters take turns, a pass each.

Banding = Callable[[Any], tuple[Subjects, dict[str, Array]]]  # A part's rows, in each one's bands.


def sizes_of(subjects: Subjects) -> KeyedSums | None:
    """The subjects in each cluster, as sums that add up over parts."""
    if subjects.cluster is None:
        return None
    known = subjects.cluster >= 0
    return KeyedSums.of(subjects.cluster[known], None, Scores(_counts(subjects)[None, known]))


def typical_size(sizes: KeyedSums | None, otherwise: float) -> float:
    """That of the average subject's cluster."""
    own = np.zeros(0) if sizes is None else sizes.merged()[2][:, 0]
    return float(own @ own / own.sum()) if own.any() else otherwise


def correlations(total: Total, banding: Banding, size: int) -> dict[str, float]:
    """Within clusters, for each variable that shows one. `size` is clusters times variables."""
    turns = math.ceil(size * _BANDS / _HELD)
    pairs: dict[str, Any] = {}
    for turn in range(turns):
        found = total(partial(_band_counts, banding, turn, turns), "Comparing clusters")
        for name, sums in found.items():
            # The pairs of subjects that share a cluster, by the band that each is in.
            table = sums.merged()[2]
            pairs[name] = pairs.get(name, 0) + table.T @ table - np.diag(table.sum(axis=0))
    return {name: value for name, own in pairs.items() if not math.isnan(value := _greatest(own))}


def _band_counts(banding: Banding, turn: int, turns: int, part: Any) -> dict[str, KeyedSums]:
    subjects, variables = banding(part)
    cluster = np.asarray(subjects.cluster)
    rows = np.flatnonzero((cluster >= 0) & (cluster % turns == turn))
    (keys, members), counts, found = coded(cluster[rows]), _counts(subjects)[rows], {}
    strata = np.zeros(len(keys), dtype=np.int64)
    for name, bands in variables.items():
        table = np.bincount(members * _BANDS + bands[rows] % _BANDS, counts, len(keys) * _BANDS)
        found[name] = KeyedSums(((keys, strata, table.reshape(-1, _BANDS)),))
    return found


def _greatest(pairs: Array) -> float:
    """The greatest correlation under any scoring of the bands, or NaN if nothing shows it.

    The mean over scorings, as in Rao and Scott's correction, is too small for a test's far tail.
    """
    roots = np.sqrt(pairs.sum(axis=0))
    used = np.flatnonzero(roots)
    if len(used) < 2:
        return np.nan
    scaled = pairs[np.ix_(used, used)] / np.outer(roots[used], roots[used])
    return float(np.linalg.eigvalsh(scaled)[-2].clip(0, 1))


def _counts(subjects: Subjects) -> Array:
    return or_ones(for_learning(subjects.counts), len(subjects.y))
