"""A varied cluster of any size, as manifests to deploy or as it stands once they run."""

import json
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.large_workloads import BATCH, Workload, varied_workloads
from conformance import builders
from conformance.plane.client import Json
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.labels import DEPLOYMENT_REVISION
from podplan._sources.live.reading import ClusterReading, Coverage
from podplan._sources.live.snapshot import encode_snapshot
from podplan._sources.manifests.inventory import Inventory

ZONES = ("zone-a", "zone-b", "zone-c")
_NODE_CORES = (8, 16, 16, 32)
_POD_SLOTS = 110
_CREATED = "2025-01-01T00:00:00Z"
_POD_STATUS = {
    "phase": "Running",
    "startTime": _CREATED,
    "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": _CREATED}],
}
_DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for key in ("not-ready", "unreachable")
]


class Size(NamedTuple):
    """The default is Kubernetes' documented limit. About 30 pods a node leave room for rollouts and drains."""

    nodes: int = 5_000
    pods: int = 150_000
    workloads: int = 3_000
    seed: int = 0


@dataclass
class _Host:
    name: str
    zone: str
    cores: int
    batch: bool
    appeal: float
    """How often pods are put here, so that the load is uneven."""
    used_millicores: int = 0
    pods: int = 0


def manifests(size: Size) -> list[Json]:
    """The nodes, then each workload with its Service, budget and autoscaler. Nothing runs yet."""
    hosts, workloads = _plan(size)
    return [*map(_node, hosts), *(obj for workload in workloads for obj in (workload.manifest, *workload.companions))]


def running(size: Size) -> Iterator[Json]:
    """The same objects as a server lists them, with ready pods placed at random within their hard rules."""
    hosts, workloads = _plan(size)
    dice = random.Random(size.seed)
    lots = {
        (zone, batch): [host for host in hosts if (host.zone, host.batch) == (zone, batch)]
        for zone in ZONES
        for batch in (False, True)
    }
    namespaces = sorted({workload.manifest["metadata"]["namespace"] for workload in workloads})
    yield from (_stored(builders.resource("v1", "Namespace", name)) for name in namespaces)
    yield from (_stored(_node(host)) for host in hosts)
    for workload in workloads:
        yield from map(_stored, workload.companions)
        yield from _running_workload(workload, _place(workload, lots, dice))


def write_manifests(path: Path, size: Size) -> Path:
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests(size)}), encoding="utf-8")
    return path


def write_snapshot(path: Path, size: Size) -> Path:
    """The file that `podplan snapshot` would save from the running cluster."""
    objects = [msgspec.convert(obj, KINDS[obj["kind"]]) for obj in running(size)]
    inventory = Inventory.from_objects(sorted(objects, key=lambda obj: obj.kind), str(path))
    reading = ClusterReading(inventory=inventory, version="v1.34.3", namespace=None, coverage=Coverage())
    path.write_bytes(encode_snapshot(reading))
    return path


def _plan(size: Size) -> tuple[list[_Host], list[Workload]]:
    dice = random.Random(size.seed)
    hosts = [
        # Nodes come in threes, one for each zone, and every tenth three is tainted for batch work.
        _Host(f"node-{i + 1}", ZONES[i % 3], _NODE_CORES[i // 3 % 4], i // 3 % 10 == 9, dice.uniform(0.2, 1))
        for i in range(size.nodes)
    ]
    batch_nodes = sum(host.batch for host in hosts)
    return hosts, varied_workloads(size.workloads, size.pods, size.nodes - batch_nodes, batch_nodes, dice)


def _node(host: _Host) -> Json:
    labels = {builders.REGION: "region-1", "pool": BATCH if host.batch else "general"}
    taints = [builders.taint("pool", BATCH)] if host.batch else []
    cpu, memory = str(host.cores), f"{4 * host.cores}Gi"
    return builders.node(host.name, host.zone, labels=labels, cpu=cpu, memory=memory, pods=_POD_SLOTS, taints=taints)


def _place(workload: Workload, lots: dict[tuple[str, bool], list[_Host]], dice: random.Random) -> list[str]:
    chosen: Counter[str] = Counter()
    first = dice.randrange(3)
    for replica in range(workload.replicas):
        for _ in range(10_000):
            zone = ZONES[(first + replica) % 3] if workload.even_zones else dice.choice(ZONES)
            host = dice.choice(lots[zone, workload.batch])
            fits = host.pods < _POD_SLOTS - 10 and host.used_millicores + workload.millicores <= host.cores * 900
            if fits and dice.random() < host.appeal and not (workload.one_per_node and chosen[host.name]):
                break
        else:
            raise ValueError("the pods do not fit; ask for more nodes or fewer pods")
        host.pods += 1
        host.used_millicores += workload.millicores
        chosen[host.name] += 1
    return list(chosen.elements())


def _stored(obj: Json, owner: Json | None = None, **metadata: object) -> Json:
    own = obj["metadata"]
    added: Json = {"uid": f"{obj['kind']}-{own['name']}".lower(), "creationTimestamp": _CREATED}
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        added["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return obj | {"metadata": own | added | metadata}


def _running_workload(workload: Workload, node_names: list[str]) -> Iterator[Json]:
    owner = _stored(workload.manifest)
    name, namespace, spec = owner["metadata"]["name"], owner["metadata"]["namespace"], owner["spec"]
    template, digest = spec["template"], f"{name[-4:]}bcdfgh"
    labels = template["metadata"]["labels"]
    stateful = owner["kind"] == "StatefulSet"
    if stateful:
        revision = f"{name}-{digest}"
        labels = labels | {"controller-revision-hash": revision}
        owner["status"] = {"currentRevision": revision, "updateRevision": revision}
        data = {"spec": {"template": template}}
        yield owner
        yield _stored(
            builders.resource("apps/v1", "ControllerRevision", revision, namespace, revision=1, data=data), owner
        )
    else:
        labels = labels | {"pod-template-hash": digest}
        owner["metadata"]["annotations"] = {DEPLOYMENT_REVISION: "1"}
        yield owner
        set_spec = {
            "replicas": spec["replicas"],
            "selector": {"matchLabels": spec["selector"]["matchLabels"] | {"pod-template-hash": digest}},
            "template": template | {"metadata": {"labels": labels}},
        }
        replica_set = builders.resource("apps/v1", "ReplicaSet", f"{name}-{digest}", namespace, spec=set_spec)
        owner = _stored(replica_set, owner, labels=labels, annotations={DEPLOYMENT_REVISION: "1"})
        yield owner
    tolerations = template["spec"].get("tolerations", []) + _DEFAULT_TOLERATIONS
    pod_spec = template["spec"] | {"tolerations": tolerations, "priority": 0}
    for index, node_name in enumerate(node_names):
        pod_name = f"{owner['metadata']['name']}-{index}"
        identity = {"statefulset.kubernetes.io/pod-name": pod_name, "apps.kubernetes.io/pod-index": str(index)}
        pod = builders.resource("v1", "Pod", pod_name, namespace, spec=pod_spec | {"nodeName": node_name})
        yield _stored(pod | {"status": _POD_STATUS}, owner, labels=labels | identity if stateful else labels)
