from typing import Annotated

import typer

from oddsmith.cli.exits import ALERT
from oddsmith.cli.options import Data, Format, ModelFile, Reading, Scheduler, option
from oddsmith.cli.outputs import Outputs
from oddsmith.cli.printing import show
from oddsmith.errors import OptionError


def monitor(
    model: ModelFile,
    data: Data,
    *,
    period: Annotated[str | None, option("Splits the data into periods.", "COLUMN")] = None,
    every: Annotated[str, option("day, month or year, if the period is a date.")] = "month",
    recalibrate: Annotated[str | None, option("intercept or slope; needs --save.")] = None,
    design: Annotated[
        str | None, option("Of the new data, to recalibrate a case-control model.")
    ] = None,
    save: Annotated[str | None, option("Where to write the recalibrated model.", "FILE")] = None,
    format: Format = "text",
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Compare new data with a model's training data. Exits with 1 if there is an alert."""
    from oddsmith import api
    from oddsmith.model import record_of

    if (recalibrate is None) != (save is None):
        raise OptionError("--recalibrate and --save go together.")
    outputs = Outputs(model, data)
    outputs.add_model(save)
    fit = api.load(model)
    frame = reading.open(data, scheduler, record_of(fit).reading)
    updated = None if recalibrate is None else fit.recalibrate(frame, recalibrate, design)
    found = fit.monitor(frame, period, every)
    signals = found.signals if period is None else found.signals.take(found.signals["alert"])
    facts = {"ok": found.ok, "verdict": found.verdict, "alerts": found.alerts}
    outputs.write(updated)
    show(
        format,
        found.tables(),
        blocks=[table for table in (signals, found.periods) if len(table)],
        facts=facts,
    )
    raise typer.Exit(0 if found.ok else ALERT)
