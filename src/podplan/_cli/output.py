"""Writing results to stdout and warnings to stderr."""

import os
import shutil
import sys
from collections.abc import Iterable

import click

from podplan._reports.escape import printable
from podplan._reports.page import Page

_WIDEST_TEXT = 120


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


def print_warnings(warnings: Iterable[object]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(str(warning))}", err=True)
