"""A scenario, and what came of running it."""

from collections.abc import Iterable
from typing import Self

import msgspec

from conformance.plane.client import Json, namespace_of

WORKLOAD_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod")
CLUSTER_KINDS = (
    "Namespace",
    "Node",
    "CSINode",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "LimitRange",
    "ResourceQuota",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "Service",
)
"""In the order in which they are created."""

Placement = dict[str, dict[str, int]]
"""Bound pods by workload id, then by node."""


class Scenario(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    cluster: list[Json]
    """Nodes, and the policies and storage that exist before any workload."""
    workloads: list[Json]
    steps: list[str]
    """As `podplan simulate --do` takes them."""
    files: dict[str, Json] = {}
    """The workload that each `apply` step names."""

    @classmethod
    def of(cls, objects: Iterable[Json], steps: Iterable[str] = (), files: dict[str, Json] | None = None) -> Self:
        """Leaves out the kinds that don't bear on placement."""
        objects = list(objects)
        return cls(
            name="manifests",
            cluster=[obj for kind in CLUSTER_KINDS for obj in objects if obj["kind"] == kind],
            workloads=[obj for obj in objects if obj["kind"] in WORKLOAD_KINDS],
            steps=list(steps),
            files=files or {},
        )


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    steps_taken: int
    placement: Placement
    stuck: bool
    messages: list[str] = []
    """The scheduler's, about the pods left without a node."""

    def __str__(self) -> str:
        workloads = (
            f"{workload} on {' '.join(f'{node}={count}' for node, count in sorted(nodes.items()))}"
            for workload, nodes in sorted(self.placement.items())
        )
        return f"{'stuck' if self.stuck else 'finished'}: {'; '.join(workloads) or 'no pod is bound'}"


class Run(msgspec.Struct, frozen=True, kw_only=True):
    kube_version: str
    scenario: Scenario
    outcomes: list[Outcome]
    """After deploying, then after each step. No step is taken after a drain that never finished."""
    events: list[str]

    @property
    def stuck(self) -> bool:
        return self.outcomes[-1].stuck


def workload_id(workload: Json) -> str:
    return f"{workload['kind']}/{namespace_of(workload)}/{workload['metadata']['name']}"


def template_spec(workload: Json) -> Json:
    spec: Json = workload["spec"] if workload["kind"] == "Pod" else workload["spec"]["template"]["spec"]
    return spec
