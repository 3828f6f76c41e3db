"""Writes results to stdout, and warnings and progress to stderr."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import click

from podplan._reports.escape import printable
from podplan._reports.json import render_json
from podplan._reports.page import Page
from podplan._results import Record

Answer = TypeVar("Answer", bound=Record)

_WIDEST_TEXT = 120
_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


def new_page(*, wrap: bool = True) -> Page:
    """A page for stdout. In a pipe it has no colour and does not wrap."""
    if not sys.stdout.isatty():
        return Page()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Page(colour=colour, width=min(shutil.get_terminal_size().columns, _WIDEST_TEXT) if wrap else None)


def print_page(page: Page) -> None:
    click.echo(page.text(), nl=False)


def print_document(document: str) -> None:
    """JSON, XML and HTML are UTF-8 whatever the locale."""
    click.echo(document.encode(errors="backslashreplace"), nl=False)


def print_answer(answer: Answer, output: str, draw: Callable[[Page, Answer], None]) -> None:
    """Prints the answer as JSON if `output` asks for that, and otherwise as the text that `draw` gives."""
    if output == "json":
        print_document(render_json(answer))
    else:
        page = new_page()
        draw(page, answer)
        print_page(page)


def print_warnings(warnings: Iterable[object]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(str(warning))}", err=True)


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
    """Yields a function that redraws the progress line. The line appears only on a terminal, after a second."""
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
