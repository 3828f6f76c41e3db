"""Gives a pod its priority."""

from collections.abc import Iterable

from msgspec.structs import replace

from podplan._kube.apiserver.admission.refusal import Forbidden
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.pod import PodSpec
from podplan._kube.objects.policy import SYSTEM_PRIORITIES, PriorityClass

SYSTEM_CLASSES = {
    name: PriorityClass(metadata=ObjectMeta(name=name), value=value) for name, value in SYSTEM_PRIORITIES.items()
}


def default_class(classes: Iterable[PriorityClass]) -> PriorityClass:
    """The lowest global default; without one, a class with no name and priority 0."""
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
