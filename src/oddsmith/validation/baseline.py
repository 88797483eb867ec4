"""What a model expects of new data, and updating it when they differ."""

import contextlib
import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.design.streamed import Streamed
from oddsmith.design.streamed_summaries import summarise_parts
from oddsmith.design.summaries import missing_counts, summarise
from oddsmith.design.training import Training
from oddsmith.errors import DataError, NotApplicableError, OddsmithError, check_choice
from oddsmith.fitting.auxiliary import regress_on
from oddsmith.fitting.estimate import prevalence_shift
from oddsmith.inference.discrimination import Ranking
from oddsmith.inference.outcomes import scored_outcomes
from oddsmith.inference.scored import LARGEST_SCORE, Scored
from oddsmith.model import Baseline, Model, any_training_of
from oddsmith.solvers.likelihood import Predictor
from oddsmith.validation import measures, thresholds
from oddsmith.validation.delong import auc_with_error
from oddsmith.validation.performance import both_outcomes
from oddsmith.validation.resampling import validate
from oddsmith.validation.thresholds import AnyModel

_APPARENT_FROM = 200  # Events per parameter above which optimism is too small to matter.


def watched_measures(scored: Scored) -> dict[str, list[float]]:
    """The AUC and the calibration line, each with its standard error."""
    found = {"auc": list(auc_with_error(scored))}
    for name, slope in (("calibration_intercept", False), ("calibration_slope", True)):
        found[name] = [
            float(x[0])
            for x in measures.calibration_line(scored.linear, scored.y, scored.population, slope)
        ]
    return found


def score_summary(scored: Scored) -> Any:
    return summarise(_tidied(scored.linear), scored.subjects.counts)


def _tidied(linear: Array) -> Array:
    return linear.clip(-LARGEST_SCORE, LARGEST_SCORE).round(10)  # Rounding keeps ties tied.


def baseline_of(model: Model) -> Baseline:
    """Where optimism could matter, the expected AUC and slope are cross-validated."""
    if model.baseline is not None:
        return model.baseline
    training, expected = any_training_of(model, "Monitoring"), {}
    if isinstance(training, Streamed):
        assert model.solution is not None
        linear = partial(_predictions, model.solution.predictor, prevalence_shift(training))
        (scores,) = summarise_parts(training, linear).values()
        lacking, offered = training.parts.total(missing_counts, "Counting missing values")
    else:
        scores, (lacking, offered) = score_summary(scored_outcomes(model)), missing_counts(training)
    if model.spec.family == "binomial":
        expected, statistics = watched_measures(scored_outcomes(model)), model.statistics
        if (
            min(statistics.events, statistics.n - statistics.events)
            < _APPARENT_FROM * (model.scope or training).design.width
        ):
            with contextlib.suppress(OddsmithError):
                checked = validate(model, "cv", repeats=1, folds=5)
                for name in ("auc", "calibration_slope"):
                    expected[name][0] = checked.row(name)["corrected"]
    return Baseline({k: v / offered for k, v in lacking.items()}, offered, scores, expected)


def _predictions(predictor: Predictor, shift: float, part: Training) -> dict[str, Array]:
    return {"": _tidied(predictor.linear(part.rows) + shift)}


def recalibrate(
    model: AnyModel, data: Any, method: str = "intercept", design: str | None = None
) -> AnyModel:
    """A copy of the model with its "intercept", or its intercept and "slope", refitted to `data`.

    The new rows must be a sample of the population. For a case-control model, say so with `design`.
    """
    check_choice("method", method, ("intercept", "slope"))
    if data is None:
        raise DataError("Recalibration needs new data with outcomes.")
    scored = both_outcomes(model, data, "Recalibration", each_row=True)
    if not model.design.right.intercept or (method == "slope" and model.design.right.offsets):
        raise NotApplicableError(
            "Recalibration needs an intercept, and cannot change the slope of an offset."
        )
    spec = replace(model.spec, prevalence=None, design=design or model.spec.design)
    if spec.design == "case-control":
        raise NotApplicableError(
            "Recalibrating to case-control rows would give wrong risks. If the new rows are a "
            "sample of the population, pass design='cohort' (--design)."
        )
    linear = np.where(np.isfinite(scored.linear), scored.linear, np.nan)
    line = regress_on(spec, scored.subjects, linear, "eta" if method == "slope" else "offset(eta)")
    shift, slope = np.append(line.estimates.values, 1)[:2]
    if not (math.isfinite(shift) and 0 < slope < math.inf):
        raise DataError(
            "In the new data the outcome does not rise steadily with the prediction. Fit a new "
            "model."
        )
    old, unit = model.estimates, np.eye(model.design.width)[0]
    added = np.c_[unit, old.finite][:, : len(line.estimates.root)] @ line.estimates.root
    estimates = replace(
        old, finite=slope * old.finite + shift * unit, root=np.hstack([slope * old.root, added])
    )
    updated = replace(scored, linear=shift + slope * scored.linear)
    cutoff = model.cutoff and replace(
        model.cutoff,
        value=thresholds.chosen(model.cutoff, Ranking.of(updated.linear, scored.y, scored.weights)),
    )
    note = (
        f"Recalibrated to {line.statistics.n:,} new subjects: the log odds are "
        f"{text.number(shift)} + "
        f"{text.short(slope)} * the old ones. The fit's figures refer to those subjects."
    )
    return replace(
        model,
        spec=spec,
        estimates=estimates,
        exclusions=replace(
            scored.subjects.exclusions,
            missing=scored.subjects.exclusions.used - line.statistics.rows
            if not model.outcome.grouped
            else 0,
        ),
        remarks=(*model.caveats, note),
        measure=partial(
            replace, line.statistics, overall_test="", statistic=math.nan, p_value=math.nan
        ),
        training=None,
        solution=None,
        scope=None,
        recipe=None,
        estimator="penalized" if model.estimator == "penalized" else "recalibrated",
        cutoff=cutoff,
        baseline=replace(
            baseline_of(model), scores=score_summary(updated), measures=watched_measures(updated)
        ),
    )
