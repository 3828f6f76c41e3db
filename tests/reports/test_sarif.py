import json
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

from conformance.plane.programs import TOOLS
from podplan._reports.sarif import render
from podplan._reports.summary import Policy
from podplan._results import Location, Report
from tests.analyses.fix.helpers import beside_a_cache
from tests.reports.samples import CONTROLS, MARKUP, sample_report
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.programs import missing

SCHEMA = TOOLS / "sarif" / "sarif-2.1.0-rtm.5.json"


def sarif_run(report, policy=None):
    (run,) = json.loads(render(report, policy or Policy()))["runs"]
    return run


def assert_valid(log):
    if not SCHEMA.exists():
        missing("needs the SARIF schema, which scripts/install-programs installs")
    schema = json.loads(SCHEMA.read_text(encoding="utf-8"))
    jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())


@pytest.mark.parametrize("report", [Report(), sample_report(), sample_report(MARKUP + CONTROLS, file="<stdin>")])
def test_is_valid_against_the_schema(report):
    assert_valid(json.loads(render(report, Policy())))


def test_a_real_check_with_its_fix_is_valid(tmp_path):
    log = json.loads(invoke("check", write_yaml(tmp_path / "app.yaml", beside_a_cache()), "-o", "sarif").stdout)
    assert log["runs"][0]["results"][0]["fixes"]
    assert_valid(log)


def test_has_a_result_per_cause_and_shows_what_is_unknown_or_waived():
    run = sarif_run(sample_report())
    assert [(result["ruleId"], result["level"], result["suppressions"]) for result in run["results"]] == [
        ("rollout-deadlock", "error", []),
        ("zone-outage", "warning", []),
        ("drain-blocked", "warning", []),
        ("zone-recovery", "note", [{"kind": "external", "justification": "waived: web"}]),
    ]
    assert all(run["tool"]["driver"]["rules"][each["ruleIndex"]]["id"] == each["ruleId"] for each in run["results"])
    notes = [each["message"]["text"] for each in run["invocations"][0]["toolExecutionNotifications"]]
    assert notes == ["Not checked: Widget/default/web: web", "Assumed: assumed web"]


def test_unguarded_is_a_result_when_it_fails_the_command():
    run = sarif_run(sample_report(), Policy(fail_on="unguarded", strict=True))
    assert "node-outage" in [result["ruleId"] for result in run["results"]]


@pytest.mark.parametrize(("file", "uri"), [("my web#1.yaml", "my%20web%231.yaml"), ("{cwd}/web.yaml", "web.yaml")])
def test_files_become_uris(tmp_path, monkeypatch, file, uri):
    monkeypatch.chdir(tmp_path)
    Path(file := file.format(cwd=tmp_path)).touch()
    result = sarif_run(sample_report(file=file))["results"][0]
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": 7, "endLine": 7}}
    assert result["locations"][0]["physicalLocation"] == place


@pytest.mark.parametrize("name", ["Chart.yaml", "kustomization.yml"])
def test_what_was_rendered_is_placed_at_a_file_that_exists(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).touch()
    result = sarif_run(sample_report(file=f"{tmp_path} (rendered)"))["results"][0]
    place = {"artifactLocation": {"uri": name}, "region": {"startLine": 1, "endLine": 1}}
    assert result["locations"][0]["physicalLocation"] == place


def test_a_reader_that_applies_the_fix_gets_the_edit():
    lines = ["1\n", "2\n", "3\n", "4\n"]
    (fix,) = sarif_run(sample_report())["results"][0]["fixes"]
    for edit in reversed(fix["artifactChanges"][0]["replacements"]):
        region = edit["deletedRegion"]
        assert region["startColumn"] == region["endColumn"] == 1
        lines[region["startLine"] - 1 : region["endLine"] - 1] = [edit["insertedContent"]["text"]]
    assert "".join(lines) == "1\ntwo\n3\ninserted\n4\n"


def test_fingerprints_outlast_moved_lines_and_tell_hits_apart():
    finding = sample_report().results[1]
    moved = replace(finding, location=Location(file="other.yaml", line=90))
    (alone,) = sarif_run(Report(results=(finding,)))["results"]
    first, second = sarif_run(Report(results=(moved, finding)))["results"]
    assert alone["partialFingerprints"] == first["partialFingerprints"] != second["partialFingerprints"]


def test_users_text_makes_no_link_or_placeholder():
    text = sarif_run(sample_report("{0} [a](1)"))["results"][0]["message"]["text"]
    assert "{{0}} [a] (1)" in text
