"""What StatefulSets and DaemonSets share: each pod has a place of its own, and ControllerRevisions hold the past."""

from collections.abc import Sequence
from typing import TypeVar

from podplan._engine.state.injection import injected
from podplan._engine.state.pods import RUNNING, TERMINATING, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.controller import Adopted, WorkloadController, pods_by_label
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import ControllerRevision, DaemonSet, StatefulSet

PodPlace = tuple[PodVariant, Phase, int]
Members = TypeVar("Members", bound=StatefulSet | DaemonSet)


class MemberController(WorkloadController[Members]):
    def adopt_members(
        self, pods: list[Pod], history: Sequence[Object], admission: Admission, reported: tuple[str, str] | None
    ) -> Adopted:
        """`reported` has the names of the current and the newest revision, if the kind's status gives them."""
        workload, owner = self.workload, self.owner()
        prefix = f"{owner.name}-"
        by_hash = {key.removeprefix(prefix): own for key, own in pods_by_label(pods, CONTROLLER_REVISION_HASH).items()}
        stored = sorted((one for one in history if isinstance(one, ControllerRevision)), key=lambda one: one.revision)
        templates = {one.name.removeprefix(prefix): one.data.spec.template for one in stored}
        current = newest = [*by_hash, *templates][-1] if by_hash or templates else ""
        if reported:
            newest = reported[1].removeprefix(prefix) or newest
            current = reported[0].removeprefix(prefix) or next(iter(by_hash), newest)
        workload.injected = injected(owner.template, by_hash.get(newest, ()))
        revisions = {
            label: workload.revise(owner, admission, None if label == newest else templates.get(label), label)
            for label in [*(label for label in dict.fromkeys((current, *by_hash)) if label != newest), newest]
        }
        placed = ((revisions[label], pod) for label, own in by_hash.items() for pod in own)
        return Adopted(tuple(dict.fromkeys((revisions[current], revisions[newest]))), (), placed)

    def updates_by_hand(self) -> bool:
        return self.owner().spec.update_strategy.type == "OnDelete"


class Delete(Step):
    """With `by_chance`, the controller deletes only one of the pods, and then looks again."""

    action = "delete"

    def __init__(self, pods: Sequence[PodPlace], *, by_chance: bool = False) -> None:
        self.pods = pods
        self.workload: Workload = pods[0][0].workload
        self.by_chance = by_chance

    def options(self, state: State) -> Sequence[Option]:
        return [(node, (variant, phase)) for variant, phase, node in self.pods]

    def take(self, state: State, option: Option) -> None:
        node, (variant, phase) = option
        state.begin(self.action, self.workload)
        state.move(variant, phase, TERMINATING if phase in RUNNING else None, node)
