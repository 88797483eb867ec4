"""A fit's deviance, information criteria, overall test and explained variation."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from oddsmith.arrays import Array, product
from oddsmith.design.rows import Rows
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.training import Training
from oddsmith.fitting.wald import chi_square_tail, f_tail, wald_statistic
from oddsmith.model import Estimates, Statistics, check_unchanged
from oddsmith.parallel import one_blas_thread
from oddsmith.solvers.likelihood import Solution, solve
from oddsmith.solvers.profile import constrained_value


def deviance_of(training: AnyTraining, value: Any) -> Any:
    """The deviance at a solver's value of the log likelihood."""
    return np.maximum(2 * (training.rows.constants[0] - value), 0)


def log_likelihood_of(training: AnyTraining, value: Any) -> Any:
    n = training.n
    if training.spec.family == "gaussian":
        with np.errstate(divide="ignore"):
            return -n / 2 * (np.log(2 * np.pi * deviance_of(training, value) / n) + 1)
    return value + training.rows.constants[1]


def criterion_of(training: AnyTraining, value: Any, rank: Any, name: str) -> Any:
    """AIC or BIC. A linear model's error variance counts as a parameter, as in R's AIC()."""
    parameters = rank + (training.spec.family == "gaussian")
    cost = 2 if name == "aic" else math.log(training.n)
    return -2 * log_likelihood_of(training, value) + cost * parameters


def null_value(training: AnyTraining) -> float:
    rows, intercept = training.rows, training.design.right.intercept
    if training.design.right.offsets and intercept:
        return solve(training.only([]).rows).maximum.value
    if intercept and training.spec.family == "binomial":
        entropy = special.entr([rows.mean_outcome, 1 - rows.mean_outcome]).sum()
        return -rows.total_weight * float(entropy)
    level = rows.family.link(np.array([rows.mean_outcome])) if intercept else np.zeros(1)
    return rows.constants[0] - rows.total(partial(_deviance_at, level), "Measuring the fit") / 2


def _deviance_at(level: Array, rows: Rows) -> float:
    linear = level if rows.offset is None else level + rows.offset
    return float(
        np.sum(np.asarray(product(rows.family.unit_deviance(linear, rows.y), rows.weights)))
    )


@one_blas_thread
def statistics_of(training: AnyTraining, solution: Solution, estimates: Estimates) -> Statistics:
    check_unchanged(solution)
    value = solution.maximum.value
    if solution.penalised is not None:
        value = solution.rows.evaluate(solution.maximum.coefficients).value
    rank = len(solution.basis.kept)
    measures = plain_measures(training, value, rank, solution.predictor.linear)
    if rank > training.design.right.intercept:
        measures |= _overall_test(training, solution, estimates, measures)
    return Statistics(**measures)


def plain_measures(
    training: AnyTraining, value: float, rank: int, linear: Callable[[Rows], Array]
) -> dict[str, Any]:
    """All but the overall test. `linear` gives the linear predictors of any of the rows."""
    rows, n, intercept = training.rows, training.n, training.design.right.intercept
    deviance = float(deviance_of(training, value))
    null = deviance if rank == intercept else float(deviance_of(training, null_value(training)))
    log_likelihood = float(log_likelihood_of(training, value))
    is_grouped = training.outcome.grouped and training.spec.family == "binomial"
    within = training.total(_within_groups, "Measuring the fit") if is_grouped else 0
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
        "grouped_deviance": max(deviance - within, 0),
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
        "events": round(training.events),
        "mcfadden_r2": 1 - log_likelihood / null_log_likelihood,
        "cox_snell_r2": cox_snell + 0.0,
        "nagelkerke_r2": cox_snell / -math.expm1(2 * null_log_likelihood / n) + 0.0,
    }
    if training.spec.family == "binomial":
        total, among_events = rows.total(partial(_fitted_sums, linear), "Measuring the fit")
        events = rows.total_weight * rows.mean_outcome
        tjur = among_events / events - (total - among_events) / (rows.total_weight - events)
        measures["tjur_r2"] = round(float(tjur), 15) + 0.0
    return measures


def _fitted_sums(linear: Callable[[Rows], Array], rows: Rows) -> tuple[float, float]:
    fitted = np.asarray(product(rows.family.mean(linear(rows)), rows.weights))
    return float(fitted.sum()), float(fitted @ rows.y)


def _within_groups(training: Training) -> float:
    """The deviance that a model with one probability for each row of counts would still leave."""
    numbers = training.row_numbers()
    groups, weights = numbers - numbers.min(), np.asarray(training.rows.weights)
    sizes: Array = np.bincount(groups, weights)
    return float(-2 * special.xlogy(weights, weights / sizes[groups]).sum())


def _overall_test(
    training: AnyTraining, solution: Solution, estimates: Estimates, measures: dict[str, Any]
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
