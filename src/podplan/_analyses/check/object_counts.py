"""Quotas on the number of objects. The engine does not count those, so each is held against a bound."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.controllers.quota import has_scopes
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import ResourceQuota
from podplan._kube.objects.quantity import whole
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.workloads import Controller, ControllerRevision, Job, ReplicaSet

_FINISHED_PODS = "count/pods"
_JOB_HISTORY = {"successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1}


class Shortage(NamedTuple):
    key: str
    at_once: bool
    """The first deploy may already pass the limit. Otherwise only later rollouts or runs may."""


class _Needs(NamedTuple):
    deploy: Counter[str]
    """The objects that the deploy adds."""
    life: Counter[str]
    """The most that the workload ever has at once."""


class ObjectCounts:
    """The bounds for one namespace."""

    def __init__(self, world: World, namespace: str, stored: list[Object]) -> None:
        self._world, self._stored = world, stored
        self._ids = {obj.id for obj in stored}
        self._needs = {one: self._needs_of(one) for one in world.in_namespace[namespace]}
        self._counts = Counter(key for obj in stored for key in _keys(type(obj)))
        self._deploy = sum((one.deploy for one in self._needs.values()), Counter[str]())
        self._life = sum((one.life for one in self._needs.values()), Counter[str]())

    def shortages(self, limit: ResourceQuota, workload: Workload) -> Iterator[Shortage]:
        own = self._needs[workload]
        reports = [one.status.used for one in self._stored if isinstance(one, ResourceQuota) and one.id == limit.id]
        for key, hard in limit.spec.hard.items():
            if key == _FINISHED_PODS:
                if self._pods_may_pile_up(whole(hard)):
                    yield Shortage(key, at_once=True)
            elif own.life[key] and not has_scopes(limit):
                used = max([self._counts[key], *(whole(one.get(key, 0)) for one in reports)])
                if own.deploy[key] and used + self._deploy[key] > whole(hard):
                    yield Shortage(key, at_once=True)
                elif own.life[key] > 1 and max(used, used - self._counts[key] + self._life[key]) > whole(hard):
                    yield Shortage(key, at_once=workload.kind.recurs)

    def _pods_may_pile_up(self, hard: int) -> bool:
        """A Job's pods count after they have finished, on top of all those that a rollout may have at once."""
        if not self._life[_FINISHED_PODS]:
            return False
        nodes = self._world.size
        running = sum(
            2 * (nodes if one.kind.per_node else one.replicas) for one in self._needs if not one.kind.finishes
        )
        finished = sum(isinstance(obj, Pod) and obj.is_finished for obj in self._stored)
        return running + finished + self._life[_FINISHED_PODS] > hard

    def _needs_of(self, workload: Workload) -> _Needs:
        owner, needs = workload.owner, _Needs(Counter(), Counter())
        if not isinstance(owner, Controller):
            return needs
        needs.life.update(_keys(type(owner)))
        if owner.id not in self._ids:
            needs.deploy.update(_keys(type(owner)))
        if owner.rolls:
            (key,) = _keys(ReplicaSet if owner.has_replica_sets else ControllerRevision)
            needs.deploy[key] = sum(revision.written for revision in workload.revisions)
            # The history, the current revision, and the one that is being rolled out.
            needs.life[key] = getattr(owner, "spec").revision_history_limit + 2  # noqa: B009
        elif spec := owner.job_spec:
            jobs = 1
            if owner.recurs:
                raw = self._world.inventory.source(owner).raw
                kept = ((value_at(raw, ("spec", name)), default) for name, default in _JOB_HISTORY.items())
                jobs += sum(written if type(written) is int else default for written, default in kept)
                needs.deploy.update(_keys(Job))
                needs.life.update(dict.fromkeys(_keys(Job), max(2, jobs)))
            left = jobs * (spec.completions or spec.parallelism)
            needs.life[_FINISHED_PODS] = 0 if owner.is_finished else left
        return needs


def _keys(kind: type[Object]) -> list[str]:
    resource, group = f"{kind.kind.lower()}s", kind.api_version.rpartition("/")[0]
    return [f"count/{resource}.{group}"] if group else [f"count/{resource}", resource]
