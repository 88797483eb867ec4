"""Estimates, intervals and tests for linear combinations of the coefficients."""

import math
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Array
from oddsmith.design.rows import RowSource
from oddsmith.errors import NotApplicableError
from oddsmith.fitting.estimate import prevalence_shift
from oddsmith.fitting.wald import chi_square_tail, critical_value, moves_along, two_sided
from oddsmith.model import Model, any_solution_of
from oddsmith.parallel import one_blas_thread
from oddsmith.solvers import profile
from oddsmith.solvers.firth import Firth
from oddsmith.solvers.likelihood import Solution
from oddsmith.solvers.newton import Maximum


@dataclass(frozen=True)
class Contrasts:
    """One entry for each contrast. Where `profiled`, the limits and test use the likelihood."""

    estimate: Array
    std_error: Array
    statistic: Array
    wald_p_value: Array
    p_value: Array
    low: Array
    high: Array
    profiled: Array


def can_profile(model: Model) -> bool:
    """Robust errors have no likelihood behind them, and a linear model's t limits are exact."""
    return model.solution is not None and not model.spec.robust and model.spec.family != "gaussian"


def require_profile(model: Model) -> None:
    any_solution_of(model, "A profile likelihood interval")
    if not can_profile(model):
        raise NotApplicableError(
            "Profile limits rest on the likelihood, which robust errors set aside."
        )


def inestimable(model: Model, contrasts: Array) -> Array:
    """Contrasts of a column that was left out, or of a cell of an interaction that has no rows."""
    estimates = model.estimates
    unseen = moves_along(contrasts, estimates.null[:, model.unseen_cells]).any(axis=1)
    return np.asarray(unseen | contrasts[:, estimates.aliased[~model.unseen_cells]].any(axis=1))


@one_blas_thread
def estimate_contrasts(
    model: Model,
    contrasts: Array,
    level: float = 0.95,
    profiled: Array | bool = False,
    unknown: Array | None = None,
    tests: bool = True,
) -> Contrasts:
    """`unknown` marks the contrasts that cannot be estimated, if the caller knows better."""
    estimates = model.estimates
    z = critical_value(level, estimates.df)
    unknown = inestimable(model, contrasts) if unknown is None else unknown
    endless = np.zeros(len(contrasts), dtype=bool)
    value = contrasts @ estimates.finite
    if estimates.separation is not None:
        endless = moves_along(contrasts, estimates.separation.free).any(axis=1) & ~unknown
        value[endless] = [_limit(model, contrast) for contrast in contrasts[endless]]
    value[unknown] = math.nan
    error = np.where(
        np.isfinite(value), np.linalg.norm(contrasts @ estimates.root, axis=1), math.nan
    )
    if model.estimator == "penalized":
        error[:] = math.nan
    with np.errstate(all="ignore"):
        statistic = value / error
    wald = two_sided(statistic, estimates.df)
    chosen = np.broadcast_to(profiled, len(value)) & ~unknown & contrasts.any(axis=1)
    found = Contrasts(
        value, error, statistic, wald, wald.copy(), value - z * error, value + z * error, chosen
    )
    if chosen.any():
        training, solution = any_solution_of(model, "A profile likelihood interval")
        if (ordinary := chosen & ~endless).any():
            problem = _problem(solution, contrasts[ordinary])
            found.low[ordinary], found.high[ordinary] = profile.profile_limits(*problem, z)
            if tests:
                found.p_value[ordinary] = likelihood_p_values(solution, contrasts[ordinary])
        for i in np.flatnonzero(chosen & endless).tolist():
            _profile_endless(solution, contrasts[i], i, z, found)
        for limits in (found.low, found.high):
            limits[chosen] += contrasts[chosen, 0] * prevalence_shift(training)
    return found


def _limit(model: Model, contrast: Array) -> float:
    separation = model.estimates.separation
    assert separation is not None
    along = contrast @ separation.free
    if model.solution is not None and model.solution.separated is not None:
        return model.solution.separated.cone.sign(along, separation.inside) * math.inf
    if len(along) == 1:
        return math.copysign(math.inf, along @ separation.inside)
    # Without the rows, the sign is known only where the coefficients' own signs settle it.
    pulls = set(np.sign(contrast * separation.signs)[contrast != 0].tolist()) - {0.0}
    return pulls.pop() * math.inf if len(pulls) == 1 else math.nan


def _profile_endless(
    solution: Solution, contrast: Array, i: int, z: float, found: Contrasts
) -> None:
    found.low[i], found.high[i], found.p_value[i] = -math.inf, math.inf, 1.0
    if math.isnan(found.estimate[i]):
        return
    rows, maximum, working = solution.rows, solution.maximum, solution.basis.to_working(contrast)
    stride = -math.copysign(np.abs(working / rows.reach).max(), found.estimate[i])
    limit = profile.one_limit(rows, maximum, working, z, 0.0, stride)
    (found.low if stride < 0 else found.high)[i] = limit
    at_zero = profile.constrained_value(rows, maximum.coefficients, working[None], np.zeros(1))
    found.p_value[i] = chi_square_tail(2 * (maximum.value - at_zero), 1)


def _problem(solution: Solution, contrasts: Array) -> tuple[Firth | RowSource, Maximum, Array]:
    part = solution.finite
    objective = part.penalised if isinstance(part.penalised, Firth) else part.rows
    return objective, part.maximum, part.basis.to_working(contrasts)


def likelihood_p_values(solution: Solution, contrasts: Array) -> Array:
    """Likelihood ratio p values of finite contrasts."""
    return np.asarray(
        chi_square_tail(profile.profile_statistics(*_problem(solution, contrasts)), 1)
    )
