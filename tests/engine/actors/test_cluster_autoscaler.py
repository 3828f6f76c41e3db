"""cluster-autoscaler: a real cluster's node groups, how far they may grow, and which nodes `consolidate` removes."""

import pytest

import podplan
from conformance.builders import (
    HOSTNAME,
    apart_from,
    daemon_set,
    deployment,
    disruption_budget,
    nodes,
    pod,
    priority_class,
    resource,
    spread,
)
from tests.sources.operators.resources import cnpg
from tests.support.cli import invoke
from tests.support.files import write_yaml

EKS = {"eks.amazonaws.com/nodegroup": "main"}
CA = "cluster-autoscaler.kubernetes.io/"
AUTOSCALER = deployment("cluster-autoscaler", namespace="kube-system")
WEB = "Deployment/default/web"


def limits(name="main", **spec):
    return resource("podplan.io/v1", "NodeGroup", name, spec=spec)


def one_a_node(replicas=3):
    return deployment("web", replicas, affinity=apart_from("web"))


@pytest.fixture
def check(tmp_path):
    def run(manifests, *more, labels=EKS):
        cluster = write_yaml(tmp_path / "cluster.yaml", *nodes(3, labels=labels), *more)
        report = podplan.check(*manifests, cluster=cluster, only=["unschedulable", "rollout-deadlock"])
        return {one.rule: one for one in report.results}, " ".join(report.assumptions)

    return run


@pytest.mark.parametrize(
    "key",
    [
        "eks.amazonaws.com/nodegroup",
        "alpha.eksctl.io/nodegroup-name",
        "kops.k8s.io/instancegroup",
        "cloud.google.com/gke-nodepool",
        "kubernetes.azure.com/agentpool",
    ],
)
def test_labels_alone_name_the_groups_and_do_not_excuse_a_failure(check, key):
    found, assumed = check([one_a_node()], labels={key: "main"})
    assert found["rollout-deadlock"].verdict == "always"
    assert "the node groups main do not grow" in assumed


def test_a_running_autoscaler_makes_the_failure_a_premise_and_leaves_other_proofs_alone(check):
    found, assumed = check([one_a_node()], AUTOSCALER)
    assert [one.verdict for one in found.values()] == ["never", "unguarded"]
    assert found["rollout-deadlock"].premises == ("cluster-autoscaler can add the nodes that web needs to main.",)
    assert "free to grow by 12 nodes" in assumed
    found, _ = check([one_a_node(4)], AUTOSCALER)
    assert [one.verdict for one in found.values()] == ["unguarded", "unguarded"]


@pytest.mark.parametrize(("autoscalers", "verdict"), [([], "never"), ([AUTOSCALER], "unguarded")])
def test_a_node_that_comes_for_a_neighbour_can_skew_a_spread_over_hosts(autoscalers, verdict):
    web = deployment(
        "web", 4, topologySpreadConstraints=[spread("web", HOSTNAME, matchLabelKeys=["pod-template-hash"])]
    )
    (found,) = podplan.check(*nodes(2, labels=EKS), *autoscalers, web, only=["rollout-skew"]).results
    assert found.verdict == verdict


def test_no_node_comes_for_a_pod_that_it_would_not_help_or_that_is_below_the_cut_off(check):
    assert check([deployment("web", requests={"cpu": "5"})], AUTOSCALER)[0]["unschedulable"].verdict == "always"
    for value, verdict in ((-10, "unguarded"), (-11, "always")):
        web = deployment("web", 4, affinity=apart_from("web"), priorityClassName="low")
        assert check([web, priority_class("low", value)], AUTOSCALER)[0]["unschedulable"].verdict == verdict


def test_an_autoscaler_that_is_scaled_to_zero_or_karpenters_nodes_are_no_evidence(check):
    off = deployment("cluster-autoscaler", 0, namespace="kube-system")
    assert check([one_a_node()], off)[0]["rollout-deadlock"].verdict == "always"
    assert "node groups" not in check([one_a_node()], AUTOSCALER, labels=EKS | {"karpenter.sh/nodepool": "a"})[1]


@pytest.mark.parametrize(("most", "verdict"), [(3, "always"), (4, "never")])
def test_stated_limits_decide(check, most, verdict):
    found, assumed = check([one_a_node(), limits(max=most)], AUTOSCALER)
    assert found["rollout-deadlock"].verdict == verdict and "node groups" not in assumed
    own = limits("mine", max=most, nodeSelector={"pool": "a"})
    assert check([one_a_node(), own], labels={"pool": "a"})[0]["rollout-deadlock"].verdict == verdict


def test_a_plan_sees_a_lowered_maximum(tmp_path):
    cluster = write_yaml(tmp_path / "cluster.yaml", *nodes(3, labels=EKS))
    base, head = (write_yaml(tmp_path / f"{most}.yaml", one_a_node(), limits(max=most)) for most in (4, 3))
    run = invoke("plan", head, "--base", base, "--cluster", cluster, "--only=rollout-deadlock")
    assert run.exit_code == 1 and "NodeGroup/main" in run.stdout


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"min": 1}, "spec.max"),
        ({"min": 3, "max": 2}, "spec.max"),
        ({"max": 2, "maximum": 2}, "spec.maximum"),
        ({"max": 2, "nodeSelector": ["a"]}, "spec.nodeSelector"),
        ({"max": 2, "scaleDownUtilizationThreshold": 50}, "spec.scaleDownUtilizationThreshold"),
    ],
)
def test_malformed_limits_are_refused_with_their_line(check, spec, field):
    with pytest.raises(podplan.InputError) as error:
        check([one_a_node()], limits(**spec))
    assert [(one.field, one.line > 3) for one in error.value.problems] == [(field, True)]


def running(name, node, cpu="100m", annotations=None, owner="ReplicaSet", **spec):
    written = pod(name, {"app": name}, nodeName=node, requests={"cpu": cpu}, **spec)
    written["metadata"] |= {"uid": name, "annotations": annotations or {}}
    if owner:
        reference = {"apiVersion": "apps/v1", "kind": owner, "name": name, "controller": True}
        written["metadata"]["ownerReferences"] = [reference]
    return written


def consolidated(*objects, **options):
    """The only outcome, where node-1 is too busy to go."""
    two = [*nodes(2, labels=EKS), running("busy", "node-1", "2500m")]
    [outcome] = podplan.simulate(*two, *objects, steps=["consolidate"], all_outcomes=True, **options).outcomes
    return outcome.consolidation


SCRATCH = [{"name": "scratch", "emptyDir": {}}]
HELD = {
    "above 50%": [running("web", "node-2", "2001m")],
    "fits on no other node": [running("web", "node-2", "2")],
    "has no controller": [running("web", "node-2", owner=None)],
    "belongs to a Database": [running("web", "node-2", owner="Database")],
    'safe-to-evict: "false"': [running("web", "node-2", annotations={f"{CA}safe-to-evict": "false"})],
    "the volume scratch": [running("web", "node-2", volumes=SCRATCH)],
    "the volume logs": [running("web", "node-2", volumes=[{"name": "logs", "hostPath": {"path": "/var/log"}}])],
    "PodDisruptionBudget web": [running("web", "node-2"), disruption_budget("web", minAvailable=1)],
}
FREE = {
    "an empty node": [],
    "a pod that fits elsewhere": [running("web", "node-2", "1500m")],
    "a daemon": [daemon_set("agent", volumes=SCRATCH)],
    "a bare pod that is safe": [running("web", "node-2", owner=None, annotations={f"{CA}safe-to-evict": "true"})],
    "storage in memory": [running("web", "node-2", volumes=[{"name": "tmp", "emptyDir": {"medium": "Memory"}}])],
    "storage that is spared": [
        running("web", "node-2", volumes=SCRATCH, annotations={f"{CA}safe-to-evict-local-volumes": "a,scratch"})
    ],
    "a pod below the cut-off": [running("web", "node-2", "3", owner=None, priority=-11)],
}


@pytest.mark.parametrize("reason", HELD)
def test_what_holds_a_node(reason):
    report = consolidated(*HELD[reason])
    assert not report.removed and reason in report.kept["node-2"].reason
    assert (report.kept["node-2"].workload or "/web").endswith("/web")


@pytest.mark.parametrize("name", FREE)
def test_what_lets_a_node_go(name):
    assert list(consolidated(*FREE[name]).removed) == ["node-2"]


def test_an_operators_pod_holds_its_node_if_no_stateful_set_owns_it():
    [outcome] = podplan.simulate(*nodes(3, labels=EKS), cnpg(3), steps=["consolidate"]).outcomes
    assert all("belongs to a Cluster" in one.reason for one in outcome.consolidation.kept.values())
    assert len(outcome.nodes) == 3


def test_a_system_pod_holds_its_node_for_good_only_before_1_33():
    dns = running("dns", "node-2", namespace="kube-system")
    assert "is in kube-system" in consolidated(dns, kube_version="1.32").kept["node-2"].reason
    assert list(consolidated(dns, kube_version="1.33").removed) == ["node-2"]


def test_the_minimum_the_threshold_and_an_exempt_node():
    three = [*nodes(3, labels=EKS), running("a", "node-1")]
    three[2]["metadata"]["annotations"] = {f"{CA}scale-down-disabled": "true"}
    outcomes = podplan.simulate(*three, limits(min=1, max=3), steps=["consolidate"], all_outcomes=True)
    assert [list(one.nodes) for one in outcomes.outcomes] == [["node-3"]]
    [kept] = podplan.simulate(*three, limits(min=2, max=3), steps=["consolidate"]).outcomes
    assert list(kept.nodes) == ["node-1", "node-3"] and "minimum of 2" in kept.consolidation.kept["node-1"].reason
    strict = limits(max=3, scaleDownUtilizationThreshold=0.1)
    assert "above 10%" in consolidated(running("web", "node-2", "1"), strict).kept["node-2"].reason


def test_a_pool_shrinks_to_its_minimum_and_can_grow_again():
    def size(*steps):
        run = podplan.simulate(one_a_node(4), cluster="zones=1,nodes=2..4", steps=steps, all_outcomes=True)
        assert run.complete and not any(one.stuck for one in run.outcomes)
        return {len(one.nodes) for one in run.outcomes}

    assert size("consolidate") == {4}
    assert size("scale web 1", "consolidate") == {2}
    assert size("scale web 1", "consolidate", "scale web 4") == {4}


def test_the_leaving_node_stays_a_domain_and_so_hard_host_spread_holds_it():
    web = deployment("web", 3, topologySpreadConstraints=[spread("web", HOSTNAME)])
    [outcome] = podplan.simulate(*nodes(3, labels=EKS), web, steps=["consolidate"]).outcomes
    assert {one.workload for one in outcome.consolidation.kept.values()} == {WEB}
    [outcome] = podplan.simulate(*nodes(3, labels=EKS), deployment("web", 3), steps=["consolidate"]).outcomes
    assert list(outcome.placement[WEB].values()) == [3]
