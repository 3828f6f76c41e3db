"""The report as SARIF 2.1.0, for code scanning and editors."""

import hashlib
import json
from collections import Counter, defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from podplan._analyses.catalogue import RULES
from podplan._analyses.rule import Rule
from podplan._reports.escape import printable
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
from podplan._results import Fix, Location, Replacement, Report, Result
from podplan._sources.manifests.files import file_behind

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RULE_INDEX = {name: index for index, name in enumerate(RULES)}


def render(report: Report, policy: Policy) -> str:
    seen: Counter[str] = Counter()
    results = []
    for finding in all_findings(report, policy):
        identity = (
            f"{finding.result.workload} {finding.result.rule} {environment_key(finding.result.environment)}".rstrip()
        )
        seen[identity] += 1
        results.append(_result(finding, fingerprint=f"{identity} {seen[identity]}"))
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


def _result(finding: FindingGroup, fingerprint: str) -> Json:
    result = finding.result
    related = [
        {"id": number, "physicalLocation": _physical(evidence.location, len(evidence.lines))}
        | {"message": _message(printable(evidence.note))}
        for number, evidence in enumerate(result.evidence, 1)
    ]
    suppressions = [{"kind": "external", "justification": result.suppressed}] if result.suppressed else []
    where = {"environment": result.environment} if result.environment else {}
    entry = {
        "ruleId": result.rule,
        "ruleIndex": _RULE_INDEX[result.rule],
        # GitHub ignores `suppressions`, and would otherwise fail the pull request for an accepted error.
        "level": "note" if suppressions else "warning" if result.verdict == "unknown" else result.level,
        "message": _message(_prose(result, finding.same_cause)),
        "locations": [_location(result)],
        "partialFingerprints": {"podplan/v1": hashlib.sha256(fingerprint.encode(errors="replace")).hexdigest()},
        "suppressions": suppressions,
        "properties": {"workload": result.workload, "verdict": result.verdict, "likelihood": result.likelihood} | where,
    }
    optional = {"relatedLocations": related, "fixes": [_fix(fix) for fix in result.fixes if fix.replacements]}
    return entry | {name: value for name, value in optional.items() if value}


def _location(result: Result) -> Json:
    logical = {"logicalLocations": [{"fullyQualifiedName": result.workload, "kind": "resource"}]}
    return ({"physicalLocation": _physical(result.location)} if result.location else {}) | logical


def _physical(location: Location, lines: int = 1) -> Json:
    # Code scanning shows a result only at a file of the repository.
    if behind := file_behind(location.file):
        return _physical(Location(file=str(behind), line=1))
    first = max(location.line, 1)
    region = {"startLine": first, "endLine": first + max(lines, 1) - 1}
    return {"artifactLocation": _artifact(location.file), "region": region}


def _artifact(file: str) -> Json:
    """Code scanning matches paths against the repository, so they are relative wherever they can be."""
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")}


def _fix(fix: Fix) -> Json:
    by_file: dict[str, list[Json]] = defaultdict(list)
    for replacement in fix.replacements:
        by_file[replacement.file].append(_replacement(replacement))
    changes = [{"artifactLocation": _artifact(file), "replacements": edits} for file, edits in by_file.items()]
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
