"""`no-spread`: replicas that nothing keeps apart."""

from collections.abc import Iterator

from podplan._analyses.audit.fleet import AuditedWorkload, Fleet, Hit
from podplan._analyses.rule import Rule
from podplan._kube.controllers.pod_autoscaler import autoscalers_of
from podplan._kube.objects.pod import Pod

RULE = Rule(
    "no-spread",
    "warning",
    "Replicas have no rule that keeps them apart",
    "A workload that runs two or more replicas, or bare pods that are replicas of each other, have no spread "
    "constraint and no anti-affinity to their own kind. The scheduler's default spread is only a score.",
    "Add topologySpreadConstraints: strict over zones, soft over hosts.",
)


def find(fleet: Fleet) -> Iterator[Hit]:
    autoscalers = autoscalers_of(fleet.objects)
    for workload in fleet.audited:
        autoscaler = autoscalers.get(workload.id)
        most = autoscaler.most if autoscaler and (workload.replicas or autoscaler.wakes) else workload.replicas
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
