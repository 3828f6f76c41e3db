import json

import pytest

from conformance.builders import deployment, spread
from podplan._kube.ownership import Ownership
from podplan._reports.gate.baseline import apply_baseline, updated
from podplan._results import Report, Result
from tests.reports.gate.helpers import SAMPLES, audit, refusal, unspread
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml, write_yaml

GATE = ("--strict", "--baseline", "baseline.json")
KNOWN = "in the baseline"


def stored(project):
    findings = json.loads((project / "baseline.json").read_text())["findings"]
    return [(entry["workload"].rpartition("/")[2], entry["rule"]) for entry in findings]


def test_only_new_findings_fail_wherever_the_old_ones_move(project):
    write_yaml(project / "a.yaml", unspread("web"))
    assert audit("a.yaml", "--strict") == (1, {"web": None})
    assert audit("a.yaml", *GATE, "--update-baseline") == (0, {"web": KNOWN})
    (project / "b.yaml").write_text("# moved\n" * 9 + to_yaml(deployment("web", 5)))
    assert audit("b.yaml", *GATE) == (0, {"web": KNOWN})
    write_yaml(project / "b.yaml", unspread("api"), unspread("web"))
    assert audit("b.yaml", *GATE) == (1, {"api": None, "web": KNOWN})


def test_check_and_audit_share_a_baseline(project):
    deadlock = EXAMPLES / "rollout-deadlock.yaml"
    write_yaml(project / "a.yaml", unspread("web"))
    assert invoke("check", deadlock).exit_code == 1
    invoke("check", deadlock, *GATE, "--update-baseline")
    audit("a.yaml", *GATE, "--update-baseline")
    assert {("checkout", "rollout-deadlock"), ("web", "no-spread")} <= set(stored(project))
    assert invoke("check", deadlock, *GATE).exit_code == 0


def test_the_baseline_may_lie_in_the_folder_that_is_read(project):
    write_yaml(project / "a.yaml", unspread("web"))
    audit(".", *GATE, "--update-baseline")
    (project / ".podplan.yaml").write_text("version: 1\n")
    assert audit(".", *GATE) == (0, {"web": KNOWN})


def test_another_hit_of_the_same_rule_is_new(project):
    def status(*flags, **slips):
        write_yaml(project / "a.yaml", deployment("web", topologySpreadConstraints=[spread("web", **slips)]))
        return audit("a.yaml", *GATE, *flags)[0]

    assert status("--update-baseline", minDomain=2) == status(minDomain=3) == 0
    assert status(minDomain=2, nodeTaintPolicy="Honor") == status(nodeTaintPolicy="Honor") == 1


def report_of(verdict, level="error"):
    return Report(results=(Result(workload="w", rule="drain-blocked", level=level, verdict=verdict, message=""),))


@pytest.mark.parametrize(
    ("then", "now", "accepted"),
    [
        (["possible"], ["possible"], True),
        (["always"], ["possible"], True),
        (["possible"], ["always"], False),
        (["unguarded"], ["possible"], False),
        (["always", "warning"], ["always", "error"], False),
        (["always", "error"], ["always", "warning"], True),
        (["always"], ["unknown"], True),
        (["possible"], ["unknown"], False),
        (["unknown"], ["possible"], False),
        (["always"], ["never"], False),
    ],
)
def test_a_worse_finding_is_new(then, now, accepted):
    entries = updated([], report_of(*then), ["drain-blocked"], [])
    (result,) = apply_baseline(report_of(*now), entries, Ownership(())).results
    assert (result.suppressed == KNOWN) == accepted


def test_an_update_keeps_what_is_undecided():
    entries = updated([], report_of("possible"), ["drain-blocked"], [])
    assert updated(entries, report_of("unknown"), ["drain-blocked"], []) == entries
    assert updated(entries, report_of("never"), ["drain-blocked"], []) == []


def test_an_update_drops_what_was_fixed_and_keeps_what_was_not_asked(project):
    (project / "baseline.json").write_bytes((SAMPLES / "baseline-1.json").read_bytes())
    write_yaml(project / "a.yaml", deployment("web", 1), unspread("api"))
    audit("a.yaml", *GATE, "--update-baseline", "--workload", "Deployment/default/api")
    assert stored(project)[:2] == [("api", "no-spread"), ("web", "no-spread")]
    audit("a.yaml", *GATE, "--update-baseline", "--only", "no-spread")
    assert stored(project) == [("api", "no-spread"), ("web", "rollout-deadlock"), ("web", "unknown-field")]


def test_what_was_not_checked_can_be_accepted(project):
    write_yaml(project / "a.yaml", deployment("web", schedulerName="other"))
    assert audit("a.yaml", "--strict")[0] == 1
    audit("a.yaml", *GATE, "--update-baseline")
    assert audit("a.yaml", *GATE)[0] == 0


def test_a_version_1_file_still_opens(project):
    workload = unspread("web")
    workload["spec"]["affinity"] = {}
    write_yaml(project / "a.yaml", workload)
    assert audit("a.yaml", "--strict", "--baseline", SAMPLES / "baseline-1.json") == (0, {"web": KNOWN})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"podplanBaseline": 2, "other": 1}', "has format 2, and this podplan reads up to 1"),
        ('{"podplanBaseline": 1,\n"findings": [{"rule": "x"}]}', "baseline.json:2: findings[0]: missing required"),
        (to_yaml(deployment("web")), "not a podplan baseline"),
        ('{"podplanBaseline": 1, "findings": [', "baseline.json:"),
    ],
)
def test_a_file_that_it_cannot_read_is_refused_and_left_alone(project, text, words):
    write_yaml(project / "a.yaml", unspread("web"))
    (project / "baseline.json").write_text(text)
    assert words in refusal("audit", "a.yaml", *GATE, "--update-baseline")
    assert (project / "baseline.json").read_text() == text


def test_a_missing_baseline_is_refused(project):
    assert "--update-baseline creates it" in refusal("audit", "a.yaml", *GATE)
    assert "needs --baseline" in refusal("audit", "a.yaml", "--update-baseline")
