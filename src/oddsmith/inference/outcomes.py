"""Scoring the training rows, or new rows that have outcomes."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oddsmith import text
from oddsmith.data.frame import Frame
from oddsmith.data.sketches import First
from oddsmith.design.exclusions import Exclusions, require_rows
from oddsmith.design.streamed import Streamed
from oddsmith.design.subjects import Subjects, subjects_like
from oddsmith.design.training import Training
from oddsmith.errors import DataError
from oddsmith.fitting.estimate import prevalence_shift
from oddsmith.inference.new_data import frame_for, open_new, portable
from oddsmith.inference.predict import compared_labels, score_frame
from oddsmith.inference.residuals import training_linear
from oddsmith.inference.scored import Pooled, Scored, ScoreSketch, over_scores
from oddsmith.model import Model, any_training_of, held
from oddsmith.solvers.likelihood import Predictor

_POOLED = " Near-equal predictions were pooled in bands."


def scored_outcomes(model: Model, data: Any = None, each_row_for: str | None = None) -> Scored:
    """The training rows, or `data` filtered and coded as they were.

    Streamed rows are pooled by prediction, unless `each_row_for` names work that this would spoil.
    """
    if model.spec.family != "binomial":
        each_row_for = each_row_for or "A measure of a count or an amount"
    if data is not None:
        return _new_outcomes(model, data, each_row_for)
    training = any_training_of(model, "Without data=, this")
    note = f"Apparent: measured on the training rows, so optimistic. {model.footer}"
    shift = prevalence_shift(training)
    if isinstance(training, Streamed) and each_row_for is None:
        scored = pooled_training(model, training, shift)
        return replace(scored, note=note + scored.note, prevalence=model.spec.prevalence)
    subjects = held(training, str(each_row_for)).subjects
    linear = training_linear(model, "This") + shift
    return Scored(subjects, linear, True, note, model.spec.prevalence)


def pooled_training(model: Model, training: Streamed, shift: float = 0.0) -> Scored:
    assert model.solution is not None
    scoring = partial(_scored_part, model.solution.predictor, shift)
    total = over_scores(training.total, scoring)
    return _from(Pooled(total, total(ScoreSketch.of, "Scoring"), model.outcome), True)


def _scored_part(predictor: Predictor, shift: float, part: Training) -> Scored:
    return Scored(part.subjects, predictor.linear(part.rows) + shift, True, "")


def _from(pooled: Pooled, is_apparent: bool) -> Scored:
    return replace(pooled.scored(), is_apparent=is_apparent, note=_POOLED * (not pooled.is_exact))


class _Usage(NamedTuple):
    exclusions: Exclusions
    used: int
    absent_roles: First[list[str]]


def _new_rows(model: Model, frame: Frame) -> tuple[Scored, _Usage]:
    subjects = subjects_like(model.spec, model.outcome, model.design.learned, frame)
    linear = score_frame(model, subjects.frame, ranges=False).linear
    rows = np.flatnonzero(subjects.complete() & ~np.isnan(linear))
    used = len(np.unique(subjects.frame.row_numbers(rows)) if model.outcome.grouped else rows)
    usage = _Usage(subjects.exclusions, used, First(_absent_roles(model, subjects)))
    return Scored(subjects.take(rows), linear[rows], False, ""), usage


def _absent_roles(model: Model, subjects: Subjects) -> list[str]:
    roles = {
        "weights": subjects.counts,
        "sampling_weights": subjects.sampling,
        "cluster": subjects.cluster,
    }
    return [f"{role}=" for role, x in roles.items() if getattr(model.spec, role) and x is None]


def _new_scores(model: Model, part: Frame) -> Scored:
    return _new_rows(model, part)[0]


def _new_sketch(model: Model, part: Frame) -> tuple[ScoreSketch, _Usage]:
    scored, usage = _new_rows(model, part)
    return ScoreSketch.of(scored), usage


def _new_outcomes(model: Model, data: Any, each_row_for: str | None) -> Scored:
    opened = open_new(model, data) if each_row_for is None else frame_for(model, data, each_row_for)
    if isinstance(opened, Frame):
        scored, usage = _new_rows(model, opened)
    else:
        light = portable(model, compared_labels(model))
        sketch, usage = opened.parts.total(partial(_new_sketch, light), "Scoring")
        require_rows(model.spec, usage.exclusions, is_new=True)
        total = over_scores(opened.parts.total, partial(_new_scores, light))
        scored = _from(Pooled(total, sketch, model.outcome), False)
    if not usage.used:
        raise DataError("No row of the new data has both an outcome and a prediction.")
    return replace(scored, note=_usage_note(model, usage) + scored.note)


def _usage_note(model: Model, usage: _Usage) -> str:
    exclusions, used, absent_roles = usage
    opening = (
        f"Measured on new data. Event: {model.outcome.description}. {used:,} of "
        f"{text.counted(exclusions.total, 'row')} used"
    )
    causes = [f"{count:,} {cause}" for cause, count in exclusions.causes()]
    if lacking := exclusions.used - used:
        causes.append(f"{lacking:,} without an outcome or a prediction")
    note = "; ".join([opening, *causes]) + "."
    if absent_roles.value:
        roles = text.listing(absent_roles.value)
        note += f" The model's {roles} did not apply, as these data lack the column."
    if model.spec.design == "case-control":
        note += " The new rows are taken as a sample of the population, not of cases and controls."
    return note
