from typing import TYPE_CHECKING, Annotated, Any

from oddsmith.cli.options import Data, Level, ModelFile, Reading, option
from oddsmith.cli.outputs import Outputs
from oddsmith.cli.printing import tell
from oddsmith.output import ROWS

if TYPE_CHECKING:
    from oddsmith.data.frame import Frame
    from oddsmith.data.sheet import Sheet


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
    from oddsmith.data import writers, writing
    from oddsmith.inference.new_data import sheets_and_frames
    from oddsmith.inference.notices import Notices
    from oddsmith.inference.predict import predicted_part
    from oddsmith.model import require_risks
    from oddsmith.validation import thresholds

    if out is not None:
        Outputs(model, data).claim(out, ROWS)
        ROWS.ending_of(out)
    fit = api.load(model)
    require_risks(fit, "A probability")
    value = thresholds.cutoff_of(fit, cutoff) if fit.spec.family == "binomial" else None

    def scored(sheet: "Sheet", frame: "Frame") -> tuple[Any, Notices, list[str]]:
        columns, notices = predicted_part(fit, "response", level, frame)
        if value is not None:
            columns["class"] = thresholds.classes(fit, columns["probability"], value)
            columns["note"] = columns.pop("note")
        return writing.beside(sheet, columns, out), notices, sheet.notes

    notices, notes = Notices(), list[str]()
    with writers.writer(out) as write:
        for piece, more, own_notes in sheets_and_frames(fit, data, reading.options(), scored):
            write(piece)
            notices, notes = notices + more, notes or own_notes
    if value is not None:
        tell(f"Event: {fit.outcome.description}, predicted at or above {value:.3g}.")
    for message in (*notes, *notices.messages()):
        tell(message)
    if out is not None:
        tell(f"Wrote {text.counted(notices.rows, 'row')} to {out}")
