"""How a command ends. Status 1 is kept for an alert, so no failure may give it."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Callable

import typer

from oddsmith.cli.printing import tell
from oddsmith.errors import OddsmithError

ALERT, MISTAKE, BUG, CLOSED_PIPE = 1, 2, 3, 141


def status_of(command: Callable[[], object]) -> int:
    try:
        status = _run(command)
        sys.stdout.flush()
    except BrokenPipeError:
        return CLOSED_PIPE
    except OddsmithError as error:
        tell(f"Error: {error}")
        return MISTAKE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else "Cannot write the output: "
        tell(f"Error: {place}{error.strerror or error}.")
        return MISTAKE
    except MemoryError:
        tell("Error: There is not enough memory. Try --stream, or fewer columns.")
        return MISTAKE
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic in polars is not an Exception.
        tell(traceback.format_exc().rstrip())
        return BUG
    return status


def _run(command: Callable[[], object]) -> int:
    try:
        command()
    except SystemExit as ended:
        cause = ended.__context__
        if ended.code == ALERT and cause is not None and not isinstance(cause, typer.Exit):
            raise cause from None  # typer gives 1 for a closed pipe, too.
        return int(ended.code or 0)
    return 0


def unwind_on_signals() -> None:
    """Being told to stop then removes unfinished files, as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def discard_unwritten() -> None:
    """Python would try once more at exit, complain, and change the status."""
    for descriptor, stream in enumerate((sys.stdout, sys.stderr), 1):
        try:
            if stream is not None:
                stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
