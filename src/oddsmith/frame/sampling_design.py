"""The variance of totals under a sampling design, by linearisation as in R's survey package.

PSUs are drawn within strata. Without clusters each subject is a PSU, and without strata there is
one stratum, so clustered errors are the simplest case.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array, coded, or_ones
from oddsmith.design.scores import Scores
from oddsmith.distributions import Reference
from oddsmith.errors import DataError
from oddsmith.frame.cluster_sums import KeyedSums, Total, cluster_sums
from oddsmith.frame.units import Units

JACKKNIFE_BELOW = 50  # Clusters, unless they are a survey's.


class _Strata(NamedTuple):
    """In the order of their keys."""

    keys: Array
    psus: Array
    fractions: Array  # Of the population's PSUs that were drawn.


@dataclass(eq=False)
class SamplingDesign:
    """`total` adds up work over parts that each have `.subjects`, even parts with no rows."""

    total: Total
    is_clustered: bool
    centres_lonely_psus: bool = False
    rough_count: float = 0  # Of the clusters, where it takes planning to hold their sums.
    known_count: int | None = None  # Of the clusters, if that is all there is to the design.

    def over(self, total: Total) -> SamplingDesign:
        """For the same subjects with other columns, keeping what has been counted."""
        other = copy.copy(self)
        other.total = total
        return other

    @cached_property
    def used(self) -> _Strata:
        """The strata and PSUs that hold the rows in use."""
        if self.known_count is not None:
            return _Strata(np.zeros(1, dtype=np.int64), np.array([self.known_count]), np.zeros(1))
        return self._strata(_used_units)

    @property
    def psus(self) -> int:
        return round(float(self.used.psus.sum()))

    @property
    def reference(self) -> Reference:
        return Reference(self.psus - len(self.used.keys), is_design=True)

    def require_variance(self) -> None:
        """Refuse a design in which none can be found."""
        _ = self._corrections

    def variance(self, scores: Callable[[Any], Scores], width: int) -> Array:
        """Of the `width` totals of `scores`, which gives a part's own."""
        keys, (psus, factors) = self.used.keys, self._corrections
        products, by_stratum = np.zeros((width, width)), np.zeros((len(keys), width))
        if self.is_clustered:
            for strata, sums in self.by_cluster(scores, width):
                places = np.searchsorted(keys, strata)
                products += sums.T * factors[places] @ sums
                by_stratum += Scores(sums.T).sums(places, len(keys))
        else:
            by_subject = partial(_subject_sums, scores, keys, factors)
            products, by_stratum = self.total(by_subject, "Adding up subjects")
        # A lonely PSU is measured from the grand mean, which for scores is zero.
        return np.asarray(products - by_stratum.T * (factors / psus * (psus > 1)) @ by_stratum)

    def by_cluster(
        self, scores: Callable[[Any], Scores], width: int
    ) -> Iterator[tuple[Array, Array]]:
        """Some clusters at a time: the stratum of each, and its `width` totals."""
        return cluster_sums(
            self.total, partial(_with_units, scores), self.rough_count * (width + 2)
        )

    @cached_property
    def _corrections(self) -> tuple[Array, Array]:
        """For each stratum in use, all its PSUs and the factor on their sum of squares."""
        keys, psus, fractions = self.used
        if self.known_count is None and self.total(_has_other_units, "Counting PSUs"):
            whole = self._strata(_sampled_units)
            psus, fractions = (x[np.searchsorted(whole.keys, keys)] for x in whole[1:])
        lonely = keys[(psus == 1) & (fractions < 1 - 1e-7)]
        if len(lonely) and (len(keys) == 1 or not self.centres_lonely_psus):
            self._refuse_lonely(lonely)
        if self.reference.df < 1:
            raise DataError(
                "The rows in use lie in one PSU of each stratum, which leaves no degrees of "
                "freedom for their variance. Use more rows, or merge strata."
            )
        return psus, (1 - fractions) * psus / np.maximum(psus - 1, 1)

    def _strata(self, units_of: Callable[[Any], Units]) -> _Strata:
        found, is_size = self.total(partial(_stratum_sums, units_of), "Counting PSUs")
        keys, _, sums = found.merged()
        psus, (fpc, squares) = sums[:, 0], sums.T[1:] / sums[:, 0]
        if self.is_clustered:
            psus, work = np.zeros(len(keys)), partial(_without_scores, units_of)
            for strata, _ in cluster_sums(self.total, work, 2 * self.rough_count):
                psus += np.bincount(np.searchsorted(keys, strata), minlength=len(keys))
        with np.errstate(divide="ignore"):
            fractions = psus / fpc if is_size else fpc
        for wrong, fault in (
            (squares > fpc**2 * (1 + 1e-9), "varies within"),
            (fractions > 1 + 1e-9, "is less than the number of PSUs drawn in"),
        ):
            if wrong.any():
                raise DataError(
                    f"fpc= {fault} {self._named(keys[wrong]) or 'the sample'}. It takes the number "
                    "of PSUs in the stratum's population, or the share of them that was drawn."
                )
        return _Strata(keys, psus, fractions.clip(0, 1))

    def _named(self, keys: Array) -> str:
        names = list(dict.fromkeys(self.total(partial(_stratum_names, keys), "Naming strata")))
        noun = "stratum" if len(names) == 1 else "strata"
        return f"{noun} {text.listing(names, 5)}" if names else ""

    def _refuse_lonely(self, keys: Array) -> None:
        if len(self.used.keys) == 1:
            raise DataError("The rows lie in one cluster or PSU, and a variance needs many.")
        raise DataError(
            f"There is only one PSU in {self._named(keys)}, so no variance can be found there. "
            "Merge such a stratum with a like one; or pass lonely_psu='center' (--lonely-psu "
            "center) to centre it on the grand mean, which errs towards wide limits. For a "
            "subpopulation, pass all the rows and use where=."
        )


def _used_units(part: Any) -> Units:
    units: Units = part.subjects.units
    return units


def _sampled_units(part: Any) -> Units:
    units: Units = part.subjects.units if part.subjects.sampled is None else part.subjects.sampled
    return units


def _has_other_units(part: Any) -> bool:
    used, sampled = _used_units(part), _sampled_units(part)
    return len(used) != len(sampled) or used.counts is not None


def _stratum_sums(units_of: Callable[[Any], Units], part: Any) -> tuple[KeyedSums, bool]:
    """The subjects in each stratum with their fpc and its square, and whether that is a size."""
    units = units_of(part)
    counts = or_ones(units.counts, len(units))
    fpc = np.zeros(len(units)) if units.fpc is None else units.fpc
    sums = Scores(np.array([counts, counts * fpc, counts * fpc * fpc]))
    return KeyedSums.of(units.strata, None, sums), bool((fpc > 1).any())


def _stratum_names(keys: Array, part: Any) -> list[str]:
    units = _used_units(part)
    return units.stratum_names(np.isin(units.strata, keys))


def _without_scores(units_of: Callable[[Any], Units], part: Any) -> tuple[Units, Scores]:
    units = units_of(part)
    return units, Scores(np.zeros((0, len(units))))


def _with_units(scores: Callable[[Any], Scores], part: Any) -> tuple[Units, Scores]:
    return _used_units(part), scores(part)


def _subject_sums(
    scores: Callable[[Any], Scores], keys: Array, factors: Array, part: Any
) -> tuple[Array, Array]:
    units, own = _used_units(part), scores(part)
    present, members = coded(units.strata)
    places = np.searchsorted(keys, present)[members]
    weights = factors[places] / or_ones(units.counts, len(units))
    return own.scatter(weights), own.sums(places, len(keys))
