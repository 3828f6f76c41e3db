"""A line of progress on stderr, for runs that take long enough to wonder about."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from podplan._reports.escape import printable

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


@contextmanager
def progress_line() -> Iterator[Callable[[int, int, str], None]]:
    """Gives `progress(done, total, what)`, which draws only on a terminal. A total of 0 means not known."""
    on_terminal = sys.stderr.isatty()
    next_draw = time.monotonic() + _QUIET_SECONDS
    drawn = 0

    def progress(done: int, total: int, what: str) -> None:
        nonlocal next_draw, drawn
        if not on_terminal or time.monotonic() < next_draw:
            return
        next_draw = time.monotonic() + _REDRAW_SECONDS
        count = f"{done}/{total}" if total else str(done)
        line = f"[{count}] {printable(what)}"[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:<{drawn}}", end="", file=sys.stderr, flush=True)
        drawn = len(line)

    try:
        yield progress
    finally:
        if drawn:
            print("\r" + " " * drawn + "\r", end="", file=sys.stderr, flush=True)
