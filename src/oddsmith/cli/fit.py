from oddsmith.cli.building import Cutting
from oddsmith.cli.options import Data, Format, Formula, Modelling, Reading, Save, Scheduler
from oddsmith.cli.plotting import PlotRequests, save_plots
from oddsmith.cli.printing import save_model, show_fit
from oddsmith.cli.tables import Showing


def fit(
    data: Data,
    formula: Formula,
    *,
    format: Format = "text",
    save: Save = None,
    plot: PlotRequests = None,
    scheduler: Scheduler = None,
    modelling: Modelling,
    showing: Showing,
    cutting: Cutting,
    reading: Reading,
) -> None:
    """Fit a model, and print its summary and odds ratios.

    Plots: forest, effects:X,BY,PANEL, boundary:X,Y,BY, test:TERM, influence, residuals,
    linearity, calibration, roc, precision_recall, decision_curve.
    """
    from oddsmith import api

    model = cutting.applied(api.fit(formula, reading.open(data, scheduler), **modelling.keywords()))
    show_fit(
        model, format, showing.interval or "wald", showing.level, {}, showing.tables(model, format)
    )
    save_plots(model.plot, plot, data)
    save_model(model, save, data)
