"""A progress bar, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oddsmith.text import printable

_showing = False


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yields a function to call with the work just done, and optionally what comes next."""
    global _showing
    if _showing or sys.stderr is None or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    _showing = True
    try:
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(printable(description), total=total)

            def advance(amount: float = 1, coming: str | None = None) -> None:
                bar.update(task, advance=amount, description=coming and printable(coming))

            yield advance
    finally:
        _showing = False
