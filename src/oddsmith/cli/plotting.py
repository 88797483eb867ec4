"""The --plot option."""

import inspect
from typing import Annotated, Any

from oddsmith.cli.options import listed, option
from oddsmith.cli.printing import tell
from oddsmith.errors import OptionError, check_choice
from oddsmith.output import refuse_overwrite

PlotRequests = Annotated[
    list[str] | None, option("Save a plot as PNG, SVG or PDF.", "NAME[:VARIABLE,...]=FILE")
]


def save_plots(plots: Any, requests: list[str] | None, *inputs: str) -> None:
    """A request, such as effects:age,sex=age.png, names a method of `plots` and its variables."""
    for request in requests or ():
        what, _, path = request.rpartition("=")
        name, _, variables = what.partition(":")
        if not what:
            raise OptionError(
                f"--plot takes a name and a file, such as forest=forest.png, not {request!r}."
            )
        methods = [x for x, _ in inspect.getmembers(type(plots), inspect.isfunction) if x[0] != "_"]
        check_choice("The plot", name, methods)
        draw, arguments = getattr(plots, name), listed([variables])
        signature = inspect.signature(draw)
        given = [arguments] if arguments and "variables" in signature.parameters else arguments
        try:
            signature.bind(*given)
        except TypeError as error:
            raise OptionError(f"--plot {what}: {error}. Write {name}:VARIABLE,...=FILE.") from None
        refuse_overwrite(path, *inputs)
        draw(*given).save(path)
        tell(f"Wrote {path}")
