"""`fix` as text: a unified diff under comments, which `git apply` and `patch` skip."""

from msgspec.structs import replace

from podplan._analyses.fix.result import Addressed, FixPlan
from podplan._reports.page import Page, Style
from podplan._reports.summary import fix_notes
from podplan._results import Fix
from podplan._wording import counted, listed


def draw_comments(page: Page, plan: FixPlan) -> None:
    """Draws the plan as `#` comments. The page must not wrap, or the continued lines would lack the `#`."""
    for one in plan.fixed:
        _draw_heading(page, "fixed", "good", one)
        _draw_fix(page, "Fix", one.fixes[0])
    for one in plan.remaining:
        _draw_heading(page, one.level, one.level, one)
        for text in filter(None, (one.message, one.advice)):
            page.line("#   ", text)
        for number, fix in enumerate(one.fixes):
            _draw_fix(page, "Or" if number else "Fix", fix)
    for patch in plan.patches:
        page.line(
            "# ", (f"{_named(patch.object, patch.environment)} is not in a file that podplan can change.", "bold")
        )
        if patch.helm_flags:
            page.line("#   Give helm: ", patch.helm_flags)
        page.line("#   Edit in: ", patch.edit_in)
        page.line("#   Or patch: ", patch.patch)
        # This diff is commented out when the files have a diff too, or `git apply` would refuse both.
        for line in patch.diff.splitlines() if plan.diff else ():
            page.line("#     ", line)
    for text in plan.assumptions:
        page.line("# Assumed: ", (text, "dim"))
    for gap in plan.not_checked:
        page.line("# Not checked: ", (f"{gap.object}: {gap.why}", "dim"))
    page.line("# ", (_tally(plan), "bold"))


def whole_diff(plan: FixPlan) -> str:
    return plan.diff or "".join(patch.diff for patch in plan.patches)


def draw_diff(page: Page, diff: str) -> None:
    styles: dict[str, Style] = {"+": "good", "-": "error", "@": "accent"}
    for line in diff.splitlines():
        page.line((line.expandtabs(), styles.get(line[:1], "plain")))


def _named(name: str, environment: str | None) -> str:
    return f"{name} in {environment}" if environment else name


def _draw_heading(page: Page, word: str, style: Style, one: Addressed) -> None:
    page.line(
        "# ", (f"{word}[{one.rule}]", style), " ", (_named(one.workload, one.environment), "bold"), f": {one.verdict}"
    )


def _draw_fix(page: Page, label: str, fix: Fix) -> None:
    page.line(f"#   {label}: ", fix.summary)
    for name, text in fix_notes(replace(fix, edit_in=None, patch=None) if fix.patch else fix):
        page.line(f"#     {name}: ", text)


def _tally(plan: FixPlan) -> str:
    if not plan.fixed and not plan.remaining:
        return "Nothing to fix."
    tally = f"{counted(len(plan.fixed), 'finding')} fixed, {len(plan.remaining):,} left."
    if plan.patches:
        tally += f" Edit {listed(dict.fromkeys(patch.object for patch in plan.patches))} yourself, as shown above."
    if plan.written:
        return f"{tally} Wrote {listed(plan.written, len(plan.written))}."
    return f"{tally} --write applies the diff." if plan.diff else tally
