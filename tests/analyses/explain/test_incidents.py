"""`explain` on what the cluster has said, beside manifests or a dump."""

import json
import re
import shlex
from pathlib import Path

import pytest

import podplan
from conformance.builders import (
    apart_from,
    beside,
    claim_volume,
    deployment,
    node,
    nodes,
    pod,
    resource,
    spread,
    stateful_set,
    taint,
)
from conformance.plane.client import wait_for
from podplan._analyses.explain.incident import lookups
from podplan._kube.scheduling import messages
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml

CPU = "0/2 nodes are available: 2 Insufficient cpu."
FULL = [pod(f"big-{i}", nodeName=f"node-{i}", requests={"cpu": "4"}) for i in (1, 2)]


def refused(message=CPU):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return pod("new", requests={"cpu": "1"}) | {"status": {"phase": "Pending", "conditions": [condition]}}


def row(name, message):
    return f"1m  Warning  FailedScheduling  pod/{name}  {message}"


def written(tmp_path, *objects):
    (tmp_path / "app.yaml").write_text(to_yaml(*objects))
    return tmp_path / "app.yaml"


def fields(explanation):
    return [[(one.workload, one.field) for one in clause.evidence] for clause in explanation.clauses]


def test_the_one_pending_pod_needs_no_name():
    assert podplan.explain(*nodes(2), *FULL, pod("new")).pod == "default/new"
    two = to_yaml(*nodes(1), pod("a"), pod("b", namespace="shop"))
    result = invoke("explain", "-", stdin=two)
    assert (result.exit_code, re.findall(r"--pod (\S+)", result.stderr)) == (2, ["default/a", "shop/b"])
    assert invoke("explain", "-", "-n", "shop", stdin=two).stdout.startswith("Fits: shop/b")
    with pytest.raises(podplan.InputError, match=r"no pod in the input waits .* --pod Deployment/default/web"):
        podplan.explain(deployment("web"))


def test_a_status_that_says_otherwise_is_never_answered_with_fits():
    result = invoke("explain", "-", stdin=to_yaml(*nodes(2), refused()))
    assert result.exit_code == 1
    assert result.stdout.startswith("Contradicted: ")
    assert "Fits" not in result.stdout
    assert "The other pods are missing from the input" in result.stdout
    assert "2 Insufficient cpu" in result.stdout
    assert podplan.explain(*nodes(2), refused(message="")).answer == "contradicted"


def test_a_status_that_agrees_raises_no_doubt():
    explanation = podplan.explain(*nodes(2), *FULL, refused())
    assert (explanation.answer, explanation.contradictions) == ("pending", ())


def test_other_reasons_than_the_clusters_are_pointed_out():
    explanation = podplan.explain(node("only", taints=[taint("x")]), refused())
    assert explanation.answer == "pending"
    assert "The cluster had 2 nodes, and the input has 1." in explanation.contradictions


@pytest.mark.parametrize(("uid", "answer"), [("now", "contradicted"), ("before", "fits")])
def test_an_event_object_counts_if_it_is_about_this_pod(uid, answer):
    new = pod("new")
    new["metadata"]["uid"] = "now"
    about = {"kind": "Pod", "namespace": "default", "name": "new", "uid": uid}
    event = resource("v1", "Event", "e", "default", involvedObject=about, reason="FailedScheduling", message=CPU)
    assert podplan.explain(*nodes(2), new, event).answer == answer


def test_a_paste_and_a_dump_that_differ_on_the_pods_node_are_never_a_pass():
    placed = pod("new", nodeName="node-1")
    bound = "1m  Normal  Scheduled  pod/new  Successfully assigned default/new to node-1"
    for stored, text in ((placed, row("new", CPU)), (refused(), bound)):
        result = invoke("explain", "-", "--message", text, stdin=to_yaml(*nodes(2), stored))
        assert (result.exit_code, result.stdout.split()[0]) == (1, "Contradicted:")
    assert podplan.explain(*nodes(2), placed, message=f"{row('new', CPU)}\n{bound}").answer == "placed"


def test_the_status_speaks_for_a_description_whose_events_have_expired():
    text = "Name:  new\nNamespace:  default\nNode:  <none>\nEvents:  <none>"
    assert podplan.explain(refused(), message=text).message == CPU


def test_a_workloads_next_pod_does_not_fit_in_an_input_that_has_room_for_its_refused_pod():
    stuck = refused()
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1", "controller": True}
    stuck["metadata"] |= {"name": "db-0", "ownerReferences": [owner]}
    assert podplan.explain(*nodes(2), stateful_set("db"), stuck, pod="sts/db").answer == "contradicted"
    mended = podplan.explain(*nodes(2), *FULL, stateful_set("db"), stuck, pod="sts/db")
    assert mended.answer == "fits"
    assert "see --pod default/db-0" in mended.assumptions[-1]


def test_a_refused_pod_is_explained_without_the_objects_that_it_needs():
    alone = refused()
    alone["spec"]["priorityClassName"] = "high"
    explanation = podplan.explain(alone)
    assert (explanation.answer, explanation.decided, explanation.message) == ("pending", False, CPU)
    assert "no PriorityClass with name high" in explanation.assumptions[0]


def test_a_pod_that_is_pending_on_a_node_is_named():
    with pytest.raises(podplan.InputError, match=r"Pending on a node, .*: default/slow"):
        podplan.explain(*nodes(1), pod("slow", nodeName="node-1") | {"status": {"phase": "Pending"}})


def test_another_pods_binding_hides_no_pod_that_waits_or_was_refused():
    bound = "1m  Normal  Scheduled  pod/web-abc-7bhqw  Successfully assigned default/web-abc-7bhqw to node-1"
    explanation = podplan.explain(*nodes(2), *FULL, refused(), message=bound)
    assert (explanation.pod, explanation.answer) == ("default/new", "pending")
    with pytest.raises(podplan.InputError, match="does not tell of"):
        podplan.explain(deployment("api"), pod="deploy/api", message=bound)
    quota = 'Error creating: pods "web-abc-x7k2p" is forbidden: exceeded quota: small, requested: pods=1'
    text = f"{bound}\n5s  Warning  FailedCreate  replicaset/web-abc  {quota}"
    explanation = podplan.explain(pod="deploy/web", message=text)
    assert (explanation.answer, explanation.clauses[0].cause) == ("pending", "quota")


def test_a_message_after_a_binding_is_no_part_of_the_nodes_name():
    explanation = podplan.explain(message=f"Successfully assigned shop/db-0 to node-1\n{CPU}")
    assert (explanation.answer, explanation.message) == ("pending", CPU)


def test_a_paste_contradicts_manifests_on_empty_nodes():
    explanation = podplan.explain(deployment("web"), cluster="nodes=2", message=row("web-7f8d69fcc-7bhqw", CPU))
    assert (explanation.answer, explanation.feasible) == ("contradicted", ("node-1", "node-2"))


def test_the_lines_behind_a_clause_are_those_of_the_file():
    folder = EXAMPLES / "incident"
    explanation = podplan.explain(folder / "describe.txt", folder / "web.yaml")
    [evidence] = explanation.clauses[0].evidence
    assert not explanation.decided
    assert Path(evidence.location.file).read_text().splitlines()[evidence.location.line - 1].strip() == 'cpu: "2"'


@pytest.mark.parametrize(
    ("clause", "spec", "field"),
    [
        (messages.NODE_AFFINITY, {"nodeSelector": {"disk": "ssd"}}, "nodeSelector.disk"),
        (messages.SPREAD, {"topologySpreadConstraints": [spread("a", "x", hard=False), spread("a")]}, "Constraints[1]"),
        (messages.POD_AFFINITY, {"affinity": beside("db")}, "podAffinity.requiredDuring"),
        (messages.ANTI_AFFINITY, {"affinity": apart_from("db")}, "podAntiAffinity.requiredDuring"),
        (messages.PORTS, {"host_port": 80}, "ports[0]"),
        (messages.NO_SUCH_CLAIM.format(claim="b"), {"volumes": [claim_volume("a"), claim_volume("b")]}, "volumes[1]"),
        (
            "Insufficient memory",
            {"containers": [{"name": "a", "image": "a", "resources": {"limits": {"memory": "1Gi"}}}]},
            "limits.memory",
        ),
    ],
)
def test_each_clause_leads_to_its_rule_in_the_pods_own_workload(tmp_path, clause, spec, field):
    file = written(tmp_path, deployment("web", **spec), deployment("web-api", **spec))
    text = row("web-api-7f8d69fcc-7bhqw", f"0/2 nodes are available: 2 {clause}.")
    [[(workload, found)]] = fields(podplan.explain(file, message=text))
    assert workload == "Deployment/default/web-api"
    assert field in found


def test_another_workloads_anti_affinity_is_found(tmp_path):
    others = deployment("shy", affinity=apart_from("db")), deployment("cool", affinity=apart_from("x"))
    text = row("db-2", f"0/2 nodes are available: 2 {messages.EXISTING_ANTI_AFFINITY}.")
    [[(workload, _)]] = fields(podplan.explain(written(tmp_path, stateful_set("db"), *others), message=text))
    assert workload == "Deployment/default/shy"


def test_with_nodes_only_the_rule_that_fails_is_shown(tmp_path):
    selector = {"topology.kubernetes.io/zone": "zone-a", "disk": "ssd"}
    explanation = podplan.explain(written(tmp_path, *nodes(1), pod("new", nodeSelector=selector)))
    assert fields(explanation)[0] == [("Pod/default/new", "spec.nodeSelector.disk")]


def test_manifests_that_do_not_account_for_the_paste_are_said_not_to(tmp_path):
    file = written(tmp_path, deployment("web"))
    assert "has no such rule" in podplan.explain(file, message=row("web-abc-7bhqw", CPU)).clauses[0].notes[0]
    assert "give --pod Deployment/default/web" in podplan.explain(file, message=row("db-0", CPU)).assumptions[0]
    assert podplan.explain(file, message=row("db-0", CPU), pod="deploy/web").clauses[0].notes


def test_what_the_real_kubectl_prints_is_read_and_the_commands_run(control_plane, tmp_path):
    plane = control_plane()
    web = deployment("web", requests={"cpu": "2"})
    objects = [*nodes(2), node("gpu", taints=[taint("gpu")]), *FULL, web]
    plane.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    wait_for(lambda: "taint(s), 2 Insufficient cpu" in plane.kubectl("get", "events").stdout, "the event", 60)
    file = written(tmp_path, web)
    for command in ("describe pods", "get events", "get events -A -o wide", "events", "get events -o yaml"):
        (tmp_path / "paste").write_text(plane.kubectl(*command.split()).stdout)
        explanation = podplan.explain(tmp_path / "paste", file)
        assert re.fullmatch(r"(default/)?web-\w+-\w{5}", explanation.pod), command
        assert [(one.count, one.cause) for one in explanation.clauses[:2]] == [(1, "taint"), (2, "resource")], command
        assert all(one.meaning for one in explanation.clauses), command
        assert explanation.clauses[1].evidence[0].location.file == str(file), command

    partial = plane.kubectl("get", "nodes", "-o", "yaml").stdout + "---\n"
    partial += plane.kubectl("get", "pods", "-l", "app=web", "-o", "yaml").stdout
    assert invoke("explain", "-", stdin=partial).stdout.startswith("Contradicted: ")
    live = podplan.explain(message=plane.kubectl("describe", "pods").stdout, live=True, kubeconfig=plane.kubeconfig)
    assert (live.answer, live.decided, live.contradictions) == ("pending", True, ())
    invoke("snapshot", "--kubeconfig", plane.kubeconfig, "-f", tmp_path / "saved.gz")
    for source in ({"live": True, "kubeconfig": plane.kubeconfig}, {"cluster": tmp_path / "saved.gz"}):
        assert [one.message for one in podplan.explain(**source).events] == [live.message]
    since = podplan.explain(message=row("big-1", CPU), live=True, kubeconfig=plane.kubeconfig)
    assert (since.answer, since.placed_on) == ("placed", "node-1")

    of_add_ons = (lookups.AUTOSCALER, lookups.POOLS, lookups.BOUGHT, lookups.LIVE)
    every = [one for one in vars(lookups).values() if isinstance(one, lookups.Lookup) and one not in of_add_ons]
    for fetch in lookups.fetches(every, *live.pod.split("/")):
        assert plane.kubectl(*shlex.split(fetch.command)[1:], check=False).returncode == 0, fetch.command
