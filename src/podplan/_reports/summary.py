"""What all formats of a report share: which results fail the command, the findings, the outcome and the tally."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from podplan._results import Fix, Location, NotChecked, Report, Result, Verdict, ZoneCounts
from podplan._sources.manifests.loose import relative
from podplan._wording import counted, listed

Outcome = Literal["Interrupted", "Failed", "Undecided", "Passed"]
FAILING_VERDICTS: tuple[Verdict, ...] = ("always", "possible", "unguarded")
"""The verdicts that can fail the command, strongest first."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    fail_on: Verdict = "possible"
    strict: bool = False
    in_full: bool = False
    """Whether the text and Markdown reports tell every finding in full."""

    def fails(self, result: Result) -> bool:
        counted = FAILING_VERDICTS[: FAILING_VERDICTS.index(self.fail_on) + 1]
        return self._gates(result) and result.verdict in counted

    def undecided(self, result: Result) -> bool:
        """Whether the result is `unknown` for a rule that could have failed the command."""
        return self._gates(result) and result.verdict == "unknown"

    def fails_report(self, report: Report) -> bool:
        return any(map(self.fails, report.results)) or (self.strict and bool(report.not_checked))

    def _gates(self, result: Result) -> bool:
        return result.suppressed is None and (result.level == "error" or self.strict)


class FindingGroup(NamedTuple):
    result: Result
    same_cause: list[Result]
    """The other findings that its fix cures, which are not shown separately."""


def subject(entry: Result | NotChecked | ZoneCounts) -> str:
    """The workload or object, and its environment if it has one."""
    name = entry.object if isinstance(entry, NotChecked) else entry.workload
    return f"{name} in {entry.environment}" if entry.environment else name


def environment_key(environment: str | None) -> str:
    """A spelling that is the same whether the PATH was relative or absolute."""
    return relative(environment).as_posix() if environment else ""


def is_finding(result: Result, policy: Policy) -> bool:
    """`unguarded` is a finding only under `--fail-on unguarded`."""
    return result.verdict in ("always", "possible") or policy.fails(replace(result, suppressed=None))


def findings(report: Report, policy: Policy, *, suppressed: bool = False) -> list[FindingGroup]:
    """The findings to show, worst first. With `suppressed`, those that waivers and the baseline hide."""
    found = [one for one in report.results if is_finding(one, policy) and (one.suppressed is not None) == suppressed]
    leaders = {(subject(result), result.rule): result for result in found if result.same_cause_as is None}
    followers: dict[tuple[str, str], list[Result]] = defaultdict(list)
    shown = []
    for result in found:
        leader = leaders.get((subject(result), result.same_cause_as or ""))
        # A result that fails the command is never folded into one that does not.
        if leader and (policy.fails(leader) or not policy.fails(result)):
            followers[subject(leader), leader.rule].append(result)
        else:
            shown.append(result)
    shown.sort(key=lambda result: (result.level != "error", FAILING_VERDICTS.index(result.verdict)))
    return [FindingGroup(result, followers[subject(result), result.rule]) for result in shown]


def all_findings(report: Report, policy: Policy) -> list[FindingGroup]:
    """The active findings, then the `unknown` results, then the suppressed findings."""
    unknown = [FindingGroup(result, []) for result in report.results if result.verdict == "unknown"]
    return [*findings(report, policy), *unknown, *findings(report, policy, suppressed=True)]


def outcome(report: Report, policy: Policy) -> Outcome:
    if report.interrupted:
        return "Interrupted"
    if policy.fails_report(report):
        return "Failed"
    return "Undecided" if any(map(policy.undecided, report.results)) else "Passed"


def tally(report: Report, policy: Policy) -> str:
    shown = findings(report, policy)
    errors = sum(finding.result.level == "error" for finding in shown)
    parts = [counted(count, noun) for count, noun in ((errors, "error"), (len(shown) - errors, "warning")) if count]
    active = [result for result in report.results if result.suppressed is None]
    others = {
        "unknown": sum(result.verdict == "unknown" for result in active),
        "suppressed": len(report.results) - len(active),
        "not checked": len(report.not_checked),
    }
    parts = (parts or ["no findings"]) + [f"{count:,} {what}" for what, count in others.items() if count]
    sentence = ", ".join(parts) + "."
    if safe := sum(result.verdict == "never" for result in report.results):
        workloads = counted(len({result.workload for result in report.results}), "workload")
        if len(report.environments) > 1:
            workloads += f" in {len(report.environments):,} environments"
        sentence += f" Proved safe: {safe:,} of {counted(len(report.results), 'check')} on {workloads}."
    return sentence


def how_often(result: Result) -> str:
    if result.verdict != "possible" or result.likelihood is None:
        return result.verdict
    if result.likelihood == 0:
        return "possible, though in none of the sampled runs"
    return f"possible, in {max(result.likelihood, 0.01):.0%} of sampled runs"


def same_cause_note(others: Sequence[Result]) -> str:
    return f"The same cause is behind {listed((other.rule for other in others), 9)}, which the fix cures too."


def needs_advice(result: Result) -> bool:
    """Against a lack of room, an edit is never the only way."""
    return bool(result.advice and (result.lacks or not result.fixes))


def speaker(message: str) -> str:
    """Who wrote a result's `scheduler_message`. Messages about quotas, budgets and disks are not the scheduler's."""
    return "kube-scheduler" if message.startswith(("0/", "no nodes available")) else "Kubernetes"


def place(location: Location) -> str:
    return f"{location.file}:{location.line}"


def fix_notes(fix: Fix) -> list[tuple[str, str]]:
    """The fix's cost, trade-offs and manual steps, each with its label."""
    notes = [("Cost", fix.cost), *(("Trade-off", text) for text in fix.trade_offs), ("By hand", fix.manual_step)]
    notes += [("Values", fix.helm_flags), ("Set in", ", ".join(fix.set_in))]
    notes += [("Edit in", fix.edit_in), ("Or patch", fix.patch)]
    return [(label, text) for label, text in notes if text]
