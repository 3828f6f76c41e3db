"""A managed cluster, and releases of the shapes that Helm charts have."""

from collections.abc import Callable
from typing import Any

from conformance import builders as b
from conformance.builders import HOSTNAME, PREFERRED, ZONE
from conformance.plane.client import Json

DISK_CLASS = "standard"
_EVERYWHERE = [{"operator": "Exists"}]
_RESERVED = b.taint("dedicated", "platform")


def managed_cluster() -> list[Json]:
    """Twelve nodes in three zones, of which three are tainted, with a storage class and three DaemonSets."""
    agents = [
        b.daemon_set(
            name,
            namespace="kube-system",
            requests={"cpu": cpu},
            tolerations=_EVERYWHERE,
            priorityClassName="system-node-critical",
        )
        for name, cpu in (("network", "75m"), ("proxy", "100m"), ("disk-driver", "30m"))
    ]
    return [
        _pool("platform", min=3, size={"cpu": "1900m", "memory": "6Gi", "pods": 32}, taints=[_RESERVED]),
        _pool("apps", min=9, size={"cpu": "7800m", "memory": "28Gi", "pods": 64}),
        disk_class(),
        *agents,
    ]


def disk_class() -> Json:
    fields = {"provisioner": "pd.csi.storage.gke.io", "volumeBindingMode": "WaitForFirstConsumer"}
    return b.resource("storage.k8s.io/v1", "StorageClass", DISK_CLASS, **fields)


def with_disks(**fields: str) -> Json:
    """The fields of a StatefulSet whose pods each have a disk."""
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec(DISK_CLASS)}], **fields}


def releases(count: int) -> list[Json]:
    """That many releases, each in a namespace of its own. The shapes repeat once each has been used."""
    shapes = list(RELEASES.values())
    return [obj for number in range(count) for obj in shapes[number % len(shapes)](f"release-{number}")]


def _message_broker(space: str) -> list[Json]:
    brokers = _stateful(space, "broker", 3, "750m", policy="Parallel", affinity=_prefers_apart("broker"))
    return [*brokers, *_served(space, "exporter", 1, "50m")]


def _database(space: str) -> list[Json]:
    return [
        *_stateful(space, "database", 3, "500m", affinity=b.apart_from("database")),
        *_served(space, "pooler", 2, "200m", affinity=_prefers_apart("pooler")),
        _hook(space, "migrate", "post-install,pre-upgrade"),
    ]


def _cache(space: str) -> list[Json]:
    return [
        *_stateful(space, "primary", 1, "150m"),
        *_stateful(space, "replica", 3, "150m", topologySpreadConstraints=[b.spread("replica")]),
    ]


def _image_registry(space: str) -> list[Json]:
    claim = b.resource("v1", "PersistentVolumeClaim", "blobs", space, spec=b.claim_spec(DISK_CLASS))
    return [
        claim,
        *_served(space, "store", 1, "250m", strategy={"type": "Recreate"}, volumes=[b.claim_volume("blobs")]),
        *_served(space, "api", 2, "250m"),
        *_served(space, "portal", 2, "100m"),
        *_stateful(space, "index", 1, "250m"),
        *_stateful(space, "scanner", 1, "200m"),
    ]


def _gateway(space: str) -> list[Json]:
    rules = [b.spread("gateway", matchLabelKeys=["pod-template-hash"]), b.spread("gateway", HOSTNAME, hard=False)]
    return [
        *_served(space, "gateway", 3, "400m", strategy=b.rolling("100%", "25%"), topologySpreadConstraints=rules),
        _autoscaler(space, "gateway", 3, 9),
        _hook(space, "certificates", "pre-install,pre-upgrade"),
    ]


def _policy_engine(space: str) -> list[Json]:
    return [
        *_served(space, "webhook", 3, "100m", affinity=_prefers_apart("webhook"), tolerations=[_RESERVED]),
        *_served(space, "reporter", 2, "100m", affinity=_prefers_apart("reporter")),
        *_served(space, "sweeper", 1, "100m"),
        _hook(space, "convert", "post-upgrade"),
        _hook(space, "uninstall", "pre-delete"),
    ]


def _log_shipper(space: str) -> list[Json]:
    return [
        b.daemon_set("shipper", namespace=space, requests=_requests("100m"), tolerations=_EVERYWHERE),
        *_served(space, "aggregator", 2, "300m", affinity=b.apart_from("aggregator", ZONE)),
    ]


def _tracing(space: str) -> list[Json]:
    soft_zones = [b.spread("ingester", hard=False)]
    return [
        *_stateful(space, "ingester", 3, "500m", policy="Parallel", topologySpreadConstraints=soft_zones),
        *_served(space, "distributor", 2, "250m", affinity=b.apart_from("distributor")),
        *_served(space, "querier", 2, "250m", strategy=b.rolling(0, 1), affinity=b.apart_from("querier")),
        *_served(space, "compactor", 1, "250m"),
        _autoscaler(space, "distributor", 2, 6),
    ]


RELEASES: dict[str, Callable[[str], list[Json]]] = {
    "a message broker": _message_broker,
    "a database with a pooler": _database,
    "a replicated cache": _cache,
    "an image registry": _image_registry,
    "an autoscaled gateway": _gateway,
    "a policy engine": _policy_engine,
    "a log shipper": _log_shipper,
    "a tracing backend": _tracing,
}
"""Each makes a release's objects in the given namespace."""


def _pool(name: str, **spec: object) -> Json:
    return b.resource("podplan.io/v1", "NodePool", name, spec={"labels": {"pool": name}, **spec})


def _requests(cpu: str) -> dict[str, str]:
    return {"cpu": cpu, "memory": "384Mi"}


def _served(space: str, name: str, replicas: int, cpu: str, **spec: Any) -> list[Json]:
    deployment = b.deployment(name, replicas, namespace=space, requests=_requests(cpu), **spec)
    return [deployment, *_companions(space, name, replicas)]


def _stateful(space: str, name: str, replicas: int, cpu: str, policy: str = "OrderedReady", **spec: Any) -> list[Json]:
    fields = with_disks(podManagementPolicy=policy)
    stateful_set = b.stateful_set(name, replicas, fields=fields, namespace=space, requests=_requests(cpu), **spec)
    return [stateful_set, *_companions(space, name, replicas)]


def _companions(space: str, name: str, replicas: int) -> list[Json]:
    service = b.resource("v1", "Service", name, space, spec={"selector": {"app": name}, "ports": [{"port": 80}]})
    return [service, b.disruption_budget(name, namespace=space, maxUnavailable=1)] if replicas > 1 else [service]


def _prefers_apart(name: str) -> Json:
    term = {"topologyKey": HOSTNAME, "labelSelector": b.selector(name)}
    return {"podAntiAffinity": {PREFERRED: [{"weight": 50, "podAffinityTerm": term}]}}


def _autoscaler(space: str, name: str, fewest: int, most: int) -> Json:
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": fewest, "maxReplicas": most}
    return b.resource("autoscaling/v2", "HorizontalPodAutoscaler", name, space, spec=spec)


def _hook(space: str, name: str, events: str) -> Json:
    job = b.job(name, namespace=space, requests=_requests("100m"))
    job["metadata"]["annotations"] = {"helm.sh/hook": events}
    return job
