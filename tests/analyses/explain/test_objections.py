"""Each reason in plain words, and the smallest change that removes it."""

import pytest

import podplan
from conformance.builders import (
    HOSTNAME,
    ZONE,
    apart_from,
    beside,
    claim_spec,
    claim_volume,
    node,
    node_terms,
    nodes,
    on_nodes,
    pod,
    resource,
    spread,
    taint,
)

WEB = {"app": "web"}


def running(*node_names, labels=WEB, **spec):
    return [pod(f"{labels['app']}-{i}", labels, nodeName=name, **spec) for i, name in enumerate(node_names)]


def claim(mode="ReadWriteOnce", **volume):
    spec = claim_spec("disks", mode)
    source = {
        "storageClassName": "disks",
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "d.example", "volumeHandle": "1"},
    }
    return [
        resource("v1", "PersistentVolumeClaim", "data", "default", spec=spec | {"volumeName": "disk"}),
        resource("v1", "PersistentVolume", "disk", spec=source | {"accessModes": [mode]} | volume),
    ]


def explained(objects, spec, labels=WEB, **options):
    return podplan.explain(*objects, pod("new", labels, **spec), pod="default/new", **options)


CASES = {
    "cordon": ([node("n", unschedulable=True)], {}, "the node is cordoned", "uncordon n"),
    "taint": (
        [node("n", taints=[taint("team", "ml")])],
        {},
        "the pod does not tolerate the taint team=ml:NoSchedule",
        "tolerate the taint team=ml:NoSchedule",
    ),
    "sick node": (
        [node("n", taints=[taint("node.kubernetes.io/disk-pressure")])],
        {},
        "the pod does not tolerate the taint node.kubernetes.io/disk-pressure:NoSchedule",
        "repair n, so that it loses the taint node.kubernetes.io/disk-pressure",
    ),
    "gate": (
        [node("n")],
        {"schedulingGates": [{"name": "quota"}]},
        "the pod has the scheduling gate quota, so the scheduler does not try it",
        "remove the pod's schedulingGates",
    ),
    "selector": (
        [node("n")],
        {"nodeSelector": {"disk": "ssd"}},
        "nodeSelector wants disk=ssd, and the node has no such label",
        "label n with disk=ssd",
    ),
    "node affinity": (
        [node("n", labels={"spot": "true"})],
        {"affinity": on_nodes("spot", "true", operator="NotIn")},
        "node affinity wants spot notin (true), and the node has spot=true",
        "remove the required node affinity",
    ),
    "cpu": (
        [node("n"), *running("n", requests={"cpu": "2500m"})],
        {"requests": {"cpu": "2"}},
        "the pod requests 2 cpu, and the node has 1500m of 4 free",
        "lower the pod's cpu request from 2 to 1500m",
    ),
    "gpu": (
        [node("n")],
        {"requests": {"nvidia.com/gpu": "1"}},
        "the pod requests 1 nvidia.com/gpu, and the node has none",
        "give n 1 nvidia.com/gpu to allocate",
    ),
    "pods": ([node("n", pods=1), *running("n")], {}, "the node runs 1 pod, and its limit is 1", "add a node like n"),
    "port": (
        [node("n"), *running("n", host_port=80)],
        {"host_port": 80},
        "host port 80/TCP is taken by default/web-0",
        "add a node like n",
    ),
    "no topology label": (
        [node("n")],
        {"topologySpreadConstraints": [spread("web")]},
        f"the node has no label {ZONE}, the topologyKey of a spread constraint",
        f"label n with a {ZONE} of its own",
    ),
    "tainted zone": (
        [*nodes(2), node("node-3", "zone-c", taints=[taint("x")]), *running("node-1", "node-1", "node-2")],
        {"topologySpreadConstraints": [spread("web")]},
        "zone-a has 2 matching pods; 2 + 1 - 0 > maxSkew 1; the minimum is zone-c, whose only node is tainted "
        "(nodeTaintsPolicy is unset, which means Ignore)",
        f"set nodeTaintsPolicy: Honor on the spread over {ZONE}",
    ),
    "excluded zone": (
        [*nodes(2), *running("node-1")],
        {
            "topologySpreadConstraints": [spread("web", nodeAffinityPolicy="Ignore")],
            "affinity": on_nodes(ZONE, "zone-a"),
        },
        "zone-a has 1 matching pod; 1 + 1 - 0 > maxSkew 1; the minimum is zone-b, whose only node is outside "
        "the pod's node affinity (nodeAffinityPolicy is Ignore)",
        f"set nodeAffinityPolicy: Honor on the spread over {ZONE}",
    ),
    "min domains": (
        [*nodes(2), *running("node-1", "node-2")],
        {"topologySpreadConstraints": [spread("web", minDomains=3)]},
        "zone-a has 1 matching pod; 1 + 1 - 0 > maxSkew 1; the minimum counts as 0, "
        "as minDomains is 3 and only 2 exist",
        f"set minDomains: 2 on the spread over {ZONE}",
    ),
    "affinity": (
        nodes(1),
        {"affinity": beside("cache", ZONE)},
        "the pod must run beside pods with app=cache, and zone-a has no such pod (none anywhere)",
        "first run a pod with app=cache on node-1",
    ),
    "anti-affinity": (
        [*nodes(1), *running("node-1")],
        {"affinity": apart_from("web", ZONE)},
        "zone-a has default/web-0, and the pod's anti-affinity avoids pods with app=web",
        "make the pod's anti-affinity to app=web preferred, not required",
    ),
    "their anti-affinity": (
        [*nodes(1), *running("node-1", labels={"app": "db"}, affinity=apart_from("web", ZONE))],
        {},
        "zone-a has default/db-0, whose anti-affinity keeps out pods with app=web",
        "move away default/db-0",
    ),
    "missing claim": (
        nodes(1),
        {"volumes": [claim_volume("data")]},
        "the claim default/data does not exist",
        "have the claim default/data bound to a volume that the node can reach",
    ),
    "missing class": (
        [*nodes(1), resource("v1", "PersistentVolumeClaim", "data", "default", spec=claim_spec("fast"))],
        {"volumes": [claim_volume("data")]},
        "the claim default/data has no volume, and its class fast does not exist",
        "have the claim default/data bound to a volume that the node can reach",
    ),
    "zonal disk": (
        [
            *nodes(1),
            node("node-2", "zone-b", unschedulable=True),
            *claim(nodeAffinity={"required": node_terms(ZONE, "zone-b")}),
        ],
        {"volumes": [claim_volume("data")]},
        "the claim default/data is bound to the volume disk, which only node-2 can reach",
        "uncordon node-2",
    ),
    "exclusive claim": (
        [*nodes(1), *claim("ReadWriteOncePod"), *running("node-1", volumes=[claim_volume("data")])],
        {"volumes": [claim_volume("data")]},
        "the claim default/data is ReadWriteOncePod, and is in use by default/web-0",
        "stop default/web-0",
    ),
}


@pytest.mark.parametrize(("objects", "spec", "objection", "change"), CASES.values(), ids=CASES)
def test_a_reason_and_its_smallest_change(objects, spec, objection, change):
    explanation = explained(objects, spec)
    assert [one.text for one in explanation.nodes[0].objections] == [objection]
    assert explanation.remedies[0].changes == (change,)


def test_every_reason_is_listed_and_the_change_removes_them_all():
    cluster = [node("n", cpu="1", unschedulable=True, taints=[taint("team")])]
    explanation = explained(cluster, {"requests": {"cpu": "1100m"}, "nodeSelector": {"disk": "ssd"}})
    assert [one.plugin for one in explanation.nodes[0].objections] == [
        "NodeUnschedulable",
        "TaintToleration",
        "NodeAffinity",
        "NodeResourcesFit",
    ]
    assert len(explanation.remedies[0].changes) == 4
    assert explanation.remedies[0].nodes == ("n",)


def test_a_change_that_does_not_help_is_not_offered():
    full = pod("hog", nodeName="node-2", requests={"cpu": "4"})
    spec = {"topologySpreadConstraints": [spread("web")], "requests": {"cpu": "1"}}
    explanation = explained([*nodes(2), full, *running("node-1")], spec)
    assert explanation.nodes[0].objections[0].text.endswith("the minimum is zone-b, whose only node is too full")
    assert [remedy.changes for remedy in explanation.remedies[:2]] == [
        (f"set maxSkew: 2 on the spread over {ZONE}",),
        ("add a node like node-2, in zone-b",),
    ]


def test_the_node_that_misses_by_least_is_chosen():
    load = [pod(f"load-{i}", nodeName=f"node-{i}", requests={"cpu": cpu}) for i, cpu in ((1, "3500m"), (2, "2100m"))]
    remedy = explained([*nodes(2), *load], {"requests": {"cpu": "2"}}).remedies[0]
    assert (remedy.changes, remedy.nodes) == (("lower the pod's cpu request from 2 to 1900m",), ("node-2",))


def test_old_pods_that_hold_the_spread_suggest_match_label_keys():
    old = running("node-1", labels=WEB | {"pod-template-hash": "old"})
    cluster = [*nodes(2), *old, pod("cache", nodeName="node-1")]
    spec = {"topologySpreadConstraints": [spread("web", HOSTNAME)], "affinity": beside("cache")}
    explanation = explained(cluster, spec, WEB | {"pod-template-hash": "new"})
    assert explanation.remedies[0].changes == (
        f"set matchLabelKeys: [pod-template-hash] on the spread over {HOSTNAME}",
    )


def test_a_pool_with_room_to_grow_needs_no_change():
    explanation = explained(running("node-1"), {"affinity": apart_from("web")}, cluster="zones=1,nodes=1..2")
    assert explanation.remedies[0].changes == ("wait for the autoscaler to add a node to the pool node, in zone-a",)


def test_odd_bytes_are_rounded_unless_that_hides_the_shortage():
    explanation = explained([node("n", memory="15896320Ki")], {"requests": {"memory": "16Gi"}})
    assert explanation.nodes[0].objections[0].text == "the pod requests 16Gi memory, and the node has only 15524Mi"
    assert explanation.remedies[0].changes == ("lower the pod's memory request from 16Gi to 15523Mi",)
    explanation = explained([node("n", memory=str(2**30 - 1))], {"requests": {"memory": "1Gi"}})
    assert explanation.nodes[0].objections[0].text == "the pod requests 1Gi memory, and the node has only 1073741823"


def test_a_change_that_a_later_one_makes_needless_is_left_out():
    far = claim("ReadWriteOncePod", nodeAffinity={"required": node_terms(ZONE, "far")})
    volumes = {"volumes": [claim_volume("data")]}
    remedy = explained([*nodes(1), *far, *running("node-1", **volumes)], volumes).remedies[0]
    assert remedy.changes == ("replace the claim default/data with a new one, leaving its data behind",)


def changes_offered(explanation):
    return [change for remedy in explanation.remedies for change in remedy.changes]


@pytest.mark.parametrize("cluster", [None, "zones=1,nodes=1..2,cpu=4"])
@pytest.mark.parametrize(("cpu", "helps"), [("3", True), ("3500m", False)])
def test_a_new_node_comes_with_its_daemons(cluster, cpu, helps):
    daemon, other = running("node-1", "node-1", requests={"cpu": "1"})
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "agent", "controller": True}
    daemon["metadata"]["ownerReferences"] = [owner]
    explanation = explained(
        [*([] if cluster else nodes(1)), daemon, other], {"requests": {"cpu": cpu}}, cluster=cluster
    )
    alone = [remedy.changes[0] for remedy in explanation.remedies if len(remedy.changes) == 1]
    assert any("add a node" in change for change in alone) == helps


def test_an_attach_limit_is_passed_by_moving_a_pod_and_holds_on_a_new_node_too():
    def disks(*names):
        return {"volumes": [{"name": name, "gcePersistentDisk": {"pdName": name}} for name in names]}

    driver = {"name": "pd.csi.storage.gke.io", "nodeID": "n", "allocatable": {"count": 1}}
    limit = resource("storage.k8s.io/v1", "CSINode", "n", spec={"drivers": [driver]})
    cluster = [node("n"), limit, pod("diskless", nodeName="n"), *running("n", **disks("a"))]
    assert changes_offered(explained(cluster, disks("b"))) == ["add a node like n", "move away default/web-0"]
    assert changes_offered(explained(cluster, disks("b", "c"))) == []


def test_a_preference_that_the_scheduler_cannot_parse_is_named():
    [term] = node_terms("generation", "1.5", operator="Gt")["nodeSelectorTerms"]
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    explanation = explained(nodes(2), {"affinity": {"nodeAffinity": preferred}})
    assert 'Invalid value: "1.5"' in explanation.nodes[0].objections[0].text
    assert explanation.remedies[0].changes == ("correct or remove the invalid value in the preferred node affinity",)
