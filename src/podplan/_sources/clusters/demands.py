"""What manifests demand of nodes, and labels that meet those demands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.meta import Object, Requirement
from podplan._kube.objects.node import NodeSelector
from podplan._kube.objects.pod import Pod, PodSpec, WorkloadObject
from podplan._kube.objects.policy import RuntimeClass
from podplan._kube.objects.selectors import parse_int64, satisfies
from podplan._kube.objects.storage import PersistentVolume, StorageClass
from podplan._kube.objects.workloads import Controller
from podplan._sources.clusters.nodes import USUAL_LABELS

Term = tuple[Requirement, ...]
Demand = tuple[Term, ...]
"""A node must meet all the requirements of one of the terms."""


def pod_specs(objects: Iterable[Object]) -> Iterator[tuple[WorkloadObject, PodSpec]]:
    for obj in objects:
        if isinstance(obj, Controller):
            yield obj, obj.template.spec
        elif isinstance(obj, Pod):
            yield obj, obj.spec


def demands(objects: Sequence[Object]) -> dict[Demand, bool]:
    """Each with whether it is worth nodes of its own. A DaemonSet's is not: it is content with none."""
    runtimes = {obj.name: obj.scheduling.node_selector for obj in objects if isinstance(obj, RuntimeClass)}
    found: dict[Demand, bool] = {}
    for owner, spec in pod_specs(objects):
        wanted = runtimes.get(spec.runtime_class_name or "", {}) | spec.node_selector
        if spec.node_name:
            wanted[HOSTNAME] = spec.node_name
        selected = tuple(among(key, (value,)) for key, value in wanted.items())
        demand = tuple(selected + term for term in _terms(spec.affinity.node_affinity.required))
        found[demand] = found.get(demand) or not owner.per_node
    for obj in objects:
        if isinstance(obj, PersistentVolume) and obj.spec.node_affinity:
            found[_terms(obj.spec.node_affinity.required)] = True
        elif isinstance(obj, StorageClass) and obj.allowed_topologies:
            terms = (term.match_label_expressions for term in obj.allowed_topologies)
            found[tuple(tuple(among(label.key, label.values) for label in term) for term in terms)] = True
    return found


def among(key: str, values: tuple[str, ...]) -> Requirement:
    return Requirement(key=key, operator="In", values=values)


def _terms(selector: NodeSelector | None) -> Demand:
    if selector is None:
        return ((),)
    return tuple(
        (
            *term.match_expressions,
            *(among(HOSTNAME, name.values) for name in term.match_fields if name.operator == "In"),
        )
        for term in selector.node_selector_terms
    )


def topology_keys(objects: Iterable[Object]) -> list[str]:
    keys: list[str] = []
    for _, spec in pod_specs(objects):
        keys += (constraint.topology_key for constraint in spec.topology_spread_constraints)
        for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
            keys += (term.topology_key for term in rules.required)
            keys += (weighted.pod_affinity_term.topology_key for weighted in rules.preferred)
    return list(dict.fromkeys(keys))


def label_choices(requirements: Iterable[Requirement]) -> dict[str, list[str | None]]:
    """For each key, the values that meet all its requirements, the most usual first. None stands for no label."""
    by_key: dict[str, list[Requirement]] = defaultdict(list)
    for requirement in requirements:
        by_key[requirement.key].append(requirement)
    return {
        key: [
            value
            for value in _candidates(key, asked)
            if all(satisfies(requirement, {} if value is None else {key: value}) for requirement in asked)
        ]
        for key, asked in by_key.items()
    }


def _candidates(key: str, asked: list[Requirement]) -> Iterable[str | None]:
    named = [value for requirement in asked if requirement.operator == "In" for value in requirement.values]
    bounds = [parse_int64(value) for one in asked if one.operator in ("Gt", "Lt") for value in one.values]
    beside = [str(bound + step) for bound, step in product(bounds, (1, -1)) if bound is not None]
    return dict.fromkeys([USUAL_LABELS.get(key.removeprefix("beta.")), None, *named, *beside, "true", "other"])
