"""The node labels that some rule reads, and the values that some rule names."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from podplan._engine.state.workload import PodVariant
from podplan._engine.state.world import World
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.objects.labels import LEGACY_REGION, LEGACY_ZONE, REGION, SELECTED_NODE, ZONE
from podplan._kube.objects.node import Node, NodeSelectorTerm
from podplan._kube.scheduling.migration import in_tree_plugin, migrated_terms
from podplan._kube.scheduling.volumes import volume_terms

_ZONAL_KEYS = (ZONE, REGION, LEGACY_ZONE, LEGACY_REGION)


class LabelsInPlay:
    def __init__(self, world: World, variants: Sequence[PodVariant], keys: Iterable[str], *, scores: bool) -> None:
        self._world = world
        self._scores = scores
        self._topology = dict.fromkeys(keys)
        self._named: defaultdict[str, set[str]] = defaultdict(set)
        self._compared: set[str] = set()
        self._unique: dict[str, bool] = {}
        self.node_names = {
            name
            for variant in variants
            for name in (
                variant.node_name,
                variant.pod.spec.node_name if variant.workload.kind.per_node else "",
            )
        }
        for cls in {variant.cls for variant in variants}:
            self.add_terms(cls)
            self._topology |= dict.fromkeys(
                one.topology_key for one in world.scheduler.spread_of(cls) if one.hard or scores
            )
            for key, value in cls.spec.node_selector.items():
                self._named[key].add(value)
            affinity = cls.spec.affinity.node_affinity
            self._add_node_terms(affinity.required.node_selector_terms if affinity.required else ())
            self._add_node_terms(one.preference for one in affinity.preferred if scores)
        if any(variant.cls.claims for variant in variants):
            self._add_storage()

    def add_terms(self, cls: PodClass) -> None:
        self._topology |= dict.fromkeys(term.topology_key for term in cls.terms if term.hard or self._scores)

    def group_key(self) -> str:
        shared = [key for key in sorted(self._topology) if not self._is_unique(key)]
        return ZONE if ZONE in shared else shared[0] if shared else ""

    def of(self, node: Node, group_key: str) -> Hashable:
        seen: list[tuple[str, str | bool]] = []
        for key, value in sorted(node.metadata.labels.items()):
            ties_it_down = key in self._topology and key != group_key and not self._is_unique(key)
            if ties_it_down or key in self._compared or value in self._named.get(key, ()):
                seen.append((key, value))
            elif key in self._topology or key in self._named:
                seen.append((key, bool(value)))
        return tuple(seen)

    def _is_unique(self, key: str) -> bool:
        if key not in self._unique:
            values = [node.metadata.labels[key] for node in self._world.nodes if key in node.metadata.labels]
            self._unique[key] = len(values) == len(set(values))
        return self._unique[key]

    def _add_node_terms(self, terms: Iterable[NodeSelectorTerm]) -> None:
        for term in terms:
            self.node_names.update(name for field in term.match_fields for name in field.values)
            for requirement in term.match_expressions:
                self._named[requirement.key].update(requirement.values)
                if requirement.operator in ("Gt", "Lt"):
                    self._compared.add(requirement.key)

    def _add_storage(self) -> None:
        storage = self._world.cluster.storage
        drivers = (driver for node in storage.csi_nodes.values() for driver in node.spec.drivers)
        self._topology |= dict.fromkeys((*_ZONAL_KEYS, *(key for driver in drivers for key in driver.topology_keys)))
        for volume in storage.volumes.values():
            self._add_node_terms(terms := volume_terms(volume))
            if plugin := in_tree_plugin(volume):
                self._add_node_terms(migrated_terms(volume, plugin, terms))
            if not volume.metadata.labels.keys().isdisjoint(_ZONAL_KEYS):
                self._compared.update(_ZONAL_KEYS)
        for declared in storage.classes.values():
            for term in declared.allowed_topologies:
                for requirement in term.match_label_expressions:
                    self._named[requirement.key].update(requirement.values)
                    self._topology[requirement.key] = None
        self.node_names.update(claim.metadata.annotations.get(SELECTED_NODE, "") for claim in storage.claims.values())
