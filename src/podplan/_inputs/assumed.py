"""The cluster that podplan assumes when it is given none: roomy nodes in three zones, labelled to suit the manifests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

from podplan._inputs.demands import Demand, Term, demands, label_choices, pod_specs, topology_keys
from podplan._inputs.loaded import Loaded
from podplan._inputs.nodes import ROOMY, USUAL_LABELS, make_node, zone_names
from podplan._objects.labels import HOSTNAME, LEGACY_REGION, REGION, ZONE
from podplan._objects.meta import Object, Requirement
from podplan._objects.node import Node
from podplan._objects.quantity import ResourceList, amounts, format_quantity
from podplan._objects.requests import pod_limits, pod_requests
from podplan._wording import counted, listed

_ZONES = 3
_PODS_OF_THE_LARGEST = 4
# No machine on sale is larger, so a request past these is a slip, such as `cpu: 1000` for `1000m`.
_LARGEST_MACHINE = amounts({"cpu": 512, "memory": "16Ti", "ephemeral-storage": "256Ti"})


def assumed_nodes(loaded: Loaded, count: int) -> list[Node]:
    """The assumed cluster at `count` nodes in all. A larger one starts with the nodes of a smaller one."""
    return AssumedCluster((loaded.cluster + loaded.manifests).objects).nodes(count)


@dataclass
class _Group:
    """Nodes with the same labels. Workloads whose selectors contradict each other get a group each."""

    requirements: list[Requirement] = field(default_factory=list)
    names: dict[str, None] = field(default_factory=dict)
    """Nodes that the manifests call by name."""


class AssumedCluster:
    def __init__(self, objects: Sequence[Object]) -> None:
        self._topology_keys = topology_keys(objects)
        self._size = _roomy_size(objects)
        self._groups = [_Group()]
        self._zone_terms: list[Term] = []
        for demand, essential in sorted(demands(objects).items(), key=lambda item: not item[1]):
            self._meet(demand, essential)
        self._zones = _zones_for(self._zone_terms)
        self._zone_keys = {one.key for term in self._zone_terms for one in term} | {
            key for key in self._topology_keys if _is_zone(key)
        }

    def first_nodes(self) -> list[Node]:
        rounds = max(len(self._zones), *(len(group.names) for group in self._groups))
        return self.nodes(rounds * len(self._groups))

    def nodes(self, total: int) -> list[Node]:
        """The groups take turns to add a node to each zone."""
        taken = {name for group in self._groups for name in group.names}
        numbered = (name for number in count(1) if (name := f"node-{number}") not in taken)
        groups = [(iter(group.names), label_choices(group.requirements)) for group in self._groups]
        nodes = []
        for position in range(total):
            turn, which = divmod(position, len(groups))
            names, choices = groups[which]
            name, zone = next(names, None) or next(numbered), turn % len(self._zones)
            nodes.append(make_node(name, self._zones[zone], self._labels(choices, name, zone), self._size))
        return nodes

    def description(self) -> str:
        nodes = self.first_nodes()
        size = [f"{self._size['cpu']} cpus", f"{self._size['memory']} of memory"]
        size += (f"{quantity} {name}" for name, quantity in self._size.items() if name not in ROOMY)
        text = (
            f"No cluster was given, so podplan starts from {counted(len(nodes), 'node')} in {listed(self._zones)}, "
            f"each with {listed(size)}, and adds nodes if the workloads need them."
        )
        added: dict[str, dict[str, None]] = {}
        for node in nodes:
            for key, value in node.metadata.labels.items():
                if key not in (HOSTNAME, ZONE) and USUAL_LABELS.get(key) != value:
                    added.setdefault(key, {})[value] = None
        if added:
            labels = (f"{key}={next(iter(values))}" if len(values) == 1 else key for key, values in added.items())
            text += f" To suit the manifests, nodes are labelled {listed(labels, 8)}."
        return text + " Describe yours with --cluster or --live."

    def _meet(self, demand: Demand, essential: bool) -> None:
        groups = [*self._groups, _Group()] if essential else self._groups
        for group in groups:
            for term in demand:
                plain = [one for one in term if one.key != HOSTNAME and not _is_zone(one.key)]
                if not all(label_choices((*group.requirements, *plain)).values()) or not all(
                    label_choices(term).values()
                ):
                    continue
                group.requirements += (one for one in plain if one not in group.requirements)
                self._zone_terms.append(tuple(one for one in term if _is_zone(one.key)))
                names = label_choices(one for one in term if one.key == HOSTNAME and one.operator == "In")
                elsewhere = {name for other in self._groups for name in other.names}
                group.names |= dict.fromkeys(name for name in names.get(HOSTNAME, ()) if name and name not in elsewhere)
                if group is groups[-1] and essential:
                    self._groups.append(group)
                return

    def _labels(self, choices: dict[str, list[str | None]], name: str, zone: int) -> dict[str, str]:
        labels: dict[str, str | None] = {**USUAL_LABELS, **{key: values[0] for key, values in choices.items()}}
        labels |= dict.fromkeys(sorted(self._zone_keys), self._zones[zone])
        for key in self._topology_keys:
            allowed = [value for value in choices.get(key, ()) if value is not None]
            if labels.get(key) is not None:
                if key not in USUAL_LABELS and allowed:
                    labels[key] = allowed[zone % len(allowed)]
            elif key not in choices or allowed:
                labels[key] = _domain(key, name, zone, labels)
        return {key: value for key, value in labels.items() if value is not None}


def _is_zone(key: str) -> bool:
    """Storage drivers have keys of their own for the zone."""
    return key.endswith("/zone")


def _domain(key: str, node: str, zone: int, labels: dict[str, str | None]) -> str | None:
    """A value for a topology key that no selector mentions: each zone is a domain, unless the key means a host."""
    if key == LEGACY_REGION:
        return labels[REGION]
    return node if key.endswith(("hostname", "host", "node")) else f"domain-{zone + 1}"


def _zones_for(terms: Iterable[Term]) -> list[str]:
    """A zone for every term that names some, then others that they name, then made-up ones."""
    allowed = [
        [zone for zones in label_choices(term).values() for zone in zones if zone]
        for term in terms
        if any(one.operator == "In" for one in term)
    ]
    zones: list[str] = []
    for names in sorted(allowed, key=len):
        if set(zones).isdisjoint(names):
            zones += names[:1]
    spare = dict.fromkeys([*zones, *(zone for names in allowed for zone in names), *zone_names(_ZONES)])
    return sorted(list(spare)[: max(_ZONES, len(zones))])


def _roomy_size(objects: Iterable[Object]) -> ResourceList:
    size = amounts(ROOMY)
    for _, spec in pod_specs(objects):
        # Admission has not yet copied limits to the requests that are unset.
        for resource, asked in (pod_limits(spec) | pod_requests(spec)).items():
            room = size.setdefault(resource, 0) or asked * _PODS_OF_THE_LARGEST * 2
            while room < asked * _PODS_OF_THE_LARGEST and room < _LARGEST_MACHINE.get(resource, 2**63):
                room *= 2
            size[resource] = room
    return {resource: format_quantity(resource, room) for resource, room in size.items() if room}
