"""Karpenter's NodePools and InstanceTypes for tests."""

from conformance import builders as b

POOL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
TYPE = "node.kubernetes.io/instance-type"


def requires(key, *values, operator="In", **fields):
    return {"key": key, "operator": operator, "values": list(values), **fields}


def pool(*requirements, name="main", labels=None, taints=(), **spec):
    template = {"metadata": {"labels": labels or {}}, "spec": {"requirements": [*requirements], "taints": [*taints]}}
    return b.resource("karpenter.sh/v1", "NodePool", name, spec={"template": template, **spec})


def machine(name, cpus, price, zones=("zone-a",), **spec):
    """Its capacity is that many cpus, of which pods can request all but 100m."""
    size = {"cpu": f"{cpus * 1000 - 100}m", "memory": f"{cpus * 4}Gi"}
    spec = {"size": size, "price": price, "zones": [*zones], "capacityTypes": ["on-demand"], **spec}
    return b.resource("podplan.io/v1", "InstanceType", name, spec=spec)


def machines(*zones):
    return [machine("small", 2, 0.1, zones or ["zone-a"]), machine("large", 8, 0.3, zones or ["zone-a"])]


def bought(name, zone="zone-a", kind="small", cpu="2", capacity_type="on-demand"):
    return b.node(name, zone, cpu=cpu, labels={POOL: "main", TYPE: kind, CAPACITY_TYPE: capacity_type})
