"""ROC, precision-recall, calibration and decision curves, as tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from oddsmith.arrays import Array, quantiles
from oddsmith.errors import OddsmithError, check_whole
from oddsmith.fitting.auxiliary import regress_on
from oddsmith.fitting.wald import critical_value
from oddsmith.inference import predict, profiles
from oddsmith.inference.discrimination import Ranking
from oddsmith.inference.proportions import quantile_groups, wilson
from oddsmith.inference.scored import Scored
from oddsmith.model import Model, design_note, require_risks
from oddsmith.table import Table, Tables
from oddsmith.validation import measures
from oddsmith.validation.performance import both_outcomes


def positives(ranking: Ranking) -> tuple[Array, Array, Array]:
    """Each distinct score from the highest down, with the events and non-events at or above it."""
    return ranking.scores[::-1], np.cumsum(ranking.events[::-1]), np.cumsum(ranking.others[::-1])


def counts_at(scored: Scored, cutoffs: Array, weights: Array) -> tuple[Array, Array]:
    """The true and false positives at each cut-off."""
    scores, true, false = positives(Ranking.of(scored.risks, scored.y, weights))
    above = np.searchsorted(-scores, -cutoffs, side="right")
    return np.append(0, true)[above], np.append(0, false)[above]


def _thinned(table: Table, progress: Array, most: int | None) -> Table:
    if most is None or len(table) <= most:
        return table
    rows = np.searchsorted(progress, np.linspace(progress[0], progress[-1], most))
    return table.take(np.unique(np.minimum(rows, len(table) - 1)))


def roc(model: Model, data: Any = None, points: int | None = None) -> Table:
    """Sensitivity and specificity at each distinct prediction, or at about `points` of them."""
    scored = both_outcomes(model, data, "An ROC curve")
    scores, true, false = positives(Ranking.of(scored.linear, scored.y, scored.weights))
    hits, alarms = np.append(0, true / true[-1]), np.append(0, false / false[-1])
    columns = {
        "cutoff": np.append(np.inf, special.expit(scores)),
        "sensitivity": hits,
        "specificity": 1 - alarms,
    }
    return _thinned(Table(columns, "ROC curve", [scored.note]), hits + alarms, points)


def precision_recall(model: Model, data: Any = None, points: int | None = None) -> Table:
    """Recall (sensitivity) and precision (ppv) at each distinct prediction."""
    scored = both_outcomes(model, data, "A precision-recall curve")
    require_risks(model, "A predictive value")
    scores, true, false = positives(Ranking.of(scored.linear, scored.y, scored.population))
    recall, precision = true / true[-1], true / (true + false)
    notes = [
        f"Average precision {np.diff(recall, prepend=0) @ precision:.3f}.",
        scored.note,
        design_note(model.spec),
    ]
    table = Table(
        {"cutoff": special.expit(scores), "sensitivity": recall, "ppv": precision},
        "Precision-recall curve",
        notes,
    )
    return _thinned(table, recall + false / false[-1], points)


def decision_curve(model: Model, data: Any = None) -> Table:
    """Net benefit at each threshold probability, beside that of treating everyone."""
    scored = both_outcomes(model, data, "A decision curve")
    require_risks(model, "Net benefit")
    weights = scored.population / scored.population.sum()
    top = min(np.ceil(100 * min(scored.risks.max(), 10 * (weights @ scored.y))) / 100, 1)
    cutoffs = top * np.arange(1, 100) / 100
    true, false = counts_at(scored, cutoffs, weights)
    odds, share = cutoffs / (1 - cutoffs), weights @ scored.y
    columns = {
        "cutoff": cutoffs,
        "net_benefit": true - odds * false,
        "treat_all": share - odds * (1 - share),
    }
    return Table(columns, "Decision curve", [scored.note, design_note(model.spec)])


@dataclass(frozen=True, repr=False)
class Calibration(Tables):
    line: Table
    groups: Table
    curve: Table


def calibration(
    model: Model, data: Any = None, groups: int = 10, level: float = 0.95
) -> Calibration:
    """The calibration intercept and slope, observed rates in groups, and a smooth curve."""
    check_whole("groups", groups, 2)
    is_complex = bool(model.spec.cluster or model.spec.sampling_weights)
    scored = both_outcomes(model, data, "Calibration", is_complex).exact_at_quantiles(groups)
    y, weights, z = scored.y, scored.population, critical_value(level)
    rows = []
    for name, slope in (("calibration_intercept", False), ("calibration_slope", True)):
        (estimate,), _ = measures.calibration_line(scored.linear, y, weights, slope)
        _, (error,) = measures.calibration_line(
            scored.linear - _sampling_shift(scored), y, scored.weights, slope
        )
        rows.append((name, estimate, estimate - z * error, estimate + z * error))
    note = (
        "Ideally the intercept is 0 and the slope is 1. A slope below 1 means predictions are too "
        "extreme."
    )
    of_row = quantile_groups(scored.risks, groups, scored.subjects.counts)
    sums = np.array(
        [
            np.bincount(of_row, x)
            for x in (scored.weights, scored.weights * y, weights, weights * scored.risks)
        ]
    )
    sizes, events, total, expected = sums[:, sums[0] > 0]
    observed = special.expit(special.logit(wilson(events, sizes, level)) + _sampling_shift(scored))
    columns = {
        "n": sizes,
        "probability": expected / total,
        **dict(zip(("observed", "conf_low", "conf_high"), observed, strict=True)),
    }
    return Calibration(
        Table.from_rows(
            ("measure", "estimate", "conf_low", "conf_high"), rows, "Calibration", [note]
        ),
        Table(columns, "Observed proportion by group", [f"{100 * level:g}% limits.", scored.note]),
        _smooth(model, scored, level),
    )


def _sampling_shift(scored: Scored) -> float:
    """From the log odds in a case-control sample to those in its population."""
    if scored.prevalence is None:
        return 0.0
    return float(
        special.logit(scored.prevalence)
        - special.logit(np.average(scored.y, weights=scored.weights))
    )


def _smooth(model: Model, scored: Scored, level: float) -> Table:
    """A natural spline in the linear predictor; empty if the predictions are too few for one."""
    names, title = ("probability", "observed", "conf_low", "conf_high"), "Smooth calibration curve"
    linear = np.clip(scored.linear, -measures.SUREST, measures.SUREST)
    low, high = quantiles(linear, [0.005, 0.995], scored.subjects.counts)
    grid = np.linspace(low, high, 40)
    try:
        fit = regress_on(model.spec, scored.subjects, linear, "ns(eta, 3)")
    except OddsmithError:
        return Table.from_rows(names, [], title)
    if fit.separated or len(fit.estimates.aliased):
        return Table.from_rows(names, [], title)
    scores = predict.score(fit, profiles.encode_columns(fit, {"eta": grid}, len(grid)), errors=True)
    limits = predict.with_limits(
        fit, replace(scores, linear=scores.linear + _sampling_shift(scored)), "response", level
    )
    return Table(dict(zip(names, (special.expit(grid), *limits.values()), strict=True)), title)
