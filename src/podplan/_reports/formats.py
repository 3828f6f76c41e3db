"""The formats of a report or a plan.

Besides the text, the format NAME is the module NAME.py in this package. It has
`render(report: Report, policy: Policy) -> str`, and is imported only when it is asked for.
"""

import importlib
from collections.abc import Sequence

from podplan._reports.page import Page
from podplan._reports.plan import draw_plan
from podplan._reports.plan_summary import gated
from podplan._reports.summary import Policy
from podplan._reports.text import draw_report
from podplan._results import Plan, Report

FORMATS = ("text", "json", "markdown", "sarif", "junit", "html")
_KNOWING_PLANS = ("json", "markdown", "html")
"""The others get a plan as a report in which only what is new counts."""


def draw(page: Page, report: Report, policy: Policy) -> None:
    """Draws the text format."""
    if isinstance(report, Plan):
        draw_plan(page, report, policy)
    else:
        draw_report(page, report, policy)


def render(output: str, report: Report, policy: Policy, named: Sequence[str] = ()) -> str:
    """`named` are the command's cluster and config, at which SARIF puts a finding that has no file."""
    if output == "text":
        draw(page := Page(), report, policy)
        return page.text()
    module = importlib.import_module(f"podplan._reports.{output}")
    extra = (named,) if output == "sarif" else ()
    document: str = module.render(report if output in _KNOWING_PLANS else gated(report), policy, *extra)
    return document
