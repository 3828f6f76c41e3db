import json

import pytest

import podplan
from conformance.builders import deployment, node
from tests.reports.gate.helpers import audit, refusal, unspread
from tests.support.cli import invoke
from tests.support.files import write_yaml


def test_an_annotation_waives_one_rule_for_one_workload(project):
    in_template = unspread("chart")
    in_template["spec"]["template"]["metadata"]["annotations"] = {"podplan.io/waive-no-spread": "small"}
    waived = [unspread("web", **{"no-spread": "a cache"}), in_template]
    write_yaml(project / "a.yaml", waived)
    assert audit("a.yaml", "--strict") == (0, {"web": "waived: a cache", "chart": "waived: small"})
    assert podplan.audit("a.yaml").results[0].suppressed == "waived: a cache"
    write_yaml(project / "a.yaml", waived, unspread("api", **{"one-zone": "another rule"}))
    assert audit("a.yaml", "--strict")[0] == 1


@pytest.mark.parametrize(
    ("annotation", "words"), [({"no-spread": " "}, "needs a reason"), ({"nospread": "x"}, "did you mean no-spread?")]
)
def test_a_faulty_annotation_is_bad_input_in_a_manifest_and_waives_nothing_in_a_cluster(project, annotation, words):
    path = write_yaml(project / "a.yaml", unspread("web", **annotation), node("node-1"))
    line = next(number for number, text in enumerate(path.read_text().splitlines(), 1) if "waive-" in text)
    message = refusal("audit", "a.yaml")
    assert f"a.yaml:{line}" in message
    assert words in message
    assert audit("--cluster", "a.yaml", "--only", "no-spread") == (0, {"web": None})


def test_taking_the_annotation_out_of_the_manifest_ends_the_waiver(project):
    write_yaml(project / "cluster.yaml", node("node-1"), unspread("web", **{"no-spread": "for now"}))
    write_yaml(project / "a.yaml", unspread("web"))
    assert audit("a.yaml", "--cluster", "cluster.yaml", "--only", "no-spread") == (0, {"web": None})


def test_a_waived_gap_is_still_told(project):
    workload = deployment("web", schedulerName="other")
    workload["metadata"]["annotations"] = {"podplan.io/waive-not-checked": "has its own scheduler"}
    done = invoke("audit", write_yaml(project / "a.yaml", workload), "--strict", "-o", "json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["notChecked"]) == (0, [])
    assert "Deployment/default/web was not checked (waived: has its own scheduler)" in report["assumptions"][-1]
