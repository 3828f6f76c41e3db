"""Withdraws the verdicts that an object which RBAC hides could overturn."""

from collections.abc import Collection, Sequence

from podplan._analyses.check.rules import QUESTIONS
from podplan._engine.state.workload import PodVariant
from podplan._kube.objects.requests import devices_of
from podplan._results import FAILING, Result
from podplan._sources.loaded import DEVICE_CLASS
from podplan._wording import listed

_STORAGE_KINDS = ("PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode", "CSIDriver")

_READ_BY_SOME_RULES = ("PodDisruptionBudget", "HorizontalPodAutoscaler", "CronJob")


def without_blind_spots(result: Result, variants: Sequence[PodVariant], unreadable: Collection[str]) -> Result:
    """No verdict stands that an object which RBAC hides could overturn."""
    if not unreadable or result.verdict == "unknown":
        return result
    uses_claims = any(variant.cls.claims for variant in variants)
    if result.verdict in FAILING:
        could_help = {
            "Node": True,
            "NodePool": True,
            DEVICE_CLASS: any(devices_of(variant.cls.spec) for variant in variants),
            "Pod": any(term.hard and not term.anti for variant in variants for term in variant.cls.terms),
            "PriorityClass": any(variant.cls.spec.priority_class_name for variant in variants),
            "RuntimeClass": any(variant.cls.spec.runtime_class_name for variant in variants),
        } | dict.fromkeys(_STORAGE_KINDS[:3], uses_claims)
        hidden = [kind for kind in unreadable if could_help.get(kind)]
        seen = "A run fails"
    else:
        relevant = (kind for kind in unreadable if kind != DEVICE_CLASS and (uses_claims or kind not in _STORAGE_KINDS))
        hidden = [kind for kind in relevant if kind not in _READ_BY_SOME_RULES or kind in QUESTIONS[result.rule].reads]
        seen = "No run fails"
    if not hidden:
        return result
    hider = "RBAC or an older snapshot" if DEVICE_CLASS in hidden else "RBAC"
    return Result(
        workload=result.workload,
        rule=result.rule,
        level=result.level,
        verdict="unknown",
        message=f"Not decided. {seen} on what could be read, but {hider} hides {listed(sorted(hidden), 9)} objects.",
        location=result.location,
    )
