"""Deployments: a ReplicaSet for each revision, resized at the pace of the strategy."""

from collections.abc import Iterator, Mapping, Sequence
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
from podplan._kube.objects.labels import DEPLOYMENT_REVISION, POD_TEMPLATE_HASH
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.workloads import Deployment, ReplicaSet
from podplan._wording import counted


class DeploymentController(ReplicaSetController[Deployment]):
    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        workload, owner = self.workload, self.owner()
        by_hash = pods_by_label(pods, POD_TEMPLATE_HASH)
        sets = sorted((one for one in history if isinstance(one, ReplicaSet)), key=lambda one: one.created)
        set_of = {one.template.metadata.labels.get(POD_TEMPLATE_HASH, ""): one for one in sets}
        ranked = sorted(set_of, key=lambda label: (_same_template(set_of[label], owner), _number(set_of[label])))
        hashes = [*(label for label in by_hash if label not in set_of), *set_of]
        newest = ranked[-1] if ranked else hashes[-1] if hashes else ""
        sizes: dict[Revision, int] = {}
        placed: list[tuple[Revision, Pod]] = []
        for label in [*(label for label in hashes if label != newest), newest]:
            own, replica_set = by_hash.get(label, []), set_of.get(label)
            size = sum(not pod.is_terminating for pod in own)
            if replica_set:
                size = 1 if replica_set.replicas is None else replica_set.replicas
            if size or own or label == newest:
                template = replica_set.template if replica_set else owner.template
                workload.injected = (replica_set and injected(template, own)) or workload.injected
                revision = workload.revise(owner, admission, template, label)
                sizes[revision] = size
                placed += ((revision, pod) for pod in own)
        if ranked and not _same_template(set_of[newest], owner):
            sizes[workload.revise(owner, admission)] = 0
        return Adopted(tuple(sizes), tuple(sizes.values()), placed)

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
        if allowed := pace(self.owner().spec.strategy, replicas).unavailable:
            return path, f"maxUnavailable allows only {counted(allowed, 'pod')} to be missing"
        if limit in (0, "0%"):
            return path, "maxUnavailable is 0"
        return path, f"maxUnavailable, {limit} of {counted(replicas, 'replica')}, rounds down to 0"

    def assumption(self) -> str | None:
        return "The paused rollout of {} is resumed." if self.owner().spec.paused else None

    def _pace(self) -> Pace:
        return pace(self.owner().spec.strategy, self.workload.replicas)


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


def _number(replica_set: ReplicaSet) -> int:
    return parse_int64(replica_set.metadata.annotations.get(DEPLOYMENT_REVISION, "")) or 0


def _same_template(replica_set: ReplicaSet, owner: Deployment) -> bool:
    """As far as placement goes. Templates that are the same in this way may still be different revisions."""
    template = replica_set.template
    labels = {key: value for key, value in template.metadata.labels.items() if key != POD_TEMPLATE_HASH}
    return (labels, template.spec) == (owner.template.metadata.labels, owner.template.spec)
