"""What an operator has made already, and what a changed resource makes of that."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from podplan._kube.objects.meta import LabelSelector, ObjectMeta
from podplan._kube.objects.operated import CLAIM_NAME
from podplan._kube.objects.pod import Pod, PodTemplateSpec
from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._kube.objects.selectors import matches, parse_int64
from podplan._kube.objects.storage import ClaimTemplate, PersistentVolumeClaim
from podplan._kube.objects.workloads import StatefulSet, StatefulSetSpec, StatefulSetStrategy
from podplan._kube.ownership import parent_id
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.encoding import encode
from podplan._sources.operators.sets import PodSet
from podplan._sources.operators.traced import Derived


class Running(NamedTuple):
    stateful_set: StatefulSet
    real: StatefulSet | Pod
    """The real StatefulSet, or the pod that is the pattern for the template."""
    numbers: tuple[int, ...] = ()


class Existing:
    """The input's own objects, among which are those that operators have made."""

    def __init__(self, loaded: Loaded) -> None:
        self._objects = (*loaded.cluster.objects, *loaded.manifests.objects)
        self._sets = {one.id: one for each in (loaded.cluster, loaded.manifests) for one in each.of(StatefulSet)}
        self.budgets: defaultdict[str, dict[str, PodDisruptionBudget]] = defaultdict(dict)
        """By namespace and name."""
        for one in self._objects:
            if isinstance(one, PodDisruptionBudget):
                self.budgets[one.namespace][one.name] = one

    def running(self, wanted: PodSet, stored: PodSet | None) -> Running | None:
        """`stored` is the set as the cluster's own resource has it, if that is known."""
        if wanted.entry.pod_owner:
            return self._of_pods(wanted, stored)
        real = self._sets.get(wanted.owner_id)
        if real is None:
            return None
        # An operator that sets OnDelete replaces the pods itself, one at a time.
        by_hand = "updateStrategy" in wanted.entry.settings or real.spec.update_strategy.type != "OnDelete"
        spec = real.spec if by_hand else replace(real.spec, update_strategy=StatefulSetStrategy())
        return Running(replace(real, spec=spec), real)

    def pods_under(self, budget: PodDisruptionBudget, besides: Collection[str]) -> int:
        """How many pods the budget selects, without those of some owners."""
        others = (pod for owner, pods in self._pods.items() if owner not in besides for pod in pods)
        return sum(
            pod.namespace == budget.namespace and matches(budget.spec.selector, pod.metadata.labels) for pod in others
        )

    def _of_pods(self, wanted: PodSet, stored: PodSet | None) -> Running | None:
        owned = self._pods.get(wanted.owner_id, ())
        pods = {number: pod for pod in owned if (number := _number(pod.name, wanted.name)) is not None}
        if not pods:
            return None
        pod = max(pods.values(), key=lambda one: one.created)
        disks = dict(self._disks(pod))
        roles = wanted.entry.switchover.role_labels if wanted.entry.switchover else ()
        labels = {
            key: value
            for key, value in pod.metadata.labels.items()
            if key not in roles and value != pod.name and all(key in one.metadata.labels for one in pods.values())
        }
        volumes = tuple(one for one in pod.spec.volumes if one.name not in disks)
        asked = stored.source.raw["spec"]["replicas"] if stored and not stored.resource.is_inferred else None
        replicas = asked if type(asked) is int else len(pods)
        spec = StatefulSetSpec(
            replicas=replicas,
            selector=LabelSelector(
                match_labels={key: labels[key] for key in wanted.entry.selector if key in labels} or labels
            ),
            template=PodTemplateSpec(
                metadata=ObjectMeta(labels=labels, annotations=pod.metadata.annotations),
                spec=replace(pod.spec, node_name="", volumes=volumes),
            ),
            pod_management_policy="Parallel",
            volume_claim_templates=tuple(disks.values()),
        )
        owner = pod.metadata.controller
        metadata = ObjectMeta(name=wanted.name, namespace=pod.namespace, uid=owner.uid if owner else "")
        # An instance whose pod is missing comes back to the disks that it has.
        patterns = [one.metadata.annotations[CLAIM_NAME].partition("{pod}") for one in disks.values()][:1]
        left = {
            _number(name.removeprefix(before).removesuffix(after), wanted.name)
            for before, _, after in patterns
            for namespace, name in (self._claims if len(pods) < replicas else ())
            if namespace == pod.namespace
        }
        missing = sorted(number for number in left if number is not None and number not in pods)
        numbers = sorted([*pods, *missing[: replicas - len(pods)]])
        return Running(StatefulSet(metadata=metadata, spec=spec), pod, tuple(numbers))

    def _disks(self, pod: Pod) -> Iterator[tuple[str, ClaimTemplate]]:
        for volume in pod.spec.volumes:
            name = volume.persistent_volume_claim.claim_name if volume.persistent_volume_claim else ""
            if pod.name in name:
                claim = self._claims.get((pod.namespace, name), PersistentVolumeClaim())
                metadata = ObjectMeta(name=volume.name, annotations={CLAIM_NAME: name.replace(pod.name, "{pod}")})
                yield volume.name, ClaimTemplate(metadata=metadata, spec=replace(claim.spec, volume_name=""))

    @cached_property
    def _pods(self) -> dict[str | None, list[Pod]]:
        found = defaultdict(list)
        for one in self._objects:
            if isinstance(one, Pod) and not one.is_finished:
                found[parent_id(one)].append(one)
        return found

    @cached_property
    def _claims(self) -> dict[tuple[str, str], PersistentVolumeClaim]:
        return {(one.namespace, one.name): one for one in self._objects if isinstance(one, PersistentVolumeClaim)}


def _number(pod: str, prefix: str) -> int | None:
    start, _, number = pod.rpartition("-")
    return parse_int64(number) if start == prefix else None


def updated(running: Running, before: PodSet, asked: PodSet) -> Derived:
    """The set that the operator makes of a running one, when its resource changes."""
    real, source = encode(running.stateful_set)["spec"], asked.source
    template = _rebased(real["template"], before.source.raw["spec"]["template"], source.raw["spec"]["template"])
    spec = {**source.raw["spec"], "selector": real["selector"], "template": template}
    return dataclasses.replace(source, raw={**source.raw, "spec": spec})


def _rebased(running: Any, old: Any, new: Any) -> Any:
    """`running` with the change from `old` to `new` made, so that what the operator's settings add stays."""
    if old == new:
        return running
    if running is None:
        return new
    if all(isinstance(one, dict | None) for one in (running, old, new)):
        old, new = old or {}, new or {}
        merged = {key: _rebased(running.get(key), old.get(key), new.get(key)) for key in {**running, **new}}
        return {key: value for key, value in merged.items() if value is not None} or None
    if all(
        isinstance(one, list) and all(isinstance(item, dict) and "name" in item for item in one)
        for one in (running, old, new)
    ):
        named = ({str(item["name"]): item for item in one} for one in (running, old, new))
        return list((_rebased(*named) or {}).values())
    return new
