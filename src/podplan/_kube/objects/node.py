"""Nodes, and the selectors that choose them."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.labels import LEGACY_ZONE, ZONE
from podplan._kube.objects.meta import Condition, Object, Part, Requirement
from podplan._kube.objects.quantity import ResourceList


class NodeSelectorTerm(Part, frozen=True, kw_only=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Part, frozen=True, kw_only=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class Taint(Part, frozen=True, kw_only=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(Part, frozen=True, kw_only=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class ContainerImage(Part, frozen=True, kw_only=True):
    names: tuple[str, ...] = ()
    size_bytes: int = 0


class NodeInfo(Part, frozen=True, kw_only=True):
    kubelet_version: str = ""


class NodeStatus(Part, frozen=True, kw_only=True):
    capacity: ResourceList = field(default_factory=dict)
    allocatable: ResourceList = field(default_factory=dict)
    """When this is unset, reading the manifest copies `capacity` here."""
    conditions: tuple[Condition, ...] = ()
    images: tuple[ContainerImage, ...] = ()
    node_info: NodeInfo = NodeInfo()
    declared_features: tuple[str, ...] = ()


class Node(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def zone(self) -> str | None:
        return self.metadata.labels.get(ZONE) or self.metadata.labels.get(LEGACY_ZONE)
