"""Fitting a model to prepared rows."""

import math
from functools import partial

import numpy as np
from scipy import special

from oddsmith import text
from oddsmith.design.clusters import cluster_count, is_clustered
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.streamed_summaries import streamed_summaries
from oddsmith.design.summaries import ranges_of, summaries_of
from oddsmith.design.training import Training
from oddsmith.errors import DataError
from oddsmith.fitting import aliasing, separation
from oddsmith.fitting.measures import statistics_of
from oddsmith.fitting.sandwich import robust_root
from oddsmith.model import Estimates, Model, Separation
from oddsmith.parallel import one_blas_thread
from oddsmith.solvers.firth import solve_firth
from oddsmith.solvers.likelihood import Separated, Solution, solve
from oddsmith.solvers.newton import inverse_root


@one_blas_thread
def fit_model(training: AnyTraining) -> Model:
    check_outcome_varies(training)
    ordinary = solve(training.rows)
    solution = solve_firth(ordinary) if training.spec.method == "firth" else ordinary
    estimates = _estimates(training, solution)
    separated = ordinary.separated
    warning = [separation.note(training, separated, estimates)] if separated else []
    remarks = [*warning, *aliasing.notes(training, solution.basis), *data_notes(training)]
    return Model(
        training.spec,
        training.outcome,
        training.design,
        training.options,
        estimates,
        training.exclusions,
        (*remarks, *_method_notes(training)),
        separated is not None,
        summaries_of(training) if isinstance(training, Training) else streamed_summaries(training),
        ranges_of(training) if isinstance(training, Training) else training.ranges,
        partial(statistics_of, training, solution, estimates),
        training,
        solution,
        caveats=(*warning, *supervision_notes(training)),
        estimator=training.spec.method,
    )


def check_outcome_varies(training: AnyTraining) -> None:
    family, mean = training.spec.family, training.rows.mean_outcome
    if (family != "gaussian" and mean == 0) or (
        family == "binomial" and not training.rows.has_zeros
    ):
        raise DataError(
            f"The rows in use have {'no' if mean == 0 else 'only'} events of "
            f"{training.outcome.description}, so there is nothing to model. "
            + training.exclusions.sentence()
        )


def data_notes(training: AnyTraining) -> list[str]:
    exclusions = training.exclusions
    left_out = [exclusions.sentence()] if exclusions.used < exclusions.total else []
    return [*left_out, *supervision_notes(training), *training.notes]


def supervision_notes(training: AnyTraining) -> list[str]:
    if not training.supervised:
        return []
    in_use = {part.key for node in training.design.right.variables.values() for part in node.walk()}
    taught = text.listing(node.text for node in training.supervised if node.key in in_use)
    note = f"{taught} learned from the outcome, so p values and intervals are optimistic."
    return [f"{note} validate() repeats that learning, and is not."] if taught else []


def _method_notes(training: AnyTraining) -> list[str]:
    spec, notes = training.spec, []
    if is_clustered(training):
        count = cluster_count(training)
        few = " With so few clusters they are likely to be too small." if count < 30 else ""
        notes.append(
            f"Standard errors are robust to clustering by {spec.cluster} ({count:,} clusters).{few}"
        )
    elif spec.robust:
        notes.append("Standard errors are robust (sandwich).")
    if spec.prevalence is not None:
        notes.append(f"The intercept is corrected to a prevalence of {spec.prevalence:g}.")
    elif spec.design == "case-control":
        notes.append(
            "Case-control data: the odds ratios hold, but the intercept reflects the sampling."
        )
    return notes


def prevalence_shift(training: AnyTraining) -> float:
    """What the intercept gains when a case-control sample is corrected to its population."""
    if training.spec.prevalence is None:
        return 0.0
    if not training.design.right.intercept:
        raise DataError("prevalence= corrects the intercept, so the model must have one.")
    return float(
        special.logit(training.spec.prevalence) - special.logit(training.rows.mean_outcome)
    )


def _estimates(training: AnyTraining, solution: Solution) -> Estimates:
    basis, separated, part = solution.basis, solution.separated, solution.finite
    finite, root, df = np.zeros(basis.width), np.zeros((basis.width, 0)), math.inf
    if training.spec.family == "gaussian":
        df = training.n - len(basis.kept)
    if separated is None or separated.overlap is not None:
        finite = part.basis.to_design(part.maximum.coefficients)
        information = part.maximum.information
        if part.penalised is not None:  # Its errors come from the plain information.
            information = np.asarray(
                part.rows.evaluate(part.maximum.coefficients, True).information
            )
        root = inverse_root(information)
        if training.spec.robust:
            root = robust_root(training, solution, root)
        elif training.spec.family == "gaussian":
            root = root * math.sqrt(max(-2 * part.maximum.value, 0) / df if df else math.nan)
        root = part.basis.to_design(root)
    finite[0] += prevalence_shift(training)
    null = basis.null
    if null.size:
        null = null / np.abs(null * basis.null_reach[:, None]).max(axis=0)
    return Estimates(
        finite, root, basis.aliased, null, _limits(separated) if separated else None, df
    )


def _limits(separated: Separated) -> Separation:
    signs = np.zeros(len(separated.free))
    for j in np.flatnonzero(separated.free.any(axis=1)):
        signs[j] = separated.cone.sign(separated.free[j], separated.inside)
    return Separation(separated.free, separated.inside, signs)
