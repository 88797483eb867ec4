"""Odds ratios and rate ratios that respect interactions and curves."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array, or_ones
from oddsmith.data.columns import Factor
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.training import Training
from oddsmith.effects.comparisons import (
    Choices,
    Comparison,
    choices_of,
    comparisons,
    contrast_matrix,
)
from oddsmith.errors import NotApplicableError, check_choice
from oddsmith.inference.coefficients import caveats, disagreement
from oddsmith.inference.contrasts import (
    Contrasts,
    can_profile,
    estimate_contrasts,
    inestimable,
    require_profile,
)
from oddsmith.model import Model
from oddsmith.table import Table

_PROFILE_UP_TO = 100_000  # Subjects, above which Wald limits are as good ...
_FEW_EVENTS = 1_000  # ... unless a comparison rests on fewer events or non-events than this.
_Group = tuple[tuple[str, str | float], ...]


@dataclass(frozen=True)
class Effects:
    """Comparisons with their estimates on the scale of the linear predictor."""

    comparisons: list[Comparison]
    found: Contrasts
    level: float


def odds_ratios(
    model: Model,
    variables: str | Sequence[str] | None = None,
    *,
    step: Mapping[str, float | str] | None = None,
    at: Mapping[str, Any] | None = None,
    between: Mapping[str, Sequence[Any]] | None = None,
    pairwise: bool = False,
    interval: str = "auto",
    level: float = 0.95,
) -> Table:
    """Odds ratios with limits and p values, and a reference row for each factor.

    Args:
        variables: The predictors to show; by default all.
        step: The change in a number, such as {"age": 10}; also "sd" or "iqr". By default 1.
        at: Values of interacting predictors, such as {"age": [30, 60]}. By default every level,
            or the quartiles.
        between: A reference and the values to set against it, such as {"age": (30, 50)}. By
            default a curve compares its quartiles with its median.
        pairwise: Compare all pairs of levels, and add p values adjusted by Holm's method.
        interval: "profile", "wald", or "auto" for profile limits wherever they matter.
    """
    _require_family(model, "binomial")
    choices = choices_of(model, step, between, at, pairwise)
    return effect_table(model, estimate_effects(model, choices, variables, interval, level))


def rate_ratios(
    model: Model, variables: str | Sequence[str] | None = None, **options: Any
) -> Table:
    """Rate ratios of a Poisson model. Takes the options of `odds_ratios`."""
    _require_family(model, "poisson")
    return effect_table(model, effects_of(model, variables, **options))


def mean_differences(
    model: Model, variables: str | Sequence[str] | None = None, **options: Any
) -> Table:
    """Differences in the mean of a linear model. Takes the options of `odds_ratios`."""
    _require_family(model, "gaussian")
    return effect_table(model, effects_of(model, variables, **options))


def _require_family(model: Model, family: str) -> None:
    names = {"binomial": "odds_ratios", "poisson": "rate_ratios", "gaussian": "mean_differences"}
    if model.spec.family != family:
        raise NotApplicableError(
            f"{names[family]}() is for the {family} family; for this {model.spec.family} model "
            f"use {names[model.spec.family]}()."
        )


def effects_of(
    model: Model,
    variables: str | Sequence[str] | None = None,
    *,
    step: Any = None,
    at: Any = None,
    between: Any = None,
    pairwise: bool = False,
    interval: str = "auto",
    level: float = 0.95,
) -> Effects:
    return estimate_effects(
        model, choices_of(model, step, between, at, pairwise), variables, interval, level
    )


def estimate_effects(
    model: Model,
    choices: Choices,
    variables: str | Sequence[str] | None,
    interval: str,
    level: float,
) -> Effects:
    listed = comparisons(model, choices, [variables] if isinstance(variables, str) else variables)
    return estimate_comparisons(model, listed, interval, level)


def estimate_comparisons(
    model: Model, listed: list[Comparison], interval: str, level: float
) -> Effects:
    contrasts = contrast_matrix(model, listed)
    uncoded = np.isnan(contrasts).any(axis=1)
    contrasts[uncoded] = 0
    profiled = wants_profile(model, interval)
    chosen = _rest_on_few(model, listed) if profiled is None else profiled
    found = estimate_contrasts(
        model, contrasts, level, chosen, uncoded | inestimable(model, contrasts)
    )
    reference = np.array([c.kind == "reference" for c in listed], dtype=bool)
    for values in (found.low, found.high, found.p_value):
        values[reference] = np.nan
    return Effects(listed, found, level)


def wants_profile(model: Model, interval: str) -> bool | None:
    """None means that it depends on how many events a comparison rests on."""
    check_choice("interval", interval, ("auto", "profile", "wald"))
    if interval == "profile" and model.spec.family != "gaussian":
        require_profile(model)
    if interval == "wald" or not can_profile(model) or model.training is None:
        return False
    return True if interval == "profile" or model.training.n <= _PROFILE_UP_TO else None


def _rest_on_few(model: Model, listed: Sequence[Comparison]) -> Array:
    """For each comparison, whether either side of it has few events or few non-events."""
    training = model.training
    assert training is not None
    sides = [_sides(model, training, comparison) for comparison in listed]
    whole = training.rows.total_weight * np.array([1, training.rows.mean_outcome])
    sums: dict[_Group, Array] = {(): whole}
    if groups := {side for pair in sides for side in pair if side}:
        sums |= training.total(partial(_sizes_and_events, groups), "Counting events")
    size, events = np.reshape([[sums[side] for side in pair] for pair in sides], (-1, 2, 2)).T
    fewest = np.minimum(events, size - events) if model.spec.family == "binomial" else events
    return np.asarray((fewest < _FEW_EVENTS).any(axis=0))


def _sides(model: Model, training: AnyTraining, comparison: Comparison) -> list[_Group]:
    """The levels that pick out the subjects on each side of a comparison."""
    name, ends = comparison.predictor, [comparison.low, comparison.high]
    shared = tuple((k, v) for k, v in comparison.at.items() if isinstance(v, str))
    if not isinstance(comparison.low, str):
        # A glance mostly shows a third value, and spares a summary of all the rows.
        seen = (
            training.column(name)
            if isinstance(training, Training)
            else training.sample.values.get(name)
        )
        has_many = isinstance(seen, np.ndarray) and len(np.unique(seen[:500])) > 2
        if has_many or name in model.design.parts or not model.summaries[name].two_valued:
            return [shared, shared]
        ends = list(model.summaries[name].quartiles[::4])
    return [(*shared, (name, end)) for end in ends]


def _sizes_and_events(groups: Iterable[_Group], training: Training) -> dict[_Group, Array]:
    rows, column = training.rows, functools.cache(training.column)
    weights = or_ones(rows.weights, len(rows))

    def has(name: str, value: str | float) -> Array:
        own = column(name)
        if isinstance(own, Factor):
            return np.asarray(own.codes == (own.levels.index(value) if value in own.levels else -2))
        return np.asarray(getattr(own, "days", own) == value)

    found = {}
    for group in groups:
        members = np.flatnonzero(np.all([has(*pair) for pair in group], axis=0))
        found[group] = np.array([weights[members].sum(), weights[members] @ rows.y[members]])
    return found


def measure_name(model: Model) -> str:
    return model.family.ratio_name.replace(" ", "_") or "difference"


def on_effect_scale(model: Model, values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.exp(values) if model.family.ratio_name else values


def effect_table(model: Model, effects: Effects) -> Table:
    found, listed = effects.found, effects.comparisons
    labels = [comparison.label for comparison in listed]
    columns = {
        "term": np.array(labels, dtype=object),
        measure_name(model): on_effect_scale(model, found.estimate),
        "conf_low": on_effect_scale(model, found.low),
        "conf_high": on_effect_scale(model, found.high),
        "p_value": found.p_value,
    }
    notes = [method_note(model, found, effects.level, labels)]
    if any(comparison.kind == "pair" for comparison in listed):
        columns["holm_p_value"] = _holm_within_predictors(listed, found.p_value)
        notes.append(
            "Holm's correction covers the pairs of each variable; the limits are not corrected."
        )
    if any(comparison.kind == "reference" for comparison in listed):
        notes.append("A row without limits is a reference level.")
    if any(c.kind == "step" and c.high == 1 for c in listed):
        notes.append("Numbers are per unit unless a step is shown.")
    unknown = [
        label for label, value in zip(labels, found.estimate, strict=True) if np.isnan(value)
    ]
    if unknown:
        notes.append(f"The data cannot determine {text.listing(unknown, 4)}.")
    sizes = np.abs(found.estimate[[c.kind == "step" for c in listed]])
    if model.family.ratio_name and np.any(
        np.isfinite(sizes) & (sizes > 0) & ((sizes < 5e-4) | (sizes > 50))
    ):
        notes.append("Where one unit is too small or large a change to read, set step= (--step).")
    notes += disagreement(labels, found.wald_p_value, found.p_value)
    title = f"{(model.family.ratio_name or 'mean difference').capitalize()}s"
    return Table(columns, title, [*notes, *caveats(model)])


def method_note(model: Model, found: Contrasts, level: float, labels: Sequence[str]) -> str:
    limits = f"{100 * level:g}%"
    if model.estimator == "penalized":
        return "Penalised estimates have no limits or p values."
    if model.spec.family == "gaussian":
        return f"{limits} {'robust ' if model.spec.robust else ''}t limits and tests."
    kind = "penalised " if model.estimator == "firth" else ""
    profile = f"{kind}profile likelihood limits and {kind}likelihood ratio p values"
    by_wald = ~found.profiled & (found.std_error > 0)
    if found.profiled.any() and not by_wald.any():
        return f"{limits} {profile}."
    wald = f"{limits} {'robust ' if model.spec.robust else ''}Wald limits and p values"
    exceptions = [label for label, chosen in zip(labels, found.profiled, strict=True) if chosen]
    return f"{wald}; {profile} for {text.listing(exceptions, 5)}." if exceptions else f"{wald}."


def _holm_within_predictors(listed: Sequence[Comparison], p_values: Array) -> Array:
    families: dict[tuple[Any, ...], list[int]] = {}
    for i, comparison in enumerate(listed):
        if not np.isnan(p_values[i]):
            families.setdefault((comparison.predictor, *comparison.at.values()), []).append(i)
    adjusted = np.full(len(listed), np.nan)
    for members in families.values():
        ranked = np.array(members)[np.argsort(p_values[members])]
        adjusted[ranked] = np.maximum.accumulate(p_values[ranked] * np.arange(len(ranked), 0, -1))
    return np.asarray(np.minimum(adjusted, 1))
