"""The report as SARIF 2.1.0, for code scanning and editors."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from podplan._analyses.catalogue import RULES
from podplan._analyses.rule import Rule
from podplan._reports.escape import printable
from podplan._reports.places import Place, Places
from podplan._reports.summary import (
    FindingGroup,
    Policy,
    all_findings,
    environment_key,
    fix_notes,
    how_often,
    same_cause_note,
    speaker,
    subject,
)
from podplan._results import Evidence, Fix, Location, Replacement, Report, Result

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RULE_INDEX = {name: index for index, name in enumerate(RULES)}


def render(report: Report, policy: Policy, named: Sequence[str] = ()) -> str:
    places = Places(named)
    seen: Counter[str] = Counter()
    results = []
    for finding in all_findings(report, policy):
        identity = (
            f"{finding.result.workload} {finding.result.rule} {environment_key(finding.result.environment)}".rstrip()
        )
        seen[identity] += 1
        results.append(_result(finding, places, fingerprint=f"{identity} {seen[identity]}"))
    notifications = [("warning", f"Not checked: {subject(entry)}: {entry.why}") for entry in report.not_checked]
    notifications += [("note", f"Assumed: {assumption}") for assumption in report.assumptions]
    invocation = {
        "executionSuccessful": not report.interrupted,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(printable(text))} for level, text in notifications
        ],
    }
    driver = {"name": "podplan", "version": version("podplan"), "rules": [_rule(rule) for rule in RULES.values()]}
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": results}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _message(text: str) -> Json:
    # In a SARIF message, braces make a placeholder and `[text](target)` a link.
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _rule(rule: Rule) -> Json:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.explanation},
        "help": {"text": f"{rule.explanation}\n\n{rule.remedy}"},
        "defaultConfiguration": {"level": rule.level},
    }


def _result(finding: FindingGroup, places: Places, fingerprint: str) -> Json:
    result = finding.result
    place = places.of(result.location)
    related = [_related(one, places, place) | {"id": number} for number, one in enumerate(result.evidence, 1)]
    digest = hashlib.sha256(fingerprint.encode(errors="replace")).hexdigest()
    # GitHub tells alerts apart only by this hash. It is otherwise that of the line, which these results can share.
    line_hash = {"primaryLocationLineHash": digest} if place.line is None or result.environment else {}
    found_in = "" if place.line else f"\nFound in {_in_words(result.location)}."
    logical = [{"fullyQualifiedName": result.workload, "kind": "resource"}]
    suppressions = [{"kind": "external", "justification": result.suppressed}] if result.suppressed else []
    where = {"environment": result.environment} if result.environment else {}
    entry = {
        "ruleId": result.rule,
        "ruleIndex": _RULE_INDEX[result.rule],
        # GitHub ignores `suppressions`, and would otherwise fail the pull request for an accepted error.
        "level": "note" if suppressions else "warning" if result.verdict == "unknown" else result.level,
        "message": _message(_prose(result, finding.same_cause) + found_in),
        "locations": [{"physicalLocation": _physical(place, places), "logicalLocations": logical}],
        "partialFingerprints": {"podplan/v1": digest} | line_hash,
        "suppressions": suppressions,
        "properties": {"workload": result.workload, "verdict": result.verdict, "likelihood": result.likelihood} | where,
    }
    optional = {"relatedLocations": related, "fixes": [_fix(fix, places) for fix in result.fixes if fix.replacements]}
    return entry | {name: value for name, value in optional.items() if value}


def _related(evidence: Evidence, places: Places, of_the_result: Place) -> Json:
    place = places.of(evidence.location, of_the_result.file)
    note = printable(evidence.note) if place.line else f"{_in_words(evidence.location)}: {printable(evidence.note)}"
    return {"physicalLocation": _physical(place, places, len(evidence.lines)), "message": _message(note)}


def _in_words(location: Location | None) -> str:
    return printable(f"{location.file}:{location.line}") if location else "the cluster"


def _physical(place: Place, places: Places, lines: int = 1) -> Json:
    first, last = (place.line, place.line + max(lines, 1) - 1) if place.line else (1, 1)
    return {"artifactLocation": {"uri": places.uri(place.file)}, "region": {"startLine": first, "endLine": last}}


def _fix(fix: Fix, places: Places) -> Json:
    by_file: dict[str, list[Json]] = defaultdict(list)
    for replacement in fix.replacements:
        by_file[places.uri(Path(replacement.file))].append(_replacement(replacement))
    changes = [{"artifactLocation": {"uri": uri}, "replacements": edits} for uri, edits in by_file.items()]
    return {"description": _message(printable(fix.summary)), "artifactChanges": changes}


def _replacement(replacement: Replacement) -> Json:
    # A region that ends before the first column of the next line takes the line ends with it.
    end = replacement.line + replacement.delete_lines
    region = {"startLine": replacement.line, "startColumn": 1, "endLine": end, "endColumn": 1}
    return {"deletedRegion": region, "insertedContent": {"text": replacement.text}}


def _prose(result: Result, same_cause: list[Result]) -> str:
    """A finding as plain text, because SARIF viewers show one message for each result."""
    lines = [f"{subject(result)} ({how_often(result)}): {result.message}"]
    lines += (f"Premise: {premise}" for premise in result.premises)
    if same_cause:
        lines.append(same_cause_note(same_cause))
    if result.scheduler_message:
        lines.append(f"{speaker(result.scheduler_message)} says: {result.scheduler_message}")
    for fix in result.fixes[:1]:
        lines += [f"{label}: {text}" for label, text in [("Fix", fix.summary), *fix_notes(fix)]]
    return "\n".join(map(printable, lines))
