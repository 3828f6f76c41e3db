"""The scheduler's cache: the objects from its watches, plus the results of its own writes."""

import random

from msgspec.structs import replace

from podplan._kube.objects import policy, storage, workloads
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.config import SchedulerConfig
from podplan._kube.scheduling.named import Attempt, NamedCluster
from podplan._kube.versions import KubeVersion
from podplan._servers.scheduler.pod_queue import PodQueue
from podplan._servers.scheduler.watch import Versioned

WATCHED_KINDS: tuple[type[Object], ...] = (
    Node,
    Pod,
    policy.Namespace,
    policy.Service,
    policy.PodDisruptionBudget,
    workloads.ReplicaSet,
    workloads.ReplicationController,
    workloads.StatefulSet,
    storage.PersistentVolume,
    storage.PersistentVolumeClaim,
    storage.StorageClass,
    storage.CSINode,
    storage.CSIDriver,
)


def waits_for(obj: Object, scheduler_name: str) -> bool:
    return (
        isinstance(obj, Pod)
        and obj.spec.scheduler_name == scheduler_name
        and not (obj.spec.node_name or obj.spec.scheduling_gates or obj.is_terminating or obj.is_finished)
    )


class ClusterCache:
    """Keeps the scheduling model and the queue of pending pods consistent with each other."""

    def __init__(self, scheduler_name: str, version: KubeVersion, config: SchedulerConfig) -> None:
        self.scheduler_name = scheduler_name
        self.queue = PodQueue()
        self._model = NamedCluster((), version, config)
        self.storage = self._model.cluster.storage
        self.class_of = self._model.class_of
        self._rng = random.Random()
        self._stored: dict[str, Versioned] = {}
        self._ahead: set[str] = set()
        """Objects that a write or a read has shown in a newer state than their watch has reached."""
        self._held: dict[str, str] = {}
        """The node reserved for each pod that is waiting for its volumes."""

    def __getitem__(self, object_id: str) -> Versioned:
        return self._stored[object_id]

    def observe(self, stored: Versioned) -> None:
        """Stores an object from a watch, unless the cache already has a newer version."""
        if stored.obj.id in self._ahead:
            if not stored.is_newer_than(self._stored[stored.obj.id]):
                return
            self._ahead.remove(stored.obj.id)
        self._put(stored)

    def observe_list(self, kind: type[Object], listed: list[Versioned]) -> None:
        present = {stored.obj.id for stored in listed}
        for known in [each.obj for each in self._stored.values() if type(each.obj) is kind]:
            if known.id not in present:
                self.forget(known)
        for stored in listed:
            self.observe(stored)

    def assume(self, stored: Versioned) -> None:
        """Stores the result of a request, before the watch delivers it."""
        self._put(stored)
        self._ahead.add(stored.obj.id)

    def assume_binding(self, pod: Pod, node: str) -> None:
        """Marks the pod as bound. The reply to a binding has no resource version, but any later version is bound."""
        self.assume(Versioned(_on_node(pod, node), self._stored[pod.id].version))

    def forget(self, obj: Object) -> None:
        known = self._stored.get(obj.id)
        if known and known.obj.metadata.uid == obj.metadata.uid:
            del self._stored[obj.id]
            self._ahead.discard(obj.id)
            self._stop_waiting(obj.id)
            self._model.drop(known.obj)
            self.queue.wake()

    def hold(self, pod: Pod, node: str) -> None:
        """Reserves the node for the pod until `release` is called."""
        self._held[pod.id] = node
        self._model.put(_on_node(pod, node))
        self.queue.wake()

    def release(self, pod: Pod) -> str:
        """Ends the pod's reservation, and returns the node that it had."""
        self._model.put(pod)
        self.queue.wake()
        return self._held.pop(pod.id)

    def schedule(self, pod: Pod, first_choice: str = "") -> Attempt:
        if first_choice:
            # The scheduler tries a nominated node first, and runs every filter on it.
            pod = replace(pod, status=replace(pod.status, nominated_node_name=first_choice))
        return self._model.schedule(pod, self._rng)

    def _put(self, stored: Versioned) -> None:
        obj, before = stored.obj, self._stored.get(stored.obj.id)
        if before and before.obj.metadata.uid != obj.metadata.uid:
            self.forget(before.obj)
            before = None
        self._stored[obj.id] = stored
        if before and before.obj == obj:
            return
        if isinstance(obj, Pod) and waits_for(obj, self.scheduler_name):
            self.queue.add(obj)
        else:
            self._stop_waiting(obj.id)
        held = self._held.get(obj.id)
        self._model.put(_on_node(obj, held) if held and isinstance(obj, Pod) else obj)
        if not before or _scheduling_inputs(before.obj) != _scheduling_inputs(obj):
            self.queue.wake()

    def _stop_waiting(self, object_id: str) -> None:
        self.queue.remove(object_id)
        self._held.pop(object_id, None)


def _on_node(pod: Pod, node: str) -> Pod:
    return replace(pod, spec=replace(pod.spec, node_name=node), status=replace(pod.status, nominated_node_name=""))


def _scheduling_inputs(obj: Object) -> object:
    """The parts of an object that can change a decision.

    A pod's conditions are left out, or else reporting a failure would itself trigger a retry.
    """
    return (obj.metadata, obj.spec, obj.status.nominated_node_name) if isinstance(obj, Pod) else obj
