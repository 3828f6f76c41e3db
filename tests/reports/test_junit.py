from xml.etree import ElementTree

from podplan._reports.junit import render
from podplan._reports.summary import Policy
from podplan._results import Report
from tests.reports.samples import CONTROLS, MARKUP, sample_report


def parse(report, **policy):
    return ElementTree.fromstring(render(report, Policy(**policy)).encode())


def outcomes(root):
    return {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}


def test_only_what_fails_the_command_is_a_failure():
    root = parse(sample_report())
    assert outcomes(root) == {
        "unschedulable": [],
        "rollout-deadlock": ["failure"],
        "rollout-skew": ["skipped"],
        "zone-outage": ["system-out"],
        "node-outage": ["system-out"],
        "zone-recovery": ["skipped"],
        "drain-blocked": ["error"],
        "not-checked": ["skipped"],
    }
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["8", "1", "1", "3"]
    assert "0/2 nodes are available" in root.find(".//failure").text


def test_strict_fails_warnings_and_what_was_not_checked():
    failed = [name for name, tags in outcomes(parse(sample_report(), strict=True)).items() if tags == ["failure"]]
    assert failed == ["rollout-deadlock", "zone-outage", "not-checked"]


def test_markup_and_control_characters_leave_the_xml_well_formed():
    root = parse(sample_report(MARKUP + CONTROLS, file=MARKUP))
    assert root.find(".//failure").get("message") == f"rollout-deadlock of {MARKUP}\\x00\\x1b[31m\\ufffe"


def test_an_empty_report_passes_and_an_interrupted_one_does_not():
    assert outcomes(parse(Report())) == {"finished": []}
    assert outcomes(parse(Report(interrupted=True))) == {"finished": ["error"]}
