from oddsmith.cli.options import Data, Format, Formula, Modelling, Reading
from oddsmith.cli.printing import show_fit
from oddsmith.cli.tables import Showing


def fit(
    data: Data,
    formula: Formula,
    *,
    format: Format = "text",
    modelling: Modelling,
    showing: Showing,
    reading: Reading,
) -> None:
    """Fit a model, and print its summary and odds ratios."""
    from oddsmith import api

    model = api.fit(formula, reading.open(data), **modelling.keywords())
    show_fit(
        model, format, showing.interval or "wald", showing.level, {}, showing.tables(model, format)
    )
