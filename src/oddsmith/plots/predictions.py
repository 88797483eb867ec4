"""Plots of what a model predicts: effects and decision boundaries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D

from oddsmith.arrays import Array
from oddsmith.plots import canvas
from oddsmith.plots.canvas import COLOURS, GREY, PALE, Plot
from oddsmith.table import Table

_LINES = ("-", "--", "-.", ":")


def effects(
    table: Table,
    titles: Sequence[str],
    y_title: str,
    note: str,
    other: Table | None = None,
    points: Table | None = None,
    dates: bool = False,
) -> Plot:
    """Each table has the columns x, by, panel and y; the first also has conf_low and conf_high.

    `titles` name x, by and panel. `other` is a second model, and `points` are observations.
    """
    groups, facets = (list(dict.fromkeys(table[name])) for name in ("by", "panel"))
    height = 3.8 if len(facets) == 1 else 3.8 if len(facets) <= 3 else 2.3
    figure, axes = canvas.panels(len(facets), height, sharey=True)
    room = 80 // min(len(facets), 3)
    entries: list[tuple[Any, str]] = []
    for axis, facet in zip(axes, facets, strict=True):
        entries = []
        for k, group in enumerate(groups):
            own, second, seen = (
                None if t is None else t.take((t["by"] == group) & (t["panel"] == facet))
                for t in (table, other, points)
            )
            assert own is not None
            entries.append((draw_effect(axis, own, k, len(groups), room, second, seen), group))
        if dates:
            axis.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=6))  # type: ignore[no-untyped-call]
            axis.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        title = f"{titles[2]} = {facet}" if titles[2] else ""
        canvas.label(axis, titles[0], y_title if axis is axes[0] else "", title, room)
    entries = entries if titles[1] else []
    if other is not None:
        entries.append((Line2D([], [], color=GREY, linestyle="--"), "second model"))
    canvas.legend(figure, entries, titles[1])
    canvas.caption(figure, note)
    return figure


def draw_effect(
    axis: Axes,
    own: Table,
    k: int = 0,
    count: int = 1,
    room: int = 26,
    second: Table | None = None,
    seen: Table | None = None,
) -> Any:
    """Group `k` of `count`: a curve with its band, or points with their limits."""
    colour, x = canvas.colour(k, count), own["x"]
    y, low, high = (
        np.where(np.isfinite(own[name]), own[name], np.nan)
        for name in ("y", "conf_low", "conf_high")
    )
    seen_x = None if seen is None else seen["x"]
    if x.dtype == object:
        places = {
            level: i + (k - (count - 1) / 2) * min(0.12, 0.6 / count) for i, level in enumerate(x)
        }
        canvas.level_ticks(axis, list(places), room)
        x = np.array(list(places.values()))
        handle = canvas.points_with_limits(
            axis, x, y, low, high, colour, k, joined=count > 1 and len(x) <= 8
        )
        if seen_x is not None:
            seen_x = np.array([places.get(level, np.nan) for level in seen_x]) + _jitter(
                len(seen_x), 0.05, 1
            )
    else:
        axis.fill_between(
            x, low, high, color=colour, alpha=0.16 if count <= 4 else 0.06, linewidth=0
        )
        style = _LINES[k % len(_LINES)] if second is None else "-"
        (handle,) = axis.plot(x, y, color=colour, linewidth=1.7, linestyle=style)
    if second is not None:
        axis.plot(x, second["y"], color=colour, linewidth=1.3, linestyle="--")
    if seen is not None and seen_x is not None:
        heights = seen["y"] + _jitter(len(seen), 0.025 * np.isin(seen["y"], (0, 1)).all(), k)
        axis.plot(
            seen_x,
            heights,
            ".",
            color=colour,
            markersize=3.5,
            markeredgewidth=0,
            alpha=0.4,
            rasterized=True,
        )
    axis.grid(axis="y", color=PALE, linewidth=0.6)
    return handle


def _jitter(count: int, size: float, seed: int) -> Array:
    return np.random.default_rng(seed).uniform(-size, size, count)


def effect_grid(tables: Sequence[Table], y_title: str, note: str) -> Plot:
    """One small panel for each table, on a common scale."""
    figure, axes = canvas.panels(len(tables), 2.1 if len(tables) > 3 else 3.0, sharey=True)
    room = 80 // min(len(tables), 3)
    for axis, table in zip(axes, tables, strict=True):
        groups = list(dict.fromkeys(table["by"]))
        entries = [
            (draw_effect(axis, table.take(table["by"] == group), k, len(groups), room), group)
            for k, group in enumerate(groups)
        ]
        canvas.label(axis, title=table.title, width=room)
    canvas.legend(figure, entries if len(entries) > 1 else [])
    figure.supylabel(canvas.plain(y_title, 44), fontsize=9.5)
    canvas.caption(figure, note)
    return figure


def boundary(
    grid: Table, points: Table | None, titles: Sequence[str], outcomes: Sequence[str], note: str
) -> Plot:
    """`grid` has x, y, by and the margin past the cut-off; `points` has the outcome instead."""
    groups = list(dict.fromkeys(grid["by"]))
    figure, axes = canvas.panels(
        len(groups), 4.4 if len(groups) == 1 else 3.3, sharex=True, sharey=True
    )
    entries: list[tuple[Any, str]] = []
    for axis, group in zip(axes, groups, strict=True):
        own = grid.take(grid["by"] == group)
        side = len(np.unique(own["x"]))
        x, y, margin = (own[name].reshape(-1, side) for name in ("x", "y", "margin"))
        margin = np.clip(margin, -50, 50)
        axis.contourf(x, y, margin, [0, 51], colors=["#FBE6D6"])
        if np.nanmin(margin, initial=0) < 0 < np.nanmax(margin, initial=0):
            axis.contour(x, y, margin, [0], colors=[canvas.INK], linewidths=1.3)
        entries = []
        for value, name in enumerate(outcomes) if points is not None else ():
            assert points is not None
            seen = points.take((points["by"] == group) & (points["outcome"] == value))
            style: Any = {"markersize": 3.5, "markeredgewidth": 0, "alpha": 0.6, "rasterized": True}
            entries.append(
                (
                    axis.plot(seen["x"], seen["y"], "o^"[value], color=COLOURS[value], **style)[0],
                    name,
                )
            )
        title = f"{titles[2]} = {group}" if titles[2] else ""
        canvas.label(
            axis, titles[0], titles[1] if axis is axes[0] else "", title, 80 // min(len(groups), 3)
        )
    canvas.legend(figure, entries)
    canvas.caption(figure, note)
    return figure
