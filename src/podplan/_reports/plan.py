"""A plan as text: what changes, what that breaks and mends, and one last line."""

from podplan._reports.page import Page, Style
from podplan._reports.plan_summary import (
    SIGNS,
    change_groups,
    gated,
    mended,
    old_gaps,
    plan_tally,
    still_failing,
    weakened,
)
from podplan._reports.summary import Policy, outcome
from podplan._reports.text import draw_caveats, draw_findings, draw_left_out, draw_outcome
from podplan._results import Action, Plan

_STYLES: dict[Action, Style] = {"add": "good", "change": "warning", "remove": "error"}
_MOST_DETAILS = 12
_MOST_OLD_FINDINGS = 10


def draw_plan(page: Page, plan: Plan, policy: Policy) -> None:
    if groups := change_groups(plan):
        page.line((f"Changes from {plan.base}:", "bold"))
    for action, title, details in groups:
        page.line("  ", (SIGNS[action], _STYLES[action]), " ", (title, "bold"))
        for detail in details[:_MOST_DETAILS]:
            page.paragraph("      ", detail)
        draw_left_out(page, len(details) - _MOST_DETAILS, "field")
    report = gated(plan)
    draw_findings(page, report, policy, suppressed_unknowns=False)
    page.bullets(("Mended:", "good"), mended(plan))
    page.bullets(("No longer proved:", "warning"), weakened(plan))
    old = still_failing(plan)
    page.bullets(("Already failing at the base:", "bold"), old[:_MOST_OLD_FINDINGS])
    draw_left_out(page, len(old) - _MOST_OLD_FINDINGS, "finding")
    draw_caveats(page, [*plan.assumptions, *filter(None, [old_gaps(plan)])], report.not_checked)
    draw_outcome(page, outcome(report, policy), plan_tally(plan, policy))
