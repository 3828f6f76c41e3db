"""The node lifecycle and taint eviction controllers: what a cordon or a lost node does to pods."""

from collections.abc import Iterable

from msgspec.structs import replace

from podplan._kube.objects import labels
from podplan._kube.objects.labels import TAINT_UNREACHABLE, TAINT_UNSCHEDULABLE
from podplan._kube.objects.node import Node, Taint
from podplan._kube.objects.pod import PodSpec
from podplan._kube.objects.selectors import toleration_matches
from podplan._results import NodeStatus

CORDON_TAINT = Taint(key=TAINT_UNSCHEDULABLE, effect="NoSchedule")
UNREACHABLE_TAINTS = tuple(Taint(key=TAINT_UNREACHABLE, effect=effect) for effect in ("NoSchedule", "NoExecute"))
CONDITION_TAINTS = {
    ("Ready", "False"): labels.TAINT_NOT_READY,
    ("Ready", "Unknown"): labels.TAINT_UNREACHABLE,
    ("MemoryPressure", "True"): labels.TAINT_MEMORY_PRESSURE,
    ("DiskPressure", "True"): labels.TAINT_DISK_PRESSURE,
    ("PIDPressure", "True"): labels.TAINT_PID_PRESSURE,
    ("NetworkUnavailable", "True"): labels.TAINT_NETWORK_UNAVAILABLE,
}


def effects_of(condition: str) -> tuple[str, ...]:
    return ("NoSchedule", "NoExecute") if condition == "Ready" else ("NoSchedule",)


def with_condition_taints(node: Node) -> Node:
    """Adds the taints that follow from the conditions. Where a key is there already, the controller has had its say."""
    present = {taint.key for taint in node.spec.taints}
    taints = [
        Taint(key=key, effect=effect)
        for one in node.status.conditions
        if (key := CONDITION_TAINTS.get((one.type, one.status))) and key not in present
        for effect in effects_of(one.type)
    ]
    return _tainted(node, taints) if taints else node


def cordoned(node: Node) -> Node:
    return _tainted(replace(node, spec=replace(node.spec, unschedulable=True)), [CORDON_TAINT])


def uncordoned(node: Node) -> Node:
    taints = tuple(taint for taint in node.spec.taints if taint.key != TAINT_UNSCHEDULABLE)
    return replace(node, spec=replace(node.spec, unschedulable=False, taints=taints))


def unreachable(node: Node) -> Node:
    return _tainted(node, UNREACHABLE_TAINTS)


def is_unreachable(node: Node) -> bool:
    return any(taint.key == TAINT_UNREACHABLE for taint in node.spec.taints)


def _tainted(node: Node, taints: Iterable[Taint]) -> Node:
    added = (taint for taint in taints if taint not in node.spec.taints)
    return replace(node, spec=replace(node.spec, taints=(*node.spec.taints, *added)))


def seconds_until_eviction(spec: PodSpec, node: Node) -> int | None:
    """How long the node's NoExecute taints let the pod stay; None is for ever."""
    limits = []
    for taint in node.spec.taints:
        if taint.effect == "NoExecute":
            # Only the first toleration that matches a taint counts.
            used = next((toleration for toleration in spec.tolerations if toleration_matches(toleration, taint)), None)
            if used is None:
                return 0
            if used.toleration_seconds is not None:
                limits.append(max(0, used.toleration_seconds))
    return min(limits, default=None)


def node_status(node: Node | None) -> NodeStatus:
    if node is None:
        return "absent"
    return "down" if is_unreachable(node) else "cordoned" if node.spec.unschedulable else "ready"
