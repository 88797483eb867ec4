"""The forest plot."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.errors import NotApplicableError
from oddsmith.plots import canvas
from oddsmith.plots.canvas import Plot
from oddsmith.table import Table

_MOST_ROWS = 60


def forest(table: Table, crude: Table | None = None, note: str = "") -> Plot:
    """`table` has a term, an estimate and limits in each row. `crude` has the same rows."""
    if not len(table):
        raise NotApplicableError("The model has no predictors, so there is nothing to draw.")
    if len(table) > _MOST_ROWS:
        note = (
            f"The first {_MOST_ROWS} of {len(table):,} rows; choose others with variables=. {note}"
        )
    measure = table.columns[table.columns.index("conf_low") - 1]
    is_ratio, terms = measure.endswith("ratio"), list(table["term"])
    if "outcome" in table:
        terms = [f"{term} for {level}" for term, level in zip(terms, table["outcome"], strict=True)]
    sets = [
        np.array([t[measure], t["conf_low"], t["conf_high"]])[:, :_MOST_ROWS]
        for t in (table, crude)
        if t is not None
    ]
    names = [canvas.plain(term, 36) for term in terms[:_MOST_ROWS]]
    pitch = 0.36 if crude is not None or any("\n" in name for name in names) else 0.26
    figure, (axis,) = canvas.panels(height=pitch * len(names) + 1.0 + 0.3 * (crude is not None))
    with np.errstate(divide="ignore"):
        drawn = [np.log10(values) if is_ratio else values for values in sets]
    low, high = _extent(np.hstack(drawn), is_ratio)
    positions = np.arange(len(names))
    handles = [
        _intervals(axis, values, positions + (0.36 * k - 0.12) * (len(sets) > 1), low, high, k)
        for k, values in enumerate(drawn)
    ]
    if crude is not None:
        canvas.legend(figure, zip(handles, ("Adjusted", "Crude"), strict=True))
    axis.axvline(0, color=canvas.GREY, linewidth=0.8, zorder=1)
    if "outcome" in table:
        outcomes = table["outcome"][:_MOST_ROWS]
        for last in np.flatnonzero(outcomes[1:] != outcomes[:-1]):
            axis.axhline(last + 0.53, color=canvas.PALE, linewidth=1)
    axis.set(xlim=(low, high), ylim=(len(names) - 0.4, -0.6))
    axis.set_yticks(positions, names)
    axis.tick_params(axis="y", length=0)
    axis.spines["left"].set_visible(False)
    axis.grid(axis="x", color=canvas.PALE, linewidth=0.6)
    if is_ratio:
        ticks = _ratio_ticks(low, high)
        axis.set_xticks(
            np.log10(ticks),
            [text.short(tick, 5) if 1e-4 < tick < 1e5 else f"{tick:.0e}" for tick in ticks],
        )
        axis.xaxis.set_minor_locator(NullLocator())
    # As minor tick labels on the right, the figures take part in the layout like the names.
    figures = [
        _figures(estimate, start, end, float(is_ratio)) for estimate, start, end in sets[0].T
    ]
    axis.yaxis.remove_overlapping_locs = False
    axis.set_yticks(positions, figures, minor=True)
    axis.tick_params(
        "y",
        which="minor",
        length=0,
        pad=8,
        labelleft=False,
        labelright=True,
        labelsize=canvas.SMALL,
    )
    canvas.label(axis, measure.replace("_", " ").capitalize() + " (log scale)" * is_ratio)
    if note:
        canvas.caption(figure, note)
    return figure


def _extent(values: Array, is_ratio: bool) -> tuple[float, float]:
    """Wide enough for the estimates, but not stretched by one enormous limit."""
    estimates, every = (np.append(x[np.isfinite(x)], 0) for x in (values[0], values))
    low, high = every.min(), every.max()
    if is_ratio:
        low, high = max(low, estimates.min() - 1.5, -12), min(high, estimates.max() + 1.5, 12)
    margin = 0.06 * (high - low) or 0.3
    return low - margin * (1 + 2 * np.isneginf(values).any()), high + margin * (
        1 + 2 * np.isposinf(values).any()
    )


def _intervals(axis: Axes, values: Array, rows: Array, low: float, high: float, k: int) -> object:
    colour = (canvas.COLOURS[0], "#999999")[k]
    estimate, start, end = values
    axis.hlines(
        rows, np.clip(start, low, high), np.clip(end, low, high), color=colour, linewidth=1.4
    )
    for beyond, edge, arrow in (
        (np.fmin(start, estimate) < low, low, "<"),
        (np.fmax(end, estimate) > high, high, ">"),
    ):
        axis.plot(
            [edge] * beyond.sum(), rows[beyond], arrow, color=colour, markersize=5, clip_on=False
        )
    reference = (estimate == 0) & np.isnan(start)
    axis.plot(
        estimate[reference],
        rows[reference],
        canvas.MARKERS[k],
        color=colour,
        markerfacecolor="white",
        markersize=5,
    )
    shown = ~reference & (estimate >= low) & (estimate <= high)
    return axis.plot(estimate[shown], rows[shown], canvas.MARKERS[k], color=colour, markersize=5)[0]


def _ratio_ticks(low: float, high: float) -> list[float]:
    span = high - low
    if span < 0.7:
        step = next(
            s * 10.0**p
            for p in range(-12, 1)
            for s in (1, 2, 5)
            if s * 10.0**p > (10**high - 10**low) / 5
        )
        return [x for x in 1 + step * np.arange(-8, 9) if x > 0 and low <= math.log10(x) <= high]
    stride = math.ceil(span / 6)
    powers = range(math.floor(low / stride) * stride, math.ceil(high) + 1, stride)
    ticks = [m * 10.0**p for p in powers for m in ((1, 2, 5) if span < 2.4 else (1,))]
    return [tick for tick in ticks if low <= math.log10(tick) <= high]


def _figures(estimate: float, low: float, high: float, null: float) -> str:
    if math.isnan(estimate):
        return "not estimable"
    if math.isnan(low):
        return "reference" if estimate == null else text.effect(estimate, null)
    return f"{text.effect(estimate, null)} ({text.effect(low, null)} to {text.effect(high, null)})"
