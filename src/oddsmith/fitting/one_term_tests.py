"""Tests of adding one term to a model or of dropping one, for searches and for checks."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.basis import estimable_within
from oddsmith.design.rows import Rows
from oddsmith.design.scores import Scores
from oddsmith.distributions import Reference
from oddsmith.fitting.candidates import Candidates, Terms, toggled
from oddsmith.fitting.estimate import fit_model
from oddsmith.formula.terms import Term
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.frame.training import Training
from oddsmith.inference.hypotheses import Hypothesis, Test, inference_for
from oddsmith.inference.submodels import Subfit, supremum
from oddsmith.models.kind import Kind
from oddsmith.solvers.likelihood import basis_for
from oddsmith.solvers.newton import inverse_root
from oddsmith.variance.estimators import variance_for


def one_term_tests(candidates: Candidates, current: Terms, terms: list[Term]) -> tuple[Array, ...]:
    """The df, statistic and p value of adding each of `terms` to `current`, or of dropping each."""
    if candidates.give_tests:
        return plain_term_tests(candidates, current, terms)
    groups = [(current, terms)] if terms[0] in current else [((*current, t), [t]) for t in terms]
    return _columns(
        [
            test
            for larger, own in groups
            for test in inference_for(fit_model(candidates.training.only(larger))).of_terms(
                [Hypothesis([term]) for term in own]
            )
        ]
    )


def _columns(tests: Sequence[Test]) -> tuple[Array, ...]:
    return tuple(map(np.array, zip(*(test[:3] for test in tests), strict=True)))


def plain_term_tests(
    candidates: Candidates, current: Terms, terms: list[Term]
) -> tuple[Array, ...]:
    """As `one_term_tests`, by the unpenalised likelihood whatever the method of fitting."""
    here, *fits = candidates.fit([current, *(toggled(current, term) for term in terms)])
    values, ranks = np.array([(fit.value, fit.rank) for fit in fits]).T
    return _tests_against(candidates.training, here, values, ranks)


def boldest_p_values(candidates: Candidates, current: Terms, terms: list[Term]) -> Array:
    """The least p value that adding each term could have, or the greatest for dropping each."""
    adding = terms[0] not in current
    unbounded = np.full(len(terms), 0.0 if adding else 1.0)
    if not candidates.give_tests:
        return unbounded
    (here,) = candidates.fit([current])
    values, ranks = candidates.ceilings(current, [toggled(current, term) for term in terms])
    is_bounded = np.isfinite(values) & (ranks != here.rank)
    values = np.where(is_bounded, values if adding else np.minimum(values, here.value), here.value)
    p_values = _tests_against(candidates.training, here, values, ranks)[2]
    return np.where(is_bounded & np.isfinite(p_values), p_values, unbounded)


@np.errstate(all="ignore")
def _tests_against(
    frame: ModelFrame, here: Subfit, values: Array, ranks: Array
) -> tuple[Array, ...]:
    dfs, spare = np.abs(ranks - here.rank), frame.n - np.maximum(ranks, here.rank)
    dispersion, df = frame.kind.dispersion(np.maximum(values, here.value), spare)
    return dfs, *Reference(df).joint(2 * np.abs(values - here.value) / dispersion, dfs)


def score_tests(training: Training, current: Terms, terms: list[Term]) -> tuple[Array, ...]:
    """As `one_term_tests` for adding terms, without fitting them.

    Wald's test with a sandwich rejects too often when a few heavy rows carry the new columns.
    """
    smaller = training.only(current)
    estimates, tests = np.asarray(supremum(smaller.rows).estimates), []
    for term in terms:
        wider = training.only([*current, term])
        basis, start = basis_for(wider.rows, None), np.zeros(wider.parameters.count)
        start[wider.parameters.of(current)] = estimates
        added = basis.to_working(estimable_within(basis.null, wider.parameters.within([term])))
        rows = wider.rows.in_basis(basis)
        tests.append(score_test(training, training.kind, rows, basis.from_design(start), added))
    return _columns(tests)


def score_test(training: Training, kind: Kind, rows: Rows, start: Array, added: Array) -> Test:
    """That the contrasts `added` are zero, as they are at `start`, the best fit under that.

    `rows` are those of `training`, with any columns, and the variance is found as for its fits.
    """
    if not len(added):
        return Test(0, np.nan, np.nan)
    bread = inverse_root(kind.information(rows, start))
    directions = bread @ np.linalg.qr((added @ bread).T).Q
    scores = kind.scores(rows, start)
    meat, reference = variance_for(training).of_scores(
        training, partial(_given, scores), len(bread)
    )
    spread = np.eye(len(added)) if meat is None else directions.T @ meat @ directions
    pulls = rows.evaluate(start).gradient @ directions
    statistic, p_value = reference.joint(pulls @ np.linalg.pinv(spread, 1e-12) @ pulls, len(added))
    return Test(len(added), float(statistic), float(p_value))


def _given(scores: Scores, _: Training) -> Scores:
    return scores
