"""Starting and stopping `podplan sandbox`."""

import json
import signal
import stat
import sys
from pathlib import Path

import pytest

from benchmarks.large_cluster import Size, write_snapshot
from conformance.plane.client import wait_for
from conformance.plane.sandbox import Sandbox
from tests.servers.sandbox.api.samples import APPS, CORE, config_map, pod, widget, widget_definition, workload
from tests.sources.operators.resources import cnpg


def names(sandbox, path):
    return [item["metadata"]["name"] for item in sandbox.api.items(path)]


def manifest(folder, *objects):
    (folder / "input.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    return folder / "input.yaml"


@pytest.mark.parametrize(("arguments", "nodes"), [((), 3), (("--empty",), 0), (("--cluster", "zones=2,nodes=5"), 5)])
def test_the_nodes_that_it_starts_with(arguments, nodes):
    with Sandbox(*arguments) as sandbox:
        assert len(names(sandbox, "/api/v1/nodes")) == nodes
        assert sandbox.url.startswith("https://127.0.0.1:")
        assert stat.S_IMODE(sandbox.kubeconfig.stat().st_mode) == 0o600


def test_paths_are_applied_as_kubectl_would(tmp_path, kubectl):
    in_shop = workload("web") | {"metadata": {"name": "web", "namespace": "shop"}}
    file = manifest(tmp_path, widget("a"), in_shop, config_map("settings", a="b"), widget_definition())
    (tmp_path / "gadget.json").write_text(json.dumps(widget("g") | {"kind": "Gadget"}))
    with Sandbox(tmp_path) as sandbox:
        assert "gadget.json:1: skipped: the input has no CustomResourceDefinition for Gadget" in sandbox.output()
        done = sandbox.kubectl("apply", "-f", str(file))
        assert [line.split()[-1] for line in done.stdout.splitlines()] == ["unchanged"] * 4
        assert done.stderr == ""


def test_no_operator_runs(tmp_path):
    with Sandbox(manifest(tmp_path, cnpg(1))) as sandbox:
        assert "no CustomResourceDefinition for Cluster" in sandbox.output()
        assert sandbox.api.items("/apis/apps/v1/statefulsets") == []


def test_a_snapshot_stays_as_it_was(tmp_path):
    write_snapshot(tmp_path / "cluster.gz", Size(nodes=6, pods=40, workloads=8))
    with Sandbox("--cluster", tmp_path / "cluster.gz") as sandbox:
        before = {one["metadata"]["uid"]: one["spec"]["nodeName"] for one in sandbox.api.items("/api/v1/pods")}
        sandbox.api.create(pod("late"))
        wait_for(lambda: sandbox.api.get(f"{CORE}/pods/late")["status"]["phase"] == "Running")
        pods = [one for one in sandbox.api.items("/api/v1/pods") if one["metadata"]["name"] != "late"]
        assert len(before) >= 30
        assert {one["metadata"]["uid"]: one["spec"].get("nodeName") for one in pods} == before
        assert not any("deletionTimestamp" in one["metadata"] for one in pods)


def test_a_manifest_updates_what_runs_in_a_snapshot(run_podplan, tmp_path):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data", "annotations": {"team": "a"}}, "spec": claim}]
    database = workload("db", "StatefulSet", serviceName="db", volumeClaimTemplates=claims)
    with Sandbox(manifest(tmp_path, database | {"spec": database["spec"] | {"replicas": 2}})) as first:
        wait_for(lambda: first.api.get(f"{APPS}/statefulsets/db")["status"].get("readyReplicas") == 2)
        assert run_podplan("snapshot", "--kubeconfig", first.kubeconfig, "-f", tmp_path / "saved.gz").returncode == 0
    database["spec"]["template"]["spec"]["containers"] = [{"name": "web", "image": "new"}]
    with Sandbox("--cluster", tmp_path / "saved.gz", manifest(tmp_path, database)) as second:

        def images():
            return [one["spec"]["containers"][0]["image"] for one in second.api.items(f"{CORE}/pods")]

        wait_for(lambda: images() == ["new", "new"], "the rollout")
        assert names(second, f"{CORE}/persistentvolumeclaims") == ["data-db-0", "data-db-1"]


def test_an_object_that_the_api_refuses_is_bad_input(run_podplan, tmp_path):
    file = manifest(tmp_path, config_map("fine"), config_map("Not_A_Name"))
    done = run_podplan("sandbox", file, "--", "true")
    assert done.returncode == 2
    assert f'{file}:3: ConfigMap "Not_A_Name" is invalid' in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_and_takes_the_kubeconfig_away(number):
    with Sandbox() as sandbox:
        watch = sandbox.api.watch("/api/v1/nodes")
        next(watch)
        sandbox.process.send_signal(number)
        assert sandbox.process.wait(60) == 0
        assert not sandbox.kubeconfig.exists()
        assert "Traceback" not in sandbox.output()
        watch.close()


def test_a_command_runs_against_it_and_gives_the_exit_status(run_podplan, kubectl):
    done = run_podplan("sandbox", "--", "sh", "-c", 'echo "$KUBECONFIG"; kubectl get nodes -o name; exit 7')
    kubeconfig, *nodes = done.stdout.splitlines()
    assert (done.returncode, len(nodes)) == (7, 3)
    assert not Path(kubeconfig).parent.exists()


def test_a_bare_double_dash_starts_the_shell(run_podplan):
    done = run_podplan(
        "sandbox", "--", stdin='echo "$PODPLAN_PAGE/$HELM_KUBECONTEXT"', env={"SHELL": "sh", "HELM_KUBECONTEXT": "x"}
    )
    assert done.stdout.startswith("http://127.0.0.1:")
    assert done.stdout.endswith("/\n")


def test_a_signal_is_passed_on_to_the_command():
    with Sandbox("--", sys.executable, "-c", "import time; print('waiting', flush=True); time.sleep(100)") as sandbox:
        wait_for(lambda: "waiting" in sandbox.output())
        sandbox.process.terminate()
        assert sandbox.process.wait(60) == 128 + signal.SIGTERM


def test_a_missing_command_is_named(run_podplan):
    done = run_podplan("sandbox", "--", "no-such-program")
    assert done.returncode == 2
    assert "error: no-such-program: cannot run it" in done.stderr


@pytest.mark.parametrize("content", ["apiVersion: v1\nkind: Config\nclusters: []\n", "notes", "\x00{["])
def test_it_never_overwrites_a_file_that_it_did_not_write(run_podplan, tmp_path, content):
    (tmp_path / "config").write_text(content)
    done = run_podplan("sandbox", "--kubeconfig", tmp_path / "config", "--", "true")
    assert (done.returncode, (tmp_path / "config").read_text()) == (2, content)
    assert "will not overwrite it" in done.stderr


def test_it_takes_over_its_own_kubeconfig_until_another_cluster_is_added(run_podplan, tmp_path, kubectl):
    with Sandbox("--empty") as sandbox:
        sandbox.kubectl("config", "set-context", "--current", "--namespace=shop")
        (tmp_path / "own").write_text(sandbox.kubeconfig.read_text())
        sandbox.kubectl("config", "set-cluster", "other")
        (tmp_path / "shared").write_text(sandbox.kubeconfig.read_text())
        sandbox.process.terminate()
        sandbox.process.wait(60)
        assert sandbox.kubeconfig.exists()
    statuses = [
        run_podplan("sandbox", "--kubeconfig", tmp_path / name, "--", "true").returncode for name in ("own", "shared")
    ]
    assert statuses == [0, 2]
