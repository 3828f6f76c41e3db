"""A DaemonSet makes each pod for one node, so its next pod is not free to go wherever it fits."""

from msgspec.structs import replace

from podplan._analyses.explain.current_cluster import CurrentCluster
from podplan._errors import InputError
from podplan._kube.cluster.masks import mask_of, members
from podplan._kube.controllers.daemon_set import should_run
from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.node import NodeSelector, NodeSelectorTerm
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import parent_id
from podplan._wording import listed


def next_daemon(current: CurrentCluster, owner: Controller, pod: Pod) -> tuple[Pod, str]:
    """The pod for a node that lacks one, by preference a node that it does not fit, and a note on that choice."""
    present = current.named.cluster.node_index.present
    wanted = [node for node in members(present) if should_run(pod.spec, current.node(node))]
    if not wanted:
        return pod, f"{owner.id} makes no pod at all, as its selectors and tolerations suit no node."
    lacking = mask_of(node for node in wanted if owner.id not in map(parent_id, current.daemons(node)))
    if not lacking:
        raise InputError.of(f"{owner.id} already has a pod on every node that it is meant for", file="--pod")
    unfit = current.names(lacking & ~current.feasible(pod))
    name, *others = unfit or current.names(lacking)
    note = f"{owner.id} makes a pod for each node. This is the one for {name}"
    if others:
        note += f"; those for {listed(others, 3)} {'do not fit either' if unfit else 'fit too'}"
    return _pinned(pod, name), f"{note}."


def _pinned(pod: Pod, node_name: str) -> Pod:
    term = NodeSelectorTerm(match_fields=(Requirement(key="metadata.name", operator="In", values=(node_name,)),))
    affinity = pod.spec.affinity
    node_affinity = replace(affinity.node_affinity, required=NodeSelector(node_selector_terms=(term,)))
    return replace(pod, spec=replace(pod.spec, affinity=replace(affinity, node_affinity=node_affinity)))
