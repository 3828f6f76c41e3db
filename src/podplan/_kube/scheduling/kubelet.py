"""The kubelet's admission check, for a pod that sets `spec.nodeName` and so bypasses the scheduler."""

from typing import NamedTuple

from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling.config import Profile
from podplan._kube.scheduling.plugin import IncomingPod
from podplan._kube.scheduling.plugins.node_affinity import NodeAffinity
from podplan._kube.scheduling.plugins.node_ports import NodePorts
from podplan._kube.scheduling.plugins.node_resources_fit import NodeResourcesFit
from podplan._kube.scheduling.reasons import Shortage

REJECTED = "Pod was rejected: "


class KubeletRejection(NamedTuple):
    reason: str
    cause: str

    @property
    def message(self) -> str:
        return REJECTED + self.cause


def kubelet_refusal(cluster: Cluster, cls: PodClass, node: int) -> KubeletRejection | None:
    """Why the node's kubelet rejects the pod, or None. The pod must not have been added to the node yet."""
    incoming = IncomingPod(cluster, Profile(), cls, None)
    for kind in (NodeResourcesFit, NodeAffinity, NodePorts):
        for check in kind(incoming).checks():
            if check.rejected() >> node & 1:
                match next(iter(check.evidence(node)), None):
                    case _, Shortage(resource, requested, used, allocatable):
                        return KubeletRejection(
                            f"OutOf{resource}",
                            f"Node didn't have enough resource: {resource}, "
                            f"requested: {requested}, used: {used}, capacity: {allocatable}",
                        )
                return _failed(kind.__name__, check.message_for(node))
    if any(taint.effect == "NoExecute" and nodes >> node & 1 for taint, nodes in incoming.untolerated.items()):
        return _failed("TaintToleration", "node(s) had taints that the pod didn't tolerate")
    return None


def _failed(predicate: str, cause: str) -> KubeletRejection:
    return KubeletRejection(predicate, f"Predicate {predicate} failed: {cause}")
