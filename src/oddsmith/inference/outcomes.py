"""Predictions beside the outcomes that they were meant to foretell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from oddsmith import text
from oddsmith.arrays import Array, product
from oddsmith.design.subjects import Subjects, subjects_like
from oddsmith.errors import DataError
from oddsmith.fitting.estimate import prevalence_shift
from oddsmith.inference.predict import frame_for, score_frame
from oddsmith.inference.residuals import training_linear
from oddsmith.model import Model, training_of


@dataclass(frozen=True, eq=False)
class Scored:
    """The rows that have both an outcome and a prediction."""

    subjects: Subjects
    linear: Array
    is_apparent: bool
    note: str
    prevalence: float | None = None  # Of the population that case-control rows came from.

    @property
    def y(self) -> Array:
        return self.subjects.y

    @cached_property
    def risks(self) -> Array:
        return np.asarray(special.expit(self.linear))

    @cached_property
    def weights(self) -> Array:
        """Sampling weights are scaled so that the total is the number of subjects."""
        counts, sampling = self.subjects.counts, self.subjects.sampling
        if sampling is not None:
            sampling = sampling / np.average(sampling, weights=counts)
        weights = product(counts, sampling)
        return np.ones(len(self.y)) if weights is None else weights

    @cached_property
    def population(self) -> Array:
        """The weights under which predicted risks should match observed ones."""
        return at_prevalence(self.weights, self.y, self.prevalence)


def at_prevalence(weights: Array, y: Array, prevalence: float | None) -> Array:
    if prevalence is None:
        return weights
    share = (np.vecdot(weights, y) / weights.sum(axis=-1))[..., None]
    return np.asarray(
        weights * np.where(y == 1, prevalence / share, (1 - prevalence) / (1 - share))
    )


def scored_outcomes(model: Model, data: Any = None) -> Scored:
    """The training rows, or `data` filtered and coded as they were."""
    if data is None:
        training = training_of(model, "Without data=, this")
        note = f"Apparent: measured on the training rows, so optimistic. {model.footer}"
        return Scored(
            training.subjects,
            training_linear(model, "This") + prevalence_shift(training),
            True,
            note,
            model.spec.prevalence,
        )
    subjects = subjects_like(
        model.spec, model.outcome, model.design.learned, frame_for(model, data)
    )
    linear = score_frame(model, subjects.frame, ranges=False).linear
    usable = subjects.complete() & ~np.isnan(linear)
    if not usable.any():
        raise DataError("No row of the new data has both an outcome and a prediction.")
    total = subjects.exclusions.total
    used = (
        len(np.unique(subjects.frame.row_numbers(np.flatnonzero(usable))))
        if model.outcome.grouped
        else usable.sum()
    )
    note = (
        f"Measured on new data. Event: {model.outcome.description}. {used:,} of "
        f"{text.counted(total, 'row')} used"
    )
    causes = [f"{count:,} {cause}" for cause, count in subjects.exclusions.causes()]
    if lacking := subjects.exclusions.used - used:
        causes.append(f"{lacking:,} without an outcome or a prediction")
    note = "; ".join([note, *causes]) + "."
    roles = {
        "weights": subjects.counts,
        "sampling_weights": subjects.sampling,
        "cluster": subjects.cluster,
    }
    if unused := [
        f"{role}=" for role, values in roles.items() if getattr(model.spec, role) and values is None
    ]:
        note += f" The model's {text.listing(unused)} did not apply, as these data lack the column."
    if model.spec.design == "case-control":
        note += " The new rows are taken as a sample of the population, not of cases and controls."
    rows = np.flatnonzero(usable)
    return Scored(subjects.take(rows), linear[rows], False, note)
