"""Code scanning refuses a result that has no file, and shows only those in a file of the repository."""

import json
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

from benchmarks.large_cluster import Size, write_snapshot
from conformance.builders import apart_from, deployment, nodes
from tests.reports.test_sarif import assert_valid
from tests.support import gitops
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml
from tests.support.git import change, commit, git, isolate_git
from tests.support.repository import DEADLOCK, THREE_NODES, lay_out, one_per_node

WORKFLOW = ".github/workflows/gate.yml"
CONFIG = {".podplan.yaml": "version: 1\n"}
TWO = [one_per_node("web", 3), one_per_node("api", 3)]


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")
    monkeypatch.delenv("GITHUB_WORKFLOW_REF", raising=False)
    isolate_git(monkeypatch)
    git("init", "--quiet")
    commit({"LICENSE": "text\n", "README.md": "text\n"})


def results(*arguments, stdin=None):
    run = invoke(*arguments, "-o", "sarif", stdin=stdin)
    assert run.exit_code in (0, 1), run.stderr
    found = json.loads(run.stdout)["runs"][0]["results"]
    assert found
    return found


def file_of(place):
    return unquote(place["physicalLocation"]["artifactLocation"]["uri"])


def files(found):
    """The files that the results are in. Every line that they name, also as a related one, must exist."""
    root = Path(git("rev-parse", "--show-toplevel").strip())
    for place in (place for one in found for place in (*one["locations"], *one.get("relatedLocations", ()))):
        lines = (root / file_of(place)).read_bytes().splitlines()
        assert 1 <= place["physicalLocation"]["region"]["endLine"] <= len(lines)
    return {file_of(one["locations"][0]) for one in found}


def checked(*arguments, stdin=None):
    return results("check", *arguments, *THREE_NODES, *DEADLOCK, stdin=stdin)


def test_what_is_piped_in_goes_to_the_config_or_the_workflow_or_the_readme(monkeypatch):
    assert files(checked("-", stdin=to_yaml(TWO))) == {"README.md"}
    commit({WORKFLOW: "on: push\n"})
    monkeypatch.setenv("GITHUB_WORKFLOW_REF", f"team/shop/{WORKFLOW}@refs/heads/a@b")
    assert files(checked("-", stdin=to_yaml(TWO))) == {WORKFLOW}
    commit(CONFIG)
    found = checked("-", stdin=to_yaml(TWO))
    assert files(found) == {".podplan.yaml"}
    assert all("\nFound in <stdin>:" in one["message"]["text"] for one in found)
    assert len({one["partialFingerprints"]["primaryLocationLineHash"] for one in found}) == 2


@pytest.mark.parametrize("command", [("audit",), ("check", "--only=zone-outage", "--budget=0")], ids=["audit", "check"])
def test_a_snapshot_stands_for_itself_unless_only_another_file_is_committed(command):
    write_snapshot(Path("prod.gz"), Size(nodes=6, pods=40, workloads=8))
    arguments = *command, "--cluster=prod.gz"
    assert files(results(*arguments)) == {"prod.gz"}
    change(CONFIG)
    git("add", *CONFIG)
    assert files(results(*arguments)) == {".podplan.yaml"}
    commit({})
    assert files(results(*arguments)) == {"prod.gz"}


def test_a_live_cluster(control_plane):
    plane = control_plane(scheduler=False, controllers=False, kubelets=False)
    for obj in (*nodes(3), deployment("web", 3)):
        plane.api.create(obj)
    log = json.loads(invoke("audit", "--live", "--kubeconfig", plane.kubeconfig, "-o", "sarif").stdout)
    assert files(log["runs"][0]["results"]) == {"README.md"}
    assert_valid(log)


def test_outside_a_repository_a_result_is_at_any_file_or_else_at_the_folder(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert {file_of(one["locations"][0]) for one in checked("-", stdin=to_yaml(TWO))} == {"."}
    lay_out({"k8s/notes": "text\n"})
    assert {file_of(one["locations"][0]) for one in checked("-", stdin=to_yaml(TWO))} == {"k8s/notes"}


def test_paths_are_from_the_repositorys_root_and_through_links(monkeypatch):
    commit({"common/my web.yaml": (EXAMPLES / "rollout-deadlock.yaml").read_text(), "k8s/other": "text\n"})
    Path("k8s/web.yaml").symlink_to("../common/my web.yaml")
    monkeypatch.chdir("k8s")
    (found,) = results("check", "web.yaml", *DEADLOCK)
    assert files([found]) == {"common/my web.yaml"}
    assert found["locations"][0]["physicalLocation"]["region"]["startLine"] > 1
    assert "primaryLocationLineHash" not in found["partialFingerprints"]
    assert found["fixes"][0]["artifactChanges"][0]["artifactLocation"]["uri"] == "common/my%20web.yaml"


def test_a_file_outside_the_repository_gives_way_to_the_config(tmp_path):
    lay_out({tmp_path / "out.yaml": TWO})
    assert {file_of(one["locations"][0]) for one in checked("../out.yaml")} == {(tmp_path / "out.yaml").as_uri()}
    commit(CONFIG)
    assert files(checked("../out.yaml")) == {".podplan.yaml"}


def test_a_chart_and_its_archive(helm):
    commit(gitops.chart(replicas=3))
    subprocess.run([helm, "package", "charts/web", "--destination=a#b"], check=True, capture_output=True)
    assert files(checked("charts/web")) == {"charts/web/Chart.yaml"}
    assert files(checked("a#b/web-1.0.0.tgz")) == {"a#b/web-1.0.0.tgz"}


def test_what_flux_renders_from_folders_that_have_no_kustomization(helm, kustomize):
    flux = {"clusters/prod/apps.yaml": gitops.kustomization("apps", "./apps", targetNamespace="shop")}
    apps = {"apps/plain/web.yaml": gitops.web(), "apps/release.yaml": gitops.helm_release("shop")}
    commit(gitops.chart(replicas=3) | flux | apps)
    found = checked("clusters/prod")
    assert len(found) == 2
    assert files(found) == {"apps/plain/web.yaml", "apps/release.yaml"}


def test_environments_that_share_a_line_are_told_apart():
    environments = [{"name": name, "paths": ["web.yaml"], "namespace": name} for name in ("prod", "stage")]
    web = one_per_node("web", 3)
    web["metadata"].pop("namespace", None)
    commit({"web.yaml": web, ".podplan.yaml": {"version": 1, "environments": environments}})
    found = checked()
    assert files(found) == {"web.yaml"}
    assert len({one["partialFingerprints"]["primaryLocationLineHash"] for one in found}) == 2


@pytest.mark.parametrize("now", ["web.yaml", "moved.yaml"])
def test_the_lines_of_a_plans_base_are_not_taken_for_todays(now):
    commit({"web.yaml": "#\n" * 99 + to_yaml(deployment("web", 3, affinity=apart_from("web")))})
    change({"web.yaml": None} | {now: deployment("web", 3)})
    found = results("plan", "--base=HEAD", *THREE_NODES, *DEADLOCK)
    assert files(found) == {now}
    (related,) = (one for one in found[0]["relatedLocations"] if "web.yaml (base):1" in one["message"]["text"])
    assert file_of(related) == now
