"""What `podplan fix` prints and exits with, and inputs that it cannot write to."""

import json
import shlex

import pytest

import podplan
from conformance.builders import deployment, nodes
from tests.analyses.fix.helpers import beside_a_cache, plan_of, repelling, result_of
from tests.support.cli import invoke
from tests.support.files import to_yaml, write_yaml

DEADLOCK = ("--only", "rollout-deadlock", "--cluster", "nodes=3")
PATCH = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}


def patch_in(plan):
    (patch,) = plan["patches"]
    assert (plan["diff"], plan["written"]) == ("", [])
    assert json.loads(shlex.split(patch["patch"])[-1]) == PATCH
    return patch


def test_without_write_it_prints_a_diff_and_changes_nothing(tmp_path):
    file = write_yaml(tmp_path / "app.yaml", beside_a_cache())
    before = file.read_bytes()
    done = invoke("fix", file)
    assert (done.exit_code, file.read_bytes()) == (0, before)
    added = [line for line in done.stdout.splitlines() if line.startswith("+ ")]
    assert added == ["+        matchLabelKeys: [pod-template-hash]"]
    assert invoke("fix", file).stdout == done.stdout


def test_the_status_says_whether_an_error_is_left(tmp_path):
    fine = invoke("fix", write_yaml(tmp_path / "fine.yaml", deployment("web")))
    hopeless = invoke("fix", write_yaml(tmp_path / "large.yaml", nodes(1), deployment("web", requests={"cpu": "9"})))
    assert (fine.exit_code, hopeless.exit_code, invoke("fix", tmp_path / "none.yaml").exit_code) == (0, 1, 2)
    assert "Nothing to fix" in fine.stdout


def test_with_no_time_nothing_is_written_and_nothing_passes(tmp_path):
    file = write_yaml(tmp_path / "app.yaml", repelling())
    before = file.read_bytes()
    assert invoke("fix", file, "--write", "--budget", "0", *DEADLOCK).exit_code == 3
    assert file.read_bytes() == before


def test_check_gives_replacements_that_make_the_same_edit(tmp_path):
    file = write_yaml(tmp_path / "app.yaml", beside_a_cache())
    (change,) = result_of(podplan.check(file), "rollout-deadlock").fixes[0].replacements
    lines = file.read_text().splitlines(keepends=True)
    lines[change.line - 1 : change.line - 1 + change.delete_lines] = [change.text]
    assert "Fix: Add matchLabelKeys" in invoke("check", file).stdout
    invoke("fix", file, "--write")
    assert file.read_text() == "".join(lines)


def test_standard_input_gets_a_patch():
    assert "piped" in patch_in(plan_of("-", "--write", *DEADLOCK, stdin=to_yaml(repelling())))["editIn"]


def test_what_was_not_written_is_not_passed_off_as_done():
    done = invoke("fix", "-", "--write", *DEADLOCK, stdin=to_yaml(repelling()))
    assert done.exit_code == 1
    assert "Edit Deployment/default/web yourself" in done.stdout


def test_a_chart_gets_a_patch_and_the_name_of_its_template(tmp_path, helm):
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (tmp_path / "templates").mkdir()
    template = write_yaml(tmp_path / "templates" / "web.yaml", repelling())
    assert str(template) in patch_in(plan_of(tmp_path, "--write", *DEADLOCK))["editIn"]
    assert template.read_text() == to_yaml(repelling())


@pytest.fixture
def running(tmp_path):
    """A dump of a cluster in which the repelling workload has a pod on every node."""
    web = repelling()
    template = web["spec"]["template"]
    labels = template["metadata"]["labels"] | {"pod-template-hash": "abc"}

    def owned(kind, name, owner):
        reference = {"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata = {"name": name, "namespace": "default", "uid": name, "labels": labels, "ownerReferences": [reference]}
        return {"apiVersion": "v1" if kind == "Pod" else "apps/v1", "kind": kind, "metadata": metadata}

    web["metadata"]["uid"] = "web"
    replica_set = owned("ReplicaSet", "web-abc", web)
    replica_set["spec"] = web["spec"] | {"template": template | {"metadata": {"labels": labels}}}
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    pods = [
        owned("Pod", f"web-{name}", replica_set) | {"spec": template["spec"] | {"nodeName": name}, "status": ready}
        for name in ("node-1", "node-2", "node-3")
    ]
    return write_yaml(tmp_path / "dump.yaml", nodes(3), web, replica_set, pods)


def test_a_running_workload_gets_a_patch(running):
    before = running.read_bytes()
    patch_in(plan_of("--cluster", running, "--only", "rollout-deadlock", "--write"))
    assert running.read_bytes() == before


def test_the_work_on_running_workloads_has_a_limit_which_time_replaces(running, monkeypatch):
    monkeypatch.setattr("podplan._analyses.fix.budget._FOR_RUNNING_WORKLOADS", 0)
    monkeypatch.setattr("podplan._analyses.fix.budget._FOR_A_GLANCE", 1)
    flags = ("--cluster", running, "--only", "rollout-deadlock")
    assert "budget ran out" in plan_of(*flags)["remaining"][0]["advice"]
    patch_in(plan_of(*flags, "--budget", "600"))


def test_a_manifest_that_updates_a_running_workload_is_edited(running, tmp_path):
    file = write_yaml(tmp_path / "web.yaml", repelling(requests={"cpu": "1"}))
    assert plan_of(file, "--cluster", running, "--only", "rollout-deadlock", "--write")["written"] == [str(file)]
    assert invoke("check", file, "--cluster", running).exit_code == 0
