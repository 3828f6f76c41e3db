"""Finds a real cluster's node groups by their providers' labels, and decides how far each may grow."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from podplan._kube.controllers.node_autoscaler import NodeGroup
from podplan._kube.controllers.node_lifecycle import is_unreachable
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Deployment
from podplan._sources.clusters.group_limits import GroupLimits
from podplan._sources.clusters.nodes import copy_of
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed

_GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kops.k8s.io/instancegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
    "worker.gardener.cloud/pool",
    "magnum.openstack.org/nodegroup",
    "k8s.scaleway.com/pool",
    "kubernetes.civo.com/civo-node-pool",
    "lke.linode.com/pool-id",
    "hcloud/node-group",
)
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_NOT_ITS_NODES = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name", CONTROL_PLANE)
_ITS_NAME, _IN_ITS_TAINTS = "cluster-autoscaler", "ClusterAutoscaler"
_ASSUMED_GROWTH = 12
_HOW_TO_STATE = "A NodeGroup document states a group's limits."


def with_node_groups(loaded: Loaded, limits: Mapping[str, GroupLimits]) -> Loaded:
    """Call it before the nodes of pools are added."""
    inventory = loaded.cluster + loaded.manifests
    nodes = list({node.name: node for node in inventory.of(Node)}.values())
    found: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if name := _group_of(node, limits):
            found[name].append(node)
    if not (found or limits):
        return loaded
    unstated = sorted(found.keys() - limits.keys())
    evidence = _evidence(inventory, nodes) if unstated else None
    taken = {
        node.name for node in (*nodes, *(one for pool in loaded.pools for one in (*pool.nodes(), *pool.spare_nodes())))
    }
    groups = []
    for name, members in sorted(found.items()):
        group, stated = NodeGroup(name=name, nodes=tuple(node.name for node in members)), limits.get(name)
        if stated:
            group = replace(group, least=stated.min, threshold=stated.threshold, is_stated=True)
        growth = stated.max - len(members) if stated else _ASSUMED_GROWTH if evidence else 0
        groups.append(replace(group, spares=tuple(further_nodes(name, members, growth, taken))))
    notes = [f"The NodeGroup {name} has no node, and is left out." for name in limits if name not in found]
    if evidence:
        notes.append(
            f"{evidence} shows that cluster-autoscaler runs. Each of the node groups {listed(unstated, 6)} is assumed "
            f"to be free to grow by {_ASSUMED_GROWTH} nodes. {_HOW_TO_STATE}"
        )
    elif unstated:
        notes.append(
            f"Nothing shows an autoscaler, so the node groups {listed(unstated, 6)} do not grow. {_HOW_TO_STATE}"
        )
    return replace(loaded, node_groups=tuple(groups), assumptions=(*loaded.assumptions, *notes))


def _group_of(node: Node, limits: Mapping[str, GroupLimits]) -> str | None:
    labels = node.metadata.labels
    for name, stated in limits.items():
        if stated.node_selector and stated.node_selector.items() <= labels.items():
            return name
    if not labels.keys().isdisjoint(_NOT_ITS_NODES):
        return None
    return next((labels[key] for key in _GROUP_LABELS if labels.get(key)), None)


def _evidence(inventory: Inventory, nodes: Sequence[Node]) -> str | None:
    """What shows that cluster-autoscaler runs. The labels do not, and a provider may run it out of sight."""
    deployments = {one.id: one for one in inventory.of(Deployment)}
    signs = (
        *(one.id for one in deployments.values() if _ITS_NAME in one.name and one.replicas != 0),
        *(one.id for one in inventory.of(Pod) if _ITS_NAME in one.name and not one.is_finished),
        *(f"A taint of {one.name}" for one in nodes if any(_IN_ITS_TAINTS in taint.key for taint in one.spec.taints)),
    )
    return next(iter(signs), None)


def further_nodes(group: str, members: Sequence[Node], count: int, taken: set[str]) -> Iterator[Node]:
    """Each is a copy of a healthy member, in the zone that has the fewest."""
    ranked = sorted(members, key=lambda node: (is_unreachable(node), node.spec.unschedulable), reverse=True)
    models = {node.zone: node for node in ranked}
    sizes = Counter(node.zone for node in members)
    for number in range(1, count + 1):
        zone = min(sizes, key=sizes.__getitem__)
        sizes[zone] += 1
        name = f"{group}-new-{number}"
        while name in taken:
            name += "x"
        taken.add(name)
        node = copy_of(models[zone], number, name)
        taints = tuple(one for one in node.spec.taints if _IN_ITS_TAINTS not in one.key)
        yield structs.replace(node, spec=structs.replace(node.spec, taints=taints))
