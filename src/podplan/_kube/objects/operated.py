"""The pods that an operator keeps for one of its resources, in the form of a StatefulSet."""

from contextlib import suppress
from functools import cache
from typing import Literal

import msgspec

from podplan._kube.objects.meta import Object, ObjectMeta, Part
from podplan._kube.objects.storage import ClaimTemplate
from podplan._kube.objects.workloads import StatefulSet

QUORUM = "podplan.io/quorum"
"""The annotation that says how many pods must run: `majority`, or a number."""
Quorum = Literal["majority"] | int
CLAIM_NAME = "podplan.io/claim-name"
"""The annotation of a claim template whose claims are not named as a StatefulSet's. `{pod}` is the pod's name."""


def is_quorum(value: object) -> bool:
    return value == "majority" or (type(value) is int and value > 0)


class Operation(Part, frozen=True, kw_only=True):
    workload: str = ""
    """The resource's id, and after a colon the set's own name if the resource has several sets."""
    former_ids: tuple[str, ...] = ()
    """The ids of what owns the real pods, and of the whole resource. Users may have stored any of them."""
    family: str = ""
    """The sets of one family share a budget, and those of them that have a quorum count towards it together."""
    numbers: tuple[int, ...] = ()
    """By ordinal, the numbers in the first pods' names. Later pods go on counting from the last."""
    premises: tuple[str, ...] = ()
    eviction_premises: tuple[str, ...] = ()


class OperatedSet(StatefulSet, frozen=True, kw_only=True):
    """It has the name of the real StatefulSet, or of the pods without their number, and the id of the resource."""

    operation: Operation = Operation()

    @classmethod
    def of(cls, obj: Object, operation: Operation) -> "OperatedSet":
        """`obj` is the set in the form of a plain StatefulSet."""
        return cls(**{**msgspec.structs.asdict(obj), "operation": operation})

    @property
    def id(self) -> str:
        return self.operation.workload

    def pod_name(self, ordinal: int) -> str:
        numbers = self.operation.numbers or (0,)
        known = min(ordinal, len(numbers) - 1)
        return f"{self.name}-{numbers[known] + ordinal - known}"

    def ordinal_of(self, number: int) -> int:
        with suppress(ValueError):
            return self.operation.numbers.index(number)
        return number

    def claim_name(self, template: ClaimTemplate, ordinal: int) -> str:
        pattern = template.metadata.annotations.get(CLAIM_NAME)
        return pattern.replace("{pod}", self.pod_name(ordinal)) if pattern else super().claim_name(template, ordinal)


OperatedSet.kind = StatefulSet.kind


class OperatorResource(Object, frozen=True, kw_only=True):
    """Stands for a resource that a fix edits. The kind of each subclass includes the group, as kubectl takes it."""


@cache
def _resource_type(kind: str) -> type[OperatorResource]:
    return msgspec.defstruct(kind, (), bases=(OperatorResource,), frozen=True, kw_only=True)  # type: ignore[return-value]


def resource_named(key: str) -> OperatorResource:
    kind, namespace, name = key.split("/", 2)
    return _resource_type(kind)(metadata=ObjectMeta(name=name, namespace=namespace))
