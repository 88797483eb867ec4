"""What a search tries to make small."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.frame import Frame
from oddsmith.design import folds
from oddsmith.design.held_out import HeldRows
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.subjects import Subjects, subjects_like
from oddsmith.design.training import Training
from oddsmith.errors import DataError, OptionError, check_choice
from oddsmith.fitting.measures import criterion_of, deviance_of, null_value
from oddsmith.inference.candidates import Candidates, Terms
from oddsmith.model import held

TITLES = {
    "aic": "AIC",
    "bic": "BIC",
    "p_value": "p value",
    "adj_r_squared": "adjusted R-squared",
    "log_loss": "held-out log loss",
    "brier": "held-out Brier score",
}
_SHORT_NAMES = {"p": "p_value", "adj_r2": "adj_r_squared"}
HELD_OUT = ("log_loss", "brier")


@dataclass(frozen=True)
class Search:
    """The settings of a search, which validation repeats on each resample."""

    criterion: str
    keep: Terms
    folds: int = 10
    seed: int | None = 0
    validation: Frame | None = None

    def settings(self) -> dict[str, Any]:
        held_out = (
            {"validation": True} if self.validation else {"folds": self.folds, "seed": self.seed}
        )
        return {
            "criterion": self.criterion,
            "keep": self.keep,
            **(held_out if self.criterion in HELD_OUT else {}),
        }


def criterion_name(training: AnyTraining, asked: str) -> str:
    name = _SHORT_NAMES.get(asked.lower(), asked.lower()) if isinstance(asked, str) else asked
    check_choice("criterion", name, TITLES)
    spec = training.spec
    needs = {"adj_r_squared": "gaussian", "log_loss": "binomial", "brier": "binomial"}
    if needs.get(name, spec.family) != spec.family:
        raise OptionError(
            f"criterion={name!r} is for the {needs[name]} family. Use 'aic' or 'bic'."
        )
    if spec.method == "firth" and name != "p_value":
        raise OptionError(
            f"Firth fits cannot be ranked by {TITLES[name]}, since the penalty depends on the "
            "units. Use stepwise with criterion='p_value', or select first and then refit."
        )
    if spec.robust and name in ("aic", "bic"):
        raise OptionError(
            f"{TITLES[name]} rests on a likelihood that robust errors, clusters and sampling "
            "weights set aside. Use criterion='p_value', 'log_loss' or 'brier', or penalized()."
        )
    return name


class Criterion(Protocol):
    def scores(self, term_sets: Sequence[Terms]) -> Array: ...
    def move_to(self, terms: Terms) -> None: ...
    def floors(self, current: Terms, others: Sequence[Terms]) -> Array:
        """Scores that the models next to `current` cannot go below."""


class Penalised:
    """A criterion that trades likelihood against the number of parameters."""

    def __init__(self, candidates: Candidates, name: str) -> None:
        self._candidates, self._name = candidates, name

    def of(self, value: Any, rank: Any) -> Array:
        training = self._candidates.training
        if self._name != "adj_r_squared":
            return np.asarray(criterion_of(training, value, rank, self._name))
        total = deviance_of(training, null_value(training)) / (
            training.n - training.design.right.intercept
        )
        with np.errstate(all="ignore"):
            variance = np.asarray(deviance_of(training, value) / (training.n - rank))
        return np.where(np.isnan(variance), np.inf, variance / total - 1)

    def scores(self, term_sets: Sequence[Terms]) -> Array:
        fits = self._candidates.fit(term_sets)
        return self.of(np.array([fit.value for fit in fits]), np.array([fit.rank for fit in fits]))

    def move_to(self, terms: Terms) -> None:
        self._candidates.move_to(terms)

    def floors(self, current: Terms, others: Sequence[Terms]) -> Array:
        ceilings, ranks = self._candidates.ceilings(current, others)
        return np.where(np.isfinite(ceilings), self.of(ceilings, ranks), -np.inf)


class _Fold:
    """Candidates fitted to some subjects and scored on others."""

    def __init__(self, training: Training, held_out: Subjects) -> None:
        self.candidates = Candidates(training)
        self.held = HeldRows.of(training.design, held_out)

    def linear(self, terms: Terms) -> Array:
        candidates = self.candidates
        own = None if candidates.stable_coding else candidates.training.design.only(terms)
        return self.held.linear(candidates.estimates(candidates.fit([terms])[0]), own)


class HeldOut:
    """Log loss or Brier score, pooled over folds or on a validation set."""

    def __init__(self, training: Training, search: Search) -> None:
        self._name, self._family = search.criterion, training.rows.family
        if search.validation is not None:
            held_out = subjects_like(
                training.spec, training.source.outcome, training.design.learned, search.validation
            )
            self._folds = [_Fold(training, held_out)]
        else:
            shares = np.ones(folds.usable_folds(training, search.folds))
            self._folds = [
                _Fold(
                    training.reweighted(folds.subject_counts(training) - part),
                    training.subjects.drawn(part),
                )
                for part in folds.partition(training, shares, folds.generator(search.seed))
            ]
        self._total = sum(fold.held.weights.sum() for fold in self._folds)
        if not self._total:
            raise DataError(
                "No held-out row can be scored: each lacks a value or has an unseen level."
            )

    def scores(self, term_sets: Sequence[Terms]) -> Array:
        totals = np.zeros(len(term_sets))
        for fold in self._folds:
            fold.candidates.fit(term_sets)
            for i, linear in enumerate(map(fold.linear, term_sets)):
                if self._name == "brier":
                    totals[i] += fold.held.weights @ self._family.residual(linear, fold.held.y) ** 2
                else:
                    totals[i] += (
                        fold.held.weights @ self._family.unit_deviance(linear, fold.held.y) / 2
                    )
        return totals / self._total

    def move_to(self, terms: Terms) -> None:
        for fold in self._folds:
            fold.candidates.move_to(terms)

    def floors(self, current: Terms, others: Sequence[Terms]) -> Array:
        return np.full(len(others), -np.inf)


def criterion_for(candidates: Candidates, search: Search) -> Criterion:
    if search.criterion in HELD_OUT:
        return HeldOut(held(candidates.training, f"A search by {TITLES[search.criterion]}"), search)
    return Penalised(candidates, search.criterion)


def as_reported(name: str, score: float) -> float:
    return -score + 0.0 if name == "adj_r_squared" else score
