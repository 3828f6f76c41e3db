"""Gives one colour to the nodes that no rule in play tells apart at the start."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise

from msgspec import json

from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.node_labels import LabelsInPlay
from podplan._engine.reductions.relations import Relations
from podplan._engine.reductions.view import View
from podplan._engine.state.pods import BOUND, NOWHERE
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.objects.labels import MIGRATED_PLUGINS
from podplan._kube.objects.quantity import amounts
from podplan._kube.scheduling.plugins.node_declared_features import rule_to_restart_all


class Colouring:
    """Nodes are grouped by one topology key. Alike nodes in a group can be swapped, and so can alike groups."""

    def __init__(
        self, world: World, view: View, relations: Relations, *, preemption: bool, keys: Iterable[str]
    ) -> None:
        """`keys` are topology keys that the question looks at."""
        self._world, self._view, self._relations = world, view, relations
        self._tracked = None if preemption or view.disturbs or world.evicting_nodes else view.tracked
        self._variants = [variant for workload in view.movers for variant in world.variants.of(workload)]
        if preemption:
            self._variants = [
                variant for workload in world.workloads.values() for variant in world.variants.of(workload)
            ]
        self._preemption = preemption
        self._needs_features = any(rule_to_restart_all(one.cls.spec, world.cluster.version) for one in self._variants)
        self.has_one_subject = view.subject is not None
        """Whether only one workload's verdict is wanted. It then does not matter on which node a pod has finished."""
        self._movers = set(view.movers)
        self.movable: dict[Workload, None] = {view.subject: None} if view.subject else {}
        """Workloads whose pods at the start are part of the state, and not of the nodes' colours."""
        self._loners: dict[Workload, bool] = {}
        self._labels = LabelsInPlay(world, self._variants, keys, scores=not view.ignores_scores)
        fixed = self._fixed_pods()
        # Karpenter's choices depend on every node's name and zone, so only its own new nodes can be swapped.
        group_key = "" if world.fleet else self._labels.group_key()
        self.group_of = _numbered(node.metadata.labels.get(group_key) for node in world.nodes)
        self._palette: dict[Hashable, int] = {}
        self.colours = [self._colour(self._traits(index, group_key, fixed)) for index in range(len(world.nodes))]
        self._members: defaultdict[int, list[int]] = defaultdict(list)
        for node in sorted(range(len(world.nodes)), key=self.colours.__getitem__):
            self._members[self.group_of[node]].append(node)
        self.group_colours = _numbered(
            tuple(self.colours[node] for node in self._members[group]) for group in range(len(self._members))
        )

    def add_new_slots(self) -> None:
        """Colours the slots that Karpenter's fleet has gained in the meantime."""
        for index in range(len(self.colours), len(self._world.nodes)):
            self.group_of.append(0)
            self.colours.append(self._colour(self._traits(index, "", [])))

    def _colour(self, traits: Hashable) -> int:
        return self._palette.setdefault(traits, len(self._palette))

    def may_move(self, workload: Workload) -> bool:
        return self._preemption or workload in self._movers

    def swaps(self) -> Iterator[dict[int, int]]:
        """Swaps of alike nodes or groups. Combining them gives every symmetry of the cluster."""
        ordered = sorted(self._members, key=self.group_colours.__getitem__)
        for one, other in pairwise(ordered):
            if self.group_colours[one] == self.group_colours[other]:
                pairs = list(zip(self._members[one], self._members[other], strict=True))
                yield dict(pairs) | {second: first for first, second in pairs}
        for nodes in self._members.values():
            for first, second in pairwise(nodes):
                if self.colours[first] == self.colours[second]:
                    yield {first: second, second: first}

    def is_mere_load(self, state: State, workload: Workload) -> bool:
        """Whether the workload has settled, and from now on matters only by the room that it takes."""
        tracked = self._tracked
        if tracked is None or workload in tracked or workload in state.active or workload in self._world.base:
            return False
        if workload not in self._loners:
            others = [other for other in self._view.movers if other is not workload]
            relations = self._relations
            self._loners[workload] = not any(
                relations.between(workload, other) or relations.share_policy(workload, other, state.policies)
                for other in others
            )
        return self._loners[workload]

    def _fixed_pods(self) -> list[Hashable]:
        """For each node, the load of the pods that start there, and the pods that can move or bear on a mover."""
        world, view = self._world, self._view
        how = ways.HARD if view.ignores_scores else ways.ANY
        loads = list(world.base_loads)
        notable: list[list[Hashable]] = [[] for _ in world.nodes]
        for workload, pods in world.base.items():
            if workload in self.movable:
                for variant, _, node, count in pods.each(BOUND):
                    loads[node] -= world.load_token(variant) * count
                continue
            for (variant, phase), nodes in pods.groups.items():
                if self.may_move(workload) or any(
                    self._relations.bearing(variant.cls, own.cls) & how for own in self._variants
                ):
                    self._labels.add_terms(variant.cls)
                    for node in nodes.keys() - {NOWHERE}:
                        notable[node].append((variant, phase, nodes[node]))
        return [(load * view.sees_load, *pods) for load, pods in zip(loads, notable, strict=True)]

    def _traits(self, index: int, group_key: str, fixed: list[Hashable]) -> Hashable:
        world, view = self._world, self._view
        node = world.nodes[index]
        if view.named_nodes is None or index in view.named_nodes or node.name in self._labels.node_names:
            return index
        if world.fleet:
            return world.fleet.slots.get(index, index)
        size = None if not view.sees_load else tuple(sorted(amounts(node.status.allocatable).items()))
        csi_node = world.cluster.storage.csi_nodes.get(node.name)
        pool = next((number for number, spares in enumerate(world.spares) if index in spares), None)
        return (
            self._labels.of(node, group_key),
            node.spec,
            node.zone in view.named_zones and node.zone,
            size,
            None if view.ignores_scores else node.status.images,
            self._needs_features and (node.status.declared_features, node.status.node_info),
            csi_node and json.encode((csi_node.spec, csi_node.metadata.annotations.get(MIGRATED_PLUGINS))),
            index in world.absent,
            pool if len(world.spares) > len({world.nodes[spares[0]].zone for spares in world.spares}) else None,
            fixed[index],
        )


def _numbered(values: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]
