"""A priority class with which the pods can preempt others, or get a node from the autoscaler."""

from collections.abc import Iterator

from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._kube.apiserver.admission.classes import SYSTEM_CLASSES
from podplan._kube.controllers.node_autoscaler import is_expendable
from podplan._kube.objects.policy import PriorityClass

_FOR_DAEMONS = SYSTEM_CLASSES["system-node-critical"]
_MOST_CLASSES = 2


def propose(target: Target) -> Iterator[Edit]:
    """Only classes that exist are proposed, and the system's only to a DaemonSet."""
    world, workload = target.context.world, target.workload
    assert workload.latest
    own = world.variants.examples(workload.latest)[0].cls.priority
    classes = sorted(
        (one for one in world.inventory.of(PriorityClass) if one.value > own and one.name not in SYSTEM_CLASSES),
        key=lambda one: one.value,
    )
    if is_expendable(own) and world.spares and not workload.kind.per_node:
        cost = "The autoscaler adds nodes for these pods, and keeps the nodes that they run on."
        summary = "Remove priorityClassName, so that the autoscaler adds a node for a pod that waits."
        yield _with_class(target, None, summary, cost)
        for one in [one for one in classes if not is_expendable(one.value)][:1]:
            summary = f"Set priorityClassName: {one.name}, so that the autoscaler adds a node for a pod that waits."
            yield _with_class(target, one.name, summary, cost)
    elif target.question is Unschedulable and target.lacks:
        preempting = [one for one in classes if one.preemption_policy != "Never"][:_MOST_CLASSES]
        for one in [*preempting, *([_FOR_DAEMONS] if workload.kind.per_node else [])]:
            cost = "Pods of a lower priority are deleted to make room."
            if one is _FOR_DAEMONS:
                cost += " Some clusters, such as GKE's, admit this class only in a namespace with a quota for it."
            summary = f"Set priorityClassName: {one.name} on {workload.name}, so that its pods can preempt others."
            yield _with_class(target, one.name, summary, cost)


def _with_class(target: Target, name: str | None, summary: str, cost: str) -> Edit:
    # Admission refuses a priority that is not the class's.
    changes = {target.path("priorityClassName"): name, target.path("priority"): None}
    return target.edit(summary, Loss.RANK, changes, cost)
