"""How much an effect owes to the other variables in the model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.effects import margins
from oddsmith.effects.ratios import (
    Effects,
    effects_of,
    estimate_comparisons,
    measure_name,
    method_note,
    on_effect_scale,
)
from oddsmith.errors import NotApplicableError, OptionError
from oddsmith.fitting.estimate import fit_model
from oddsmith.fitting.wald import critical_value
from oddsmith.formula.terms import Term
from oddsmith.inference import profiles
from oddsmith.inference.coefficients import caveats
from oddsmith.model import (
    Model,
    any_solution_of,
    design_note,
    require_binomial,
    require_risks,
    solution_of,
)
from oddsmith.parallel import one_blas_thread
from oddsmith.table import Table


def refitted(model: Model, terms: Iterable[Term], what: str) -> Model:
    """Other terms on the same rows."""
    fit = fit_model(any_solution_of(model, what)[0].only(terms).with_intercept())
    return replace(fit, summaries=model.summaries)


def crude_model(model: Model, names: Iterable[str]) -> Model:
    known = profiles.predictors(model.design)
    labels = {label for name in names for label in known[name]}
    return refitted(
        model, (term for term in model.design.terms if labels.issuperset(term)), "A crude estimate"
    )


def crude_estimates(model: Model, adjusted: Effects, interval: str = "auto") -> Array:
    """The estimate and limits of each comparison, from a model of just the variables in it."""
    found = np.zeros((3, len(adjusted.comparisons)))
    for name in dict.fromkeys(comparison.predictor for comparison in adjusted.comparisons):
        own = [
            i for i, comparison in enumerate(adjusted.comparisons) if comparison.predictor == name
        ]
        listed = [adjusted.comparisons[i] for i in own]
        crude = estimate_comparisons(
            crude_model(model, [name, *listed[0].at]), listed, interval, adjusted.level
        ).found
        found[:, own] = crude.estimate, crude.low, crude.high
    return found


def _change(model: Model, other: Array, adjusted: Array) -> Array:
    """How far `other` is from the fully adjusted estimate, as a percentage of that."""
    with np.errstate(all="ignore"):
        return np.asarray(
            100 * (on_effect_scale(model, other) / on_effect_scale(model, adjusted) - 1)
        )


@one_blas_thread
def crude_and_adjusted(
    model: Model, variables: str | Sequence[str] | None = None, **options: Any
) -> Table:
    """Crude beside adjusted ratios, on the same rows. Takes the options of `odds_ratios`."""
    any_solution_of(model, "A crude estimate")
    adjusted = effects_of(model, variables, **options)
    return crude_table(
        model, adjusted, crude_estimates(model, adjusted, options.get("interval", "auto"))
    )


def crude_only(model: Model, crude: Array) -> Table:
    names = measure_name(model), "conf_low", "conf_high"
    return Table(dict(zip(names, on_effect_scale(model, crude), strict=True)))


def crude_table(model: Model, adjusted: Effects, crude: Array) -> Table:
    found, labels = adjusted.found, [comparison.label for comparison in adjusted.comparisons]
    names = measure_name(model), "conf_low", "conf_high"
    with np.errstate(invalid="ignore"):
        reverses = crude[0] * found.estimate < -1e-18
        # An estimate that only wobbles across zero has reversed in name alone.
        clear = reverses & ~(np.abs(crude[0] - found.estimate) < found.std_error)
    columns = {
        "term": np.array(labels, dtype=object),
        **{f"crude_{name}": x for name, x in crude_only(model, crude).to_dict().items()},
        **{
            k: on_effect_scale(model, x)
            for k, x in zip(names, (found.estimate, found.low, found.high), strict=True)
        },
        "p_value": found.p_value,
        "reverses": reverses,
    }
    notes = [
        method_note(model, found, adjusted.level, labels),
        "Crude estimates use the same rows.",
    ]
    if clear.any():
        notes.append(
            f"Adjustment reverses the direction of {text.listing(columns['term'][clear], 4)} "
            "(Simpson's paradox)."
        )
    title = f"Crude and adjusted {model.family.ratio_name or 'difference'}s"
    return Table(columns, title, [*notes, *caveats(model)])


@one_blas_thread
def confounders(model: Model, exposure: str, **options: Any) -> Table:
    """The exposure's ratio with each covariate left out in turn, and its change in percent."""
    any_solution_of(model, "The change in estimate")
    options["interval"] = "wald"
    known, full = (
        profiles.predictors(model.design),
        effects_of(model, exposure, **options),
    )
    shown = [i for i, comparison in enumerate(full.comparisons) if comparison.kind != "reference"]
    listed, adjusted = [full.comparisons[i] for i in shown], full.found.estimate[shown]
    fixed = {label for c in listed for name in (c.predictor, *c.at) for label in known[name]}
    others = {name: set(labels) for name, labels in known.items() if fixed.isdisjoint(labels)}
    if not others or not listed:
        raise NotApplicableError(
            f"The model has no covariate that can be left out while keeping {exposure}."
        )
    omissions = {"(none)": set(), **others, "(all)": set().union(*others.values())}
    rows = []
    for name, labels in omissions.items():
        smaller = (
            refitted(model, (t for t in model.design.terms if labels.isdisjoint(t)), "")
            if labels
            else model
        )
        estimates = estimate_comparisons(smaller, listed, "wald", full.level).found.estimate
        figures = (
            on_effect_scale(model, estimates),
            _change(model, estimates, adjusted),
            np.sign(estimates) * np.sign(adjusted) < 0,
        )
        rows += [(c.label, name, *row) for c, *row in zip(listed, *figures, strict=True)]
    rows.sort(key=lambda row: [c.label for c in listed].index(row[0]))
    notes = ["A change of 10% or more is the usual sign of confounding."]
    if model.spec.family == "binomial":
        notes.append(
            "An odds ratio also moves when any strong risk factor is added, confounder or not; "
            "standardized() tells the two apart."
        )
    names = "term", "left_out", measure_name(model), "change_percent", "reverses"
    return Table.from_rows(names, rows, "Change in estimate", [*notes, *caveats(model)])


@one_blas_thread
def standardized(
    model: Model, exposure: str, values: Sequence[Any] | None = None, *, level: float = 0.95
) -> Table:
    """Risks if everyone had each value of the exposure, with their ratios and differences.

    The first value is the reference. By default the values are the levels, or the quartiles.
    """
    require_binomial(model, "A standardised risk")
    require_risks(model, "A standardised risk")
    training, _ = solution_of(model, "A standardised risk")
    name = profiles.find_name(model, exposure, profiles.predictors(model.design))
    chosen = (
        margins.grid_values(model, name, False)
        if values is None
        else [profiles.checked_value(model, name, x) for x in values]
    )
    if len(chosen) < 2:
        raise OptionError(f"Standardising compares at least two values of {name}.")
    frame, weights = training.subjects.frame, margins.population_weights(training)
    risks, gradients = map(
        np.array,
        zip(*(margins.averaged(model, frame, weights, {name: x}) for x in chosen), strict=True),
    )
    alone = crude_model(model, [name])
    crude = np.array(
        [
            margins.averaged(alone, frame, weights, {name: x})[0] if alone.terms else np.nan
            for x in chosen
        ]
    )
    labels = [f"{name}[{profiles.shown(model, name, x)}]" for x in chosen]
    z, family, rows = critical_value(level), model.family, []
    with np.errstate(all="ignore"):
        scales: list[
            tuple[str, Any, Array, Any]
        ] = [  # A measure, the scale of its limits, that scale's slope, and the way back.
            ("risk", family.link, 1 / (risks * (1 - risks)), family.mean),
            ("risk ratio", np.log, 1 / risks, np.exp),
            ("risk difference", np.positive, np.ones(len(risks)), np.positive),
            ("marginal odds ratio", family.link, 1 / (risks * (1 - risks)), np.exp),
        ]
        for measure, forth, slopes, back in scales:
            against = np.eye(len(risks))
            if measure != "risk":
                against = against[1:] - against[0]
            for weights_, label in zip(against, labels[-len(against) :], strict=True):
                used = weights_ != 0
                centre, raw = (weights_[used] @ forth(x[used]) for x in (risks, crude))
                margin = z * margins.spread_of(model, (weights_ * slopes)[used] @ gradients[used])
                rows.append(
                    (
                        label,
                        measure,
                        *back(np.array([centre, centre - margin, centre + margin, raw])),
                    )
                )
    notes = [
        "Each risk is the mean prediction if all subjects had that value; ratios and differences "
        f"are against {labels[0]}.",
        f"{100 * level:g}% delta-method limits, given the sample's covariates.",
        "A gap between the crude and the marginal odds ratio is confounding. A further gap to the "
        "model's own odds ratio is non-collapsibility.",
        design_note(model.spec),
    ]
    names = "term", "measure", "estimate", "conf_low", "conf_high", "crude"
    return Table.from_rows(
        names, rows, f"Standardised risks of {model.outcome.description}", [*notes, *caveats(model)]
    )
