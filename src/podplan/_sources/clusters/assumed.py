"""The cluster that is assumed when none is given: roomy nodes in three zones, labelled to suit the manifests."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, product

from podplan._kube.apiserver.admission.admit import namespaces_of
from podplan._kube.apiserver.admission.sidecars import Sidecars
from podplan._kube.apiserver.validation.faults import Forbidden
from podplan._kube.controllers.pod_autoscaler import autoscalers_of
from podplan._kube.objects.labels import HOSTNAME, LEGACY_REGION, REGION, ZONE
from podplan._kube.objects.meta import Object, Requirement
from podplan._kube.objects.node import Node
from podplan._kube.objects.quantity import ResourceList, amounts, format_quantity
from podplan._kube.objects.requests import NON_ZERO_DEFAULTS, pod_limits, pod_requests
from podplan._kube.objects.selectors import satisfies
from podplan._kube.objects.workloads import Controller
from podplan._kube.versions import KubeVersion
from podplan._sources.clusters.demands import Demand, Term, demands, label_choices, pod_specs, topology_keys
from podplan._sources.clusters.nodes import ROOMY, USUAL_LABELS, make_node, zone_names
from podplan._sources.loaded import Loaded
from podplan._wording import counted, listed

_ZONES = 3
# Twice the pods during a rollout, and twenty times that so that load barely moves the scores.
_HEADROOM = 40
# The scheduler's sums are exact below this.
_LARGEST_AMOUNT = 2**51
# No machine is larger, so a request past these is a slip, such as `cpu: 1000` for `1000m`, and should not fit.
_LARGEST_MACHINE = amounts({"cpu": 900, "memory": "32Ti"})


def assumed_nodes(loaded: Loaded, count: int) -> list[Node]:
    """The assumed cluster at `count` nodes in all. A larger one starts with the nodes of a smaller one."""
    return AssumedCluster((loaded.cluster + loaded.manifests).objects).nodes(count)


@dataclass
class _Group:
    """Nodes with the same labels. Workloads whose selectors contradict each other get a group each."""

    requirements: list[Requirement] = field(default_factory=list)
    names: dict[str, Term] = field(default_factory=dict)
    """The nodes that the manifests name, each with the requirements on its zone."""

    def named_turns(self, zones: Sequence[str]) -> dict[int, str]:
        """The turn at which each named node is added. Turn 0 adds to the first zone, 1 to the second, and so on."""
        next_turns = list(range(len(zones)))
        turns = {}
        for name, asked in self.names.items():
            suitable = [i for i, zone in enumerate(zones) if all(satisfies(one, {one.key: zone}) for one in asked)]
            zone = min(suitable or range(len(zones)), key=next_turns.__getitem__)
            turns[next_turns[zone]] = name
            next_turns[zone] += len(zones)
        return turns


class AssumedCluster:
    def __init__(self, objects: Sequence[Object]) -> None:
        self._topology_keys = topology_keys(objects)
        self._size = roomy_size(objects)
        self._groups = [_Group()]
        self._zone_terms: list[Term] = []
        for demand, essential in sorted(demands(objects).items(), key=lambda item: not item[1]):
            self._meet(demand, essential)
        self._zones = _zones_for(self._zone_terms)
        selected = {one.key for term in self._zone_terms for one in term}
        self._zone_keys = selected | set(filter(_is_zone, self._topology_keys))

    def first_nodes(self) -> list[Node]:
        named = (turn + 1 for group in self._groups for turn in group.named_turns(self._zones))
        rounds = max([len(self._zones), *named])
        return self.nodes(rounds * len(self._groups))

    def nodes(self, total: int) -> list[Node]:
        """The first `total` nodes. The groups take turns, and each adds its nodes to the zones round-robin."""
        taken = {name for group in self._groups for name in group.names}
        numbered = (name for number in count(1) if (name := f"node-{number}") not in taken)
        groups = [(group.named_turns(self._zones), label_choices(group.requirements)) for group in self._groups]
        nodes = []
        for position in range(total):
            turn, which = divmod(position, len(groups))
            names, choices = groups[which]
            name, zone = names.get(turn) or next(numbered), turn % len(self._zones)
            nodes.append(make_node(name, self._zones[zone], self._labels(choices, name, zone), self._size))
        return nodes

    def description(self) -> str:
        nodes = self.first_nodes()
        start = f"{counted(len(nodes), 'roomy node')} in {listed(self._zones)}"
        text = f"No cluster was given, so podplan starts from {start}."
        if extended := [name for name in self._size if name not in ROOMY]:
            text += f" Each has enough {listed(extended)}."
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
        possible = [term for term in demand if _can_be_met(term)]
        for group, term in product(self._groups, possible):
            if _can_be_met((*group.requirements, *_about_labels(term))):
                self._assign(term, group)
                return
        if possible and essential:
            self._groups.append(_Group())
            self._assign(possible[0], self._groups[-1])

    def _assign(self, term: Term, group: _Group) -> None:
        group.requirements += [one for one in _about_labels(term) if one not in group.requirements]
        zone_term = tuple(one for one in term if _is_zone(one.key))
        self._zone_terms.append(zone_term)
        names = label_choices(one for one in term if one.key == HOSTNAME and one.operator == "In")
        for name in names.get(HOSTNAME, ()):
            if name and not any(name in other.names for other in self._groups):
                group.names[name] = zone_term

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


def _can_be_met(term: Term) -> bool:
    return all(label_choices(term).values())


def _about_labels(term: Term) -> Term:
    """The term without its hostname and zone requirements, since a group's nodes differ in those labels."""
    return tuple(one for one in term if one.key != HOSTNAME and not _is_zone(one.key))


def _is_zone(key: str) -> bool:
    """Whether the label names a zone. CSI drivers have zone labels of their own."""
    return key.endswith("/zone")


def _domain(key: str, node: str, zone: int, labels: dict[str, str | None]) -> str | None:
    """A value for a topology key that no selector mentions: each zone is a domain, unless the key means a host."""
    if key == LEGACY_REGION:
        return labels[REGION]
    return node if key.endswith(("hostname", "host", "node")) else f"domain-{zone + 1}"


def _zones_for(terms: Iterable[Term]) -> list[str]:
    """The zone names: first one to satisfy each term, then others that the terms name, then made-up ones."""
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


def roomy_size(objects: Sequence[Object]) -> ResourceList:
    """The size of an assumed node, which is so large that capacity never decides anything."""
    autoscaled = {target: one.most for target, one in autoscalers_of(objects).items()}
    needed: Counter[str] = Counter()
    sidecars = Sidecars(namespaces_of(objects), KubeVersion.default(), lambda _: True)
    for obj, spec in pod_specs(objects):
        with suppress(Forbidden):
            spec = sidecars.inject(obj.namespace, (obj.template if isinstance(obj, Controller) else obj).metadata, spec)
        replicas = max(obj.replicas or 1, autoscaled.get(obj.id, 0), 1)
        requests, limits = pod_requests(spec, missing=NON_ZERO_DEFAULTS), pod_limits(spec)
        # Admission has yet to copy limits to the requests that are unset.
        for resource, asked in (Counter(requests) | Counter(limits) | Counter(pods=1)).items():
            if asked <= _LARGEST_MACHINE.get(resource, asked):
                needed[resource] += asked * replicas
    size = amounts(ROOMY)
    for resource, total in needed.items():
        size.setdefault(resource, 8)
        while size[resource] < min(total * _HEADROOM, _LARGEST_AMOUNT):
            size[resource] *= 2
    return {resource: format_quantity(resource, room) for resource, room in size.items()}
