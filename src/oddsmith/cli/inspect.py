from typing import Annotated

from oddsmith.cli.options import Data, Format, Reading, assignments, option
from oddsmith.cli.outputs import Outputs, PlotRequests
from oddsmith.cli.printing import show


def inspect(
    data: Data,
    *,
    outcome: Annotated[str | None, option("The outcome, for event rates.", "COLUMN")] = None,
    event: Annotated[str | None, option("The outcome value that is the event.")] = None,
    weights: Annotated[str | None, option("The subjects in each row.", "COLUMN")] = None,
    where: Annotated[str | None, option('A row filter, such as "age >= 18".')] = None,
    derive: Annotated[list[str] | None, option("A new variable.", "NAME=EXPRESSION")] = None,
    plot: PlotRequests = None,
    format: Format = "text",
    reading: Reading,
) -> None:
    """Summarise each column, and list what deserves attention.

    Plots: pairs, distributions, logits, interaction:X,BY.
    """
    from oddsmith import api
    from oddsmith.plots.of_data import DataPlots
    from oddsmith.report.inspection import inspection_blocks

    outputs = Outputs(data)
    outputs.add_plots(DataPlots, plot)
    found = api.inspect(
        reading.open(data),
        outcome,
        event=event,
        weights=weights,
        where=where,
        derive=assignments("--derive", derive),
    )
    tables = {
        "variables": found.variables,
        "levels": found.levels,
        "correlations": found.correlations,
        "findings": found.findings,
    }
    outputs.write(found)
    show(format, tables, [found.headline], inspection_blocks(found))
