"""Adds a RuntimeClass's overhead, node selector and tolerations to a pod."""

from msgspec.structs import replace

from podplan._kube.apiserver.admission.refusal import Forbidden
from podplan._kube.objects.pod import PodSpec, Toleration
from podplan._kube.objects.policy import RuntimeClass
from podplan._kube.objects.quantity import amounts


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
        tolerations=_widest(spec.tolerations + wanted.tolerations) if scheduled else spec.tolerations,
    )


def refuse_own_overhead(spec: PodSpec, runtime: RuntimeClass) -> None:
    if spec.overhead and not runtime.overhead.pod_fixed:
        cause = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        raise Forbidden(cause, "spec", "overhead")


def _widest(tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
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
