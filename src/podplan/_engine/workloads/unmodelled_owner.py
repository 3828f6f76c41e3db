"""The pods of an owner that podplan has no model of, or that is not in the input.

The owner is taken to keep what it has: each of its ReplicaSets or Jobs keeps its size, and any other pod that is lost
is replaced by one like it. Each of these groups is a revision.
"""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import ClassVar

from podplan._engine.state.injection import injected
from podplan._engine.state.pods import SETTLED, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.workload import Revision, Workload
from podplan._engine.workloads.controller import Adopted
from podplan._engine.workloads.replica_set import ReplicaSetController
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod, WorkloadObject
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import likeness, parent_id


class UnmodelledOwner(WorkloadObject, frozen=True, kw_only=True):
    has_replica_sets: ClassVar[bool] = True


class UnmodelledOwnerController(ReplicaSetController[WorkloadObject]):
    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        adopted = adopt_groups(self.workload, pods, history, admission)
        self.workload.owner, self.workload.replicas = adopted.revisions[-1].owner, sum(adopted.sizes)
        return adopted

    def applied(self, pods: Pods, asked: Desired) -> Desired:
        """Scaling changes the newest groups first."""
        assert pods.desired
        kept = [min(total, asked.replicas) for total in accumulate(pods.desired.sizes[:-1], initial=0)]
        sizes = tuple(after - before for before, after in pairwise([*kept, asked.replicas]))
        return pods.desired._replace(replicas=asked.replicas, sizes=sizes)

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        groups = zip(desired.revisions, desired.sizes, strict=True)
        return sum(max(0, size - pods.count(SETTLED, revision)) for revision, size in groups)

    def assumption(self) -> str:
        return "The controllers of {} are not modelled or not in the input, and replace a lost pod with one like it."


def adopt_groups(workload: Workload, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
    """Makes a revision of each controller in `history` that has or wants pods, and of each other sort of pod."""
    sets = sorted((one for one in history if isinstance(one, Controller)), key=lambda one: one.created)
    groups: dict[Hashable, tuple[Controller | Pod, list[Pod]]] = {one.id: (one, []) for one in sets}
    for pod in pods:
        key = parent if (parent := parent_id(pod)) in groups else likeness(pod)
        groups.setdefault(key, (pod, []))[1].append(pod)
    sizes: dict[Revision, int] = {}
    placed: list[tuple[Revision, Pod]] = []
    for pattern, own in [one for one in groups.values() if one[1] or one[0].replicas != 0] or [*groups.values()][-1:]:
        size = 1 if pattern.replicas is None else pattern.replicas
        if isinstance(pattern, Controller):
            workload.injected = injected(pattern.template, own) or workload.injected
        else:
            size = sum(not pod.is_terminating for pod in own)
        revision = workload.revise(pattern, admission)
        sizes[revision] = size
        placed += ((revision, pod) for pod in own)
    return Adopted(tuple(sizes), tuple(sizes.values()), placed)
