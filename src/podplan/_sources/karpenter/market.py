"""From NodePools and instance types to the nodes that each pool can buy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from podplan._kube.controllers.karpenter.pools import Market, Offering, Pool, admits, named_values
from podplan._kube.objects.karpenter import (
    CAPACITY_TYPE,
    INSTANCE_TYPE,
    POOL_LABEL,
    InstanceType,
    InstanceTypeSpec,
    NodePool,
)
from podplan._kube.objects.labels import ARCH, DO_NOT_DISRUPT, HOSTNAME, LEGACY_ZONE, OS, REGION, ZONE
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.node import Node
from podplan._kube.objects.quantity import Quantity, amounts, format_quantity
from podplan._kube.objects.selectors import satisfies
from podplan._results import NotChecked
from podplan._sources.clusters.nodes import ROOMY, USUAL_LABELS, make_node, zone_names
from podplan._sources.karpenter.demands import Demands, examples
from podplan._sources.karpenter.documents import Documents
from podplan._sources.karpenter.ladder import CPUS, cloud_trait, estimated_price, ladder
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.source import Source
from podplan._wording import listed

_RESERVED = {"cpu": 100, "memory": 10 * 2**20}
"""How much larger than its size a type is taken to be, where it gives no capacity."""
_ZONE_ALIASES = (
    LEGACY_ZONE,
    "topology.ebs.csi.aws.com/zone",
    "topology.disk.csi.azure.com/zone",
    "topology.gke.io/zone",
)
_OLD_NAMES = {
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
}
_MOST_VARIANTS = 64


def with_karpenter(loaded: Loaded, pools: Sequence[Source], types: Sequence[Source]) -> Loaded:
    documents = Documents(pools, types)
    if not documents.pools:
        unused = (NotChecked(object=one.id, why="no NodePool of Karpenter's uses it") for one in documents.types)
        return replace(loaded, not_checked=(*loaded.not_checked, *unused))
    builder = _Builder(loaded, documents)
    built = [Pool(pool, builder.offerings(pool)) for pool in documents.pools]
    barren = (one.source for one in built if not one.offerings)
    why = "no instance type that podplan knows meets its requirements, so it adds no node; give InstanceTypes"
    return replace(
        loaded,
        karpenter=Market(built, builder.prices, tuple(builder.assumptions()), documents.types),
        not_checked=(
            *loaded.not_checked,
            *documents.not_checked,
            *(NotChecked(object=one.id, why=why) for one in barren),
        ),
    )


class _Builder:
    def __init__(self, loaded: Loaded, documents: Documents) -> None:
        inventory = loaded.cluster + loaded.manifests
        self._given, self._nodes, self._demands = documents.types, inventory.of(Node), Demands(inventory.objects)
        named = (zone for pool in documents.pools for zone in named_values(pool.requirements, ZONE) or ())
        known = {*named, *filter(None, (node.zone for node in self._nodes))}
        self._zones = sorted(known) or list(zone_names(3))
        self._zonal = {node.zone: _zonal_labels(node) for node in self._nodes}
        self._regions = {node.metadata.labels[REGION] for node in self._nodes if REGION in node.metadata.labels}
        self._seen = {name: _type_of(name, node) for node in self._nodes if (name := _bought_as(node))}
        self._idle = [pool.name for pool in documents.pools if pool.is_idle]
        self._starting = [pool.name for pool in documents.pools if pool.spec.template.spec.startup_taints]
        self._guessed: dict[str, None] = {}
        self.prices = {one.name: _price(one) for one in (*self._seen.values(), *self._given)}

    def assumptions(self) -> Iterator[str]:
        if not self._given:
            seen = "the types of its nodes and " * bool(self._seen)
            yield (
                f"No InstanceType is given, so Karpenter chooses from {seen}a general ladder of sizes from "
                f"{CPUS[0]} to {CPUS[-1]} cpus, in {listed(self._zones)}, at estimated prices."
            )
        elif unpriced := [one.name for one in self._given if one.spec.price is None]:
            yield f"The price of {listed(unpriced)} is estimated from the size."
        if self._idle:
            yield f"The NodePool {listed(self._idle)} is not ready or is being deleted, so it adds no node."
        if self._starting:
            yield f"The startup taints of the NodePool {listed(self._starting)} go once a new node is ready."
        is_sized = self._given and all("ephemeral-storage" in one.spec.size for one in self._given)
        if self._demands.asks_for_disk and not is_sized:
            yield f"A new node has {ROOMY['ephemeral-storage']} of ephemeral-storage, unless its type says otherwise."
        if self._guessed:
            yield f"Karpenter's machines come with any value of {listed(self._guessed)} that is asked for."

    def offerings(self, pool: NodePool) -> list[Offering]:
        own = [node for node in self._nodes if node.metadata.labels.get(POOL_LABEL) == pool.name]
        types = {one.name: one for one in self._given}
        if not types:
            types = {one.name: one for one in ladder(pool.requirements, self._demands.values, self._demands.devices)}
            types |= self._seen
        found = [one for machine in types.values() for one in self._of_type(pool, machine, _common_labels(own))]
        self.prices |= {one.type: one.price for one in found}
        return found

    def _of_type(self, pool: NodePool, machine: InstanceType, common: Mapping[str, str]) -> Iterator[Offering]:
        spec, requirements, template = machine.spec, pool.requirements, pool.spec.template
        size = {name: ROOMY[name] for name in ("pods", "ephemeral-storage")} | dict(spec.size)
        capacity = {**size, **_with_reserve(size), **spec.capacity}
        own = {**pool.labels, **spec.labels, INSTANCE_TYPE: machine.name}
        annotations = {key: text for key, text in template.metadata.annotations.items() if key == DO_NOT_DISRUPT}
        variants = self._open_labels(pool, own, is_known=machine.name in self._seen and not self._given)
        for zone, capacity_type, chosen in product(spec.zones or self._zones, spec.capacity_types, variants):
            labels = {**USUAL_LABELS, **common, **chosen, **own, ZONE: zone, CAPACITY_TYPE: capacity_type}
            labels |= self._zonal.get(zone, {}) | {key: zone for key in _ZONE_ALIASES if key in self._demands.values}
            labels |= {old: labels[new] for old, new in _OLD_NAMES.items()}
            if all(satisfies(one, labels) for one in requirements):
                self._guessed |= dict.fromkeys(filter(cloud_trait, chosen))
                node = make_node("a new node", zone, labels, size, template.spec.taints, capacity, annotations)
                yield Offering(pool.name, node, _price(machine))

    def _open_labels(self, pool: NodePool, known: Mapping[str, str], *, is_known: bool) -> list[dict[str, str]]:
        """Each set of values for the labels that the pool or a pod names, and that the type leaves open."""
        demands, requirements = self._demands, pool.requirements
        keys = {one.key for one in requirements if one.operator != "DoesNotExist"} - {ZONE, CAPACITY_TYPE, *_OLD_NAMES}
        if not self._given:
            keys |= {REGION, *filter(cloud_trait, demands.values)}
        choices: dict[str, list[str]] = {}
        for key in sorted(keys - known.keys() - {*_ZONE_ALIASES}):
            own = [one for one in requirements if one.key == key]
            asked = sorted(demands.values.get(key, ()))
            # A real machine has all its labels, and a cloud's label that a pool only excludes values of may be absent.
            if cloud_trait(key) and (is_known or not (asked or any(one.operator != "NotIn" for one in own))):
                continue
            usual = sorted(self._regions) if key == REGION and self._regions else [USUAL_LABELS.get(key, "")]
            named = [value for one in own for value in examples(one.operator, one.values)]
            values = [one for one in dict.fromkeys((*usual, *asked, *named, "any")) if one and admits(own, key, one)]
            wanted = (one for one in values if one in asked or (key in demands.topology_keys and one in named))
            choices[key] = list(dict.fromkeys((*values[:1], *wanted)))
        return [dict(zip(choices, one, strict=True)) for one in islice(product(*choices.values()), _MOST_VARIANTS)]


def _price(machine: InstanceType) -> float:
    spec = machine.spec
    return (
        estimated_price(spec.capacity or spec.size, spec.labels.get(ARCH)) if spec.price is None else float(spec.price)
    )


def _with_reserve(size: Mapping[str, Quantity]) -> dict[str, Quantity]:
    has = amounts(size)
    return {name: format_quantity(name, has.get(name, 0) + extra) for name, extra in _RESERVED.items()}


def _bought_as(node: Node) -> str | None:
    return node.metadata.labels.get(INSTANCE_TYPE) if POOL_LABEL in node.metadata.labels else None


def _is_about_the_type(key: str) -> bool:
    return key in (ARCH, OS, INSTANCE_TYPE, *_OLD_NAMES) or bool(cloud_trait(key))


def _type_of(name: str, node: Node) -> InstanceType:
    labels = {key: value for key, value in node.metadata.labels.items() if _is_about_the_type(key)}
    spec = InstanceTypeSpec(size=node.status.allocatable, capacity=node.status.capacity, labels=labels)
    return InstanceType(metadata=ObjectMeta(name=name), spec=spec)


def _zonal_labels(node: Node) -> dict[str, str]:
    return {key: value for key, value in node.metadata.labels.items() if key.endswith(("/zone", "/zone-id"))}


def _common_labels(nodes: Sequence[Node]) -> dict[str, str]:
    """The labels that all of a pool's nodes have, whatever their type and place."""
    return {
        key: value
        for key, value in (nodes[0].metadata.labels.items() if nodes else ())
        if not (key == HOSTNAME or _is_about_the_type(key) or key in _zonal_labels(nodes[0]))
        if all(node.metadata.labels.get(key) == value for node in nodes)
    }
