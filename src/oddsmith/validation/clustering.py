"""How much less a count of clustered subjects says than one of independent subjects."""

import numpy as np

from oddsmith.arrays import Array, coded, or_ones
from oddsmith.design.scores import Scores
from oddsmith.frame.cluster_sums import KeyedSums
from oddsmith.frame.subjects import Subjects, for_learning

_BANDS = 12  # Further levels share these.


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


def pairs_by_band(bands: Array, subjects: Subjects) -> Array:
    """The pairs of subjects that share a cluster, by the band that each is in."""
    cluster = np.asarray(subjects.cluster)
    keys, members = coded(cluster)
    cells, counts = members * _BANDS + bands % _BANDS, _counts(subjects) * (cluster >= 0)
    table = np.bincount(cells, counts, len(keys) * _BANDS).reshape(-1, _BANDS)
    return np.asarray(table.T @ table - np.diag(table.sum(axis=0)))


def correlation(pairs: Array) -> float:
    """The greatest within clusters under any scoring of the bands, or NaN if nothing shows it.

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
