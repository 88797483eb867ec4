"""The summaries of streamed rows: one pass for all the variables, and one for exact quartiles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from oddsmith import limits
from oddsmith.arrays import quantiles
from oddsmith.data.columns import Column, Dates, Factor, as_numbers
from oddsmith.data.sketches import First, Levels
from oddsmith.data.tally import MOST_CELLS, Focus, Tally
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.frame.summaries import ANY_NAME, Summary, summarise
from oddsmith.frame.training import Training

Columns = Callable[[Training], Mapping[str, Column]]


@dataclass
class AllAtOnce:
    """Gives one summary, but works them all out when the first is asked for."""

    training: ModelFrame
    columns: Columns

    @cached_property
    def _summaries(self) -> dict[str, Summary]:
        return _summarise_parts(self.training, self.columns)

    def __call__(self, label: str) -> Summary:
        return self._summaries[label]


def _summarise_parts(training: ModelFrame, columns: Columns) -> dict[str, Summary]:
    cells = MOST_CELLS // (1 if len(training.rows) <= MOST_CELLS else 32)
    found = training.total(partial(_sketches, columns, cells, None), "Summarising")
    foci = {
        label: focus
        for label, (_, sketch) in found.items()
        if isinstance(sketch, Tally) and (focus := _around_quartiles(sketch))
    }
    closer = {}
    if foci:
        closer = training.total(partial(_sketches, columns, 4 * cells, foci), "Finding quartiles")
    summaries = {}
    for label, (is_date, sketch) in found.items():
        if sketch is None or len(getattr(sketch, "counts", ())) > limits.LEVELS:
            summaries[label] = Summary("category", (float(training.n),), (ANY_NAME,))
        elif isinstance(sketch, Levels):
            summaries[label] = summarise(*sketch.points())
        else:
            second: Any = closer[label][1] if label in closer else None
            values, counts, _ = sketch.points(foci.get(label), second)
            summary = summarise(values, counts)
            summaries[label] = replace(summary, kind="date") if is_date.value else summary
    return summaries


def _around_quartiles(tally: Tally) -> Focus | None:
    values, counts, _ = tally.points()
    return tally.near(quantiles(values, [0.25, 0.5, 0.75], counts)) if tally.shift else None


def _sketches(
    columns: Columns, cells: int, foci: Mapping[str, Focus] | None, training: Training
) -> dict[str, tuple[First[bool], Levels | Tally | None]]:
    """For each column, whether it holds dates, and its sketch; None for names and IDs."""
    counts = training.subjects.counts

    def sketch(label: str, column: Column) -> Levels | Tally | None:
        if isinstance(column, Factor):
            return Levels.of(column, counts) if len(column.levels) <= limits.LEVELS else None
        values = as_numbers(column)
        return Tally.of(values, counts, None, cells, (foci or {}).get(label))

    return {
        label: (First(isinstance(column, Dates)), sketch(label, column))
        for label, column in columns(training).items()
        if foci is None or label in foci
    }
