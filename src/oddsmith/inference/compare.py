"""Comparing models that were fitted to the same rows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from oddsmith.arrays import Array, or_ones
from oddsmith.errors import DataError, NotApplicableError, OptionError
from oddsmith.fitting.wald import chi_square_tail, f_tail, wald_statistic
from oddsmith.formula.syntax import quoted_name
from oddsmith.model import Model, held, solution_of
from oddsmith.parallel import one_blas_thread
from oddsmith.solvers.likelihood import Solution
from oddsmith.solvers.profile import constrained_value
from oddsmith.table import Table

_COLUMNS = (
    "model",
    "parameters",
    "df_residual",
    "deviance",
    "aic",
    "bic",
    "df",
    "statistic",
    "p_value",
)


@one_blas_thread
def compare(*fits: Model, names: Sequence[str] | None = None) -> Table:
    """Deviance, AIC and BIC of each fit, and a test against the one before if they are nested."""
    if len(fits) < 2 or not all(isinstance(fit, Model) for fit in fits):
        raise OptionError("compare() takes two or more fits: compare(smaller, larger).")
    if names is not None and len(names) != len(fits):
        raise OptionError(f"There are {len(names)} names for {len(fits)} fits.")
    solutions = [solution_of(fit, "A comparison of fits")[1] for fit in fits]
    for other in fits[1:]:
        check_same_rows(fits[0], other)
    if len({fit.estimator for fit in fits}) > 1:
        raise NotApplicableError("A Firth fit can be compared only with other Firth fits.")
    if len({(fit.spec.robust, fit.spec.cluster) for fit in fits}) > 1:
        raise OptionError(
            "The fits differ in se= or cluster=. Give them the same, as fit.refit() does."
        )
    first = fits[0]
    largest = max(fits, key=lambda fit: fit.statistics.parameters)
    tests = [(math.nan,) * 3]
    for pair in itertools.pairwise(zip(fits, solutions, strict=True)):
        (_, smaller), (fit, larger) = sorted(pair, key=lambda one: one[0].statistics.parameters)
        tests.append(_nested_test(fit, larger, smaller, largest))
    has_criteria = first.estimator == "ml"
    rows = [
        (
            label,
            fit.statistics.parameters,
            fit.statistics.df_residual,
            fit.statistics.deviance,
            fit.statistics.aic if has_criteria else math.nan,
            fit.statistics.bic if has_criteria else math.nan,
            *test,
        )
        for label, fit, test in zip(
            names or [fit.formula for fit in fits], fits, tests, strict=True
        )
    ]
    notes = [
        f"Each model has {_test_name(first)} test against the one above it, where one is nested "
        "in the other."
    ]
    if not has_criteria:
        notes.append("AIC and BIC are withheld, because Firth's penalty depends on the units.")
    return Table.from_rows(_COLUMNS, rows, "Model comparison", [*notes, first.footer])


def _test_name(fit: Model) -> str:
    if fit.spec.robust:
        return "a robust Wald"
    if fit.spec.family == "gaussian":
        return "an F"
    return "a likelihood ratio" if fit.estimator == "ml" else "a penalised likelihood ratio"


def check_same_rows(first: Model, second: Model) -> None:
    if first.spec.family != second.spec.family:
        raise OptionError(
            f"A {first.spec.family} fit cannot be compared with a {second.spec.family} one."
        )
    one, other = (
        held(fit.training, "A comparison of fits") for fit in (first, second) if fit.training
    )
    same_source = first.exclusions.total == second.exclusions.total
    if len(one.rows) != len(other.rows) or (
        same_source and not np.array_equal(one.row_numbers(), other.row_numbers())
    ):
        lacking = [
            x
            for x in {**first.exclusions.missing_by, **second.exclusions.missing_by}
            if x in one.source.frame or x in other.source.frame
        ]
        condition = " & ".join(f"!is.na({quoted_name(name)})" for name in lacking)
        raise DataError(
            f"The fits use different rows ({first.exclusions.used:,} and "
            f"{second.exclusions.used:,}), so "
            "their likelihoods cannot be compared. Fit both to the same rows"
            + (f", with where={condition!r}." if condition else ".")
        )
    weights = [or_ones(t.rows.weights, len(t.rows)) for t in (one, other)]
    if not np.array_equal(one.rows.y, other.rows.y) or not np.allclose(weights[0], weights[1]):
        raise DataError(
            "The fits have different outcomes, events or weights, so they cannot be compared."
        )


def _nested_test(
    fit: Model, larger: Solution, smaller: Solution, largest: Model
) -> tuple[float, float, float]:
    df = len(larger.basis.kept) - len(smaller.basis.kept)
    embedding = _embedding(larger, smaller) if df else None
    if embedding is None:
        return (math.nan,) * 3
    statistic = max(2 * (larger.maximum.value - smaller.maximum.value), 0)
    if fit.spec.robust or larger.penalised is not None:
        reach = larger.rows.reach
        constraints = linalg.null_space((embedding[:, 1:] * reach[:, None]).T).T * reach
        targets = constraints @ embedding[:, 0]
        if larger.penalised is not None:
            value = constrained_value(
                larger.penalised, larger.maximum.coefficients, constraints, targets
            )
            statistic = max(2 * (larger.maximum.value - value), 0)
        else:
            statistic = _robust_wald(fit, larger, constraints, embedding[:, 0])
    if fit.spec.family != "gaussian":
        return df, statistic, float(chi_square_tail(statistic, df))
    variance = 1.0 if fit.spec.robust else largest.statistics.sigma**2
    statistic = statistic / df / variance if variance else math.nan
    return df, statistic, float(f_tail(statistic, df, largest.estimates.df))


def _robust_wald(fit: Model, larger: Solution, constraints: Array, origin: Array) -> float:
    basis = larger.basis
    contrasts = np.zeros((len(constraints), basis.width))
    contrasts[:, basis.kept] = np.linalg.solve(
        basis.to_design(np.eye(len(origin)))[basis.kept].T, constraints.T
    ).T
    sizes = np.abs(contrasts) / basis.null_reach
    contrasts[sizes < 1e-9 * sizes.max(axis=1, keepdims=True)] = 0
    moved = replace(fit.estimates, finite=fit.estimates.finite - basis.to_design(origin))
    return wald_statistic(moved, contrasts)[0]


def _embedding(larger: Solution, smaller: Solution) -> Array | None:
    """The change of offset, then each of the smaller model's columns, in the larger one's columns.

    None if they do not all lie there. Judging by the numbers finds a line within a spline, and is
    not fooled by one name for different data.
    """
    outer, inner = larger.held, smaller.held
    gram = linalg.cho_factor(outer.matrix.gram())
    offsets = [0.0 if rows.offset is None else rows.offset for rows in (inner, outer)]
    found = [np.zeros((0, outer.matrix.width))]
    units = np.eye(inner.matrix.width)
    for start in range(-1, len(units), 16):
        targets = inner.matrix.times(units[max(start, 0) : start + 16])
        if start < 0:
            targets = np.vstack([np.broadcast_to(offsets[0] - offsets[1], len(outer)), targets])
        found.append(linalg.cho_solve(gram, outer.matrix.transposed_times(targets).T).T)
        misses = np.linalg.norm(targets - outer.matrix.times(found[-1]), axis=1)
        if (misses > 1e-6 * np.linalg.norm(targets, axis=1)).any():
            return None
    return np.vstack(found).T
