"""The StatefulSet controller: which ordinal is created or deleted next."""

from collections.abc import Mapping
from typing import NamedTuple

from podplan._kube.objects.quantity import scaled
from podplan._kube.objects.workloads import StatefulSetSpec
from podplan._kube.versions import Behaviour, KubeVersion


class Member(NamedTuple):
    """The pod that holds an ordinal."""

    updated: bool
    available: bool
    """Never true of a terminating pod."""
    terminating: bool


class OrdinalPlan(NamedTuple):
    """Ordinals. Within a plan they may be acted on in any order."""

    create: list[int]
    delete: list[int]


def gets_new_template(spec: StatefulSetSpec, ordinal: int) -> bool:
    """Below the partition, a pod is made from the revision of the last finished rollout."""
    strategy = spec.update_strategy
    return strategy.type == "OnDelete" or ordinal >= spec.ordinals.start + strategy.rolling_update.partition


def max_unavailable(spec: StatefulSetSpec, replicas: int, version: KubeVersion) -> int:
    if not version.has(Behaviour.STATEFUL_SET_MAX_UNAVAILABLE):
        return 1
    return max(1, scaled(spec.update_strategy.rolling_update.max_unavailable, replicas, round_up=False))


def plan(spec: StatefulSetSpec, replicas: int, members: Mapping[int, Member], version: KubeVersion) -> OrdinalPlan:
    wanted = spec.ordinals.of(replicas)
    surplus = sorted((ordinal for ordinal in members if ordinal not in wanted), reverse=True)
    unavailable = [ordinal for ordinal in wanted if ordinal not in members or not members[ordinal].available]
    if spec.pod_management_policy == "Parallel":
        missing = [ordinal for ordinal in unavailable if ordinal not in members]
        to_remove = [ordinal for ordinal in surplus if not members[ordinal].terminating]
        if missing or to_remove:
            return OrdinalPlan(missing, to_remove)
    elif unavailable:
        return OrdinalPlan([] if unavailable[0] in members else unavailable[:1], [])
    elif surplus:
        last = members[surplus[0]]
        may_go = last.available or (not last.terminating and all(members[other].available for other in surplus[1:]))
        return OrdinalPlan([], surplus[:1] if may_go else [])
    if spec.update_strategy.type == "OnDelete":
        return OrdinalPlan([], [])
    updatable = [ordinal for ordinal in reversed(wanted) if gets_new_template(spec, ordinal)]
    outdated = [ordinal for ordinal in updatable if not (members[ordinal].updated or members[ordinal].terminating)]
    if version.has(Behaviour.STATEFUL_SET_MAX_UNAVAILABLE):
        return OrdinalPlan([], outdated[: max(0, max_unavailable(spec, replicas, version) - len(unavailable))])
    must_wait = bool(outdated and unavailable) and unavailable[-1] > outdated[0]
    return OrdinalPlan([], [] if must_wait else outdated[:1])
