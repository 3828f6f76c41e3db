"""Node pools: groups of identical nodes that an autoscaler may add to, and the `kind: NodePool` documents for them."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from podplan._errors import InputError, Problem
from podplan._kube.apiserver.validation.names import label_key_fault, label_value_fault
from podplan._kube.controllers.node_autoscaler import NodeGroup
from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.node import Node, Taint
from podplan._kube.objects.quantity import Quantity, milli
from podplan._kube.objects.requests import is_extended
from podplan._sources.clusters.nodes import ROOMY, USUAL_LABELS, make_node, zone_names
from podplan._sources.manifests.limits import MAX_NODES
from podplan._sources.manifests.source import Source

_API_VERSION = "podplan.io/v1"
_SPEC_KEYS = ("zones", "min", "max", "size", "labels", "taints")
_TAINT_KEYS = ("key", "value", "effect")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_USUAL_ZONES = zone_names(3)
_LEAST_BYTES = 2**20


@dataclass(frozen=True, kw_only=True)
class NodePool:
    """A node pool. `min` and `max` count the nodes of all zones together.

    Nodes are named `NAME-1`, `NAME-2` and so on, and are assigned to the zones round-robin.
    """

    name: str
    zones: tuple[str, ...]
    min: int
    max: int
    size: Mapping[str, Quantity] = field(default_factory=dict)
    """Each node's allocatable resources. A standard resource that is left out gets its amount from `ROOMY`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()

    def nodes(self) -> list[Node]:
        """The nodes that exist at the start."""
        return self._make(range(self.min))

    def spare_nodes(self) -> list[Node]:
        """The nodes that an autoscaler may add."""
        return self._make(range(self.min, self.max))

    def group(self) -> NodeGroup:
        names = tuple(node.name for node in self.nodes())
        return NodeGroup(name=self.name, nodes=names, spares=tuple(self.spare_nodes()), least=self.min, is_stated=True)

    def _make(self, positions: range) -> list[Node]:
        labels, size = {**USUAL_LABELS, **self.labels}, {**ROOMY, **self.size}
        return [
            make_node(f"{self.name}-{position + 1}", self.zones[position % len(self.zones)], labels, size, self.taints)
            for position in positions
        ]


def read_pools(sources: Iterable[Source]) -> list[NodePool]:
    pools: dict[str, NodePool] = {}
    problems: list[Problem] = []
    for source in sources:
        reader = PoolReader(source, problems)
        if pool := reader.read():
            if pool.name in pools:
                reader.refuse(("metadata", "name"), f"there is already a pool called {pool.name}")
            pools[pool.name] = pool
            if sum(other.max for other in pools.values()) > MAX_NODES:
                reader.refuse(("spec", "max"), f"the pools come to more than {MAX_NODES:,} nodes")
    if problems:
        raise InputError(problems)
    return list(pools.values())


class PoolReader:
    def __init__(self, source: Source, problems: list[Problem]) -> None:
        self._source = source
        self._problems = problems

    def refuse(self, path: FieldPath, cause: str | None) -> None:
        if cause:
            self._problems.append(self._source.problem(path, cause))

    def read(self) -> NodePool | None:
        document, known_problems = self._source.raw, len(self._problems)
        if document["apiVersion"] != _API_VERSION:
            cause = f"this podplan reads {_API_VERSION}, not {document['apiVersion']}; a newer podplan may read it"
            self.refuse(("apiVersion",), cause)
            return None
        if document.get("kind") != "NodePool":
            self.refuse(("kind",), f"the kinds in {_API_VERSION} are NodePool, NodeGroup and InstanceType")
            return None
        document = self._mapping((), document, ("apiVersion", "kind", "metadata", "spec"))
        name = self._mapping(("metadata",), document.get("metadata")).get("name")
        spec = self._mapping(("spec",), document.get("spec"), _SPEC_KEYS)
        zones = self._zones(spec.get("zones"))
        least, most = self._range(spec, len(zones))
        pool = NodePool(
            name=self._label_value(("metadata", "name"), name, suffix=f"-{most}"),
            zones=zones,
            min=least,
            max=most,
            size=dict(self._size(spec.get("size"))),
            labels=dict(self._labels(spec.get("labels"))),
            taints=tuple(self._taints(spec.get("taints"))),
        )
        return pool if len(self._problems) == known_problems else None

    def _mapping(self, path: FieldPath, value: Any, keys: tuple[str, ...] = ()) -> dict[str, Any]:
        if not isinstance(value, dict):
            self.refuse(path, None if value is None else "must be a mapping")
            return {}
        for key in value:
            if keys and key not in keys:
                self.refuse((*path, key), unknown_key(str(key), keys))
        return {str(key): item for key, item in value.items() if item is not None}

    def _list(self, path: FieldPath, value: Any) -> list[Any]:
        self.refuse(path, None if value is None or isinstance(value, list) else "must be a list")
        return value if isinstance(value, list) else []

    def _label_value(self, path: FieldPath, value: Any, *, suffix: str = "", required: bool = True) -> str:
        if value is None or value == "":
            self.refuse(path, "is required" if required else None)
        elif not isinstance(value, str):
            self.refuse(path, "must be a string; put it in quotes")
        else:
            self.refuse(path, label_value_fault(value + suffix))
            return value
        return ""

    def _zones(self, value: Any) -> tuple[str, ...]:
        path = ("spec", "zones")
        zones = [self._label_value((*path, index), zone) for index, zone in enumerate(self._list(path, value))]
        self.refuse(path, "must name at least one zone" if value == [] else None)
        return tuple(dict.fromkeys(zones)) or _USUAL_ZONES

    def _range(self, spec: dict[str, Any], zones: int) -> tuple[int, int]:
        counts = {key: spec[key] for key in ("min", "max") if key in spec}
        for key, count in list(counts.items()):
            if type(count) is not int or not 0 <= count <= MAX_NODES:
                self.refuse(("spec", key), f"must be a whole number from 0 to {MAX_NODES:,}")
                del counts[key]
        least = counts.get("min", min(zones, counts.get("max", zones)))
        most = counts.get("max", least)
        self.refuse(("spec", "max"), f"is less than min, which is {least}" if most < least else None)
        return least, most

    def _size(self, value: Any) -> Iterator[tuple[str, str]]:
        for resource, quantity in self._mapping(("spec", "size"), value).items():
            fault = size_fault(resource, str(quantity)) if is_resource(resource) else unknown_key(resource, ROOMY)
            self.refuse(("spec", "size", resource), fault)
            yield resource, str(quantity)

    def _labels(self, value: Any) -> Iterator[tuple[str, str]]:
        for key, text in self._mapping(("spec", "labels"), value).items():
            path = ("spec", "labels", key)
            fault = "comes from the pool's name and zones" if key in (HOSTNAME, ZONE) else label_key_fault(key)
            self.refuse(path, fault)
            yield key, self._label_value(path, text, required=False)

    def _taints(self, value: Any) -> Iterator[Taint]:
        for index, item in enumerate(self._list(("spec", "taints"), value)):
            path = ("spec", "taints", index)
            taint = self._mapping(path, item, _TAINT_KEYS)
            key, effect = str(taint.get("key", "")), str(taint.get("effect", ""))
            self.refuse((*path, "key"), label_key_fault(key) if key else "is required")
            self.refuse((*path, "effect"), None if effect in _EFFECTS else f"must be one of {', '.join(_EFFECTS)}")
            text = self._label_value((*path, "value"), taint.get("value"), required=False)
            yield Taint(key=key, value=text, effect=effect)


def is_resource(name: str) -> bool:
    return name in ROOMY or ((name.startswith("hugepages-") or is_extended(name)) and not label_key_fault(name))


def size_fault(resource: str, quantity: Quantity) -> str | None:
    try:
        thousandths = milli(quantity)
    except ValueError as error:
        return str(error)
    if thousandths < 0 or not any(character.isdigit() for character in str(quantity)):
        return f"{quantity!r} is not an amount of zero or more"
    if resource != "cpu" and thousandths % 1000 and (resource == "pods" or is_extended(resource)):
        return f"{quantity!r} is not a whole number"
    if resource in ("memory", "ephemeral-storage") and 0 < thousandths < _LEAST_BYTES * 1000:
        return f"{quantity!r} is less than a megabyte; give a unit, as in 16Gi"
    return None


def unknown_key(key: str, known: Iterable[str]) -> str:
    """The error text for a key that is not in `known`."""
    known = list(known)
    near = difflib.get_close_matches(key.lower()[:64], known, n=1)
    return f"unknown key; did you mean {near[0]}?" if near else f"unknown key; the keys are {', '.join(known)}"
