"""The frozen record of a fitted model. Every analysis is a function of one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.options import ReadOptions
from oddsmith.design.coding import Design
from oddsmith.design.exclusions import Exclusions
from oddsmith.design.families import FAMILIES, Family
from oddsmith.design.outcome import Outcome
from oddsmith.design.rows import Rows
from oddsmith.design.spec import Spec
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.summaries import Summary
from oddsmith.design.training import Training
from oddsmith.errors import DataError, NotApplicableError, needs_memory
from oddsmith.formula.terms import term_label
from oddsmith.solvers.likelihood import Solution
from oddsmith.table import Table


@dataclass(frozen=True)
class Statistics:
    """Counted by subject, whatever the layout of the data. NaN where one does not apply."""

    n: int
    rows: int
    events: float
    parameters: int
    df_residual: int
    df_null: int
    log_likelihood: float
    deviance: float
    null_deviance: float
    grouped_deviance: float
    aic: float
    bic: float
    overall_test: str = ""  # Which test of all the terms the next three belong to.
    statistic: float = nan
    df: int = 0
    p_value: float = nan
    mcfadden_r2: float = nan
    cox_snell_r2: float = nan
    nagelkerke_r2: float = nan
    tjur_r2: float = nan
    sigma: float = nan
    r_squared: float = nan
    adj_r_squared: float = nan


@dataclass(frozen=True, eq=False)
class Separation:
    """The estimate is the finite part plus an endless multiple of `free @ inside`."""

    free: Array
    inside: Array
    signs: Array  # For each coefficient: 0 if finite, -1 or 1 if infinite, NaN if undetermined.


@dataclass(frozen=True, eq=False)
class Estimates:
    """The coefficients of the design's columns, and their covariance as `root @ root.T`.

    The root keeps standard errors accurate on badly conditioned designs, where the covariance
    itself would cancel away.
    """

    finite: Array
    root: Array
    aliased: Array
    null: Array  # For each aliased column, a combination that is zero in every training row.
    separation: Separation | None = None
    df: float = np.inf  # Of the t distribution for Wald inference.

    @property
    def values(self) -> Array:
        values = self.finite.copy()
        if self.separation is not None:
            signs = self.separation.signs
            values[signs != 0] = signs[signs != 0] * np.inf
        values[self.aliased] = nan
        return values

    @property
    def errors(self) -> Array:
        return np.where(np.isfinite(self.values), np.linalg.norm(self.root, axis=1), nan)


@dataclass(frozen=True, eq=False)
class Cutoff:
    """An event is predicted at or above `value`. The rest is how that was chosen."""

    value: float
    rule: str  # "value", "costs", "youden", "sensitivity" or "specificity".
    target: float = nan


@dataclass(frozen=True)
class Baseline:
    """What monitoring compares new data with, besides each variable's summary."""

    missing: dict[str, float]  # The share of `offered` subjects that lacked each input.
    offered: float
    scores: Summary  # Of the linear predictor.
    measures: dict[str, list[float]]  # Each one's expected value and standard error.


@dataclass(frozen=True, eq=False)
class Model:
    spec: Spec
    outcome: Outcome
    design: Design
    reading: ReadOptions
    estimates: Estimates
    exclusions: Exclusions
    remarks: tuple[str, ...]
    separated: bool
    summaries: Mapping[str, Summary]
    ranges: Mapping[str, tuple[float, float]]
    measure: Callable[[], Statistics]
    # A model that was loaded from a file has neither of these.
    training: AnyTraining | None = None
    solution: Solution | None = None

    caveats: tuple[str, ...] = ()  # The remarks that every table of estimates repeats.
    estimator: str = "ml"  # Or "firth", "penalized" or "recalibrated".
    selection: Table | None = None
    path: Table | None = None  # A penalised fit's coefficients, for each row of `selection`.
    search: Mapping[str, Any] = field(default_factory=dict)  # The settings of the search.
    recipe: Callable[[Training], Model] | None = None  # Repeats the search on a resample, ...
    scope: AnyTraining | None = None  # ... of these rows, which hold every candidate term.
    cutoff: Cutoff | None = None
    baseline: Baseline | None = None  # Set where there are no training rows to work it out from.

    @cached_property
    def statistics(self) -> Statistics:
        return self.measure()

    @property
    def family(self) -> Family:
        return FAMILIES[self.spec.family]

    @property
    def formula(self) -> str:
        """The model's own terms, with dots and products written out."""
        return f"{self.outcome.node.text} ~ {self.design.right.text()}"

    @property
    def terms(self) -> list[str]:
        return [term_label(term) for term in self.design.terms]

    @property
    def event(self) -> str | None:
        return self.outcome.event

    @cached_property
    def unseen_cells(self) -> Array:
        """For each aliased column, whether it stands for combinations that training never saw.

        The others belong to a term that simply repeats earlier ones, and is no longer in the model.
        """
        design, aliased = self.design, self.estimates.aliased.tolist()
        terms = [tuple(design.cells[j]) for j in aliased]
        partly = [
            not design.levels.keys().isdisjoint(t) and not set(design.columns[t]) <= set(aliased)
            for t in terms
        ]
        return np.array(
            [len(t) > 1 or some for t, some in zip(terms, partly, strict=True)], dtype=bool
        )

    @property
    def footer(self) -> str:
        """The event and the rows, which every table names."""
        subject = "Event" if self.event is not None else "Outcome"
        return f"{subject}: {self.outcome.description}. {self.exclusions.sentence()}"


def any_training_of(model: Model, what: str) -> AnyTraining:
    """The training rows, checked against edits to data that is too large to have been copied."""
    if model.training is None:
        raise NotApplicableError(
            f"{what} needs the training rows, which a saved model does not hold: fit it again."
        )
    if model.solution is not None:
        check_unchanged(model.solution)
    return model.training


def training_of(model: Model, what: str) -> Training:
    """For analyses that need all the rows at once."""
    return held(any_training_of(model, what), what)


def held(training: AnyTraining, what: str) -> Training:
    if not isinstance(training, Training):
        raise needs_memory(what)
    return training


def check_unchanged(solution: Solution) -> None:
    is_plain = solution.separated is None and solution.penalised is None
    if is_plain and isinstance(solution.rows, Rows) and len(solution.rows) > 20_000:
        value = solution.rows.evaluate(solution.maximum.coefficients).value
        rounding = 1e-9 + 1e-13 * abs(solution.rows.mean_outcome) * np.sqrt(
            abs(value) * len(solution.rows)
        )
        if not np.isclose(value, solution.maximum.value, rtol=1e-9, atol=rounding):
            raise DataError(
                "The data were changed in place after the model was fitted: fit it again."
            )


def any_solution_of(model: Model, what: str) -> tuple[AnyTraining, Solution]:
    """For analyses that rest on a likelihood's maximum."""
    require_errors(model, what)
    training = any_training_of(model, what)
    if model.solution is None:
        raise NotApplicableError(f"{what} does not apply to a {model.estimator} model.")
    return training, model.solution


def solution_of(model: Model, what: str) -> tuple[Training, Solution]:
    training, solution = any_solution_of(model, what)
    return held(training, what), solution


def require_errors(model: Model, what: str) -> None:
    if model.estimator == "penalized":
        raise NotApplicableError(
            f"{what} does not apply to a penalised fit, whose estimates are shrunk on purpose and "
            "have no standard errors."
        )


def require_binomial(model: Model, what: str) -> None:
    if model.spec.family != "binomial":
        raise NotApplicableError(
            f"{what} applies to a yes-or-no outcome, and this is a {model.spec.family} model."
        )


def withholds_risks(model: Model) -> bool:
    return model.spec.design == "case-control" and model.spec.prevalence is None


def require_risks(model: Model, what: str) -> None:
    if withholds_risks(model):
        raise NotApplicableError(
            f"{what} cannot be had from case-control data, where the share of cases was chosen by "
            "design, unless the fit is given the population's prevalence=."
        )


def design_note(spec: Spec) -> str:
    """What is assumed wherever risks are shown."""
    if spec.prevalence is not None:
        return f"Case-control data, corrected to a prevalence of {spec.prevalence:g}."
    if spec.design is not None:
        return f"Risks assume the stated {spec.design} design."
    return "Risks assume a cohort or cross-sectional design: rows were not sampled by outcome."
