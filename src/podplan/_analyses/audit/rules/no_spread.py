"""`no-spread`: replicas that nothing keeps apart."""

from collections.abc import Iterator

from podplan._analyses.audit.fleet import AuditedWorkload, Fleet, Hit
from podplan._analyses.rule import Rule
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import HorizontalPodAutoscaler

RULE = Rule(
    "no-spread",
    "warning",
    "Replicas have no rule that keeps them apart",
    "A workload that runs two or more replicas, or bare pods that are replicas of each other, have no spread "
    "constraint and no anti-affinity to their own kind. The scheduler's default spread is only a score.",
    "Add topologySpreadConstraints: strict over zones, soft over hosts.",
)


def find(fleet: Fleet) -> Iterator[Hit]:
    ceilings = {
        obj.target_id: obj.spec.max_replicas for obj in fleet.objects if isinstance(obj, HorizontalPodAutoscaler)
    }
    for workload in fleet.audited:
        # An autoscaler leaves a workload alone that was scaled to zero.
        most = ceilings.get(workload.id, workload.replicas) if workload.replicas else 0
        if most < 2 or not workload.is_replicated or _is_kept_apart(fleet, workload):
            continue
        if workload.id.startswith("Pod/"):
            subject = f"It is one of {most:,} bare pods with the same labels and images, and they have"
        elif most == workload.replicas:
            subject = f"Its {most:,} replicas have"
        else:
            subject = f"Its replicas, of which the autoscaler may run {most:,}, have"
        message = (
            f"{subject} no topologySpreadConstraints and no anti-affinity to each other, "
            "so they can end up in one zone or on one node."
        )
        yield Hit.in_pod_spec(workload, message)


def _is_kept_apart(fleet: Fleet, workload: AuditedWorkload) -> bool:
    """A constraint with a wrong selector counts: it is `selector-misses-own-pods` that reports it."""
    cls = fleet.pod_class(workload)
    profile = fleet.scheduler.config.profiles.get(cls.spec.scheduler_name)
    has_defaults = profile and profile.default_constraints and not isinstance(workload.obj, Pod)
    return bool(cls.spread or cls.host_ports or has_defaults) or any(
        rule.kind == "anti-affinity term" and fleet.selects(rule.query, workload) for rule in fleet.rules(workload)
    )
