"""Plots of how well a model classifies, and of a penalised path."""

from collections.abc import Mapping

import numpy as np

from oddsmith.plots import canvas
from oddsmith.plots.canvas import COLOURS, GREY, PALE, Plot
from oddsmith.table import Table


def roc(curves: Mapping[str, Table], marked: tuple[float, float, str] | None, note: str) -> Plot:
    figure, (axis,) = canvas.panels(height=4.6, width=4.8)
    axis.plot([0, 1], [0, 1], color=GREY, linewidth=0.9, linestyle=":")
    entries = [
        (
            axis.plot(
                1 - curve["specificity"],
                curve["sensitivity"],
                ("-", "--")[k % 2],
                color=COLOURS[k],
                linewidth=1.7,
            )[0],
            name,
        )
        for k, (name, curve) in enumerate(curves.items())
    ]
    if marked:
        entries.append(
            (axis.plot(1 - marked[1], marked[0], "o", color=canvas.INK, markersize=6)[0], marked[2])
        )
    axis.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axis.grid(color=PALE, linewidth=0.6)
    canvas.label(axis, "1 − specificity", "Sensitivity")
    canvas.legend(figure, entries)
    canvas.caption(figure, note)
    return figure


def precision_recall(curve: Table, note: str) -> Plot:
    figure, (axis,) = canvas.panels(height=4.2, width=4.8)
    (line,) = axis.plot(
        curve["sensitivity"], curve["ppv"], color=COLOURS[0], linewidth=1.7, drawstyle="steps-pre"
    )
    chance = axis.axhline(curve["ppv"][-1], color=GREY, linewidth=0.9, linestyle=":")
    axis.set(xlim=(-0.01, 1.01), ylim=(0, 1.02))
    axis.grid(color=PALE, linewidth=0.6)
    canvas.label(axis, "Recall (sensitivity)", "Precision (positive predictive value)")
    canvas.legend(figure, [(line, "model"), (chance, "chance")])
    canvas.caption(figure, note)
    return figure


def decision_curve(curve: Table, note: str) -> Plot:
    figure, (axis,) = canvas.panels()
    entries = [
        (
            axis.plot(curve["cutoff"], curve["net_benefit"], color=COLOURS[0], linewidth=1.8)[0],
            "model",
        ),
        (
            axis.plot(
                curve["cutoff"], curve["treat_all"], color=COLOURS[1], linewidth=1.2, linestyle="--"
            )[0],
            "treat all",
        ),
        (axis.axhline(0, color=GREY, linewidth=1, linestyle=":"), "treat none"),
    ]
    top = max(curve["net_benefit"].max(), curve["treat_all"].max(), 1e-3)
    axis.set(ylim=(-0.15 * top, 1.08 * top), xlim=(0, curve["cutoff"].max()))
    canvas.label(axis, "Threshold probability", "Net benefit")
    canvas.legend(figure, entries)
    canvas.caption(figure, note)
    return figure


def penalty_path(path: Table, coefficients: Table, chosen: float) -> Plot:
    """`coefficients` are standardised, with a row for each lambda."""
    figure, (axis,) = canvas.panels(height=4.2)
    at_choice = int(np.argmin(np.abs(path["lambda"] - chosen)))
    ranked = sorted(coefficients.columns, key=lambda name: -abs(coefficients[name][at_choice]))
    for name in ranked[7:]:
        axis.plot(path["lambda"], coefficients[name], color="#C8C8C8", linewidth=0.7)
    entries = [
        (
            axis.plot(
                path["lambda"],
                coefficients[name],
                ("-", "--")[k % 2],
                color=COLOURS[k],
                linewidth=1.5,
            )[0],
            name,
        )
        for k, name in enumerate(ranked[:7])
    ]
    axis.axvline(chosen, color=GREY, linewidth=1, linestyle=":")
    axis.set_xscale("log")
    canvas.label(axis, "Penalty λ", "Coefficient per standard deviation")
    canvas.legend(figure, entries)
    canvas.caption(
        figure, "The dotted line is the chosen penalty. The largest coefficients there are named."
    )
    return figure


def penalty_error(path: Table) -> Plot:
    figure, (axis,) = canvas.panels()
    x, y, error = path["lambda"], path["cv_deviance"], path["std_error"]
    axis.fill_between(x, y - error, y + error, color=COLOURS[0], alpha=0.16, linewidth=0)
    axis.plot(x, y, color=COLOURS[0], linewidth=1.7)
    entries = [
        (
            axis.axvline(row["lambda"], color=COLOURS[1], linewidth=1.1, linestyle=style),
            f"{name} ({row['df']} nonzero)",
        )
        for name, rule, style in (("least", "min", "-"), ("one standard error", "1se", "--"))
        for row in path
        if rule in row["rule"]
    ]
    axis.set_xscale("log")
    canvas.label(axis, "Penalty λ", "Cross-validated deviance per subject")
    canvas.legend(figure, entries)
    canvas.caption(figure, "The band is one standard error.")
    return figure
