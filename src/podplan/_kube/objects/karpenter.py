"""Karpenter's NodePool, and the InstanceType in which podplan's users describe its machines."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.meta import Condition, Object, ObjectMeta, Part, Requirement
from podplan._kube.objects.node import Taint
from podplan._kube.objects.quantity import IntOrPercent, Quantity, ResourceList

POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
SPOT, ON_DEMAND = "spot", "on-demand"
DISRUPTED = Taint(key="karpenter.sh/disrupted", effect="NoSchedule")


class PoolRequirement(Part, frozen=True, kw_only=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()
    min_values: int = 0

    def plain(self) -> Requirement:
        """As a node selector would say it, which has no Gte and no Lte."""
        if self.operator in ("Gte", "Lte"):
            bound = int(self.values[0]) + (-1 if self.operator == "Gte" else 1)
            return Requirement(key=self.key, operator=self.operator[:2], values=(str(bound),))
        return Requirement(key=self.key, operator=self.operator, values=self.values)


class NodeClassRef(Part, frozen=True, kw_only=True):
    group: str = ""
    kind: str = ""
    name: str = ""


class NodeClaimSpec(Part, frozen=True, kw_only=True):
    requirements: tuple[PoolRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    node_class_ref: NodeClassRef = NodeClassRef()
    expire_after: str = ""
    termination_grace_period: str = ""


class NodeClaimTemplate(Part, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: NodeClaimSpec = NodeClaimSpec()


class DisruptionBudget(Part, frozen=True, kw_only=True):
    nodes: IntOrPercent = "10%"
    reasons: tuple[str, ...] = ()
    schedule: str = ""
    duration: str = ""


class Disruption(Part, frozen=True, kw_only=True):
    consolidation_policy: str = "WhenEmptyOrUnderutilized"
    consolidate_after: str = "0s"
    budgets: tuple[DisruptionBudget, ...] = (DisruptionBudget(),)


class NodePoolSpec(Part, frozen=True, kw_only=True):
    template: NodeClaimTemplate = NodeClaimTemplate()
    disruption: Disruption = Disruption()
    limits: ResourceList = field(default_factory=dict)
    weight: int = 0
    replicas: int | None = None
    """A pool that sets it is static, and gets no node for a pending pod."""


class NodePoolStatus(Part, frozen=True, kw_only=True):
    conditions: tuple[Condition, ...] = ()


class NodePool(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "karpenter.sh/v1"
    namespaced: ClassVar[bool] = False

    spec: NodePoolSpec = NodePoolSpec()
    status: NodePoolStatus = NodePoolStatus()

    @property
    def is_idle(self) -> bool:
        """Whether Karpenter has stopped using it, as it does when the pool's node class is broken."""
        is_unready = any(one.type == "Ready" and one.status != "True" for one in self.status.conditions)
        return is_unready or self.metadata.deletion_timestamp is not None

    @property
    def labels(self) -> dict[str, str]:
        """The labels that each of its nodes gets."""
        return {**self.spec.template.metadata.labels, POOL_LABEL: self.name}

    @property
    def requirements(self) -> list[Requirement]:
        labels = (Requirement(key=key, operator="In", values=(value,)) for key, value in self.labels.items())
        return [*(one.plain() for one in self.spec.template.spec.requirements), *labels]


class InstanceTypeSpec(Part, frozen=True, kw_only=True):
    size: ResourceList = field(default_factory=dict)
    """What pods can request."""
    capacity: ResourceList = field(default_factory=dict)
    """What a pool's limits count."""
    zones: tuple[str, ...] = ()
    capacity_types: tuple[str, ...] = (ON_DEMAND, SPOT)
    labels: dict[str, str] = field(default_factory=dict)
    price: Quantity | None = None


class InstanceType(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "podplan.io/v1"
    namespaced: ClassVar[bool] = False

    spec: InstanceTypeSpec = InstanceTypeSpec()
