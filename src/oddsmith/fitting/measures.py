"""A fit's deviance, information criteria, overall test and explained variation."""

import math
from typing import Any

import numpy as np
from scipy import special

from oddsmith.arrays import Array, product
from oddsmith.design.training import Training
from oddsmith.fitting.wald import chi_square_tail, f_tail, wald_statistic
from oddsmith.model import Estimates, Statistics, check_unchanged
from oddsmith.parallel import one_blas_thread
from oddsmith.solvers.likelihood import Solution, solve
from oddsmith.solvers.profile import constrained_value


def deviance_of(training: Training, value: Any) -> Any:
    """The deviance at a solver's value of the log likelihood."""
    rows = training.rows
    return np.maximum(2 * (rows.family.saturated_value(rows.y, rows.weights) - value), 0)


def log_likelihood_of(training: Training, value: Any) -> Any:
    rows, n = training.rows, training.n
    if training.spec.family == "gaussian":
        with np.errstate(divide="ignore"):
            return -n / 2 * (np.log(2 * np.pi * deviance_of(training, value) / n) + 1)
    if training.spec.family == "poisson":
        return value - np.sum(np.asarray(product(special.gammaln(rows.y + 1.0), rows.weights)))
    return value


def criterion_of(training: Training, value: Any, rank: Any, name: str) -> Any:
    """AIC or BIC. A linear model's error variance counts as a parameter, as in R's AIC()."""
    parameters = rank + (training.spec.family == "gaussian")
    cost = 2 if name == "aic" else math.log(training.n)
    return -2 * log_likelihood_of(training, value) + cost * parameters


def null_value(training: Training) -> float:
    rows, intercept = training.rows, training.design.right.intercept
    if rows.offset is not None and intercept:
        return solve(training.only([]).rows).maximum.value
    linear = np.zeros(1) if rows.offset is None else rows.offset
    if intercept:
        linear = rows.family.link(np.array([rows.mean_outcome]))
    if intercept and training.spec.family == "binomial":
        return -rows.total_weight * float(
            special.entr([rows.mean_outcome, 1 - rows.mean_outcome]).sum()
        )
    deviance = np.sum(np.asarray(product(rows.family.unit_deviance(linear, rows.y), rows.weights)))
    return rows.family.saturated_value(rows.y, rows.weights) - float(deviance) / 2


@one_blas_thread
def statistics_of(training: Training, solution: Solution, estimates: Estimates) -> Statistics:
    check_unchanged(solution)
    value = solution.maximum.value
    if solution.penalised is not None:
        value = solution.rows.evaluate(solution.maximum.coefficients).value
    rank = len(solution.basis.kept)
    measures = plain_measures(training, value, rank, solution.linear)
    if rank > training.design.right.intercept:
        measures |= _overall_test(training, solution, estimates, measures)
    return Statistics(**measures)


def plain_measures(training: Training, value: float, rank: int, linear: Any) -> dict[str, Any]:
    """All but the overall test. `linear` gives the rows' linear predictors, if they are needed."""
    rows, n, intercept = training.rows, training.n, training.design.right.intercept
    deviance = float(deviance_of(training, value))
    null = deviance if rank == intercept else float(deviance_of(training, null_value(training)))
    log_likelihood = float(log_likelihood_of(training, value))
    has_likelihood = training.spec.sampling_weights is None
    measures: dict[str, Any] = {
        "n": n,
        "rows": training.exclusions.used,
        "events": math.nan,
        "parameters": rank,
        "df_residual": n - rank,
        "df_null": n - intercept,
        "log_likelihood": log_likelihood,
        "deviance": deviance,
        "null_deviance": null,
        "grouped_deviance": max(deviance - _within_groups(training), 0),
    }
    for name in ("aic", "bic"):
        measures[name] = (
            float(criterion_of(training, value, rank, name)) if has_likelihood else math.nan
        )
    if training.spec.family == "gaussian":
        unexplained = deviance / null if null else math.nan
        per_df = 1 / (n - rank) if n > rank else math.nan
        return measures | {
            "sigma": math.sqrt(deviance * per_df),
            "r_squared": 1 - unexplained,
            "adj_r_squared": 1 - unexplained * (n - intercept) * per_df,
        }
    null_log_likelihood = log_likelihood - (null - deviance) / 2
    cox_snell = -math.expm1((deviance - null) / n)
    measures |= {
        "events": round(np.sum(np.asarray(product(rows.y, training.subjects.counts)), dtype=float)),
        "mcfadden_r2": 1 - log_likelihood / null_log_likelihood,
        "cox_snell_r2": cox_snell + 0.0,
        "nagelkerke_r2": cox_snell / -math.expm1(2 * null_log_likelihood / n) + 0.0,
    }
    if training.spec.family == "binomial":
        fitted = np.asarray(product(rows.family.mean(linear()), rows.weights))
        events = rows.total_weight * rows.mean_outcome
        among_events = float(fitted @ rows.y)
        tjur = among_events / events - (fitted.sum() - among_events) / (rows.total_weight - events)
        measures["tjur_r2"] = round(float(tjur), 15) + 0.0
    return measures


def _within_groups(training: Training) -> float:
    """The deviance that a model with one probability for each row of counts would still leave."""
    if not training.source.outcome.grouped or training.spec.family != "binomial":
        return 0.0
    groups, weights = training.row_numbers(), np.asarray(training.rows.weights)
    sizes: Array = np.bincount(groups, weights)
    return float(-2 * special.xlogy(weights, weights / sizes[groups]).sum())


def _overall_test(
    training: Training, solution: Solution, estimates: Estimates, measures: dict[str, Any]
) -> dict[str, Any]:
    intercept = int(training.design.right.intercept)
    slopes = np.eye(training.design.width)[solution.basis.kept[intercept:]]
    df, linear = len(slopes), training.spec.family == "gaussian"
    name, statistic = "Likelihood ratio test", measures["null_deviance"] - measures["deviance"]
    if training.spec.robust:
        name, statistic = "Robust Wald test", wald_statistic(estimates, slopes)[0]
    elif solution.penalised is not None:
        contrasts, maximum = solution.basis.to_working(slopes), solution.maximum
        smaller = constrained_value(
            solution.penalised, maximum.coefficients, contrasts, np.zeros(df)
        )
        name, statistic = "Penalised likelihood ratio test", 2 * (maximum.value - smaller)
    elif linear:
        name, statistic = (
            "F test",
            statistic / measures["sigma"] ** 2 if measures["sigma"] else math.inf,
        )
    statistic = max(statistic, 0) / (df if linear else 1)
    p_value = f_tail(statistic, df, estimates.df) if linear else chi_square_tail(statistic, df)
    return {"overall_test": name, "statistic": statistic, "df": df, "p_value": float(p_value)}
