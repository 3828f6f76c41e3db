"""Deployments: a ReplicaSet for each revision, resized at the pace of the strategy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from podplan._engine.state.injection import injected
from podplan._engine.state.pods import DOOMED, READY, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import Revision, Workload
from podplan._engine.workloads.controller import Adopted, pods_by_label
from podplan._engine.workloads.replica_set import ReplicaSetController
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.controllers.deployment import Pace, ReplicaSetCounts, next_sizes, pace, sizes_after_scaling
from podplan._kube.controllers.templates import may_be_same_template
from podplan._kube.objects.labels import DEPLOYMENT_REVISION, POD_TEMPLATE_HASH
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod, PodTemplateSpec
from podplan._kube.objects.quantity import IntOrPercent
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.workloads import Controller, Deployment, ReplicaSet
from podplan._wording import counted


class DeploymentController(ReplicaSetController[Deployment]):
    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        return adopt_sets(self.workload, pods, history, admission)

    def applied(self, pods: Pods, asked: Desired) -> Desired:
        before = pods.desired
        if before is None:
            return asked._replace(sizes=(0,))
        counts, sizes = set_counts(pods, before), list(before.sizes)
        if asked.replicas != before.replicas:
            sizes = sizes_after_scaling(self.owner(asked).spec.strategy, before.replicas, asked.replicas, counts)
        sets = {old: size for old, size, n in zip(before.revisions, sizes, counts, strict=True) if size or n.has_pods}
        sets[asked.newest] = sets.pop(asked.newest, 0)
        return asked._replace(revisions=tuple(sets), sizes=tuple(sets.values()))

    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterator[Step]:
        if desired.sizes != (desired.replicas,):
            sizes = sizes_after_sync(desired, set_counts(pods, desired))
            if sizes != desired.sizes:
                yield Resize(self.workload, desired, sizes)
        yield from super().steps(state, pods, desired)

    def most_pods(self, replicas: int, *, rolling: bool) -> int:
        return replicas + rolling * pace(self.owner().spec.strategy, replicas).surge

    def most_beside_a_waiting_pod(self, replicas: int) -> int:
        return replicas - min(1, pace(self.owner().spec.strategy, replicas).unavailable)

    def most_old_pods_at_last_placement(self, most_pods: int) -> int:
        # These are the surge, and one batch whose deletion the scheduler has not seen yet.
        return min(most_pods, 2 * self._pace().surge + self._pace().unavailable)

    def replaces_every_pod(self) -> bool:
        return True

    def overlaps_revisions(self) -> bool:
        return self.owner().spec.strategy.type != "Recreate"

    def why_old_pods_stay(self, written: Mapping[str, Any], replicas: int) -> tuple[FieldPath, str]:
        path = ("spec", "strategy" if written["spec"].get("strategy") else "replicas")
        limit = self.owner().spec.strategy.rolling_update.max_unavailable
        return path, why_none_may_be_missing(limit, pace(self.owner().spec.strategy, replicas).unavailable, replicas)

    def assumption(self) -> str | None:
        return "The paused rollout of {} is resumed." if self.owner().spec.paused else None

    def _pace(self) -> Pace:
        return pace(self.owner().spec.strategy, self.workload.replicas)


def adopt_sets(
    workload: Workload,
    pods: list[Pod],
    history: Sequence[Object],
    admission: Admission,
    *,
    as_written: Callable[[PodTemplateSpec], PodTemplateSpec] = lambda template: template,
    first: str = "",
    current: str = "",
) -> Adopted:
    """Makes a revision of each ReplicaSet in use. A status may give the hashes of the `first` and the `current` one."""
    owner = cast(Controller, workload.owner)
    by_hash = pods_by_label(pods, owner.hash_label)
    sets = sorted((one for one in history if isinstance(one, ReplicaSet)), key=lambda one: one.created)
    set_of = {one.template.metadata.labels.get(owner.hash_label, ""): one for one in sets}

    def is_current(label: str) -> bool:
        template = as_written(set_of[label].template)
        # The server fills in a ReplicaSet's defaults, and not those of a custom resource.
        if current:
            return may_be_same_template(template, owner.template) and _held(template) == _held(owner.template)
        return _same_template(template, owner)

    ranked = sorted(set_of, key=lambda label: (is_current(label), _number(set_of[label])))
    hashes = [*(label for label in by_hash if label not in set_of), *set_of]
    newest = current or (ranked[-1] if ranked else hashes[-1] if hashes else "")
    older = sorted((label for label in hashes if label != newest), key=lambda label: not first or label != first)
    sizes: dict[Revision, int] = {}
    placed: list[tuple[Revision, Pod]] = []
    for label in [*older, newest]:
        own, replica_set = by_hash.get(label, []), set_of.get(label)
        size = sum(not pod.is_terminating for pod in own)
        if replica_set:
            size = 1 if replica_set.replicas is None else replica_set.replicas
        if size or own or label == newest or (first and label == first):
            template = as_written(replica_set.template) if replica_set else owner.template
            workload.injected = (replica_set and injected(replica_set.template, own)) or workload.injected
            revision = workload.revise(owner, admission, template, label)
            sizes[revision] = size
            placed += ((revision, pod) for pod in own)
    if newest in set_of and not is_current(newest):
        sizes[workload.revise(owner, admission)] = 0
    return Adopted(tuple(sizes), tuple(sizes.values()), placed)


def why_none_may_be_missing(limit: IntOrPercent, allowed: int, replicas: int) -> str:
    """Why no further pod may be missing. `allowed` is what the `maxUnavailable` of `limit` comes to."""
    if allowed:
        return f"maxUnavailable allows only {counted(allowed, 'pod')} to be missing"
    if limit in (0, "0%"):
        return "maxUnavailable is 0"
    return f"maxUnavailable, {limit} of {counted(replicas, 'replica')}, rounds down to 0"


def sizes_after_sync(desired: Desired, counts: Sequence[ReplicaSetCounts]) -> tuple[int, ...]:
    return tuple(next_sizes(cast(Deployment, desired.owner).spec.strategy, desired.replicas, counts))


def set_counts(pods: Pods, desired: Desired) -> list[ReplicaSetCounts]:
    available: dict[Revision, int] = {}
    for (variant, phase), nodes in pods.groups.items():
        available[variant.revision] = available.get(variant.revision, 0)
        if phase in (READY, DOOMED):
            available[variant.revision] += sum(nodes.values())
    return [
        ReplicaSetCounts(size, available.get(revision, 0), revision in available)
        for revision, size in zip(desired.revisions, desired.sizes, strict=True)
    ]


class Resize(Step):
    def __init__(self, workload: Workload, desired: Desired, sizes: tuple[int, ...]) -> None:
        self.workload: Workload = workload
        self.desired = desired
        self.sizes = sizes
        self.recreates = cast(Deployment, desired.owner).spec.strategy.type == "Recreate"
        self.action = "scale-up" if sum(sizes) > sum(desired.sizes) else "scale-down"

    def take(self, state: State, option: Option) -> None:
        before, after = self.desired.sizes, self.sizes
        if before[-1] == after[-1]:
            text = f"the old ReplicaSet is scaled down to {counted(sum(after[:-1]), 'pod')}"
        else:
            text = f"the {'new ' if len(after) > 1 else ''}ReplicaSet is scaled to {counted(after[-1], 'pod')}"
        state.begin(self.action, self.workload, f"{self.workload.name}: {text}")
        state.edit(self.workload).desired = self.desired._replace(sizes=after)


def _held(template: PodTemplateSpec) -> list[object]:
    """The host ports and volumes that its pods hold."""
    ports = [
        (port.host_port, port.protocol) for one in template.spec.containers for port in one.ports if port.host_port
    ]
    return [*ports, *((one.name, one.persistent_volume_claim) for one in template.spec.volumes)]


def _number(replica_set: ReplicaSet) -> int:
    return parse_int64(replica_set.metadata.annotations.get(DEPLOYMENT_REVISION, "")) or 0


def _same_template(template: PodTemplateSpec, owner: Controller) -> bool:
    """As far as placement goes. Templates that are the same in this way may still be different revisions."""
    labels = {key: value for key, value in template.metadata.labels.items() if key != POD_TEMPLATE_HASH}
    return (labels, template.spec) == (owner.template.metadata.labels, owner.template.spec)
