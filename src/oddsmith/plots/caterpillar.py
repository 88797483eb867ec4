"""The caterpillar plot of random effects."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from oddsmith.plots import canvas
from oddsmith.plots.canvas import Plot
from oddsmith.table import Table

_MOST_NAMED = 40
_MOST_DRAWN = 500


def caterpillar(table: Table, scale: str, labels: Mapping[str, str]) -> Plot:
    """A panel for each grouping and term of `random_effects()`, with the groups in order."""
    parts = {
        (group, term): table.take((table["group"] == group) & (table["term"] == term))
        for group, term in dict.fromkeys(zip(table["group"], table["term"], strict=True))
    }
    height = max(0.17 * len(x) if len(x) <= _MOST_NAMED else 2.8 for x in parts.values())
    figure, axes = canvas.panels(len(parts), max(height, 1.2) + 1.3, across=2)
    for axis, ((group, term), part) in zip(axes, parts.items(), strict=True):
        _draw(axis, part)
        what = "Intercept" if term == "(Intercept)" else f"Slope of {labels.get(term, term)}"
        ranked = f"{len(part):,} groups, in order" * (len(part) > _MOST_NAMED)
        title = f"{what} by {labels.get(group, group)}"
        canvas.label(axis, f"Difference from average ({scale})", ranked, title, 36)
    note = f"{table.notes[0]} Those that leave out zero are orange."
    if max(map(len, parts.values())) > _MOST_DRAWN:
        note += f" At most {_MOST_DRAWN} groups are drawn, evenly spaced in rank."
    canvas.caption(figure, note)
    return figure


def _draw(axis: Axes, part: Table) -> None:
    ranks = np.linspace(0, len(part) - 1, min(len(part), _MOST_DRAWN)).round().astype(int)
    shown = part.take(np.argsort(part["estimate"], kind="stable")[ranks])
    low, high, is_named = shown["conf_low"], shown["conf_high"], len(part) <= _MOST_NAMED
    colours = np.where((low > 0) | (high < 0), canvas.COLOURS[1], canvas.COLOURS[0]).tolist()
    width, alpha = (1.3, 1.0) if is_named else (min(120 / len(ranks), 1.2), 0.55)
    axis.hlines(ranks, low, high, colors=colours, linewidth=width, alpha=alpha)
    axis.scatter(shown["estimate"], ranks, 16 if is_named else 4, colours, linewidths=0, zorder=3)
    axis.axvline(0, color=canvas.GREY, linewidth=0.8, zorder=1)
    names = [canvas.plain(name, 20, 1) for name in shown["level"]] if is_named else []
    axis.set_yticks(ranks[: len(names)], names)
    axis.tick_params(axis="y", length=0)
    axis.spines["left"].set_visible(False)
    axis.margins(y=max(0.6 / len(part), 0.015))
