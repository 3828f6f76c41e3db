"""The commands that fetch more. Each only reads, and holds nothing from a paste but valid Kubernetes names."""

from collections.abc import Iterable
from typing import NamedTuple

from podplan._analyses.explain.result import Fetch
from podplan._kube.apiserver.validation.names import is_subdomain
from podplan._kube.objects.labels import ZONE
from podplan._kube.objects.pod import REQUIRED


class Lookup(NamedTuple):
    command: str
    shows: str


def _columns(what: str, columns: str) -> str:
    return f"kubectl get {what} -o 'custom-columns=NAME:.metadata.name,{columns}'"


WAITING = Lookup("kubectl get pods -A --field-selector status.phase=Pending", "the pods that are Pending")
POD = Lookup("kubectl get pod {pod}{namespace} -o yaml", "the rules and the status of the pod")
EVENTS = Lookup("kubectl describe pod {pod}{namespace}", "the latest events of the pod")
NODES = Lookup(f"kubectl get nodes -L {ZONE}", "the state and zone of each node")
LABELS = Lookup("kubectl get nodes --show-labels", "the labels of each node")
TAINTS = Lookup(_columns("nodes", "TAINTS:.spec.taints[*].key"), "the taints of each node")
FEATURES = Lookup(_columns("nodes", "FEATURES:.status.declaredFeatures"), "what each kubelet supports")
ROOM = Lookup("kubectl describe nodes", "what each node can hold, and what its pods request")
NEIGHBOURS = Lookup("kubectl get pods{scope} -o wide --show-labels", "where the other pods are")
PORTS = Lookup(
    _columns("pods -A", "NODE:.spec.nodeName,PORTS:.spec.containers[*].ports[*].hostPort"), "who holds each host port"
)
ANTI_AFFINITY = Lookup(
    _columns("pods -A", f"NODE:.spec.nodeName,AVOIDS:.spec.affinity.podAntiAffinity.{REQUIRED}[*].labelSelector"),
    "which pods keep others away",
)
CLAIMS = Lookup("kubectl describe pvc{scope}", "the claims, their users and their events")
CLASSES = Lookup("kubectl get storageclasses", "the storage classes, and when they bind")
VOLUMES = Lookup("kubectl describe pv", "the zone or node of each volume")
CAPACITY = Lookup("kubectl get csistoragecapacities -A -o yaml", "the free storage that drivers report")
ATTACH_LIMITS = Lookup("kubectl describe csinodes", "how many disks each node can attach")
DEVICES = Lookup("kubectl get resourceclaims,resourceslices{scope}", "the devices that are wanted and offered")
QUOTAS = Lookup("kubectl describe resourcequotas{scope}", "the quotas, and how much of them is used")
BUDGETS = Lookup("kubectl get poddisruptionbudgets{scope}", "how many evictions each budget allows")
AUTOSCALER = Lookup(
    "kubectl describe configmap cluster-autoscaler-status -n kube-system", "the size and health of each node group"
)
POOLS = Lookup("kubectl get nodepools.karpenter.sh -o yaml", "what each NodePool allows and uses")
BOUGHT = Lookup("kubectl get nodeclaims.karpenter.sh -o wide", "the nodes that Karpenter has asked for")
LIVE = Lookup("podplan explain --live{target}", "the reasons of each node, and the smallest change that works")


def fetches(lookups: Iterable[Lookup], namespace: str, pod: str) -> tuple[Fetch, ...]:
    """The commands, each once. A name that is empty or not valid is left out, so that none has a blank to fill in."""
    namespace, pod = (name if is_subdomain(name) else "" for name in (namespace, pod))
    flag = f" -n {namespace}" if namespace else ""
    target = f" --pod {namespace}/{pod}".replace(" /", " ") if pod else flag
    usable = dict.fromkeys(lookup if pod or "{pod}" not in lookup.command else WAITING for lookup in lookups)
    return tuple(
        Fetch(command=command.format(pod=pod, namespace=flag, scope=flag or " -A", target=target), shows=shows)
        for command, shows in usable
    )
