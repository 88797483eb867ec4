"""Predictions beside the outcomes that they were meant to foretell."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from oddsmith.arrays import Array, or_ones, pick, product, quantiles
from oddsmith.data.frame import Frame
from oddsmith.data.sketches import Distinct, First
from oddsmith.data.tally import MOST_CELLS, Focus, Tally
from oddsmith.design.exclusions import Exclusions
from oddsmith.design.outcome import Outcome
from oddsmith.design.subjects import Subjects

LARGEST_SCORE = 1e6  # Stands for the infinite linear predictor of a separated row.


@dataclass(frozen=True, eq=False)
class Scored:
    """The rows that have both an outcome and a prediction, or weighted rows that stand for them."""

    subjects: Subjects
    linear: Array
    is_apparent: bool
    note: str
    prevalence: float | None = None  # Of the population that case-control rows came from.
    pooled: Pooled | None = None

    @property
    def y(self) -> Array:
        return self.subjects.y

    @cached_property
    def risks(self) -> Array:
        return np.asarray(special.expit(self.linear))

    @cached_property
    def weights(self) -> Array:
        """Sampling weights are scaled so that the total is the number of subjects."""
        counts, sampling = self.subjects.counts, self.subjects.sampling
        if sampling is not None:
            sampling = sampling / np.average(sampling, weights=counts)
        weights = product(counts, sampling)
        return or_ones(weights, len(self.y))

    @cached_property
    def population(self) -> Array:
        """The weights under which predicted risks should match observed ones."""
        return at_prevalence(self.weights, self.y, self.prevalence)

    def exact_near(self, marks: Iterable[float]) -> Scored:
        """With every subject on the right side of each of these linear predictors."""
        if self.pooled is None:
            return self
        closer = self.pooled.scored(list(marks))
        return replace(self, subjects=closer.subjects, linear=closer.linear)

    def exact_at_quantiles(self, groups: int) -> Scored:
        if self.pooled is None:
            return self
        shares = np.arange(1, groups) / groups
        return self.exact_near(quantiles(self.linear, shares, self.subjects.counts))


def at_prevalence(weights: Array, y: Array, prevalence: float | None) -> Array:
    if prevalence is None:
        return weights
    share = (np.vecdot(weights, y) / weights.sum(axis=-1))[..., None]
    return np.asarray(
        weights * np.where(y == 1, prevalence / share, (1 - prevalence) / (1 - share))
    )


class ScoreSketch(NamedTuple):
    """The predictions of non-events and of events in a part, as sums."""

    tallies: dict[int, Tally]
    clusters: Distinct | None
    is_sampled: First[bool]

    @classmethod
    def of(
        cls, scored: Scored, cells: int = MOST_CELLS, foci: dict[int, Focus | None] | None = None
    ) -> ScoreSketch:
        subjects, linear = scored.subjects, scored.linear.clip(-LARGEST_SCORE, LARGEST_SCORE)
        tallies = {}
        for outcome in (0, 1):
            rows, focus = np.flatnonzero(scored.y == outcome), (foci or {}).get(outcome)
            if foci is None or focus is not None:
                weights = pick(subjects.counts, rows), pick(subjects.sampling, rows)
                tallies[outcome] = Tally.of(linear[rows], *weights, cells, focus)
        clusters = None if subjects.cluster is None or foci else Distinct.of(subjects.cluster)
        return cls(tallies, clusters, First(subjects.sampling is not None))


@dataclass(frozen=True, eq=False)
class Pooled:
    """Streamed predictions of a yes-or-no outcome. `total` adds up work over their parts."""

    total: Callable[[Callable[[Scored], Any], str], Any]
    sketch: ScoreSketch
    outcome: Outcome

    @property
    def is_exact(self) -> bool:
        return not any(tally.shift for tally in self.sketch.tallies.values())

    def scored(self, marks: Iterable[float] = ()) -> Scored:
        tallies = self.sketch.tallies
        foci, closer = {y: tally.near(marks) for y, tally in tallies.items()}, {}
        if any(foci.values()):
            closer = self.total(partial(ScoreSketch.of, foci=foci), "Finding quantiles").tallies
        points = [tally.points(foci[y], closer.get(y)) for y, tally in tallies.items()]
        linear, counts, sampling = map(np.concatenate, zip(*points, strict=True))
        y = np.repeat(np.array(list(tallies), dtype=float), [len(own.counts) for own in points])
        subjects = Subjects(
            Frame.of({}, len(y)),
            self.outcome,
            y,
            counts,
            sampling if self.sketch.is_sampled.value else None,
            None,
            Exclusions(len(y)),
            {},
            frozenset(),
        )
        return Scored(subjects, _with_ties_restored(linear), False, "", pooled=self)


def over_scores(
    total: Callable[..., Any], scoring: Callable[[Any], Scored | None]
) -> Callable[[Callable[[Scored], Any], str], Any]:
    """A `total` over any parts, as one over what `scoring` makes of each."""
    return lambda work, doing: total(partial(_if_scored, scoring, work), doing)


def _if_scored(scoring: Callable[[Any], Scored | None], work: Callable[..., Any], part: Any) -> Any:
    scored = scoring(part)
    return scored and work(scored)


def _with_ties_restored(linear: Array) -> Array:
    """Parts of different sizes may round one prediction differently."""
    order = np.argsort(linear)
    ordered = linear[order]
    starts = np.diff(ordered, prepend=-np.inf) > 1e-12 * (1 + np.abs(ordered))
    restored = np.empty_like(linear)
    restored[order] = ordered[starts][np.cumsum(starts) - 1]
    return restored
