"""Builders of descheduler policies, and of workloads that run already."""

import podplan
from conformance import builders as b
from tests.support.objects import pod_of, stored

SPREAD = "RemovePodsViolatingTopologySpreadConstraint"
DUPLICATES = "RemoveDuplicates"
TAINTS = "RemovePodsViolatingNodeTaints"
NODE_AFFINITY = "RemovePodsViolatingNodeAffinity"
ANTI_AFFINITY = "RemovePodsViolatingInterPodAntiAffinity"
LOW, HIGH = "LowNodeUtilization", "HighNodeUtilization"
WEB = "ReplicaSet/default/web"


def policy(plugin, arguments=None, *, evictor=None, **fields):
    point = "balance" if plugin in (SPREAD, DUPLICATES, LOW, HIGH) else "deschedule"
    config = [{"name": plugin, "args": arguments or {}}]
    config += [{"name": "DefaultEvictor", "args": evictor}] if evictor else []
    profile = {"name": "default", "pluginConfig": config, "plugins": {point: {"enabled": [plugin]}}}
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile], **fields}


def running(name, *hosts, annotations=None, **spec):
    """A ReplicaSet with a pod on each of the nodes of these numbers."""
    owner = b.workload("ReplicaSet", name, {"replicas": len(hosts)}, **spec)
    pods = [pod_of(owner, f"{name}-{number}", f"node-{host}") for number, host in enumerate(hosts)]
    pods[0]["metadata"] = pods[0]["metadata"] | {"annotations": annotations or {}}
    return [stored(owner), *pods]


def prefers(**weights):
    """Preferred node affinity for values of the label `lifecycle`."""
    terms = [
        {"weight": weight, "preference": b.node_terms("lifecycle", value)["nodeSelectorTerms"][0]}
        for value, weight in weights.items()
    ]
    return {"nodeAffinity": {b.PREFERRED: terms}}


def kivi_c5(*, has_room=False):
    """Two of three nodes have no room for a second pod, and so the third has three."""
    tight = "64" if has_room else "12"
    nodes = [b.node(f"node-{number}", "zone-a", cpu=cpu) for number, cpu in enumerate((tight, tight, "64"), 1)]
    return [*nodes, *running("web", 1, 2, 3, 3, 3, requests={"cpu": "8"})]


def kivi_c8():
    """Two soft spreads that cannot both hold, and a preference for the one on-demand node."""
    kinds = ("demand", "spot", "spot")
    nodes = [b.node(f"node-{n}", "zone-a", cpu="64", labels={"lifecycle": kind}) for n, kind in enumerate(kinds, 1)]
    spreads = [b.spread("web", key, hard=False) for key in (b.HOSTNAME, "lifecycle")]
    spec = {"topologySpreadConstraints": spreads, "affinity": prefers(spot=4, demand=5)}
    return [*nodes, b.deployment("web", 6, requests={"cpu": "8"}, **spec)]


def result(rule, *objects, workload="web", **options):
    (found,) = podplan.check(*objects, only=[rule], workloads=[workload], **options).results
    return found
