"""The report as JUnit XML: a suite per workload, a case per rule."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from podplan._reports.escape import printable
from podplan._reports.finding import draw_finding
from podplan._reports.page import Page
from podplan._reports.summary import Policy, findings, subject
from podplan._results import Report, Result

_COUNTED_TAGS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
# XML cannot hold these two, not even as character references.
_NONCHARACTERS = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def render(report: Report, policy: Policy) -> str:
    root = Element("testsuites", name="podplan")
    if report.assumptions:
        properties = SubElement(_add(root, "testsuite", name="podplan"), "properties")
        for assumption in report.assumptions:
            _add(properties, "property", name="assumption", value=assumption)
    shown = {id(finding.result): finding.same_cause for finding in findings(report, policy)}
    by_workload: dict[str, list[Result]] = defaultdict(list)
    for result in report.results:
        by_workload[subject(result)].append(result)
    for workload, results in by_workload.items():
        suite = _add(root, "testsuite", name=workload)
        for result in results:
            _add_case(suite, result, shown.get(id(result)), policy)
    _add_command_cases(root, report, policy)
    for element in (root, *root):
        for attribute, tag in _COUNTED_TAGS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    document = tostring(root, encoding="unicode").translate(_NONCHARACTERS)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})


def _add_case(suite: Element, result: Result, same_cause: list[Result] | None, policy: Policy) -> None:
    """`same_cause` is None unless the result is a finding that is shown in full."""
    where = {"file": result.location.file, "line": str(result.location.line)} if result.location else {}
    case = _add(suite, "testcase", classname=subject(result), name=result.rule, **where)
    if result.suppressed is not None:
        _add(case, "skipped", message=result.suppressed)
    elif same_cause is not None:
        page = Page()
        draw_finding(page, result, same_cause)
        failure = {"type": result.verdict, "message": result.message}
        details = _add(case, "failure", **failure) if policy.fails(result) else _add(case, "system-out")
        details.text = page.text()
    elif result.verdict == "unknown":
        _add(case, "error" if policy.undecided(result) else "skipped", message=f"unknown: {result.message}")
    elif result.same_cause_as:
        _add(case, "skipped", message=f"same cause as {result.same_cause_as}")
    elif result.verdict != "never":
        _add(case, "system-out").text = printable(" ".join((f"{result.verdict}: {result.message}", *result.premises)))


def _add_command_cases(root: Element, report: Report, policy: Policy) -> None:
    """Adds the test cases that belong to no rule: unchecked objects, and whether the command finished."""
    if report.not_checked:
        suite = _add(root, "testsuite", name="not checked")
        for entry in report.not_checked:
            case = _add(suite, "testcase", classname=subject(entry), name="not-checked")
            _add(case, "failure" if policy.strict else "skipped", message=entry.why)
    # Many CI systems take a report with no case for a broken one, and a clean audit has no results.
    if report.interrupted or not report.results:
        case = _add(_add(root, "testsuite", name="command"), "testcase", classname="podplan", name="finished")
        if report.interrupted:
            _add(case, "error", message="interrupted")
