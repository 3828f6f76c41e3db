"""What all formats of a plan share: the changes in groups, what the gate sees of it, and its last line."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from podplan._reports.summary import Policy, findings, subject
from podplan._results import FAILING, ONLY_SCORES, Action, Change, OtherChange, Plan, PlanResult, Report, Result
from podplan._wording import counted, listed

SIGNS: dict[Action, str] = {"add": "+", "change": "~", "remove": "-"}
_AT_THE_BASE = "the base has it too"


class ChangeGroup(NamedTuple):
    """A change that is the same in one or more environments."""

    action: Action
    title: str
    details: tuple[str, ...]


def change_groups(plan: Plan) -> list[ChangeGroup]:
    """Those of the workloads with new findings come first."""
    places: dict[tuple[Action, str, tuple[str, ...]], list[str]] = {}
    for one in list[Change | OtherChange]((*plan.changes, *plan.other_changes)):
        name = one.workload if isinstance(one, Change) else one.object
        places.setdefault((one.action, name.replace("//", "/"), one.details), []).extend(
            filter(None, [one.environment])
        )
    blamed = {one.workload for one in plan.results if one.status == "new"}
    return [
        ChangeGroup(action, f"{name} in {listed(dict.fromkeys(where))}" if where else name, details)
        for (action, name, details), where in sorted(places.items(), key=lambda item: item[0][1] not in blamed)
    ]


def gated(report: Report) -> Report:
    """A plan as a report in which all that is not new is suppressed. Any other report stays as it is."""
    if not isinstance(report, Plan):
        return report
    old = (
        f"{subject(gap)} was not checked, as at the base: {gap.why}"
        for gap in report.not_checked
        if gap.status == "same"
    )
    return Report(
        assumptions=(*report.assumptions, *old),
        not_checked=tuple(gap for gap in report.not_checked if gap.status == "new"),
        results=tuple(map(_gated, report.results)),
        environments=report.environments,
        deployed=report.deployed,
        interrupted=report.interrupted,
    )


def _gated(result: PlanResult) -> Result:
    """An `unknown` counts unless the base was no better, which is not known if the time ran out."""
    may_be_worse = result.out_of_time or result.before not in (*FAILING, "unknown")
    if result.status == "new" or (result.verdict == "unknown" and may_be_worse):
        was = f" At the base, the verdict is {result.before}." if result.before else ""
        return replace(result, message=result.message + was)
    return result if result.verdict == "never" else replace(result, suppressed=result.suppressed or _AT_THE_BASE)


def mended(plan: Plan) -> list[str]:
    """A finding that had another's cause is mended with it."""
    fixed = [one for one in plan.results if one.status == "fixed"]
    return [f"{one.rule} of {subject(one)} was {one.before}. {one.message}" for one in fixed if not one.related_to]


def weakened(plan: Plan) -> list[str]:
    """The error-level rules that do not fail, but whose proof the change takes away."""
    lost = (one for one in plan.results if (one.before, one.verdict, one.status) == ("never", "unguarded", "same"))
    shown = (one for one in lost if one.level == "error" and one.suppressed is None)
    return [
        " ".join([f"{one.rule} of {subject(one)}:", one.message, *(it for it in one.premises if it != ONLY_SCORES)])
        for one in shown
    ]


def still_failing(plan: Plan) -> list[str]:
    """The findings that the base has too, and that no waiver accepts. Errors come first."""
    old = Report(results=tuple(one for one in plan.results if one.status == "same"))
    return [
        f"{one.level}[{one.rule}] {subject(one)}: {one.verdict}. {one.message if one.level == 'error' else ''}".rstrip(
            ". "
        )
        + "."
        for one, _ in findings(old, Policy())
    ]


def plan_tally(plan: Plan, policy: Policy) -> str:
    return f"{_what_changes(plan)}; {', '.join(_what_follows(plan, policy))}."


def _what_changes(plan: Plan) -> str:
    counts = Counter(one.action for one in plan.changes)
    parts = [f"{counts[action]:,} to {action}" for action in SIGNS if counts[action]]
    parts += [counted(len(plan.other_changes), "other change" if parts else "change")] * bool(plan.other_changes)
    return ", ".join(parts) or "nothing that bears on placement changes"


def _what_follows(plan: Plan, policy: Policy) -> Iterator[str]:
    report = gated(plan)
    levels = Counter(one.result.level for one in findings(report, policy))
    yield from (counted(levels[level], f"new {level}") for level in ("error", "warning") if levels[level])
    if not levels:
        yield "no new findings"
    counts = {
        "mended": len(mended(plan)),
        "unknown": sum(one.verdict == "unknown" and one.suppressed is None for one in report.results),
        "already failing": len(still_failing(plan)),
        "suppressed": sum(one.status == "new" and one.suppressed is not None for one in plan.results),
        "changed but not checked": len({(gap.object, gap.environment) for gap in report.not_checked}),
    }
    yield from (f"{count:,} {what}" for what, count in counts.items() if count)


def old_gaps(plan: Plan) -> str | None:
    """One sentence for all that is not checked and that the change leaves alone."""
    names = list(dict.fromkeys(gap.object for gap in plan.not_checked if gap.status == "same"))
    sentence = f"Unchanged, and not checked at the base either: {listed(names)}. `podplan check` says why."
    return sentence if names and (plan.changes or plan.other_changes) else None
