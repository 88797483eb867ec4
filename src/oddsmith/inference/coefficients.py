"""The coefficient table, the covariance and the fitted equation."""

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.errors import NotApplicableError, check_choice
from oddsmith.fitting.wald import critical_value, two_sided
from oddsmith.inference.contrasts import (
    can_profile,
    estimate_contrasts,
    likelihood_p_values,
    require_profile,
)
from oddsmith.model import Model, require_errors
from oddsmith.table import Table


def coefficients(model: Model, interval: str = "wald", level: float = 0.95) -> Table:
    """Estimates on the model's own scale, with Wald tests and "wald" or "profile" limits."""
    check_choice("interval", interval, ("wald", "profile"))
    estimates = model.estimates
    values, errors = estimates.values, estimates.errors
    if model.estimator == "penalized":
        errors = np.full(len(values), np.nan)
    z = critical_value(level, estimates.df)
    low, high = values - z * errors, values + z * errors
    method = "Robust Wald" if model.spec.robust else "Wald"
    if interval == "profile" and model.spec.family != "gaussian":
        require_profile(model)
        aliased = np.isin(np.arange(len(values)), estimates.aliased)
        found = estimate_contrasts(model, np.eye(len(values)), level, True, aliased, tests=False)
        low, high, method = found.low, found.high, "profile likelihood"
    with np.errstate(all="ignore"):
        statistics = values / errors
    columns = {
        "term": np.array(model.design.names, dtype=object),
        "estimate": values,
        "std_error": errors,
        "statistic": statistics,
        "p_value": two_sided(statistics, estimates.df),
        "conf_low": low,
        "conf_high": high,
    }
    tests = "t" if model.spec.family == "gaussian" else "Wald z"
    how = f"{tests} tests; {100 * level:g}% {'t' if tests == 't' else method} limits."
    if model.estimator == "penalized":
        how = "Penalised estimates have no standard errors or p values."
    return Table(columns, "Coefficients", [how, *caveats(model)], blank="NA")


def caveats(model: Model) -> list[str]:
    """What every table of estimates or tests must say."""
    return [*model.caveats, model.footer]


def covariance(model: Model) -> Array:
    """The covariance matrix of the coefficients; NaN for those that are not finite."""
    require_errors(model, "A covariance matrix")
    root = np.where(np.isfinite(model.estimates.values)[:, None], model.estimates.root, np.nan)
    return np.asarray(root @ root.T) if root.size else np.full((len(root), len(root)), np.nan)


def equation(model: Model, digits: int = 4) -> str:
    """The fitted equation, such as "logit(P(died = yes)) = -3.1 + 0.042 * age"."""
    subject = model.outcome.description
    left = {
        "binomial": f"logit(P({subject}))",
        "poisson": f"log(mean {subject})",
        "gaussian": f"mean {subject}",
    }[model.spec.family]
    parts = []
    for j, (name, value) in enumerate(zip(model.design.names, model.estimates.values, strict=True)):
        if j not in model.estimates.aliased and (value or model.estimator != "penalized"):
            size = text.number(abs(value), digits)
            is_intercept = j == 0 and model.design.right.intercept
            parts.append(
                f"{'-' if value < 0 else '+'} {size}{'' if is_intercept else ' * ' + name}"
            )
    parts += [f"+ {node.children[0].text}" for node in model.design.right.offsets]
    right = " ".join(parts).removeprefix("+ ")
    return f"{left} = {'-' + right[2:] if right.startswith('- ') else right or '0'}"


def disagreement(names: list[str], wald: Array, likelihood: Array) -> list[str]:
    """A note on Wald tests that miss a clear effect, as they do when an estimate is very large."""
    missed = np.flatnonzero((wald > 0.05) & (likelihood < 0.05) & (likelihood < wald / 3))
    if not len(missed):
        return []
    cases = [
        f"{names[j]} (Wald p = {text.p_value(wald[j])}, likelihood ratio p = {likelihood[j]:.2g})"
        for j in missed
    ]
    return [
        f"The Wald and likelihood ratio tests disagree for {text.listing(cases, 4)}. This is the "
        "Hauck-Donner effect: trust the likelihood ratio test and the profile interval."
    ]


def notes(model: Model) -> list[str]:
    """What the user should know about this fit, as sentences."""
    if not can_profile(model) or model.solution is None:
        return list(model.remarks)
    values, errors = model.estimates.values, model.estimates.errors
    wald = two_sided(values / errors)
    large = np.abs(values) * model.solution.basis.null_reach > 2
    suspects = np.flatnonzero(
        large & (wald > 0.05) & (errors * model.solution.basis.null_reach > 1)
    )
    suspects = suspects[suspects >= model.design.right.intercept]
    suspects = suspects[
        np.argsort(-np.abs(values * model.solution.basis.null_reach)[suspects])[:20]
    ]
    if not len(suspects):
        return list(model.remarks)
    likelihood = likelihood_p_values(model.solution, np.eye(len(values))[suspects])
    names = [model.design.names[j] for j in suspects]
    return [*model.remarks, *disagreement(names, wald[suspects], likelihood)]


def loadings(model: Model) -> Table:
    """The loadings of each pca() and pls() component, with its share of the columns' variance."""
    rows = []
    for variable in model.design.right.variables.values():
        for node in (node for node in variable.walk() if node.is_call("pca", "pls")):
            state = model.design.learned[node.key]
            for k, share in enumerate(state["explained"]):
                for name, loading in zip(state["columns"], state["loadings"], strict=True):
                    rows.append((f"{variable.label}[{k + 1}]", name, loading[k], share))
    if not rows:
        raise NotApplicableError("Loadings belong to pca() and pls(), and the formula has neither.")
    return Table.from_rows(("term", "variable", "loading", "variance_share"), rows, "Loadings")
