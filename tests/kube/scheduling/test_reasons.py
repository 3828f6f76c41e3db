"""Every rule that a node fails, with its numbers and the field behind it."""

import pytest

from conformance import builders as b
from podplan._kube.scheduling import reasons as why
from tests.kube.scheduling.tables import THREE, load, numbers, on, web
from tests.support.files import write_yaml


def test_a_node_gets_all_its_reasons_in_the_schedulers_order():
    node = b.node("node-1", "zone-a", unschedulable=True, taints=[b.taint("gpu")])
    pod = web(requests={"cpu": "2"}, host_port=80, nodeSelector={"disk": "ssd"}, affinity=b.apart_from("db"))
    named, pod = load([node, on(1, "a", "db", requests={"cpu": "3"}, host_port=80)], pod)

    reasons = named.reasons(pod)[0]
    assert [(reason.plugin, reason.path) for reason in reasons] == [
        ("NodeUnschedulable", ()),
        ("TaintToleration", ()),
        ("NodeAffinity", ("nodeSelector", "disk")),
        ("NodePorts", ("containers", 0, "ports", 0)),
        ("NodeResourcesFit", ("containers", 0, "resources", "requests", "cpu")),
        ("InterPodAffinity", ("affinity", "podAntiAffinity", b.REQUIRED, 0)),
    ]
    assert reasons[4].facts == why.Shortage("cpu", requested=2000, used=3000, allocatable=4000)
    assert [cls.labels for cls in (*reasons[3].facts.holders, *reasons[5].facts.pods)] == [{"app": "db"}] * 2


def test_a_skew_names_the_domain_that_holds_the_minimum():
    nodes = [*THREE[:2], b.node("node-3", "zone-c", taints=[b.taint("broken")])]
    named, pod = load([*nodes, on(1, "a"), on(1, "b"), on(2, "c")], web(topologySpreadConstraints=[b.spread("web")]))

    [reason] = named.reasons(pod)[0]
    skew = reason.facts
    assert (reason.path, skew.domain, skew.count, skew.own, skew.minimum) == (
        ("topologySpreadConstraints", 0),
        "zone-a",
        2,
        1,
        0,
    )
    assert (skew.emptiest, numbers(named, skew.emptiest_nodes)) == (("zone-c",), "3")
    assert [counts[1:] for counts in named.spread_counts(pod)] == [({"zone-a": 2, "zone-b": 1, "zone-c": 0}, 2)]


def test_another_pods_rule_is_given_with_its_owner():
    named, pod = load([*b.nodes(4), on(1, "a", "db", affinity=b.apart_from("web", b.ZONE))], web())

    reasons = named.reasons(pod)
    assert list(reasons) == [0, 3]
    facts = reasons[3][0].facts
    assert (facts.theirs, facts.domain, facts.pods[0].labels) == (True, "zone-a", {"app": "db"})
    assert facts.rule.path == ("affinity", "podAntiAffinity", b.REQUIRED, 0)


def test_room_kept_for_a_nominee_is_marked():
    nominee = b.pod("first", requests={"cpu": "3"}) | {"status": {"nominatedNodeName": "node-1"}}
    named, pod = load([*THREE, nominee], web(requests={"cpu": "2"}))

    [(node, [reason])] = named.reasons(pod).items()
    assert (node, reason.facts.used, reason.nominees[0].labels) == (0, 3000, {"app": "first"})


def test_a_pinned_pod_has_one_node_and_spread_counts_only_that():
    named, pod = load([*THREE, on(1, "a")], web(topologySpreadConstraints=[b.spread("web")]))
    scheduler, cls = named.scheduler, named.class_of(pod)

    assert [numbers(named, scheduler.feasible(cls, pin)) for pin in (None, 0, 1)] == ["23", "1", "2"]
    assert scheduler.reasons(cls, 1)[2][0].facts == why.PinnedElsewhere("node-2")
    assert numbers(named, scheduler.passing(cls, without={"PodTopologySpread"})) == "123"


@pytest.mark.parametrize(
    ("spec", "refusal"),
    [
        ({"requests": {"cpu": "5"}}, "Node didn't have enough resource: cpu, requested: 5000, used: 0, capacity: 4000"),
        ({"nodeSelector": {"disk": "ssd"}}, "Predicate NodeAffinity failed"),
        ({"host_port": 80}, "Predicate NodePorts failed"),
        ({}, "Predicate TaintToleration failed"),
        ({"tolerations": [{"key": "evict"}], "affinity": b.apart_from("web")}, None),
    ],
)
def test_the_kubelet_checks_less_than_the_scheduler(spec, refusal):
    node = b.node("node-1", unschedulable=True, taints=[b.taint("gpu"), b.taint("evict", effect="NoExecute")])
    named, pod = load([node, on(1, "a", host_port=80)], web(**spec))
    said = named.scheduler.kubelet_refusal(named.class_of(pod), 0)
    assert refusal in said if refusal else said is None


def test_explain_says_when_no_node_is_tried(run_podplan, tmp_path):
    names = [{"key": "metadata.name", "operator": "In", "values": [name]} for name in ("node-1", "node-2")]
    pod = web(affinity={"nodeAffinity": {b.REQUIRED: {"nodeSelectorTerms": [{"matchFields": names}]}}})
    done = run_podplan("explain", write_yaml(tmp_path / "all.yaml", THREE, pod), "--pod", "default/incoming")
    assert done.returncode == 1
    assert "does not try the node: pod affinity terms conflict" in " ".join(done.stdout.split())
