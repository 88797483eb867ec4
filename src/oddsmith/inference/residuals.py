"""Fitted values and residuals of the training rows."""

import numpy as np

from oddsmith.arrays import Array, or_ones, quantiles
from oddsmith.errors import check_choice
from oddsmith.model import Model
from oddsmith.table import Table


def training_linear(model: Model, what: str) -> Array:
    """Each complete row's linear predictor in the sample, before any correction for prevalence."""
    training = model.held(what)
    return model.estimates.of_rows(model.kind, -training.prevalence_shift, training.rows)


def subject_residuals(model: Model, linear: Array, y: Array, kind: str) -> Array:
    """The residual of one subject in each row."""
    family = model.kind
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
    training = model.held("A residual")
    numbers, first, groups = np.unique(
        training.row_numbers(), return_index=True, return_inverse=True
    )
    rows = training.rows
    weights = or_ones(rows.weights, len(rows))
    sizes = np.bincount(groups, weights)
    observed = np.bincount(groups, weights * rows.y) / sizes
    values = grouped_residuals(model, linear[..., first], observed, sizes, kind)
    columns = {"row": numbers, "observed": observed, "fitted": model.kind.mean(linear[..., first])}
    notes = ["The levels count as 0, 1, 2 and so on."] * bool(model.kind.outcomes)
    title = f"{kind.capitalize()} residuals"
    return Table({**columns, "residual": values}, title, [*notes, model.footer])


def grouped_residuals(
    model: Model, linear: Array, observed: Array, sizes: Array, kind: str
) -> Array:
    """Residuals of groups of `sizes` subjects, whose mean outcome is `observed`."""
    values = subject_residuals(model, linear, observed, "response" if kind == "deviance" else kind)
    if kind == "deviance":
        values = np.copysign(np.sqrt(_group_deviances(model, linear, observed)), values)
    return values if kind == "response" else np.asarray(values * np.sqrt(sizes))


def _group_deviances(model: Model, linear: Array, observed: Array) -> Array:
    """For each subject, beyond what a fit to the group's own mean would leave."""
    kind = model.kind
    mixed = (observed > 0) & (observed < 1) & (model.event is not None)
    deviances = kind.unit_deviance(linear, np.where(mixed, 0, observed))
    if mixed.any():
        share, y = observed[mixed], np.array([[0.0], [1.0]])
        excess = kind.unit_deviance(linear[mixed], y) - kind.unit_deviance(kind.link(share), y)
        deviances[mixed] = (1 - share) * excess[0] + share * excess[1]
    return np.abs(deviances)


def residual_quantiles(model: Model) -> Array:
    """The least, quartiles and greatest of the subjects' deviance residuals."""
    linear, training = training_linear(model, "A residual"), model.held("A residual")
    values = subject_residuals(model, linear, training.rows.y, "deviance")
    return quantiles(values, [0, 0.25, 0.5, 0.75, 1], training.subjects.counts)
