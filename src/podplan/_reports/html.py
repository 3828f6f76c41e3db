"""The report as one self-contained HTML page."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from podplan._analyses.catalogue import CHECK_RULES, RULES, VERDICTS
from podplan._reports import summary
from podplan._reports.escape import printable
from podplan._reports.outage.html import outage_section
from podplan._reports.plan_summary import change_groups, gated, mended, plan_tally
from podplan._reports.summary import Policy
from podplan._reports.templating import allow, asset, template
from podplan._results import Evidence, Picture, Plan, Report, Result, TraceStep

_OPEN_FINDINGS = 3
_TONES_WORST_FIRST = ("error", "warning", "unknown", "quiet", "safe")
_OUTCOME_TONES = {"Failed": "error", "Undecided": "unknown", "Interrupted": "unknown", "Passed": "safe"}


@dataclass(frozen=True)
class _Cell:
    result: Result
    tone: str
    anchor: str | None
    """The id of the element that explains the result."""


def render(report: Report, policy: Policy) -> str:
    plan = report if isinstance(report, Plan) else None
    report = gated(report)
    shown = summary.all_findings(report, policy)
    unguarded = _unguarded(report, policy)
    anchors = {id(one): f"finding-{n}" for n, (first, rest) in enumerate(shown, 1) for one in (first, *rest)}
    anchors |= {id(one): f"unguarded-{n}" for n, results in enumerate(unguarded, 1) for one in results}
    style, script = asset("report.css") + asset("outages.css"), asset("report.js")
    filters: dict[str, Callable[..., object]] = {
        "how_often": summary.how_often,
        "subject": summary.subject,
        "speaker": summary.speaker,
        "place": summary.place,
        "fix_notes": summary.fix_notes,
        "excerpt": _excerpt,
        "run": _run,
        "tone": lambda result: _tone(result, policy),
        "words": lambda result: _filter_words(result, policy),
    }
    outcome = summary.outcome(report, policy)
    asked = {result.rule for result in report.results}
    given = {result.verdict for result in report.results if result.rule in CHECK_RULES}
    return template("report.html", **filters).render(
        report=report,
        outcome=outcome,
        outcome_tone=_OUTCOME_TONES[outcome],
        tally=plan_tally(plan, policy) if plan else summary.tally(report, policy),
        changes=change_groups(plan) if plan else (),
        mended=mended(plan) if plan else (),
        rules={name: rule for name, rule in RULES.items() if name in asked},
        verdicts={verdict: meaning for verdict, meaning in VERDICTS.items() if verdict in given},
        overview=_overview(report, policy, anchors),
        outages=outage_section(report.outages or ()),
        findings=shown,
        unguarded=unguarded,
        deployed=_player_data(None, report.deployed, ()) if report.deployed and report.deployed.nodes else None,
        open_findings=min(len(summary.findings(report, policy)), _OPEN_FINDINGS),
        zones=sorted({zone for entry in report.zones for zone in entry.replicas}),
        style=style,
        script=script,
        security_policy=f"default-src 'none'; style-src {allow(style)}; script-src {allow(script)}",
    )


def _tone(result: Result, policy: Policy) -> str:
    if result.suppressed is not None:
        return "quiet"
    if summary.is_finding(result, policy):
        return result.level
    return {"never": "safe", "unknown": "unknown"}.get(result.verdict, "quiet")


def _filter_words(result: Result, policy: Policy) -> str:
    """What the page's filter finds the result by, besides its workload. Only a finding has a level."""
    level = result.level if _tone(result, policy) == result.level else ""
    return f"{result.rule} {result.verdict if result.suppressed is None else 'suppressed'} {level}"


def _unguarded(report: Report, policy: Policy) -> list[list[Result]]:
    """For each workload, its `unguarded` results that are not findings."""
    groups: dict[str, list[Result]] = {}
    for result in report.results:
        if result.verdict == "unguarded" and not summary.is_finding(result, policy):
            groups.setdefault(summary.subject(result), []).append(result)
    return list(groups.values())


def _overview(report: Report, policy: Policy, anchors: dict[int, str]) -> list[tuple[str, dict[str, _Cell]]]:
    """A row per workload, worst first. Where a rule has several hits, its cell shows the worst."""
    cells = [_Cell(result, _tone(result, policy), anchors.get(id(result))) for result in report.results]
    rows: dict[str, dict[str, _Cell]] = {}
    for cell in sorted(cells, key=lambda cell: _TONES_WORST_FIRST.index(cell.tone)):
        rows.setdefault(summary.subject(cell.result), {}).setdefault(cell.result.rule, cell)
    return list(rows.items())


def _excerpt(evidence: Evidence) -> list[tuple[int, str]]:
    text = textwrap.dedent("\n".join(printable(line.expandtabs(2).rstrip()) for line in evidence.lines))
    return list(enumerate(text.splitlines(), evidence.location.line))


def _run(result: Result) -> dict[str, Any] | None:
    if result.start and result.trace:
        return _player_data(result.workload, result.start, result.trace)
    return _player_data(result.workload, result.end, ()) if result.end else None


def _player_data(workload: str | None, start: Picture, trace: tuple[TraceStep, ...]) -> dict[str, Any]:
    """The data for the page's trace player. It omits the steps' text, which is already in the HTML."""
    steps = [{"workload": step.workload, "node": step.node, "nodes": step.nodes, "pods": step.pods} for step in trace]
    run: dict[str, Any] = msgspec.to_builtins({"workload": workload, "start": start, "trace": steps})
    return run
