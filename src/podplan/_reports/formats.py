"""The formats of a `check` or `audit` report.

The format NAME is the module NAME.py in this package. It has `render(report: Report, policy: Policy) -> str`, and is
imported only when it is asked for.
"""

import importlib

from podplan._reports.summary import Policy
from podplan._results import Report

FORMATS = ("text", "json", "sarif", "junit", "html")


def render(output: str, report: Report, policy: Policy) -> str:
    document: str = importlib.import_module(f"podplan._reports.{output}").render(report, policy)
    return document
