"""Turns the pods and controllers that already run into the state that every run starts from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from podplan._engine.state.injection import injected
from podplan._engine.state.pods import NOMINATED, NOWHERE, PENDING, READY, STARTING, TERMINATING, Desired, Phase, Pods
from podplan._engine.state.workload import PodVariant, Revision, Style, Workload
from podplan._engine.state.world import World
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.cluster.pod_class import pinned_node
from podplan._kube.controllers.job import pods_wanted
from podplan._kube.controllers.node_lifecycle import is_unreachable
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH, DEPLOYMENT_REVISION, MIRROR_POD, POD_TEMPLATE_HASH
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.workloads import (
    Controller,
    ControllerRevision,
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)

_NEVER_SCALED = ("DaemonSet", "Job", "Node")


def new_workload(obj: Controller | Pod) -> Workload:
    evictable = not isinstance(obj, DaemonSet) and MIRROR_POD not in obj.metadata.annotations
    return Workload(
        obj.id, Style.of(obj), obj, evictable=evictable, scalable=not isinstance(obj, DaemonSet | Job | CronJob)
    )


def written_replicas(obj: Controller | Pod) -> int | None:
    if isinstance(obj, Job):
        return pods_wanted(obj)
    if isinstance(obj, CronJob):
        return 0 if obj.spec.suspend else pods_wanted(Job(spec=obj.spec.job_template.spec))
    return obj.spec.replicas if isinstance(obj, Deployment | StatefulSet | ReplicaSet | ReplicationController) else 1


class InitialState:
    def __init__(self, world: World, admission: Admission) -> None:
        self.world = world
        self.admission = admission
        self.unready: dict[Workload, None] = {}
        """Those with a pod that runs and is not ready."""
        self.misplaced: list[Pod] = []
        """Pods whose node is not in the input."""

    def add_controller(self, owner: Controller, children: Sequence[Object]) -> Workload:
        workload = new_workload(owner)
        written = written_replicas(owner)
        workload.replicas = 1 if written is None else written
        pods = _unfinished(children)
        if isinstance(owner, Deployment):
            self._add_deployment(workload, owner, [one for one in children if isinstance(one, ReplicaSet)], pods)
        elif isinstance(owner, StatefulSet | DaemonSet):
            self._add_members(workload, owner, [one for one in children if isinstance(one, ControllerRevision)], pods)
        else:
            workload.injected = injected(owner.template, pods)
            revision = workload.revise(owner, self.admission)
            self._settle(workload, (revision,), (workload.replicas,), ((revision, pod) for pod in pods))
        return workload

    def add_orphans(self, owner: str, children: Sequence[Object]) -> Iterator[Workload]:
        """Pods whose controller is not in the input. It is taken to replace each with one like it."""
        kind = owner.partition("/")[0]
        pods = _unfinished(children)
        if kind in ("DaemonSet", "StatefulSet") or not all(_are_alike(pod, pods[0]) for pod in pods):
            groups = {pod.id: [pod] for pod in pods}
        else:
            groups = {owner: pods} if pods else {}
        for name, group in groups.items():
            style = Style.BARE if kind == "DaemonSet" else Style.REPLICAS
            live = sum(not pod.is_terminating for pod in group) if style is Style.REPLICAS else 0
            pattern = self._admitted(group[0])
            workload = Workload(name, style, pattern, live, kind != "DaemonSet", kind not in _NEVER_SCALED)
            revision = workload.revise(pattern, self.admission)
            unpinned = (pod for pod in group if pod.spec.node_name or kind != "DaemonSet")
            self._settle(workload, (revision,), (live,), ((revision, pod) for pod in unpinned))
            yield workload

    def add_pod(self, pod: Pod) -> Workload:
        workload = new_workload(pod)
        workload.replicas = 0
        revision = workload.revise(self._admitted(pod), self.admission)
        self._settle(workload, (revision,), (0,), [(revision, pod)])
        return workload

    def _add_deployment(self, workload: Workload, owner: Deployment, sets: list[ReplicaSet], pods: list[Pod]) -> None:
        by_hash = _by_label(pods, POD_TEMPLATE_HASH)
        set_of = {one.template.metadata.labels.get(POD_TEMPLATE_HASH, ""): one for one in sorted(sets, key=_created)}
        ranked = sorted(set_of, key=lambda label: (_same_template(set_of[label], owner), _number(set_of[label])))
        hashes = [*(label for label in by_hash if label not in set_of), *set_of]
        newest = ranked[-1] if ranked else hashes[-1] if hashes else ""
        hashes = [label for label in hashes if label != newest] + [newest]
        sizes: dict[Revision, int] = {}
        placed: list[tuple[Revision, Pod]] = []
        for label in hashes:
            own, replica_set = by_hash.get(label, []), set_of.get(label)
            size = sum(not pod.is_terminating for pod in own)
            if replica_set:
                size = 1 if replica_set.spec.replicas is None else replica_set.spec.replicas
            if size or own or label == newest:
                template = replica_set.template if replica_set else owner.template
                workload.injected = (replica_set and injected(template, own)) or workload.injected
                revision = workload.revise(owner, self.admission, template, label)
                sizes[revision] = size
                placed += ((revision, pod) for pod in own)
        if ranked and not _same_template(set_of[newest], owner):
            sizes[workload.revise(owner, self.admission)] = 0
        self._settle(workload, tuple(sizes), tuple(sizes.values()), placed)

    def _add_members(
        self, workload: Workload, owner: StatefulSet | DaemonSet, history: list[ControllerRevision], pods: list[Pod]
    ) -> None:
        prefix = f"{owner.name}-"
        by_hash = {label.removeprefix(prefix): own for label, own in _by_label(pods, CONTROLLER_REVISION_HASH).items()}
        history = sorted(history, key=lambda one: one.revision)
        templates = {one.name.removeprefix(prefix): one.data.spec.template for one in history}
        current = newest = [*by_hash, *templates][-1] if by_hash or templates else ""
        if isinstance(owner, StatefulSet):
            newest = owner.status.update_revision.removeprefix(prefix) or newest
            current = owner.status.current_revision.removeprefix(prefix) or next(iter(by_hash), newest)
        workload.injected = injected(owner.template, by_hash.get(newest, ()))
        revisions = {
            label: workload.revise(owner, self.admission, None if label == newest else templates.get(label), label)
            for label in [*(label for label in dict.fromkeys((current, *by_hash)) if label != newest), newest]
        }
        placed = ((revisions[label], pod) for label, own in by_hash.items() for pod in own)
        self._settle(workload, tuple(dict.fromkeys((revisions[current], revisions[newest]))), (), placed)

    def _settle(
        self,
        workload: Workload,
        revisions: tuple[Revision, ...],
        sizes: tuple[int, ...],
        pods: Iterable[tuple[Revision, Pod]],
    ) -> None:
        world = self.world
        workload.latest = revisions[-1]
        world.add_workload(workload)
        scheduled_here = world.scheduler.handles(world.variants.examples(revisions[-1])[0].cls)
        runs = scheduled_here and not isinstance(workload.owner, CronJob)
        world.base[workload] = Pods(Desired(workload.owner, workload.replicas, revisions, sizes) if runs else None)
        counts: Counter[tuple[PodVariant, Phase, int]] = Counter()
        for revision, pod in pods:
            place = self._place(workload, pod)
            if place and (scheduled_here or pod.spec.node_name):
                ordinal = parse_int64(pod.name.rpartition("-")[2]) if workload.style is Style.STATEFUL else 0
                counts[world.variants.running(revision, ordinal or 0, self._admitted(pod)), *place] += 1
        for (variant, phase, node), count in counts.items():
            world.add_base_pods(variant, phase, node, count)

    def _place(self, workload: Workload, pod: Pod) -> tuple[Phase, int] | None:
        indices = self.world.cluster.node_index.indices
        if not pod.spec.node_name:
            if pod.is_terminating:
                return None
            if pod.status.nominated_node_name in indices:
                return NOMINATED, indices[pod.status.nominated_node_name]
            if workload.style is not Style.DAEMON:
                return PENDING, NOWHERE
            pin = indices.get(pinned_node(pod) or "")
            return None if pin is None else (PENDING, pin)
        node = indices.get(pod.spec.node_name)
        if node is None or node in self.world.absent:
            self.misplaced.append(pod)
            return None
        if pod.is_terminating:
            return TERMINATING, node
        if is_unreachable(self.world.nodes[node]):
            return STARTING, node
        if pod.is_ready or not pod.status.phase:
            return READY, node
        self.unready[workload] = None
        return STARTING, node

    def _admitted(self, pod: Pod) -> Pod:
        try:
            return self.admission.admit(pod)
        except Refused:
            return pod  # It is there, whatever admission would say now.


def _unfinished(children: Sequence[Object]) -> list[Pod]:
    return sorted((one for one in children if isinstance(one, Pod) and not one.is_finished), key=_created)


def _are_alike(one: Pod, other: Pod) -> bool:
    def traits(pod: Pod) -> tuple[object, ...]:
        claims = [volume.persistent_volume_claim for volume in pod.spec.volumes]
        return pod.metadata.labels, claims, replace(pod.spec, node_name="", volumes=())

    return traits(one) == traits(other)


def _created(obj: Object) -> float:
    created: datetime | None = obj.metadata.creation_timestamp
    return created.timestamp() if created else 0


def _number(replica_set: ReplicaSet) -> int:
    return parse_int64(replica_set.metadata.annotations.get(DEPLOYMENT_REVISION, "")) or 0


def _by_label(pods: Iterable[Pod], key: str) -> dict[str, list[Pod]]:
    groups: dict[str, list[Pod]] = {}
    for pod in pods:
        groups.setdefault(pod.metadata.labels.get(key, ""), []).append(pod)
    return groups


def _same_template(replica_set: ReplicaSet, owner: Deployment) -> bool:
    """As far as placement goes. Templates that are the same in this way may still be different revisions."""
    template = replica_set.template
    labels = {key: value for key, value in template.metadata.labels.items() if key != POD_TEMPLATE_HASH}
    return (labels, template.spec) == (owner.template.metadata.labels, owner.template.spec)
