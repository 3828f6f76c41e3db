"""The pools that a step can name, and the nodes that it may add to them."""

from dataclasses import replace

from msgspec import structs

from podplan._analyses.names import NotFound, no_such
from podplan._engine.actors.node_upgrade import PoolMembers
from podplan._engine.setup import Setup
from podplan._kube.objects.karpenter import POOL_LABEL
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.node import Node
from podplan._sources.clusters.node_groups import CONTROL_PLANE, further_nodes
from podplan._sources.clusters.shape import SHAPE_POOL


class Pools:
    """podplan's pools, Karpenter's, and a cluster's node groups. The other workers are a pool named as a shape's is."""

    def __init__(self, setup: Setup) -> None:
        self._world = setup.world
        self._own = {pool.name: pool for pool in setup.loaded.pools}
        self._karpenters = self._world.fleet.market.by_name if self._world.fleet else {}

    def named(self, name: str) -> PoolMembers:
        """Raises NotFound."""
        found: dict[str, list[int]] = {name: [] for name in (*self._own, *self._karpenters)}
        for index, node in enumerate(self._world.nodes):
            if not self._world.is_slot(index) and (pool := self._pool_of(node)):
                found.setdefault(pool, []).append(index)
        if name not in found:
            raise no_such("pool", name, found)
        return PoolMembers(name, frozenset(found[name]))

    def is_described(self, name: str) -> bool:
        """Whether it is a shape or one of podplan's pools, whose nodes differ only by name and zone."""
        return name in self._own

    def with_room(self, name: str, size: int) -> PoolMembers:
        """The pool, with enough absent nodes to grow to that size. Raises NotFound."""
        world, pool = self._world, self.named(name)
        if name in self._karpenters or len(pool.nodes) >= size:
            return pool
        taken, members = world.cluster.node_index.indices, [world.nodes[index] for index in sorted(pool.nodes)]
        group = world.node_groups.get(members[0].name) if members else None
        if name in self._own:
            new = [node for node in replace(self._own[name], min=size, max=size).nodes() if node.name not in taken]
            group = group or self._own[name].group()
        else:
            new = list(further_nodes(name, members, size - len(members), set(taken)))
        for node in new:
            world.add_absent_node(node)
            if group:
                world.node_groups[node.name] = group
        if len((pool := self.named(name)).nodes) < size:
            raise NotFound(f"the names for the new nodes of {name!r} are taken")
        return pool

    def twins(self, pool: PoolMembers | None) -> dict[int, int]:
        """For each node of the pool or the cluster, an absent one that a surge upgrade puts in its place."""
        world, twins = self._world, {}
        for index, node in enumerate(list(world.nodes)):
            if world.is_slot(index) or (pool and index not in pool.nodes):
                continue  # In place of a slot's node, Karpenter buys what the drained pods need.
            name = f"{node.name}-new"
            while name in world.cluster.node_index.indices:
                name += "er"
            if group := world.node_groups.get(node.name):
                world.node_groups[name] = group
            labels = node.metadata.labels | ({HOSTNAME: name} if HOSTNAME in node.metadata.labels else {})
            metadata = structs.replace(node.metadata, name=name, labels=labels)
            twins[index] = world.add_absent_node(structs.replace(node, metadata=metadata))
        return twins

    def _pool_of(self, node: Node) -> str | None:
        if group := self._world.node_groups.get(node.name):
            return group.name
        is_other = CONTROL_PLANE not in node.metadata.labels and SHAPE_POOL not in self._own
        return node.metadata.labels.get(POOL_LABEL) or (SHAPE_POOL if is_other else None)
