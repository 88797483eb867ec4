"""Predictions: one for each input row, in order, with the reason where a row has none."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data.columns import Dates, date_label
from oddsmith.data.frame import Frame
from oddsmith.design.new_rows import Flags, NewRows, conformed, encode_new
from oddsmith.design.streamed import Streamed
from oddsmith.errors import OddsmithWarning, OptionError, check_choice
from oddsmith.fitting.wald import critical_value
from oddsmith.inference import profiles
from oddsmith.inference.new_data import frame_for, open_new, portable
from oddsmith.inference.notices import Notices
from oddsmith.model import Model, any_training_of, design_note, require_risks
from oddsmith.parallel import in_order, one_blas_thread
from oddsmith.table import Table

if TYPE_CHECKING:
    from oddsmith.data.streams.meanings import Typed


@dataclass(frozen=True)
class Scores:
    """Linear predictors. Rows in `failures` have NaN; rows in `cautions` have a doubtful value."""

    linear: Array
    errors: Array | None
    failures: Flags
    cautions: Flags

    def reasons(self) -> Array:
        """What to say about each row, if anything."""
        said = np.full(len(self.linear), "", dtype=object)
        for rows, reason in (*self.failures, *self.cautions):
            said[rows] = np.where(said[rows] == "", reason, said[rows] + f"; {reason}")
        return said

    def notices(self) -> Notices:
        return Notices.of(self.linear, self.failures, self.cautions)


@one_blas_thread
def score(model: Model, rows: NewRows, errors: bool = False, strict: bool = True) -> Scores:
    """With `strict` off, a left-out numeric column is simply ignored, as suits invented rows."""
    estimates, matrix = model.estimates, rows.matrix
    linear = matrix.times(estimates.finite)
    if rows.offset is not None:
        linear += rows.offset
    spread = np.sqrt(matrix.squared_lengths(estimates.root)) if errors else None
    failures, cautions = list(rows.failures), list(rows.cautions)
    if estimates.separation is not None:
        free, inside = estimates.separation.free, estimates.separation.inside
        endless = matrix.moves_along(free)
        linear[endless] = np.copysign(np.inf, matrix.times(free @ inside)[endless])
        if errors and endless.any():
            cautions.append(
                (rows.scattered(endless, False), "separation makes the prediction extreme")
            )
    for cell, columns in _aliased_by_term(model).items():
        broken = matrix.moves_along(estimates.null[:, columns])
        if not broken.any():
            continue
        flagged = rows.scattered(broken, False)
        if any(label in model.design.levels for label in cell) and (
            strict or model.unseen_cells[columns].any()
        ):
            linear[broken] = np.nan
            failures.append((flagged, f"training had no such combination for {':'.join(cell)}"))
        elif strict:
            cautions.append(
                (
                    flagged,
                    f"{':'.join(cell)}, which was left out, no longer follows from the other "
                    "columns",
                )
            )
    if spread is not None:
        spread[~np.isfinite(linear)] = np.nan
        spread = rows.scattered(spread if model.estimator != "penalized" else spread * np.nan)
    return Scores(rows.scattered(linear), spread, failures, cautions)


def _aliased_by_term(model: Model) -> dict[tuple[str, ...], list[int]]:
    found: dict[tuple[str, ...], list[int]] = {}
    for position, column in enumerate(model.estimates.aliased):
        found.setdefault(tuple(model.design.cells[column]), []).append(position)
    return found


def compared_labels(model: Model) -> list[str]:
    """The columns that a term compares with text, as in I(g == "a")."""
    design = model.design
    parts = (part for node in design.right.variables.values() for part in node.walk())
    operands = [x for part in parts if {"==", "!=", "%in%"} & set(part.tags) for x in part.children]
    return [
        x.label
        for x in operands
        if x.kind == design.nodes.get(x.label, x).kind == "column"
        and design.inputs[x.inputs[0]] == "category"
    ]


def compared_levels(model: Model) -> dict[str, tuple[str, ...]]:
    """An unseen level would pass for "not a" in a comparison, so it is refused as a factor's is."""
    found = {model.design.nodes[x].inputs[0]: model.summaries[x] for x in compared_labels(model)}
    return {name: own.levels for name, own in found.items() if own.levels and not own.names_rows}


def score_frame(model: Model, frame: Frame, errors: bool = False, ranges: bool = True) -> Scores:
    inputs = conformed(model.design, frame)
    scores = score(model, encode_new(model.design, inputs, known=compared_levels(model)), errors)
    if not ranges or not frame.height:
        return scores

    def outside(name: str) -> tuple[Array, str] | None:
        column, (low, high) = inputs[name], model.ranges[name]
        values = np.asarray(column.days if isinstance(column, Dates) else column)
        if not (np.fmin.reduce(values) < low or np.fmax.reduce(values) > high):
            return None
        rows = ((values < low) | (values > high)) & ~np.isnan(scores.linear)
        write = date_label if isinstance(column, Dates) else text.short
        return (
            (rows, f"{name} is outside the training range ({write(low)} to {write(high)})")
            if rows.any()
            else None
        )

    names = list(model.ranges)
    flags = in_order(outside, names) if frame.height > 200_000 else map(outside, names)
    return replace(scores, cautions=[*scores.cautions, *filter(None, flags)])


@overload
def predict(
    model: Model,
    data: Any = None,
    /,
    *,
    interval: Literal[False] = False,
    scale: str = ...,
    **profile: Any,
) -> Array: ...
@overload
def predict(
    model: Model,
    data: Any = None,
    /,
    *,
    interval: Literal[True],
    scale: str = ...,
    level: float = ...,
    **profile: Any,
) -> Table: ...
def predict(
    model: Model,
    data: Any = None,
    /,
    *,
    interval: bool = False,
    scale: str = "response",
    level: float = 0.95,
    **profile: Any,
) -> Array | Table:
    """Predict for each row of `data`, for one profile given as keywords, or for the training data.

    A row that cannot be scored gets NaN, and a warning names the row and the cause.

    Args:
        interval: Return a table with confidence limits and a note for each row, not an array.
        scale: "response" for probabilities (or means), "link" for the linear predictor.
    """
    check_choice("scale", scale, ("response", "link"))
    if scale == "response":
        require_risks(model, "A probability (unlike scale='link')")
    if data is None and "data" in profile and "data" not in model.design.nodes:
        data = profile.pop("data")
    if profile and data is not None:
        raise OptionError(f"Give data or a profile, not both: drop {text.listing(profile)}.")
    level_if_asked = level if interval else None
    if profile:
        found = [_columns(model, scale, level_if_asked, _score_profile(model, profile, interval))]
    elif isinstance(rows := _rows_to_score(model, data), Frame):
        found = [_columns(model, scale, level_if_asked, score_frame(model, rows, interval))]
    else:
        work = partial(
            predicted_part, portable(model, compared_labels(model)), scale, level_if_asked
        )
        found = list(rows.parts.each(work, "Predicting"))
    messages = sum((notices for _, notices in found), Notices()).messages()
    columns = found[0][0]
    if len(found) > 1:
        columns = {name: np.concatenate([own[name] for own, _ in found]) for name in columns}
    if interval:
        return _prediction_table(model, columns, messages, scale, level)
    for message in messages:
        warnings.warn(text.printable(message), OddsmithWarning, stacklevel=2)
    return columns[response_name(model, scale)]


def _rows_to_score(model: Model, data: Any) -> "Frame | Typed":
    if data is not None:
        return open_new(model, data, subjects=False)
    training = any_training_of(model, "predict() without data")
    return training.data if isinstance(training, Streamed) else training.source.frame.root


def predicted_part(
    model: Model, scale: str, level: float | None, frame: Frame
) -> tuple[dict[str, Array], Notices]:
    """The predictions and, at a confidence `level`, their limits and notes."""
    return _columns(model, scale, level, score_frame(model, frame, level is not None))


def _columns(
    model: Model, scale: str, level: float | None, scores: Scores
) -> tuple[dict[str, Array], Notices]:
    if level is not None:
        return with_limits(model, scores, scale, level) | {
            "note": scores.reasons()
        }, scores.notices()
    values = scores.linear if scale == "link" else model.family.mean(scores.linear)
    return {response_name(model, scale): values}, scores.notices()


def _score_profile(model: Model, profile: dict[str, Any], errors: bool) -> Scores:
    names = {profiles.find_name(model, name): value for name, value in profile.items()}
    absent = profiles.held_constant(model, names)
    if absent:
        raise OptionError(f"The profile also needs {text.listing(absent, 20)}.")
    lists = {name: list(value) if np.ndim(value) else [value] for name, value in names.items()}
    height = max(map(len, lists.values()))
    lists = {
        name: values * height if len(values) == 1 else values for name, values in lists.items()
    }
    if all(model.design.nodes[name].kind == "column" for name in lists):
        return score_frame(model, frame_for(model, lists), errors)
    if any(len(values) != height for values in lists.values()):
        raise OptionError("The lists in a profile must be of one length.")
    checked = {k: [profiles.checked_value(model, k, x) for x in v] for k, v in lists.items()}
    return score(model, profiles.encode_columns(model, checked, height), errors)


def response_name(model: Model, scale: str = "response") -> str:
    if scale == "link":
        return "linear_predictor"
    return "probability" if model.spec.family == "binomial" else "mean"


def with_limits(model: Model, scores: Scores, scale: str, level: float) -> dict[str, Array]:
    """The predictions and their limits, which are formed on the scale of the linear predictor."""
    assert scores.errors is not None
    margin = critical_value(level, model.estimates.df) * scores.errors
    names = response_name(model, scale), "conf_low", "conf_high"
    values = scores.linear, scores.linear - margin, scores.linear + margin
    return dict(
        zip(names, values if scale == "link" else map(model.family.mean, values), strict=True)
    )


def _prediction_table(
    model: Model, columns: dict[str, Array], messages: list[str], scale: str, level: float
) -> Table:
    notes = [f"{100 * level:g}% confidence limits.", *messages]
    if model.spec.family == "binomial" and scale == "response":
        notes.append(design_note(model.spec))
    return Table(columns, f"Predictions of {model.outcome.description}", notes, blank="NA")
