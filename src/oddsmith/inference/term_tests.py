"""Tests of whole terms, and of blocks of them."""

import math
from collections.abc import Sequence

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.basis import estimable_within
from oddsmith.design.streamed import AnyTraining
from oddsmith.errors import NotApplicableError, check_choice
from oddsmith.fitting.estimate import fit_model
from oddsmith.fitting.measures import deviance_of
from oddsmith.fitting.wald import chi_square_tail, f_tail, wald_statistic
from oddsmith.formula.terms import Term, contains, term_label
from oddsmith.inference.candidates import Candidates, Terms, toggled
from oddsmith.inference.coefficients import caveats
from oddsmith.inference.submodels import Subfit, subfits
from oddsmith.model import Model, any_solution_of, require_errors
from oddsmith.parallel import one_blas_thread
from oddsmith.table import Table

# A label, the terms under test, and the terms that are left out of both models meanwhile.
Hypothesis = tuple[str, Sequence[Term], Sequence[Term]]


def term_tests(model: Model, kind: str = "marginal") -> Table:
    """Test each term.

    Args:
        kind: "marginal" (type II) adjusts each term for all that do not contain it. "sequential"
            adds the terms in order. "order" drops whole blocks: the highest interactions first.
    """
    check_choice("kind", kind, ("marginal", "sequential", "order"))
    terms = model.design.terms
    hypotheses: list[Hypothesis]
    if kind == "marginal":
        title = "Term tests, each adjusted for the others (type II)"
        hypotheses = [(term_label(t), [t], [u for u in terms if contains(u, t)]) for t in terms]
    elif kind == "sequential":
        title = "Terms added in order (type I)"
        hypotheses = [(term_label(term), [term], terms[i + 1 :]) for i, term in enumerate(terms)]
    else:
        title = "Blocks of terms, highest order first"
        hypotheses = [
            (
                "main effects" if order == 1 else f"{order}-way interactions",
                [term for term in terms if len(term) == order],
                [term for term in terms if len(term) > order],
            )
            for order in sorted({len(term) for term in terms}, reverse=True)
        ]
    return tested(model, hypotheses, title)


def importance(model: Model) -> Table:
    """Variables ranked by the chi-square, less its df, of dropping them with their interactions."""
    terms = model.design.terms
    if not terms:
        raise NotApplicableError("The model has only an intercept, so there are no terms to rank.")
    hypotheses: list[Hypothesis] = [
        (term_label(term), [t for t in terms if t == term or contains(t, term)], [])
        for term in terms
    ]
    table = tested(
        model, hypotheses, "Terms by contribution, each with the interactions that hold it"
    )
    chi_square = table["statistic"] * (table["df"] if model.spec.family == "gaussian" else 1)
    contribution = chi_square - table["df"]
    note = "The contribution is the chi-square less its degrees of freedom."
    ranked = Table(
        {**table.to_dict(), "contribution": contribution}, table.title, [note, *table.notes]
    )
    return ranked.take(np.argsort(-contribution, kind="stable"))


@one_blas_thread
def tested(model: Model, hypotheses: Sequence[Hypothesis], title: str) -> Table:
    require_errors(model, "A test of terms")
    by_wald = model.spec.robust or model.solution is None
    pairs = (_wald if by_wald else _likelihood_ratio)(model, hypotheses)
    statistics = np.array([statistic if df else math.nan for statistic, df in pairs], dtype=float)
    dfs = np.array([df for _, df in pairs], dtype=int)
    if model.spec.family == "gaussian":
        statistics /= np.maximum(dfs, 1)
        p_values, method = f_tail(statistics, dfs, model.estimates.df), "F"
    else:
        p_values = chi_square_tail(statistics, dfs)
        method = "Wald" if by_wald else "Likelihood ratio"
        method = (
            "Penalised likelihood ratio" if model.estimator == "firth" and not by_wald else method
        )
    columns = {
        "term": np.array([label for label, _, _ in hypotheses], dtype=object),
        "df": dfs,
        "statistic": statistics,
        "p_value": p_values,
    }
    notes = [f"{'Robust ' if model.spec.robust else ''}{method} tests.", *caveats(model)]
    return Table(columns, title, notes, blank="NA")


def _likelihood_ratio(model: Model, hypotheses: Sequence[Hypothesis]) -> list[tuple[float, int]]:
    training, solution = any_solution_of(model, "A test of terms")
    design = model.design
    pairs = [(frozenset(absent), frozenset([*absent, *terms])) for _, terms, absent in hypotheses]
    omissions = list(dict.fromkeys(omitted for pair in pairs for omitted in pair))
    column_sets = [
        design.columns_of(t for t in design.terms if t not in omitted) for omitted in omissions
    ]
    fits = dict(zip(omissions, subfits(training, solution, column_sets), strict=True))
    variance = model.statistics.sigma**2 if model.spec.family == "gaussian" else 1.0
    return [
        (
            max(2 * (fits[larger].value - fits[smaller].value), 0) / variance
            if variance
            else math.nan,
            fits[larger].rank - fits[smaller].rank,
        )
        for larger, smaller in pairs
    ]


def _wald(model: Model, hypotheses: Sequence[Hypothesis]) -> list[tuple[float, int]]:
    def joint(terms: Sequence[Term]) -> tuple[float, int]:
        columns = [j for term in terms for j in model.design.columns[term]]
        return wald_statistic(model.estimates, estimable_within(model.estimates.null, columns))

    found = []
    for _, terms, absent in hypotheses:
        (both, both_df), (rest, rest_df) = joint([*terms, *absent]), joint(absent)
        found.append((both - rest, both_df - rest_df))
    return found


def one_term_tests(candidates: Candidates, current: Terms, terms: list[Term]) -> tuple[Array, ...]:
    """The df, statistic and p value of adding each of `terms` to `current`, or of dropping each."""
    training = candidates.training
    if training.spec.robust or training.spec.method == "firth":
        groups = (
            [(current, terms)] if terms[0] in current else [((*current, t), [t]) for t in terms]
        )
        tables = [
            tested(fit_model(training.only(larger)), [("", [t], []) for t in own], "")
            for larger, own in groups
        ]
        return tuple(np.concatenate([t[x] for t in tables]) for x in ("df", "statistic", "p_value"))
    return plain_term_tests(candidates, current, terms)


def plain_term_tests(
    candidates: Candidates, current: Terms, terms: list[Term]
) -> tuple[Array, ...]:
    """As `one_term_tests`, by the unpenalised likelihood whatever the method of fitting."""
    here, *fits = candidates.fit([current, *(toggled(current, term) for term in terms)])
    values, ranks = np.array([(fit.value, fit.rank) for fit in fits]).T
    return _tests_against(candidates.training, here, values, ranks)


def boldest_p_values(candidates: Candidates, current: Terms, terms: list[Term]) -> Array:
    """The least p value that adding each term could have, or the greatest for dropping each."""
    training, adding = candidates.training, terms[0] not in current
    unbounded = np.full(len(terms), 0.0 if adding else 1.0)
    if training.spec.robust or training.spec.method == "firth":
        return unbounded
    (here,) = candidates.fit([current])
    values, ranks = candidates.ceilings(current, [toggled(current, term) for term in terms])
    is_bounded = np.isfinite(values) & (ranks != here.rank)
    values = np.where(is_bounded, values if adding else np.minimum(values, here.value), here.value)
    p_values = _tests_against(training, here, values, ranks)[2]
    return np.where(is_bounded & np.isfinite(p_values), p_values, unbounded)


def _tests_against(
    training: AnyTraining, here: Subfit, values: Array, ranks: Array
) -> tuple[Array, ...]:
    dfs, statistics = np.abs(ranks - here.rank), 2 * np.abs(values - here.value)
    if training.spec.family != "gaussian":
        return dfs, statistics, chi_square_tail(statistics, dfs)
    spare = training.n - np.maximum(ranks, here.rank)
    with np.errstate(all="ignore"):
        statistics /= dfs * deviance_of(training, np.maximum(values, here.value)) / spare
    return dfs, statistics, f_tail(statistics, dfs, spare)
