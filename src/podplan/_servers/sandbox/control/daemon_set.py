"""Keeps a DaemonSet's pods, one on each node that suits it, and its revisions."""

from typing import TypeVar

from podplan._kube.apiserver.json_defaults import TEMPLATE_GENERATION
from podplan._kube.cluster.pod_class import pinned_node
from podplan._kube.controllers.daemon_set import Daemon, may_stay, plan, should_run
from podplan._kube.controllers.templates import with_daemon_tolerations
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import REQUIRED, Pod, PodSpec
from podplan._kube.objects.workloads import DaemonSet
from podplan._servers.fields import annotations_of, is_deleted, name_of, unless_empty
from podplan._servers.sandbox.api.resources import DAEMON_SETS, NODES, PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.owner import pod_from
from podplan._servers.sandbox.control.pod_status import is_finished, is_ready
from podplan._servers.sandbox.control.revisions import RevisionOwner, hash_of
from podplan._sources.manifests.encoding import plain

T = TypeVar("T")


class DaemonSetController(RevisionOwner):
    resource = DAEMON_SETS
    component = "daemonset-controller"
    hash_label = CONTROLLER_REVISION_HASH

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        if change.resource is NODES:
            self.soon(*self.api.list(DAEMON_SETS))

    def reconcile(self, obj: Json) -> None:
        if is_deleted(obj):
            return
        *earlier, newest = self.history(obj)
        digest = hash_of(newest) or name_of(newest)
        typed = self.index.typed(obj, DaemonSet)
        spec = with_daemon_tolerations(typed.template.spec)
        nodes = {name_of(node): self.index.typed(node, Node) for node in self.api.list(NODES)}
        wanted = dict.fromkeys(name for name, node in nodes.items() if should_run(spec, node))
        for pod in self.claim(obj, PODS):
            if is_finished(pod) and not is_deleted(pod):
                self.delete_pod(obj, pod)
        daemons = self._daemons(obj, digest)
        banned = {name for name in daemons if name not in nodes or not may_stay(spec, nodes[name])}
        steps = plan(typed.spec.update_strategy, wanted, banned, daemons)
        for pod in (*steps.delete, *self._some(steps.may_delete, steps.allowance)):
            self.delete_pod(obj, pod)
        for node in [*steps.create, *self._some(steps.may_create, steps.allowance)][: self.creation_burst(obj)]:
            if self.create_pod(obj, _pod_for(obj, spec, digest, node)):
                break
        self.set_status(obj, _status(obj, list(wanted), self._daemons(obj, digest)))
        used = {hash_of(pod) for pod in self.index.controlled(obj, PODS)}
        self.trim(obj, [each for each in earlier if hash_of(each) not in used])

    def _daemons(self, owner: Json, digest: str) -> dict[str, list[Daemon[Json]]]:
        by_node: dict[str, list[Daemon[Json]]] = {}
        for pod in self.index.controlled(owner, PODS):
            if node := pod["spec"].get("nodeName") or pinned_node(self.index.typed(pod, Pod)):
                daemon = Daemon(pod, hash_of(pod) == digest, self.is_available(owner, pod), is_deleted(pod))
                by_node.setdefault(node, []).append(daemon)
        return by_node

    def _some(self, choices: list[T], count: int) -> list[T]:
        return self.context.random.sample(choices, min(count, len(choices)))


def _pod_for(owner: Json, spec: PodSpec, digest: str, node: str) -> Json:
    generation = annotations_of(owner).get(TEMPLATE_GENERATION, "1")
    labels = {CONTROLLER_REVISION_HASH: digest, "pod-template-generation": generation}
    pod = pod_from(owner, owner["spec"]["template"], labels)
    affinity = pod["spec"].get("affinity") or {}
    pin = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
    affinity = affinity | {"nodeAffinity": (affinity.get("nodeAffinity") or {}) | {REQUIRED: pin}}
    return pod | {"spec": pod["spec"] | {"affinity": affinity, "tolerations": plain(spec.tolerations)}}


def _status(owner: Json, wanted: list[str], daemons: dict[str, list[Daemon[Json]]]) -> Json:
    oldest = [daemons[node][0] for node in wanted if node in daemons]
    available = sum(daemon.available for daemon in oldest)
    return {
        "currentNumberScheduled": len(oldest),
        "numberMisscheduled": len(daemons) - len(oldest),
        "desiredNumberScheduled": len(wanted),
        "numberReady": sum(is_ready(daemon.pod) for daemon in oldest),
    } | unless_empty(
        observedGeneration=owner["metadata"].get("generation", 0),
        updatedNumberScheduled=sum(daemon.updated for daemon in oldest),
        numberAvailable=available,
        numberUnavailable=len(wanted) - available,
    )
