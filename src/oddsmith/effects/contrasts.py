"""Contrasts that the user writes: of coefficients, or of two covariate profiles."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.effects.ratios import measure_name, method_note, on_effect_scale, wants_profile
from oddsmith.errors import OptionError, nearest_hint
from oddsmith.fitting.wald import chi_square_tail, f_tail, wald_statistic
from oddsmith.formula.terms import term_label
from oddsmith.inference import profiles
from oddsmith.inference.coefficients import caveats
from oddsmith.inference.contrasts import estimate_contrasts
from oddsmith.model import Model, require_errors
from oddsmith.table import Table

Weights = Mapping[str, float]


def contrast(
    model: Model, *contrasts: Weights, interval: str = "auto", level: float = 0.95
) -> Table:
    """Linear combinations of coefficients, each such as {"stage[III]": 1, "stage[II]": -1}."""
    if not contrasts:
        raise OptionError('Give the weight of each coefficient: contrast({"age": 10}).')
    rows = np.array([_vector(model, weights) for weights in contrasts])
    return _table(model, rows, [_written(weights) for weights in contrasts], interval, level, [])


def versus(
    model: Model,
    profile: Mapping[str, Any],
    reference: Mapping[str, Any],
    *,
    interval: str = "auto",
    level: float = 0.95,
) -> Table:
    """One covariate profile against another. What neither sets is at its median or reference level.

    What only one of them sets is the same in both.
    """
    if not all(isinstance(one, Mapping) and one for one in (profile, reference)):
        raise OptionError('Give two profiles: versus({"age": 60}, {"age": 40}).')
    first, second = (
        {
            (name := profiles.find_name(model, key)): profiles.checked_value(model, name, value)
            for key, value in one.items()
        }
        for one in (profile, reference)
    )
    high, low = profiles.profile_columns(model, [second | first, first | second])
    if np.isnan(high + low).any():
        raise OptionError("A profile has a value at which one of the model's terms is undefined.")
    label = f"{profiles.described(model, first)} vs {profiles.described(model, second)}"
    held = profiles.held_constant(model, first | second)
    notes = [f"Both have {profiles.described(model, held)}."] if held else []
    return _table(model, (high - low)[None], [label], interval, level, notes)


def wald_test(model: Model, *hypotheses: str | Weights) -> Table:
    """The joint test that some terms, coefficients or contrasts are all zero."""
    require_errors(model, "A Wald test")
    if not hypotheses:
        raise OptionError('Name terms or coefficients: wald_test("stage", "sex:stage").')
    design = model.design
    by_term = {term_label(term): columns for term, columns in design.columns.items()}
    rows = [
        np.eye(design.width)[by_term[one]]
        if isinstance(one, str) and one in by_term
        else _vector(model, {one: 1} if isinstance(one, str) else one)[None]
        for one in hypotheses
    ]
    statistic, df = wald_statistic(model.estimates, np.vstack(rows))
    p_value, kind = chi_square_tail(statistic, df), "chi-square"
    if model.spec.family == "gaussian":
        statistic /= max(df, 1)
        p_value, kind = f_tail(statistic, df, model.estimates.df), "F"
    label = ", ".join(one if isinstance(one, str) else _written(one) for one in hypotheses)
    notes = [f"{'Robust ' * model.spec.robust}Wald {kind}.", *caveats(model)]
    return Table.from_rows(
        ("term", "df", "statistic", "p_value"),
        [(label, df, statistic, float(p_value))],
        "Joint test",
        notes,
    )


def _vector(model: Model, weights: Weights) -> Array:
    names = model.design.names
    if not isinstance(weights, Mapping) or not all(
        isinstance(x, int | float | np.number) and np.isfinite(x) for x in weights.values()
    ):
        raise OptionError('A contrast gives a number for each coefficient in it: {"age": 10}.')
    vector = np.zeros(len(names))
    for name, weight in weights.items():
        if name not in names:
            raise OptionError(
                f"There is no coefficient {name!r}; the model has "
                f"{text.listing(names, 20)}.{nearest_hint(str(name), names)}"
            )
        vector[names.index(name)] = weight
    return vector


def _written(weights: Weights) -> str:
    parts = (
        f"{'-' if x < 0 else '+'} {'' if abs(x) == 1 else text.short(abs(x)) + ' * '}{name}"
        for name, x in weights.items()
    )
    return " ".join(parts).removeprefix("+ ")


def _table(
    model: Model, rows: Array, labels: Sequence[str], interval: str, level: float, notes: list[str]
) -> Table:
    found = estimate_contrasts(model, rows, level, bool(wants_profile(model, interval)))
    columns = {
        "term": labels,
        measure_name(model): on_effect_scale(model, found.estimate),
        "conf_low": on_effect_scale(model, found.low),
        "conf_high": on_effect_scale(model, found.high),
        "p_value": found.p_value,
        "estimate": found.estimate,
        "std_error": found.std_error,
    }
    notes = [method_note(model, found, level, labels), *notes]
    if model.family.ratio_name:
        notes.append(
            "The limits are of the ratio; the estimate and its error are on the "
            f"{model.family.scale_name} scale."
        )
        if model.design.right.intercept and rows[:, 0].any():
            notes.append(
                "A contrast that holds the intercept gives odds or a rate, and not a ratio of them."
            )
    return Table(columns, "Contrasts", [*notes, *caveats(model)], blank="NA")
