"""A progress line on stderr. It appears only on a terminal, and only after a second."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from podplan._reports.escape import printable

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


@contextmanager
def progress_line() -> Iterator[Callable[[int, int, str], None]]:
    """Yields the callback `progress(done, total, what)`. A total of 0 means that the total is unknown."""
    with _line() as draw:
        yield lambda done, total, what: draw(f"[{done}/{total}] {what}" if total else f"[{done}] {what}")


@contextmanager
def elapsed_line(what: str) -> Iterator[None]:
    """Shows the elapsed seconds, for work with no known total. It runs a thread, so the work must not fork."""
    start, done = time.monotonic(), threading.Event()
    with _line() as draw:

        def tick() -> None:
            while not done.wait(_QUIET_SECONDS):
                draw(f"[{time.monotonic() - start:.0f} s] {what}")

        ticker = threading.Thread(target=tick)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()


@contextmanager
def _line() -> Iterator[Callable[[str], None]]:
    on_terminal = sys.stderr.isatty()
    next_draw = time.monotonic() + _QUIET_SECONDS
    drawn = 0

    def draw(text: str) -> None:
        nonlocal next_draw, drawn
        if not on_terminal or time.monotonic() < next_draw:
            return
        next_draw = time.monotonic() + _REDRAW_SECONDS
        line = printable(text)[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:<{drawn}}", end="", file=sys.stderr, flush=True)
        drawn = len(line)

    try:
        yield draw
    finally:
        if drawn:
            print("\r" + " " * drawn + "\r", end="", file=sys.stderr, flush=True)
