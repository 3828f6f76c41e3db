"""Admits a pod by the classes that it names: a PriorityClass's priority, and a RuntimeClass's overhead and rules."""

from collections.abc import Iterable

from msgspec.structs import replace

from podplan._kube.apiserver.validation.faults import Forbidden
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.pod import PodSpec, Toleration
from podplan._kube.objects.policy import SYSTEM_PRIORITIES, PriorityClass, RuntimeClass
from podplan._kube.objects.quantity import amounts

SYSTEM_CLASSES = {
    name: PriorityClass(metadata=ObjectMeta(name=name), value=value) for name, value in SYSTEM_PRIORITIES.items()
}


def default_class(classes: Iterable[PriorityClass]) -> PriorityClass:
    """The global default class of the lowest priority; without one, a class with no name and priority 0."""
    return min((one for one in classes if one.global_default), key=lambda one: one.value, default=PriorityClass())


def with_priority(spec: PodSpec, chosen: PriorityClass) -> PodSpec:
    for field, what, written, computed in (
        ("priority", "integer value of priority", spec.priority, chosen.value),
        ("preemptionPolicy", "string value of PreemptionPolicy", spec.preemption_policy, chosen.preemption_policy),
    ):
        if written not in (None, computed):
            cause = (
                f"the {what} ({written}) must not be provided in pod spec; "
                f"priority admission controller computed {computed} from the given PriorityClass name"
            )
            raise Forbidden(cause, "spec", field)
    return replace(
        spec, priority_class_name=chosen.name, priority=chosen.value, preemption_policy=chosen.preemption_policy
    )


def with_runtime_class(spec: PodSpec, runtime: RuntimeClass) -> PodSpec:
    overhead = runtime.overhead.pod_fixed or spec.overhead
    if spec.overhead and amounts(spec.overhead) != amounts(overhead):
        raise Forbidden(
            "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead", "spec", "overhead"
        )
    wanted = runtime.scheduling
    for key, value in wanted.node_selector.items():
        if (own := spec.node_selector.get(key, value)) != value:
            cause = f"runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
            raise Forbidden(f"conflict: {cause}", "spec", "nodeSelector", key)
    scheduled = bool(wanted.node_selector or wanted.tolerations)
    return replace(
        spec,
        overhead=overhead,
        node_selector=spec.node_selector | wanted.node_selector,
        tolerations=_without_redundant(spec.tolerations + wanted.tolerations) if scheduled else spec.tolerations,
    )


def refuse_own_overhead(spec: PodSpec, runtime: RuntimeClass) -> None:
    if spec.overhead and not runtime.overhead.pod_fixed:
        cause = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        raise Forbidden(cause, "spec", "overhead")


def _without_redundant(tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
    """Drops each toleration that another makes needless."""
    distinct = list(dict.fromkeys(tolerations))
    kept: list[Toleration] = []
    for index, one in enumerate(distinct):
        if not any(_covers(other, one) for other in kept + distinct[index + 1 :]):
            kept.append(one)
    return tuple(kept)


def _covers(wide: Toleration, narrow: Toleration) -> bool:
    any_value = wide.operator == "Exists"
    lasts_as_long = wide.toleration_seconds is None or (
        narrow.toleration_seconds is not None and narrow.toleration_seconds <= wide.toleration_seconds
    )
    return (
        (wide.key == narrow.key or (any_value and not wide.key))
        and wide.effect in ("", narrow.effect)
        and lasts_as_long
        and (any_value or (narrow.operator == "Equal" and narrow.value == wide.value))
    )
