import json
from xml.etree import ElementTree

import pytest

from podplan._reports.formats import FORMATS
from tests.reports.gate.helpers import refusal, unspread
from tests.support.cli import invoke
from tests.support.files import write_yaml


@pytest.mark.parametrize("output", FORMATS)
def test_every_format_has_the_finding_and_the_same_exit_status(project, output):
    write_yaml(project / "a.yaml", unspread("web"))
    printed = invoke("audit", "a.yaml", "--strict", "-o", output)
    assert printed.exit_code == 1
    assert "no-spread" in printed.stdout
    saved = invoke("audit", "a.yaml", "--strict", "-o", output, "--output-file", "report")
    assert saved.exit_code == 1
    assert (project / "report").read_text() == printed.stdout
    assert saved.stdout == invoke("audit", "a.yaml", "--strict").stdout


def test_sarif_and_junit_point_at_the_manifest(project):
    path = write_yaml(project / "a.yaml", unspread("web"))
    line = path.read_text().splitlines().index("    spec:") + 1
    (result,) = json.loads(invoke("audit", path, "-o", "sarif").stdout)["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a.yaml", line)
    case = ElementTree.fromstring(invoke("audit", "a.yaml", "-o", "junit").stdout).find(".//testcase")
    assert (case.get("file"), case.get("line")) == ("a.yaml", str(line))


def test_a_report_does_not_replace_the_input(project):
    path = write_yaml(project / "a.yaml", unspread("web"))
    before = path.read_text()
    assert "is part of the input" in refusal("audit", ".", "--output-file", "a.yaml")
    assert path.read_text() == before


def test_nothing_to_audit_is_bad_usage(project):
    assert "give a PATH" in refusal("audit")
