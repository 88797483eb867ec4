"""The summary of a fit, laid out as R users know it."""

import math
from collections.abc import Sequence

from oddsmith import text
from oddsmith.design.training import Training
from oddsmith.inference.coefficients import coefficients, notes
from oddsmith.inference.residuals import residual_quantiles
from oddsmith.model import Model
from oddsmith.report.document import Block, Bullets, Code, Paragraph
from oddsmith.report.plain import render
from oddsmith.table import Table

_ESTIMATORS = {
    "firth": " by Firth's method",
    "penalized": " with a penalty",
    "recalibrated": ", recalibrated",
}


def summary_blocks(
    model: Model, interval: str = "wald", level: float = 0.95, more: Sequence[Block] = ()
) -> list[Block]:
    """`more` goes between the fit's figures and its notes."""
    statistics, linear = model.statistics, model.spec.family == "gaussian"
    outcome = f"Outcome: {model.outcome.description}, in {text.counted(statistics.n, 'subject')}."
    if model.event is not None:
        outcome = (
            f"Event: {model.outcome.description}, in {statistics.events:,.0f} of {statistics.n:,} "
            f"subjects; {statistics.n - statistics.events:,.0f} have {model.outcome.non_event}."
        )
    title = model.family.title + _ESTIMATORS.get(model.estimator, "")
    blocks: list[Block] = [
        Paragraph(f"{title}: {model.formula}"),
        Paragraph(f"{outcome} {model.exclusions.sentence()}"),
    ]
    remarks = [note for note in notes(model) if note != model.exclusions.sentence()]
    if model.separated:
        blocks.append(Bullets([remarks.pop(0)], "Warning", warning=True))
    if isinstance(model.training, Training):
        spread = zip(("min", "q1", "median", "q3", "max"), residual_quantiles(model), strict=True)
        blocks.append(
            Table({k: [v] for k, v in spread}, "Residuals" if linear else "Deviance residuals")
        )
    table = coefficients(model, interval, level)
    blocks.append(Table(table.to_dict(), table.title, table.notes[:1], blank="NA"))
    return [*blocks, Code("\n".join(_figures(model))), *more, Bullets(remarks, "Notes")]


def _figures(model: Model) -> list[str]:
    s, number = model.statistics, text.number
    if model.spec.family == "gaussian":
        lines = [
            f"Residual standard error: {number(s.sigma)} on {s.df_residual} degrees of freedom",
            f"R-squared: {number(s.r_squared)}   Adjusted R-squared: {number(s.adj_r_squared)}",
        ]
        test = f"F = {number(s.statistic)} on {s.df} and {s.df_residual} df"
    else:
        width = len(f"{s.null_deviance:.2f}")
        lines = [
            f"    Null deviance: {s.null_deviance:.2f} on {s.df_null} degrees of freedom",
            f"Residual deviance: {s.deviance:{width}.2f} on {s.df_residual} degrees of freedom",
        ]
        if model.outcome.grouped:
            lines.append(
                f" Grouped deviance: {s.grouped_deviance:{width}.2f} on {s.rows - s.parameters} "
                "degrees of freedom"
            )
        test = f"chi-square = {s.statistic:.2f} on {s.df} df"
    if not math.isnan(s.p_value):
        p = text.p_value(s.p_value)
        lines.append(
            f"{s.overall_test} of all terms: {test}, p "
            f"{p.replace('<', '< ') if '<' in p else '= ' + p}"
        )
    if not math.isnan(s.aic):
        lines.append(f"AIC: {s.aic:.2f}   BIC: {s.bic:.2f}")
    pseudo = {
        "McFadden": s.mcfadden_r2,
        "Cox-Snell": s.cox_snell_r2,
        "Nagelkerke": s.nagelkerke_r2,
        "Tjur": s.tjur_r2,
    }
    if shown := [f"{name} {value:.3f}" for name, value in pseudo.items() if not math.isnan(value)]:
        lines.append(f"Pseudo R-squared: {', '.join(shown)}")
    return lines


def summary(model: Model) -> str:
    """The text that printing a fit shows."""
    return render(summary_blocks(model))
