"""Spread constraints and pod affinity terms, seen alike."""

from typing import Literal, NamedTuple

from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.queries import PodQuery
from podplan._kube.objects.meta import FieldPath, LabelSelector


class PlacementRule(NamedTuple):
    kind: Literal["spread constraint", "anti-affinity term", "affinity term"]
    hard: bool
    topology_key: str
    selector: LabelSelector | None
    """As written."""
    query: PodQuery
    """As the scheduler applies it, with `matchLabelKeys`."""
    path: FieldPath
    """From the pod's spec to the mapping that holds `topologyKey`."""


def placement_rules(written: PodClass, admitted: PodClass) -> list[PlacementRule]:
    rules = [
        PlacementRule("spread constraint", own.hard, own.topology_key, own.source.label_selector, own.query, own.path)
        for own in written.spread
    ]
    applied = {term.path: term.query for term in admitted.terms}
    rules += (
        PlacementRule(
            "anti-affinity term" if term.anti else "affinity term",
            term.hard,
            term.topology_key,
            term.query.selector,
            applied[term.path],
            term.path if term.hard else (*term.path, "podAffinityTerm"),
        )
        for term in written.terms
    )
    return rules
