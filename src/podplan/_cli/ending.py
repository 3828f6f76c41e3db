"""How the program ends when it has no answer. The status is then never 0 or 1, since those are answers."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

import click

from podplan._cli import status
from podplan._cli.streams import OutputLost
from podplan._errors import ProcessKilled
from podplan._reports.escape import printable

_TRACEBACK = "PODPLAN_TRACEBACK"
_LONGEST_CAUSE = 300


def unwind_on_termination() -> None:
    """Makes SIGTERM and SIGHUP stop the child processes and remove the temporary files, as Ctrl-C does."""
    for number in signal.Signals:
        # `nohup` asks for a hangup to be ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _unwind)
    sys.unraisablehook = _end_all_the_same


def _unwind(number: int, _frame: object) -> NoReturn:
    raise SystemExit(status.SIGNALLED + number)


def _end_all_the_same(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised within a finalizer, where a signal can arrive too."""
    if isinstance(lost.exc_value, SystemExit) and isinstance(lost.exc_value.code, int):
        os._exit(lost.exc_value.code)
    # Once memory has run out, finalizers fail too, and the command's one line says why.
    if not isinstance(lost.exc_value, MemoryError):
        sys.__unraisablehook__(lost)


def status_of(program: Callable[[], int | None]) -> int:
    """Runs the program. If it fails, one line on stderr says why."""
    try:
        return program() or status.PASSED
    except click.ClickException as error:
        error.show()
        return status.BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        return status.INTERRUPTED
    except Exception as error:
        if isinstance(error, OutputLost) and error.reader_left:
            return status.BROKEN_PIPE
        # After a MemoryError, even a message needs the memory that the frames hold.
        traceback.clear_frames(error.__traceback__)
        if os.environ.get(_TRACEBACK):
            traceback.print_exception(error)
        click.echo(f"error: {printable(_in_one_line(error))}", err=True)
        return status.FAULT


def _in_one_line(error: Exception) -> str:
    if isinstance(error, OutputLost | ProcessKilled):
        return str(error)
    if isinstance(error, MemoryError):
        return "podplan ran out of memory"
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_CAUSE]
    return f"podplan failed unexpectedly ({cause}); set {_TRACEBACK}=1 for the traceback"
