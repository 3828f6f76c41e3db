"""Loads the templates, styles and scripts of the HTML pages."""

import base64
import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2

from podplan._reports.escape import printable


def asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def template(name: str, **filters: Callable[..., Any]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, **filters}
    return environment.get_template(name)


def allow(text: str) -> str:
    """The Content-Security-Policy source that allows this inline text, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
