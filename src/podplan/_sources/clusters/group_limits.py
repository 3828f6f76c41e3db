"""The `kind: NodeGroup` documents, in which users state the limits of a real cluster's node groups."""

from collections.abc import Iterable
from typing import NamedTuple

from podplan._errors import InputError, Problem
from podplan._kube.controllers.node_autoscaler import USUAL_THRESHOLD
from podplan._sources.clusters.pools import PoolReader
from podplan._sources.manifests.limits import MAX_NODES
from podplan._sources.manifests.source import Source

_THRESHOLD = "scaleDownUtilizationThreshold"


class GroupLimits(NamedTuple):
    min: int
    max: int
    node_selector: dict[str, str]
    """The labels of the group's nodes, where no provider's label names it."""
    threshold: float


def is_node_group(source: Source) -> bool:
    return (source.raw["apiVersion"], source.raw["kind"]) == ("podplan.io/v1", "NodeGroup")


def read_group_limits(sources: Iterable[Source]) -> dict[str, GroupLimits]:
    found: dict[str, GroupLimits] = {}
    problems: list[Problem] = []
    for source in filter(is_node_group, sources):
        reader = _LimitsReader(source, problems)
        name, limits = reader.read_limits()
        reader.refuse(("metadata", "name"), f"there is already a NodeGroup called {name}" if name in found else None)
        found[name] = limits
        if sum(one.max for one in found.values()) > MAX_NODES:
            reader.refuse(("spec", "max"), f"the node groups come to more than {MAX_NODES:,} nodes")
    if problems:
        raise InputError(problems)
    return found


class _LimitsReader(PoolReader):
    def read_limits(self) -> tuple[str, GroupLimits]:
        document = self._mapping((), self._source.raw, ("apiVersion", "kind", "metadata", "spec"))
        name = self._label_value(
            ("metadata", "name"), self._mapping(("metadata",), document.get("metadata")).get("name")
        )
        spec = self._mapping(("spec",), document.get("spec"), ("min", "max", "nodeSelector", _THRESHOLD))
        self.refuse(("spec", "max"), None if "max" in spec else "is required")
        least, most = self._range(spec, 1)
        path = ("spec", "nodeSelector")
        selector = {
            key: self._label_value((*path, key), value, required=False)
            for key, value in self._mapping(path, spec.get("nodeSelector")).items()
        }
        threshold = spec.get(_THRESHOLD, USUAL_THRESHOLD)
        is_share = type(threshold) in (int, float) and 0 <= threshold <= 1
        self.refuse(("spec", _THRESHOLD), None if is_share else "must be a number from 0 to 1")
        return name, GroupLimits(least, most, selector, threshold)
