from typing import Annotated

from oddsmith.cli.options import Data, Level, ModelFile, Reading, option
from oddsmith.cli.printing import tell
from oddsmith.output import refuse_overwrite


def predict(
    model: ModelFile,
    data: Data,
    *,
    out: Annotated[
        str | None,
        option("A CSV, TSV, Excel or Parquet file; by default, CSV on standard output.", "FILE"),
    ] = None,
    cutoff: Annotated[float | None, option("In place of the model's own, or of 0.5.")] = None,
    level: Level = 0.95,
    reading: Reading,
) -> None:
    """Write every row of the data, with its prediction, interval and class."""
    from oddsmith import api, text
    from oddsmith.data import files, writing
    from oddsmith.inference import predict as predictions
    from oddsmith.model import require_risks
    from oddsmith.validation import thresholds

    if out is not None:
        refuse_overwrite(out, model, data)
        writing.check_format(out)
    fit = api.load(model)
    require_risks(fit, "A probability")
    sheet = files.read_like(data, fit.reading, reading.options(), as_text=True)
    scores = predictions.score_frame(fit, files.frame_of(sheet), errors=True)
    columns = predictions.with_limits(fit, scores, "response", level)
    if fit.spec.family == "binomial":
        value = thresholds.cutoff_of(fit, cutoff)
        columns["class"] = thresholds.classes(fit, columns["probability"], value)
        tell(f"Event: {fit.outcome.description}, predicted at or above {value:.3g}.")
    writing.write_beside(sheet, columns | {"note": scores.reasons()}, out)
    for message in (*sheet.notes, *scores.messages()):
        tell(message)
    if out is not None:
        tell(f"Wrote {text.counted(sheet.body.height, 'row')} to {out}")
