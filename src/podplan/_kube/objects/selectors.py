"""Matching: label selectors, node selectors and tolerations."""

import re
from collections.abc import Iterable, Mapping

from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.objects.node import Node, NodeSelector, NodeSelectorTerm, Taint
from podplan._kube.objects.pod import PodSpec, Toleration

LABEL_WORD = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
LONGEST_LABEL = 63
_INTEGER = re.compile(r"[+-]?[0-9]{1,63}")


def matches(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """An unset selector matches nothing, and an empty one everything."""
    return (
        selector is not None
        and has_labels(selector.match_labels, labels)
        and all(satisfies(requirement, labels) for requirement in selector.match_expressions)
    )


def has_labels(wanted: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


def satisfies(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(requirement.key)
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" if value is not None and len(requirement.values) == 1:
            actual, bound = parse_int64(value), parse_int64(requirement.values[0])
            if actual is not None and bound is not None:
                return actual > bound if requirement.operator == "Gt" else actual < bound
    return False


def parse_int64(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


def is_readable(requirement: Requirement) -> bool:
    """Whether the scheduler can parse the requirement. The API server accepts some values that it cannot."""
    numeric = requirement.operator in ("Gt", "Lt")
    return all(
        (not value or (len(value) <= LONGEST_LABEL and LABEL_WORD.fullmatch(value)))
        and not (numeric and parse_int64(value) is None)
        for value in requirement.values
    )


def term_matches(term: NodeSelectorTerm, node: Node) -> bool:
    """A term that is empty or unreadable matches no node."""
    return (
        bool(term.match_expressions or term.match_fields)
        and all(satisfies(requirement, node.metadata.labels) for requirement in term.match_expressions)
        and all(satisfies(requirement, {"metadata.name": node.name}) for requirement in term.match_fields)
        and all(map(is_readable, term.match_expressions))
    )


def node_selector_matches(selector: NodeSelector | None, node: Node) -> bool:
    """An unset node selector allows every node."""
    return selector is None or any(term_matches(term, node) for term in selector.node_selector_terms)


def allows_node(spec: PodSpec, node: Node) -> bool:
    """Whether the node passes both the pod's `nodeSelector` and its required node affinity."""
    return has_labels(spec.node_selector, node.metadata.labels) and node_selector_matches(
        spec.affinity.node_affinity.required, node
    )


def toleration_matches(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (
            toleration.operator == "Exists"
            or (toleration.operator in ("", "Equal") and toleration.value == taint.value)
        )
    )


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    return any(toleration_matches(toleration, taint) for toleration in tolerations)


def format_selector(selector: LabelSelector | None) -> str:
    """The selector as kubectl prints it, such as `app=web,tier in (a,b),!canary`."""
    if selector is None or selector.is_empty:
        return "<none>"
    parts = [(key, f"{key}={value}") for key, value in selector.match_labels.items()]
    parts += [(requirement.key, format_requirement(requirement)) for requirement in selector.match_expressions]
    return ",".join(text for _, text in sorted(parts, key=lambda part: part[0]))


def format_requirement(requirement: Requirement) -> str:
    key, values = requirement.key, ",".join(sorted(requirement.values))
    spellings = {"Exists": key, "DoesNotExist": f"!{key}", "Gt": f"{key}>{values}", "Lt": f"{key}<{values}"}
    return spellings.get(requirement.operator, f"{key} {requirement.operator.lower()} ({values})")
