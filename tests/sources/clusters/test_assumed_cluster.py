import pytest

import podplan
from conformance.builders import (
    HOSTNAME,
    REQUIRED,
    ZONE,
    apart_from,
    daemon_set,
    deployment,
    node_terms,
    on_nodes,
    pod,
    resource,
    spread,
)
from podplan._sources.clusters.assumed import assumed_nodes
from podplan._sources.load import load
from podplan._sources.options import InputOptions


def explained(*others, **spec):
    return podplan.explain(*others, pod("probe", **spec), pod="probe")


def test_it_is_three_zones_and_says_so():
    explanation = explained()
    assert [(node.name, node.zone) for node in explanation.nodes] == [
        ("node-1", "zone-a"),
        ("node-2", "zone-b"),
        ("node-3", "zone-c"),
    ]
    assert explanation.assumptions[0].startswith(
        "No cluster was given, so podplan starts from 3 roomy nodes in zone-a, zone-b and zone-c"
    )


@pytest.mark.parametrize(
    "spec",
    [
        {"nodeSelector": {"disk": "ssd", "kubernetes.io/os": "windows"}},
        {"affinity": on_nodes("kubernetes.io/arch", "arm64")},
        {"affinity": on_nodes("spot", "true", operator="NotIn")},
        {"affinity": on_nodes("gpu", operator="Exists")},
        {"affinity": on_nodes("gpu", operator="DoesNotExist")},
        {"affinity": on_nodes("cores", "16", operator="Gt")},
        {"affinity": on_nodes(ZONE, "us-1a", "us-1b", "us-1c", "us-1d")},
        {"affinity": on_nodes("topology.kubernetes.io/region", "us-1")},
        {"topologySpreadConstraints": [spread("probe", "rack", minDomains=3)]},
        {"topologySpreadConstraints": [spread("probe", "topology.ebs.csi.aws.com/zone")]},
        {"topologySpreadConstraints": [spread("probe", "tier")], "affinity": on_nodes("tier", "a", "b")},
        {"requests": {"cpu": "200", "memory": "2Ti", "nvidia.com/gpu": "8"}},
    ],
    ids=str,
)
def test_all_three_nodes_suit_the_manifests(spec):
    assert len(explained(**spec).feasible) == 3


def test_labels_that_were_made_up_are_named():
    assert "labelled disk=ssd" in explained(nodeSelector={"disk": "ssd"}).assumptions[0]


def test_contradicting_selectors_get_nodes_of_their_own():
    explanation = explained(deployment("batch", nodeSelector={"pool": "batch"}), nodeSelector={"pool": "web"})
    assert len(explanation.nodes) == 6
    assert {node.zone for node in explanation.nodes if not node.objections} == {"zone-a", "zone-b", "zone-c"}
    assert len(explanation.feasible) == 3


def test_a_daemon_set_for_other_nodes_brings_none():
    windows = daemon_set("agent", nodeSelector={"kubernetes.io/os": "windows"})
    explanation = explained(windows, nodeSelector={"kubernetes.io/os": "linux"})
    assert len(explanation.nodes) == len(explanation.feasible) == 3


def test_nodes_and_zones_take_the_names_in_the_manifests():
    assert explained(nodeSelector={HOSTNAME: "db-host"}).feasible == ("db-host",)
    assert explained(nodeSelector={HOSTNAME: "node-3"}).feasible == ("node-3",)
    assert "eu-2b" in {node.zone for node in explained(nodeSelector={ZONE: "eu-2b"}).nodes}


def test_a_named_node_is_in_the_zone_that_is_asked_of_it():
    assert explained(nodeSelector={HOSTNAME: "db-host", ZONE: "zz"}).feasible == ("db-host",)


def test_a_volumes_zone_exists():
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": "/data"}}
    volume = resource(
        "v1", "PersistentVolume", "data", spec=spec | {"nodeAffinity": {"required": node_terms(ZONE, "far")}}
    )
    assert "far" in {node.zone for node in explained(volume).nodes}


def test_a_later_term_serves_when_the_first_cannot():
    terms = node_terms("pool", "b")["nodeSelectorTerms"] + node_terms("disk", "ssd")["nodeSelectorTerms"]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    assert len(explained(nodeSelector={"pool": "a"}, affinity=affinity).feasible) == 3


def test_what_no_cluster_could_offer_is_not_assumed():
    assert not explained(nodeSelector={"pool": "a"}, affinity=on_nodes("pool", "b")).feasible
    assert not explained(requests={"cpu": "1000"}).feasible


def test_it_grows_until_the_workloads_fit():
    (outcome,) = podplan.simulate(deployment("web", 7, affinity=apart_from("web"))).outcomes
    assert not outcome.stuck
    assert len(outcome.placement["Deployment/default/web"]) == 7


def test_a_larger_cluster_starts_with_the_smaller_ones_nodes():
    manifests = (deployment("a", nodeSelector={"pool": "a"}), deployment("b", nodeSelector={"pool": "b"}))
    loaded = load(InputOptions(paths=manifests))
    grown = assumed_nodes(loaded, 11)
    assert len({node.name for node in grown}) == 11
    assert grown[:6] == list(loaded.cluster.objects)
