"""The interface behind which the engine and the proofs meet a workload kind."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

from podplan._engine.state.injection import injected
from podplan._engine.state.pods import RUNNING, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Step
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod, WorkloadObject
from podplan._kube.objects.workloads import Controller
from podplan._kube.versions import KubeVersion

Owner = TypeVar("Owner", bound=WorkloadObject)


class Adopted(NamedTuple):
    """A workload as it runs at the start. `revisions`, `sizes` and `step` are as in `Desired`."""

    revisions: tuple[Revision, ...]
    sizes: tuple[int, ...]
    pods: Iterable[tuple[Revision, Pod]]
    step: int | None = None


class WorkloadController(Generic[Owner]):
    """The controller of one workload. The defaults of what the proofs ask are those that prove the least."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    def owner(self, desired: Desired | None = None) -> Owner:
        """The workload's object as last applied, or as it is in one state."""
        return cast(Owner, (desired or self.workload).owner)

    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        """Sorts running pods, which come oldest first, into revisions. `history` has all that the workload owns."""
        workload, owner = self.workload, self.workload.owner
        if isinstance(owner, Controller):
            workload.injected = injected(owner.template, pods)
        revision = workload.revise(owner, admission)
        return Adopted((revision,), (workload.replicas,), ((revision, pod) for pod in pods))

    def applied(self, pods: Pods, asked: Desired) -> Desired:
        """What the controller aims for once a manifest is applied. `asked` has only the manifest's revision."""
        return asked

    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterable[Step]:
        raise NotImplementedError

    def pod_is_gone(self, state: State, variant: PodVariant) -> None:
        """Adds whatever else happens when a pod has finished terminating."""

    def wanted(self, state: State, desired: Desired) -> int:
        return desired.replicas

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        """How many updated, ready pods are missing."""
        raise NotImplementedError

    def still_to_create(self, state: State, pods: Pods, desired: Desired) -> Iterator[PodVariant]:
        """The variants of which the controller may create a pod before the state comes to rest."""
        settled = all(phase in RUNNING and variant.revision is desired.newest for variant, phase in pods.groups)
        if pods.listed or not settled or pods.count(RUNNING) != self.wanted(state, desired):
            for revision in desired.revisions:
                yield from state.world.variants.examples(revision)

    def most_pods(self, replicas: int, *, rolling: bool) -> int:
        """The most pods that it has at once, terminating ones aside. A per-node workload counts those on one node."""
        raise NotImplementedError

    def most_placed(self, replicas: int) -> int:
        """The most pods that one rollout places."""
        return replicas

    def scale_seen_by_budgets(self, pods: Pods, desired: Desired) -> int:
        return desired.replicas

    def only_moves_forward(self, desired: Desired) -> bool:
        """In a rollout with steps, whether the new pods only become more from here on, and the old ones fewer."""
        return False

    def waits_for_whole_steps(self, desired: Desired) -> bool:
        """In a rollout with steps, whether a ready new pod can only let the controller go on, and not further."""
        return False

    def keeps_new_pods(self, replicas: int) -> bool:
        """Whether a rollout deletes no pod of its own revision."""
        return not self.workload.kind.rolls_in_steps

    def waits_for_crashing_pods(self) -> bool:
        return self.workload.kind.has_ordinals or self.workload.kind.per_node

    def may_never_advance(self, sizes: range) -> bool:
        """Whether a rollout may hang at one of these sizes even though all its pods run."""
        return False

    def most_beside_a_waiting_pod(self, replicas: int) -> int:
        """The most pods that stay bound while a rollout waits for a new one."""
        return replicas - 1

    def most_old_pods_at_last_placement(self, most_pods: int) -> int:
        """The most old pods that the scheduler still sees when a restart places its last new one."""
        return most_pods

    def updates_by_hand(self) -> bool:
        """Whether a new template waits until someone deletes the old pods."""
        return False

    def replaces_every_pod(self) -> bool:
        """Whether a finished rollout leaves no old pod."""
        return False

    def overlaps_revisions(self) -> bool:
        """Whether a new pod can be placed while an old one is still there."""
        return True

    def replaces_one_at_a_time(self, version: KubeVersion) -> bool:
        """Whether a rollout removes one pod, and touches no other until its replacement is ready."""
        return False

    def shrinks_in_order(self) -> bool:
        """Whether scaling down goes back through the very states that scaling up went through."""
        return False

    def why_old_pods_stay(self, written: Mapping[str, Any], replicas: int) -> tuple[FieldPath, str] | None:
        """The field that keeps old pods from making way in a rollout, and a note on it. `written` is the manifest."""
        return None

    def written_as(self, owner: Owner, path: FieldPath, note: str) -> tuple[FieldPath, str]:
        """The field to show for a rule of the pod's spec, which the controller may have added, and the note on it."""
        return path, note

    def assumption(self) -> str | None:
        """What the model of this workload takes for granted, as a sentence with `{}` for the workloads' ids."""
        return None


def pods_by_label(pods: Iterable[Pod], key: str) -> dict[str, list[Pod]]:
    groups: dict[str, list[Pod]] = {}
    for pod in pods:
        groups.setdefault(pod.metadata.labels.get(key, ""), []).append(pod)
    return groups
