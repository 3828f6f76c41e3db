"""`--live` on a running cluster: each prediction is made first, and then put to the real control plane."""

import gzip
import json
import os
import re
import subprocess
import sysconfig
from collections import Counter

import pytest
import yaml

from conformance.builders import (
    HOSTNAME,
    REQUIRED,
    apart_from,
    beside,
    claim_spec,
    daemon_set,
    deployment,
    disruption_budget,
    node,
    nodes,
    pod,
    resource,
    rolling,
    selector,
    spread,
    stateful_set,
)
from conformance.plane.client import object_path, wait_for
from tests.sources.live.helpers import (
    LOCAL_CLASS,
    ONLY_ERRORS,
    PODS,
    RBAC,
    ROOT,
    SECRET,
    account_token,
    clear,
    create,
    local_volume,
    pods_of,
    scheduled_condition,
    wait_for_pods,
)
from tests.support.cli import invoke
from tests.support.files import to_yaml, write_yaml

pytestmark = pytest.mark.xdist_group("live-checking")

DUMPED = re.search(r"kubectl get (\S+) -A", (ROOT / "docs/live.md").read_text())[1]
TOO_MUCH = {"cpu": "5"}
OVER_HALF = {"cpu": "3"}


@pytest.fixture(scope="module")
def shared_plane(module_control_plane):
    plane = module_control_plane(api_server_flags=[RBAC])
    create(plane, resource("v1", "Namespace", "other"), LOCAL_CLASS)
    return plane


@pytest.fixture
def plane(shared_plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(shared_plane.kubeconfig))
    yield shared_plane
    shared_plane.kubelets.can_start = lambda pod: True
    shared_plane.kubelets.dead_nodes.clear()
    clear(shared_plane, "default", "other")


@pytest.fixture
def check(tmp_path):
    """Gives the report of `check --live` on the error rules, with its results also by workload name and rule."""

    def run(*manifests, flags=("--live",)):
        paths = [write_yaml(tmp_path / "new.yaml", *manifests)] if manifests else []
        done = invoke("check", *paths, *flags, *ONLY_ERRORS, "-o", "json")
        assert done.exit_code != 2, done.stderr
        report = json.loads(done.stdout)
        return report | {(each["workload"].split("/")[2], each["rule"]): each for each in report["results"]}

    return run


@pytest.fixture
def rollout(plane, check):
    """Asserts that an update is predicted to finish or not, and that the cluster agrees."""

    def run(manifest, finishes, meanwhile=lambda: None):
        name = manifest["metadata"]["name"]
        result = check(manifest)[name, "rollout-deadlock"]
        assert result["verdict"] in (("never", "unguarded") if finishes else ("always",)), result
        apply(plane, manifest)
        meanwhile()
        if finishes:
            wait_for_rollout(plane, manifest)
        else:
            wait_for(lambda: result["schedulerMessage"] in refusals(plane, name), result["schedulerMessage"])
        return result

    return run


def apply(plane, *manifests):
    plane.kubectl("apply", "--validate=false", "-f", "-", stdin=to_yaml(*manifests))


def wait_for_rollout(plane, manifest):
    metadata = manifest["metadata"]
    plane.kubectl("rollout", "status", f"{manifest['kind']}/{metadata['name']}", "-n", metadata["namespace"])


def deploy(plane, *manifests):
    for manifest in manifests:
        apply(plane, manifest)
        wait_for_rollout(plane, manifest)


def refusals(plane, app):
    return [scheduled_condition(each).get("message") for each in pods_of(plane, app)]


def with_env(manifest, value):
    """A change that a snapshot cannot see, since it keeps no environment."""
    changed = json.loads(json.dumps(manifest))
    changed["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "SETTING", "value": value}]
    return changed


def web(**spread_fields):
    rules = [spread("web", HOSTNAME, **spread_fields)]
    return deployment("web", 2, affinity=beside("cache"), topologySpreadConstraints=rules)


def deploy_the_deadlock(plane):
    create(plane, nodes(3))
    deploy(plane, deployment("cache", 2, topologySpreadConstraints=[spread("cache", HOSTNAME)]), web())


def database(replicas=2, **spec):
    claims = [{"metadata": {"name": "data"}, "spec": claim_spec("local")}]
    return stateful_set("db", replicas, fields={"volumeClaimTemplates": claims}, **spec)


def verdicts(report):
    return {key: result["verdict"] for key, result in report.items() if isinstance(key, tuple)}


def test_a_deadlock_is_predicted_explained_and_fixed(plane, check, rollout):
    deploy_the_deadlock(plane)
    predicted = check()["web", "rollout-deadlock"]
    assert predicted["verdict"] == "always"

    plane.kubectl("rollout", "restart", "deployment/web")
    (stuck,) = wait_for_pods(plane, "web", 2, pending=1)
    message = scheduled_condition(stuck)["message"]
    assert predicted["schedulerMessage"] == message
    explained = invoke("explain", "--live", "--pod", f"default/{stuck['metadata']['name']}", "-o", "json")
    assert (explained.exit_code, json.loads(explained.stdout)["message"]) == (1, message)
    assert check()["web", "rollout-deadlock"]["verdict"] == "always"

    assert rollout(web(matchLabelKeys=["pod-template-hash"]), finishes=True)["verdict"] == "never"
    wait_for_pods(plane, "web", 2)
    assert check()["web", "rollout-deadlock"]["verdict"] == "never"


def test_the_fix_that_podplan_writes_frees_a_rollout_that_only_changed_the_environment(plane, rollout, tmp_path):
    deploy_the_deadlock(plane)
    rollout(with_env(web(), "new"), finishes=False)
    path = write_yaml(tmp_path / "web.yaml", with_env(web(), "new"))
    done = invoke("fix", path, "--live", "--only", "rollout-deadlock", "--write")
    assert done.exit_code == 0, done.output
    rollout(yaml.safe_load(path.read_text()), finishes=True)


def test_size_reads_a_live_cluster_as_it_reads_a_snapshot(plane, snapshot):
    create(plane, nodes(3))
    deploy(plane, deployment("web", 3, affinity=apart_from("web")))
    live, saved = (invoke("size", *source, "-o", "json") for source in (["--live"], ["--cluster", snapshot().path]))
    needed = {each["goal"]: each["nodes"] for each in json.loads(live.stdout)["goals"]}
    assert (needed["deploy"], needed["roll out"]) == (3, 4)
    assert saved.stdout == live.stdout


def test_a_snapshot_and_kubectls_output_give_what_live_gives(plane, check, snapshot, tmp_path):
    deploy_the_deadlock(plane)
    create(plane, local_volume("node-1"), local_volume("node-2"), disruption_budget("cache", minAvailable=2))
    deploy(plane, database(), daemon_set("agent"))
    plane.kubectl("rollout", "restart", "deployment/web")
    (stuck,) = wait_for_pods(plane, "web", 2, pending=1)
    taken = snapshot().path
    fixed = write_yaml(tmp_path / "fixed.yaml", web(matchLabelKeys=["pod-template-hash"]))
    for command in (
        ["check", *ONLY_ERRORS],
        ["check", fixed],
        ["audit"],
        ["simulate", "--do", "drain node-3"],
        ["explain", "--pod", f"default/{stuck['metadata']['name']}"],
    ):
        live, saved = (invoke(*command, *source, "-o", "json") for source in (["--live"], ["--cluster", taken]))
        assert live.exit_code in (0, 1), live.stderr
        assert (saved.exit_code, saved.stdout) == (live.exit_code, live.stdout)
    expected = verdicts(check())
    assert {name for name, _ in expected} == {"web", "cache", "db", "agent"}
    for form in ("json", "yaml"):
        dump = tmp_path / f"dump.{form}"
        dump.write_text(plane.kubectl("get", DUMPED, "-A", "-o", form).stdout)
        assert verdicts(check(flags=["--cluster", dump])) == expected
    assert invoke("audit", "--cluster", dump).stderr == ""


def test_a_snapshot_holds_no_secret(plane, snapshot):
    workloads = [deployment("web"), database(1), daemon_set("agent")]
    create(plane, node("node-1"), local_volume("node-1"), resource("v1", "Secret", "key", stringData={"key": SECRET}))
    for manifest in workloads:
        template = manifest["spec"]["template"]
        probe = {"httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": SECRET}]}}
        planted = {"env": [{"name": "KEY", "value": SECRET}], "command": [SECRET], "args": [SECRET]}
        template["spec"]["containers"][0] |= planted | {"livenessProbe": probe}
        template["spec"]["initContainers"] = [{"name": "first", "image": "registry.example/first:1", **planted}]
        template["spec"]["volumes"] = [{"name": "keys", "csi": {"driver": "a.b", "volumeAttributes": {"key": SECRET}}}]
        for holder in (manifest, template, *manifest["spec"].get("volumeClaimTemplates", ())):
            holder["metadata"]["annotations"] = {"example.com/key": SECRET}
    deploy(plane, *workloads)
    plane.kubectl("annotate", "node/node-1", f"example.com/key={SECRET}")
    noted = {"status": {"conditions": [{"type": "example.com/gate", "status": "False", "message": SECRET}]}}
    for name in plane.kubectl("get", "pods", "-o", "name").stdout.split():
        plane.kubectl("patch", name, "--subresource=status", "-p", json.dumps(noted))
    assert plane.kubectl("get", DUMPED, "-A", "-o", "json").stdout.count(SECRET) > 50
    taken = snapshot()
    assert len(taken.names["Pod"]) == 3
    assert SECRET not in taken.text
    assert "last-applied" not in taken.text


def test_the_running_pods_keep_their_old_rules(plane, rollout):
    """Dropping the anti-affinity does not help: the old pods still have theirs."""
    create(plane, nodes(2))
    deploy(plane, deployment("web", 2, affinity=apart_from("web")))
    result = rollout(deployment("web", 2), finishes=False)
    assert "existing pods anti-affinity" in result["schedulerMessage"]


def test_a_rollout_under_way_is_not_taken_for_a_stuck_one(plane, check, rollout):
    manifest = deployment("web", 2, affinity=apart_from("web"))
    create(plane, nodes(3))
    deploy(plane, manifest)
    plane.kubelets.can_start = lambda pod: False
    apply(plane, with_env(manifest, "second"))
    wait_for(lambda: sum("nodeName" in each["spec"] for each in pods_of(plane, "web")) == 3, "the surge pod")
    report = verdicts(check())
    assert (report["web", "unschedulable"], report["web", "rollout-deadlock"]) == ("never", "never")
    rollout(with_env(manifest, "third"), True, lambda: setattr(plane.kubelets, "can_start", lambda pod: True))


def test_other_tenants_take_the_room(plane, rollout):
    manifest = deployment("web", 1, requests=OVER_HALF)
    create(plane, nodes(2), pod("tenant", namespace="other", nodeName="node-2", requests=OVER_HALF))
    deploy(plane, manifest)
    assert "2 Insufficient cpu" in rollout(with_env(manifest, "new"), finishes=False)["schedulerMessage"]
    rollout(deployment("web", 1, requests=OVER_HALF, strategy=rolling(0, 1)), finishes=True)


def test_another_tenants_anti_affinity_reaches_across_namespaces(plane, rollout):
    term = {"topologyKey": HOSTNAME, "labelSelector": selector("web"), "namespaceSelector": {}}
    tenant = pod("tenant", namespace="other", nodeName="node-2", affinity={"podAntiAffinity": {REQUIRED: [term]}})
    manifest = deployment("web", 1, requests=OVER_HALF)
    create(plane, nodes(2), tenant)
    deploy(plane, manifest)
    rollout(with_env(manifest, "new"), finishes=False)


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_finished_pod_takes_no_room(plane, rollout, phase):
    manifest = deployment("web", 1, requests=OVER_HALF)
    create(plane, nodes(2), pod("done", nodeName="node-2", requests=OVER_HALF, restartPolicy="Never"))
    wait_for_pods(plane, "done", 1)
    deploy(plane, manifest)
    plane.api.patch(f"{PODS}/done/status", {"status": {"phase": phase}})
    rollout(with_env(manifest, "new"), finishes=True)


def test_an_evicted_pod_is_no_replica(plane, check):
    create(plane, nodes(3))
    deploy(plane, deployment("web", 2, affinity=apart_from("web")))
    plane.api.patch(f"{object_path(pods_of(plane, 'web')[0])}/status", {"status": {"phase": "Failed"}})
    wait_for(lambda: [each["status"]["phase"] for each in pods_of(plane, "web")].count("Running") == 2, "a replacement")
    running = Counter(each["spec"]["nodeName"] for each in pods_of(plane, "web") if each["status"]["phase"] != "Failed")
    (outcome,) = json.loads(invoke("simulate", "--live", "-o", "json").stdout)["outcomes"]
    assert outcome["placement"] == {"Deployment/default/web": running}
    assert check()["web", "rollout-deadlock"]["verdict"] == "never"


def test_a_terminating_pod_holds_its_room_but_only_for_now(plane, rollout):
    manifest = deployment("web", 1, requests=OVER_HALF)
    leaving = pod("leaving", nodeName="node-2", requests=OVER_HALF)
    leaving["metadata"]["finalizers"] = ["example.com/wait"]
    create(plane, nodes(2), leaving)
    deploy(plane, manifest)
    plane.api.delete(f"{PODS}/leaving")

    def explain_then_let_it_go():
        (waiting,) = wait_for_pods(plane, "web", 1, pending=1)
        explained = invoke("explain", "--live", "--pod", f"default/{waiting['metadata']['name']}", "-o", "json")
        plane.api.patch(f"{PODS}/leaving", {"metadata": {"finalizers": None}})
        assert json.loads(explained.stdout)["message"] == scheduled_condition(waiting)["message"]

    rollout(with_env(manifest, "new"), True, explain_then_let_it_go)


def test_an_update_without_replicas_keeps_the_running_number(plane, rollout):
    manifest = deployment("web", None, affinity=apart_from("web"))
    create(plane, nodes(3))
    deploy(plane, manifest)
    plane.kubectl("scale", "deployment/web", "--replicas=3")
    wait_for_pods(plane, "web", 3)
    rollout(with_env(manifest, "new"), finishes=False)


def test_running_pods_count_against_the_quota(plane, check):
    quota = resource("v1", "ResourceQuota", "pods", "other", spec={"hard": {"pods": "3"}})
    manifest = deployment("web", 2, namespace="other")
    create(plane, nodes(2), quota)
    wait_for(lambda: plane.api.get(object_path(quota))["status"].get("used"), "the quota to count")
    deploy(plane, manifest)
    assert check()["web", "rollout-deadlock"]["verdict"] in ("never", "unguarded")
    create(plane, pod("tenant", namespace="other"))
    assert check()["web", "rollout-deadlock"]["verdict"] == "always"
    apply(plane, with_env(manifest, "new"))
    wait_for(lambda: "exceeded quota" in json.dumps(plane.api.get(object_path(manifest))["status"]), "the refusal")


def test_a_stateful_sets_pod_on_a_dead_node_never_ends(plane, check):
    """No kubelet confirms its deletion, so its replacement, which has the same name, is never made."""
    create(plane, nodes(2))
    deploy(plane, stateful_set("db", 1))
    dead = plane.api.get(f"{PODS}/db-0")["spec"]["nodeName"]
    plane.kubelets.dead_nodes.add(dead)
    plane.api.patch(
        f"/api/v1/nodes/{dead}/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    )
    plane.kubectl("taint", "node", dead, "node.kubernetes.io/unreachable:NoExecute", "--overwrite")
    plane.api.delete(f"{PODS}/db-0", grace_seconds=30)
    assert check()["db", "unschedulable"]["verdict"] == "always"
    plane.api.delete(f"{PODS}/db-0")
    wait_for_pods(plane, "db", 1)
    assert check()["db", "unschedulable"]["verdict"] == "never"


def test_a_stateful_set_is_tied_to_its_real_volumes(plane, check, rollout):
    create(plane, nodes(3), local_volume("node-1"), local_volume("node-2"))
    deploy(plane, database())
    assert check()["db", "drain-blocked"]["verdict"] == "never"
    assert check(database(3))["db", "rollout-deadlock"]["verdict"] == "always"
    rollout(with_env(database(), "second"), finishes=True)
    plane.kubectl("cordon", plane.api.get(f"{PODS}/db-1")["spec"]["nodeName"])
    assert "PersistentVolume's node affinity" in rollout(with_env(database(), "third"), False)["schedulerMessage"]


@pytest.mark.parametrize(("policy", "recovers"), [("OrderedReady", False), ("Parallel", True)])
def test_a_stuck_stateful_set_recovers_only_if_it_is_parallel(plane, check, rollout, policy, recovers):
    fields = {"podManagementPolicy": policy}
    create(plane, nodes(2))
    deploy(plane, stateful_set("db", 2, fields=fields))
    rollout(stateful_set("db", 2, fields=fields, requests=TOO_MUCH), finishes=False)
    assert check()["db", "rollout-deadlock"]["verdict"] == "always"
    mended = stateful_set("db", 2, fields=fields, requests={"cpu": "1"})
    rollout(mended, finishes=recovers)

    def observed():
        running = plane.api.get(object_path(mended))
        return running["status"]["observedGeneration"] == running["metadata"]["generation"]

    wait_for(observed, "the controller to see the update")
    wait_for_pods(plane, "db", 2 if recovers else 1, pending=0 if recovers else 1)


def test_a_daemon_set_that_surges_onto_its_own_port(plane, check, rollout):
    surging = daemon_set("agent", strategy=rolling(1, 0), host_port=9100)
    create(plane, nodes(3))
    deploy(plane, surging)
    assert check()["agent", "rollout-deadlock"]["verdict"] == "always"
    rollout(with_env(surging, "second"), finishes=False)
    assert check()["agent", "rollout-deadlock"]["verdict"] == "always"
    rollout(with_env(daemon_set("agent", strategy=rolling(0, 1), host_port=9100), "third"), finishes=True)


def test_a_daemon_set_that_outgrows_one_node(plane, rollout):
    create(plane, nodes(2), pod("tenant", namespace="other", nodeName="node-2", requests=OVER_HALF))
    deploy(plane, daemon_set("agent"))
    rollout(daemon_set("agent", requests={"cpu": "2"}), finishes=False)
    rollout(daemon_set("agent", requests={"cpu": "1"}), finishes=True)


def test_a_namespace_limits_what_is_checked_but_not_what_takes_room(plane, check):
    create(plane, nodes(2))
    deploy(plane, deployment("web", requests=OVER_HALF), deployment("shop", namespace="other", requests=OVER_HALF))
    assert {name for name, _ in verdicts(check())} == {"web", "shop"}
    limited = verdicts(check(flags=["--live", "-n", "other"]))
    assert {name for name, _ in limited} == {"shop"}
    assert limited["shop", "rollout-deadlock"] == "always"


@pytest.mark.parametrize(
    ("field", "value", "refused"),
    [
        ("selector", {"matchLabels": {"tier": "data"}}, True),
        ("podManagementPolicy", "Parallel", True),
        ("volumeClaimTemplates", [{"metadata": {"name": "data"}, "spec": claim_spec("local", size="2Gi")}], True),
        ("volumeClaimTemplates", [{"metadata": {"name": "data"}, "spec": claim_spec("other")}], True),
        ("volumeClaimTemplates", [{"metadata": {"name": "data"}, "spec": claim_spec("local", size="1024Mi")}], False),
        ("minReadySeconds", 5, False),
    ],
)
def test_an_update_is_refused_if_the_api_server_refuses_it(plane, tmp_path, field, value, refused):
    manifest = database(0, labels={"tier": "data"})
    create(plane, nodes(1))
    apply(plane, manifest)
    manifest["spec"][field] = value
    path = write_yaml(tmp_path / "db.yaml", manifest)
    run = invoke("check", path, "--live")
    assert (run.exit_code, f"spec.{field}: field is immutable" in run.stderr) == (2 if refused else 0, refused)
    assert bool(plane.kubectl("apply", "--validate=false", "-f", str(path), check=False).returncode) == refused


def test_live_assumes_no_missing_object(plane, check):
    create(plane, nodes(2))
    assert check(deployment("web", priorityClassName="absent"))["web", "unschedulable"]["verdict"] == "always"
    newcomer = deployment("web", namespace="new")
    assert check(newcomer)["web", "unschedulable"]["verdict"] == "always"
    assert check(resource("v1", "Namespace", "new"), newcomer)["web", "unschedulable"]["verdict"] == "never"


@pytest.mark.parametrize(
    ("withheld", "kind", "rules"),
    [
        ("poddisruptionbudgets", "PodDisruptionBudget", ["drain-blocked"]),
        ("resourcequotas", "ResourceQuota", ["rollout-deadlock"]),
        ("pods", "Pod", ["unschedulable", "rollout-deadlock", "drain-blocked"]),
        ("nodes", "Node", ["unschedulable", "rollout-deadlock", "drain-blocked"]),
    ],
)
def test_nothing_that_depends_on_a_forbidden_kind_is_never(plane, check, snapshot, tmp_path, withheld, kind, rules):
    role = yaml.safe_load((ROOT / "deploy/reader.yaml").read_text())
    role["metadata"]["name"] = name = f"without-{withheld}"
    for rule in role["rules"]:
        rule["resources"] = [each for each in rule["resources"] if each != withheld] or ["nothing"]
    create(plane, nodes(3), role, resource("v1", "ServiceAccount", name))
    plane.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount=default:{name}")
    plane.write_kubeconfig(tmp_path / "limited", account_token(plane, name))
    manifest = deployment("web", 2)
    deploy(plane, manifest)
    assert {verdicts(check(manifest))["web", rule] for rule in rules} == {"never"}
    limited = ["--kubeconfig", tmp_path / "limited"]
    report = check(manifest, flags=["--live", *limited])
    assert any(f"forbids listing {kind}," in each for each in report["assumptions"])
    assert {verdicts(report)["web", rule] for rule in rules} == {"unknown"}
    assert check(manifest, flags=["--cluster", snapshot(*limited).path]) == report


def test_as_a_kubectl_plugin(plane, kubectl, monkeypatch):
    create(plane, nodes(2))
    monkeypatch.setenv("PATH", os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))
    done = subprocess.run([kubectl, "podplan", "snapshot", "-f", "-"], capture_output=True, check=True)
    assert b"node-2" in gzip.decompress(done.stdout)
