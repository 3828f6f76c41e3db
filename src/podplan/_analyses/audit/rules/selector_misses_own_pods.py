"""`selector-misses-own-pods`: a rule that is meant to keep replicas apart, and does not count them."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from podplan._analyses.audit.fleet import AuditedWorkload, Fleet, Hit, PlacementRule
from podplan._analyses.rule import Rule
from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.objects.selectors import format_selector, matches, satisfies
from podplan._wording import listed

RULE = Rule(
    "selector-misses-own-pods",
    "warning",
    "A selector does not select the pods that it is meant to spread",
    "A spread constraint counts only the pods that its labelSelector selects. If that leaves out the "
    "workload's own pods, they can all land in one place while the constraint holds.",
    "Select the labels of the pod template.",
)


def find(fleet: Fleet) -> Iterator[Hit]:
    for workload in fleet.audited:
        for rule in fleet.rules(workload):
            if rule.kind != "affinity term" and (fault := _fault(fleet, workload, rule)):
                message = f"The {rule.kind} on {rule.topology_key} does not keep the replicas apart: {fault}"
                path = rule.path if rule.selector is None else (*rule.path, "labelSelector")
                yield Hit.in_pod_spec(workload, message, path, "does not select this workload's pods")


def _fault(fleet: Fleet, workload: AuditedWorkload, rule: PlacementRule) -> str | None:
    cls = fleet.pod_class(workload)
    if rule.selector is None:
        return "it has no labelSelector, so it selects no pod."
    if rule.kind == "spread constraint" and rule.query.selector and rule.query.selector.is_empty:
        return "its labelSelector is empty, and for a spread constraint the scheduler then counts no pod."
    if fleet.selects(rule.query, workload):
        return None
    unmet = _unmet(rule.selector, cls.labels)
    near = [_near_label(requirement, cls.labels) for requirement in unmet]
    if rule.kind == "anti-affinity term":
        # Keeping away from other pods, which may not be in the input, is what such a term is usually for.
        if any(fleet.selected_by(rule.query)):
            return None
        if not unmet:
            elsewhere = matches(rule.query.selector, cls.labels) and rule.query.namespace_selector is None
            namespaces = listed(sorted(rule.query.namespaces))
            return f"it looks in {namespaces}, not in {cls.namespace}." if elsewhere else None
        if not all(near):
            return None
    keys = dict.fromkeys(requirement.key for requirement in unmet)
    facts = [f"have {key}={cls.labels[key]}" if key in cls.labels else f"have no label {key}" for key in keys]
    hints = [label for label in near if label]
    hint = f" Did you mean {listed(hints)}?" if hints else ""
    return f"it selects {format_selector(rule.selector)}, and the pods {listed(facts)}.{hint}"


def _unmet(selector: LabelSelector, labels: Mapping[str, str]) -> list[Requirement]:
    exact = (Requirement(key=key, operator="In", values=(value,)) for key, value in selector.match_labels.items())
    return [requirement for requirement in (*exact, *selector.match_expressions) if not satisfies(requirement, labels)]


def _near_label(requirement: Requirement, labels: Mapping[str, str]) -> str | None:
    """The pod's label that the requirement may be a slip for: its value under another key, or a value spelt alike."""
    if requirement.operator != "In":
        return None
    own = labels.get(requirement.key)
    if own is not None:
        alike = get_close_matches(own.lower(), [value.lower() for value in requirement.values], n=1, cutoff=0.66)
        return f"{requirement.key}={own}" if alike else None
    keys = [key for key, value in labels.items() if value in requirement.values]
    return next((f"{key}={labels[key]}" for key in get_close_matches(requirement.key, keys, n=1, cutoff=0)), None)
