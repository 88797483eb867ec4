from typing import Annotated

from oddsmith.cli.options import Data, Format, Formula, Modelling, Reading, listed, option
from oddsmith.cli.printing import show_fit
from oddsmith.cli.tables import Showing


def select(
    data: Data,
    formula: Formula,
    *,
    direction: Annotated[str, option("both, forward or backward.")] = "both",
    criterion: Annotated[str, option("aic or bic.")] = "aic",
    keep: Annotated[list[str] | None, option("Terms that always stay.", "TERM,...")] = None,
    format: Format = "text",
    modelling: Modelling,
    showing: Showing,
    reading: Reading,
) -> None:
    """Select among the terms of a formula, and print the search and the chosen model."""
    from oddsmith import api

    model = api.stepwise(
        formula,
        reading.open(data),
        direction=direction,
        criterion=criterion,
        keep=listed(keep),
        **modelling.keywords(),
    )
    assert model.selection is not None
    show_fit(
        model,
        format,
        showing.interval or "wald",
        showing.level,
        {"selection": model.selection},
        showing.tables(model, format),
    )
