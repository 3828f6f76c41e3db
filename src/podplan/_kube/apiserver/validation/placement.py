"""Validates affinity, topology spread, tolerations and taints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.apiserver.validation.names import (
    check_dns_label,
    check_label_key,
    check_label_value,
    check_requirement,
    check_selector,
    check_subdomain,
)
from podplan._kube.objects.meta import LabelSelector
from podplan._kube.objects.node import NodeSelector, NodeSelectorTerm, Taint
from podplan._kube.objects.pod import (
    PREFERRED,
    REQUIRED,
    Affinity,
    PodAffinityTerm,
    PodSpec,
    Toleration,
    TopologySpreadConstraint,
)
from podplan._kube.versions import Behaviour

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_IN_BOTH = "exists in both matchLabelKeys and labelSelector"


def check_node_selector(field: Field, selector: NodeSelector) -> None:
    if not selector.node_selector_terms:
        (field / "nodeSelectorTerms").required("must have at least one node selector term")
    for place, term in (field / "nodeSelectorTerms").each(selector.node_selector_terms):
        _check_node_term(place, term, any_value=not field.has(Behaviour.NODE_AFFINITY_VALUES_VALIDATED))


def _check_node_term(field: Field, term: NodeSelectorTerm, *, any_value: bool) -> None:
    for place, requirement in (field / "matchExpressions").each(term.match_expressions):
        check_requirement(place, requirement, numeric=True, any_value=any_value)
    for place, requirement in (field / "matchFields").each(term.match_fields):
        if requirement.operator not in ("In", "NotIn"):
            (place / "operator").invalid(requirement.operator, "not a valid selector operator")
        elif len(requirement.values) != 1:
            (place / "values").required(
                "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"
            )
        if requirement.key != "metadata.name":
            (place / "key").invalid(requirement.key, "not a valid field selector key")
            continue
        for entry, name in (place / "values").each(requirement.values):
            check_subdomain(entry, name)


def check_affinity(field: Field, affinity: Affinity) -> None:
    nodes = affinity.node_affinity
    if nodes.required is not None:
        check_node_selector(field / "nodeAffinity" / REQUIRED, nodes.required)
    for place, preferred in (field / "nodeAffinity" / PREFERRED).each(nodes.preferred):
        _check_weight(place, preferred.weight)
        _check_node_term(place / "preference", preferred.preference, any_value=True)
    for side, pods in (("podAffinity", affinity.pod_affinity), ("podAntiAffinity", affinity.pod_anti_affinity)):
        for place, weighted in (field / side / PREFERRED).each(pods.preferred):
            _check_weight(place, weighted.weight)
    for place, term in _pod_terms(field, affinity):
        check_selector(place / "labelSelector", term.label_selector)
        check_selector(place / "namespaceSelector", term.namespace_selector)
        for entry, namespace in (place / "namespaces").each(term.namespaces):
            check_dns_label(entry.called(place / "namespace"), namespace)
        if term.topology_key:
            check_label_key(place / "topologyKey", term.topology_key)
        else:
            (place / "topologyKey").required("can not be empty")


def _pod_terms(field: Field, affinity: Affinity) -> Iterator[tuple[Field, PodAffinityTerm]]:
    for side, pods in (("podAffinity", affinity.pod_affinity), ("podAntiAffinity", affinity.pod_anti_affinity)):
        yield from (field / side / REQUIRED).each(pods.required)
        for place, weighted in (field / side / PREFERRED).each(pods.preferred):
            yield place / "podAffinityTerm", weighted.pod_affinity_term


def _check_weight(field: Field, weight: int) -> None:
    if not 1 <= weight <= 100:
        (field / "weight").invalid(weight, "must be in the range 1-100")


def check_spread(field: Field, constraints: Sequence[TopologySpreadConstraint]) -> None:
    remaining = Counter((one.topology_key, one.when_unsatisfiable) for one in constraints)
    for place, one in field.each(constraints):
        (place / "maxSkew").positive(one.max_skew)
        if not one.topology_key:
            (place / "topologyKey").required("can not be empty")
        (place / "whenUnsatisfiable").one_of(one.when_unsatisfiable, ("DoNotSchedule", "ScheduleAnyway"))
        remaining[one.topology_key, one.when_unsatisfiable] -= 1
        if remaining[one.topology_key, one.when_unsatisfiable]:
            (place / "{topologyKey, whenUnsatisfiable}").duplicate(f"{{{one.topology_key}, {one.when_unsatisfiable}}}")
        (place / "minDomains").positive(one.min_domains)
        if one.min_domains is not None and not one.is_hard:
            detail = f"can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {one.when_unsatisfiable}"
            (place / "minDomains").invalid(one.min_domains, detail)
        (place / "nodeAffinityPolicy").one_of(one.node_affinity_policy, ("Honor", "Ignore"))
        (place / "nodeTaintsPolicy").one_of(one.node_taints_policy, ("Honor", "Ignore"))
        check_selector(place / "labelSelector", one.label_selector)


def check_label_keys(field: Field, spec: PodSpec) -> None:
    """Checks every `matchLabelKeys` and `mismatchLabelKeys`. `field` is the pod's spec."""
    if not field.is_new:
        return
    known = field.has(Behaviour.AFFINITY_MATCH_LABEL_KEYS)
    for place, term in _pod_terms(field / "affinity", spec.affinity) if known else ():
        _check_keys(place / "matchLabelKeys", term.match_label_keys, term.label_selector)
        _check_keys(place / "mismatchLabelKeys", term.mismatch_label_keys, term.label_selector)
        _check_folded_once(place, term.match_label_keys, term.label_selector)
        mismatched = set(term.mismatch_label_keys)
        for entry, key in (place / "matchLabelKeys").each(term.match_label_keys):
            if key in mismatched:
                entry.invalid(key, "exists in both matchLabelKeys and mismatchLabelKeys")
    for place, one in (field / "topologySpreadConstraints").each(spec.topology_spread_constraints):
        _check_keys(place / "matchLabelKeys", one.match_label_keys, one.label_selector)
        if field.has(Behaviour.SPREAD_KEYS_FOLDED_INTO_SELECTOR):
            _check_folded_once(place, one.match_label_keys, one.label_selector)
            continue
        selected = _key_counts(one.label_selector)
        for entry, key in (place / "matchLabelKeys").each(one.match_label_keys):
            if selected[key]:
                entry.invalid(key, _IN_BOTH)


def _check_keys(field: Field, keys: Sequence[str], selector: LabelSelector | None) -> None:
    if keys and selector is None:
        field.forbidden("must not be specified when labelSelector is not set")
        return
    for place, key in field.each(keys):
        check_label_key(place, key)


def _check_folded_once(field: Field, keys: Sequence[str], selector: LabelSelector | None) -> None:
    """Refuses a key that the selector has twice. Once is allowed, since the server itself may have folded it in."""
    selected = _key_counts(selector)
    for key, index in {key: index for index, key in enumerate(keys)}.items():
        if selected[key] > 1:
            (field / "matchLabelKeys" / index).called(field / index).invalid(key, _IN_BOTH)


def _key_counts(selector: LabelSelector | None) -> Counter[str]:
    if selector is None:
        return Counter()
    return Counter([*selector.match_labels, *(requirement.key for requirement in selector.match_expressions)])


def check_tolerations(field: Field, tolerations: Sequence[Toleration]) -> None:
    for place, one in field.each(tolerations):
        operator, value = place / "operator", (place / "value").called(place / "operator")
        if one.key:
            check_label_key(place / "key", one.key)
        elif one.operator != "Exists":
            detail = 'operator must be Exists when `key` is empty, which means "match all values and all keys"'
            operator.invalid(one.operator, detail)
        if one.toleration_seconds is not None and one.effect != "NoExecute":
            (place / "effect").invalid(one.effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
        if one.operator in ("", "Equal"):
            check_label_value(value, one.value)
        elif one.operator == "Exists" and one.value:
            value.invalid(one.value, "value must be empty when `operator` is 'Exists'")
        operator.one_of(one.operator or None, ("Equal", "Exists"))
        (place / "effect").one_of(one.effect or None, _EFFECTS)


def check_taints(field: Field, taints: Sequence[Taint]) -> None:
    seen = set()
    for place, taint in field.each(taints):
        check_label_key(place / "key", taint.key)
        check_label_value(place / "value", taint.value)
        if not taint.effect:
            (place / "effect").required()
        (place / "effect").one_of(taint.effect or None, _EFFECTS)
        if (taint.key, taint.effect) in seen:
            place.duplicate(f"{taint.key}:{taint.effect}", "taints must be unique by key and effect pair")
        seen.add((taint.key, taint.effect))
