"""`selector-too-wide`: a rule about a workload's own pods that takes in another's."""

from collections.abc import Iterator

from podplan._analyses.audit.fleet import AuditedWorkload, Fleet, Hit, PlacementRule
from podplan._analyses.rule import Rule
from podplan._kube.objects.selectors import format_selector
from podplan._wording import listed

RULE = Rule(
    "selector-too-wide",
    "warning",
    "A selector also selects another workload's pods",
    "The constraint balances the sum of the workloads, so each of them alone can sit in one zone. With "
    "required anti-affinity, the other workload's pods use up the nodes. Workloads that share the work behind "
    "one Service may share a selector.",
    "Add a label that only this workload's pods have to the selector.",
)
_EFFECTS = {
    "spread constraint": "It balances their sum, so this workload alone can be uneven.",
    "anti-affinity term": "Wherever one of those pods runs, this workload cannot.",
}


def find(fleet: Fleet) -> Iterator[Hit]:
    for workload in fleet.audited:
        for rule in fleet.rules(workload):
            if not _is_about_own_pods(fleet, workload, rule):
                continue
            others = [other for other in fleet.selected_by(rule.query) if _is_unintended(fleet, workload, rule, other)]
            if others:
                names = [other.id for other in others]
                selector = "every pod" if rule.selector and rule.selector.is_empty else format_selector(rule.selector)
                message = (
                    f"The {rule.kind} on {rule.topology_key} selects {selector}, which takes in the pods of "
                    f"{listed(names)} too. {_EFFECTS[rule.kind]}{_hint(fleet, workload, others)}"
                )
                path = (*rule.path, "labelSelector")
                yield Hit.in_pod_spec(workload, message, path, f"also selects {listed(names, 2)}")


def _is_about_own_pods(fleet: Fleet, workload: AuditedWorkload, rule: PlacementRule) -> bool:
    """Preferring to keep away from a whole application is common, and harmless."""
    if rule.kind == "spread constraint":
        counts = rule.query.selector is not None and not rule.query.selector.is_empty
    else:
        counts = rule.kind == "anti-affinity term" and rule.hard
    return counts and fleet.selects(rule.query, workload)


def _is_unintended(fleet: Fleet, workload: AuditedWorkload, rule: PlacementRule, other: AuditedWorkload) -> bool:
    if other is workload or other.id in fleet.peers.get(workload.id, ()):
        return False
    own, theirs = fleet.pod_class(workload).labels, fleet.pod_class(other).labels
    # Bare pods that share a rule are spread as one group on purpose.
    if workload.id.startswith("Pod/") and other.id.startswith("Pod/"):
        return False
    # `app in (web, cache)` in an anti-affinity term names the other workload on purpose.
    named = (one.key for one in rule.selector.match_expressions if one.operator == "In") if rule.selector else ()
    return rule.kind == "spread constraint" or all(own.get(key) == theirs.get(key) for key in named)


def _hint(fleet: Fleet, workload: AuditedWorkload, others: list[AuditedWorkload]) -> str:
    for key, value in workload.written_labels.items():
        if all(fleet.pod_class(other).labels.get(key) != value for other in others):
            return f" Adding {key}={value} to the selector would leave them out."
    return ""
