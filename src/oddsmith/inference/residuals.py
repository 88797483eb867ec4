"""Fitted values and residuals of the training rows."""

import numpy as np
from scipy import special

from oddsmith.arrays import Array, or_ones, quantiles
from oddsmith.errors import check_choice
from oddsmith.fitting.estimate import prevalence_shift
from oddsmith.model import Model, training_of
from oddsmith.table import Table


def training_linear(model: Model, what: str) -> Array:
    """Each complete row's linear predictor in the sample, before any correction for prevalence."""
    training = training_of(model, what)
    if model.solution is not None:
        return model.solution.predictor.linear(training.rows)
    return training.rows.linear(model.estimates.finite) - prevalence_shift(training)


def subject_residuals(model: Model, linear: Array, y: Array, kind: str) -> Array:
    """The residual of one subject in each row."""
    family = model.family
    raw = family.residual(linear, y)
    if kind == "deviance":
        return np.asarray(np.copysign(np.sqrt(np.abs(family.unit_deviance(linear, y))), raw))
    if kind == "response":
        return raw
    with np.errstate(all="ignore"):
        return np.where(raw == 0, 0, raw / np.sqrt(family.variance(linear)))


def residuals(model: Model, kind: str = "deviance") -> Table:
    """A "deviance", "pearson" or "response" residual for each row used, as R gives them."""
    check_choice("kind", kind, ("deviance", "pearson", "response"))
    linear = training_linear(model, "A residual")
    training = training_of(model, "A residual")
    numbers, first, groups = np.unique(
        training.row_numbers(), return_index=True, return_inverse=True
    )
    rows = training.rows
    weights = or_ones(rows.weights, len(rows))
    sizes = np.bincount(groups, weights)
    observed = np.bincount(groups, weights * rows.y) / sizes
    values = grouped_residuals(model, linear[first], observed, sizes, kind)
    columns = {"row": numbers, "observed": observed, "fitted": model.family.mean(linear[first])}
    return Table({**columns, "residual": values}, f"{kind.capitalize()} residuals", [model.footer])


def grouped_residuals(
    model: Model, linear: Array, observed: Array, sizes: Array, kind: str
) -> Array:
    """Residuals of groups of `sizes` subjects, whose mean outcome is `observed`."""
    family = model.family
    mixed = (observed > 0) & (observed < 1) & (model.spec.family == "binomial")
    values = subject_residuals(model, linear, np.where(mixed, 0, observed), kind)
    if mixed.any():
        share, fitted = observed[mixed], family.mean(linear[mixed])
        divergence = special.rel_entr(share, fitted) + special.rel_entr(1 - share, 1 - fitted)
        values[mixed] = {
            "response": share - fitted,
            "pearson": (share - fitted) / np.sqrt(family.variance(linear[mixed])),
            "deviance": np.copysign(np.sqrt(2 * np.abs(divergence)), share - fitted),
        }[kind]
    return values if kind == "response" else np.asarray(values * np.sqrt(sizes))


def residual_quantiles(model: Model) -> Array:
    """The least, quartiles and greatest of the subjects' deviance residuals."""
    linear, training = training_linear(model, "A residual"), training_of(model, "A residual")
    values = subject_residuals(model, linear, training.rows.y, "deviance")
    return quantiles(values, [0, 0.25, 0.5, 0.75, 1], training.subjects.counts)
