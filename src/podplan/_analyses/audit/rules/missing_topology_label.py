"""`missing-topology-label`: nodes that lack a topology label, and topology keys that no node has."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from podplan._analyses.audit.fleet import Fleet, Hit, PlacementRule
from podplan._analyses.rule import Rule
from podplan._kube.cluster.masks import members
from podplan._kube.objects.labels import HOSTNAME, LEGACY_REGION, LEGACY_ZONE, REGION, ZONE
from podplan._kube.objects.node import Node
from podplan._wording import listed

RULE = Rule(
    "missing-topology-label",
    "warning",
    "A node lacks its zone or region label, or no node has a topologyKey",
    "A hard spread constraint rules out every node that lacks its topologyKey. A soft constraint or an "
    "anti-affinity term on a key that no node has does nothing, and says nothing.",
    "Label the node, or correct the key.",
)
_STANDARD_KEYS = (ZONE, REGION, HOSTNAME)
_DEPRECATED = {ZONE: LEGACY_ZONE, REGION: LEGACY_REGION}
_EFFECTS = {
    ("spread constraint", True): "no node qualifies and the pods stay Pending",
    ("affinity term", True): "no node qualifies and the pods stay Pending",
    ("spread constraint", False): "every soft spread constraint of the pod does nothing",
}


def find(fleet: Fleet) -> Iterator[Hit]:
    nodes = [*fleet.nodes.values(), *(node for pool in fleet.loaded.pools for node in pool.spare_nodes()[:1])]
    nodes += fleet.loaded.karpenter.example_nodes() if fleet.loaded.karpenter else ()
    keys = {key for node in nodes for key in node.metadata.labels}
    for workload in fleet.audited:
        for rule in fleet.rules(workload):
            if fault := _absent_key(rule, keys) if nodes else _misspelt_key(rule):
                yield Hit.in_pod_spec(workload, fault[0], (*rule.path, "topologyKey"), fault[1])
    spread_over = _spread_over_missing_labels(fleet, keys)
    for node in fleet.nodes.values():
        if message := _missing_labels(node, spread_over.get(node.name, {})):
            yield Hit(node.id, message, node, ("metadata", "labels"))


def _absent_key(rule: PlacementRule, keys: Collection[str]) -> tuple[str, str] | None:
    if rule.topology_key in keys:
        return None
    effect = _EFFECTS.get((rule.kind, rule.hard), f"the {rule.kind} does nothing")
    near = _nearest(rule.topology_key, keys)
    message = f"No node has the label {rule.topology_key}, so {effect}."
    return (f"{message} Did you mean {near}?", f"nodes have {near}") if near else (message, "no node has this label")


def _misspelt_key(rule: PlacementRule) -> tuple[str, str] | None:
    """With no nodes to look at, any key may exist, bar a near miss of a standard one under Kubernetes' own prefix."""
    key = rule.topology_key
    if key in (*_STANDARD_KEYS, *_DEPRECATED.values()):
        return None
    reserved = key.partition("/")[0].endswith(("kubernetes.io", "k8s.io")) and "/" in key
    near = _same_name(key, _STANDARD_KEYS) if reserved else None
    near = near or next(iter(get_close_matches(key.lower(), _STANDARD_KEYS, n=1, cutoff=0.9)), None)
    if near is None:
        return None
    return f"Kubernetes does not put the label {key} on nodes. Did you mean {near}?", f"the standard label is {near}"


def _nearest(key: str, keys: Collection[str]) -> str | None:
    if key in _STANDARD_KEYS:
        # The zone's key is close to the region's in spelling, and no stand-in for it.
        return _same_name(key, keys)
    return _same_name(key, keys) or next(iter(get_close_matches(key.lower(), sorted(keys), n=1, cutoff=0.9)), None)


def _same_name(key: str, keys: Collection[str]) -> str | None:
    """One of `keys` that has the same name after its prefix, or nearly; a standard one if there is a choice."""
    by_name = {_name(other): other for other in sorted(keys, key=lambda other: (other in _STANDARD_KEYS, other))}
    return next((by_name[name] for name in get_close_matches(_name(key), by_name, n=1, cutoff=0.75)), None)


def _name(key: str) -> str:
    return key.rpartition("/")[2].lower()


def _spread_over_missing_labels(fleet: Fleet, keys: Collection[str]) -> dict[str, dict[str, list[str]]]:
    """By node and by a label that it lacks, the workloads that spread over that label and could otherwise run there."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    index = fleet.cluster.node_index
    for workload in fleet.audited:
        for key in dict.fromkeys(spread.topology_key for spread in fleet.pod_class(workload).spread):
            if key in _DEPRECATED or key not in keys:
                continue
            if unlabelled := index.present & ~index.domains(key).labelled:
                for node in members(unlabelled & fleet.allowed_nodes(workload)):
                    found[fleet.cluster.name_of(node)][key].append(workload.id)
    return found


def _missing_labels(node: Node, spread_over: dict[str, list[str]]) -> str:
    labels = node.metadata.labels
    sentences = []
    if missing := [key for key in (ZONE, REGION) if not labels.get(key)]:
        sentences.append(f"It has no {listed(missing, joiner='or')} label.")
        if old := [_DEPRECATED[key] for key in missing if _DEPRECATED[key] in labels]:
            sentences.append(f"Rules that name the standard key do not read the deprecated {listed(old)}.")
    sentences += (
        f"It has no {key} label, which is a topologyKey of {listed(ids, 3)}." for key, ids in spread_over.items()
    )
    if sentences:
        sentences.append("A hard spread constraint keeps pods off a node that lacks its key.")
    return " ".join(sentences)
