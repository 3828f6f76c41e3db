"""Scheduling for individual Pod objects rather than pod classes, for snapshots, the sandbox and real clusters."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from podplan._kube.cluster.pod_class import PodClass, PodClasses, pinned_node
from podplan._kube.cluster.state import Cluster
from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.config import SchedulerConfig
from podplan._kube.scheduling.kubelet import KubeletRejection, kubelet_refusal
from podplan._kube.scheduling.plugins.pod_topology_spread import SpreadCounts
from podplan._kube.scheduling.reasons import Reason
from podplan._kube.scheduling.scheduler import Decision, Scheduler
from podplan._kube.scheduling.victims import Resident
from podplan._kube.versions import KubeVersion


class Attempt(NamedTuple):
    """The outcome of one scheduling cycle: a node with its volume bindings, or a message and any preemption."""

    node: str | None = None
    bindings: tuple[ClaimBinding, ...] = ()
    message: str | None = None
    nominated: str | None = None
    """What the pod's `status.nominatedNodeName` should now be."""
    victims: tuple[Pod, ...] = ()
    displaced: tuple[Pod, ...] = ()
    """Pods of lower priority that lose their nomination to that node."""


class NamedCluster:
    """A `Cluster` that tracks each pod by name. Pods must already have passed admission.

    Asking for a decision changes nothing, so `put` the pod once it is bound or nominated.
    """

    def __init__(
        self,
        objects: Iterable[Object],
        version: KubeVersion,
        config: SchedulerConfig | None = None,
        *,
        assume_missing: bool = False,
        supplied_devices: Collection[str] = (),
    ) -> None:
        self.cluster = Cluster((), version, assume_missing=assume_missing, supplied_devices=supplied_devices)
        self.classes = PodClasses(version=version)
        self.scheduler = Scheduler(self.cluster, config, lambda node: self._bound[node].values())
        self._bound: defaultdict[int, dict[str, Resident]] = defaultdict(dict)
        self._nominees: defaultdict[int, dict[str, Resident]] = defaultdict(dict)
        self._node_of: dict[str, int] = {}
        for obj in sorted(objects, key=lambda obj: isinstance(obj, Pod)):
            self.put(obj)

    def put(self, obj: Object) -> None:
        if not isinstance(obj, Pod):
            self.cluster.put(obj)
            self.classes.put(obj)
            return
        self.drop(obj)
        name = obj.spec.node_name or obj.status.nominated_node_name
        if not name or obj.is_finished:
            return
        node = self._node_of[obj.id] = self._index_of(name)
        resident = Resident(self.class_of(obj), obj.is_terminating, obj)
        if obj.spec.node_name:
            self._bound[node][obj.id] = resident
            self.cluster.add(resident.cls, node, resident.terminating)
        else:
            self._nominees[node][obj.id] = resident
            self.cluster.nominate(resident.cls, node)

    def drop(self, obj: Object) -> None:
        if not isinstance(obj, Pod):
            self.cluster.drop(obj)
            self.classes.drop(obj)
        elif (node := self._node_of.pop(obj.id, None)) is not None:
            if resident := self._bound[node].pop(obj.id, None):
                self.cluster.remove(resident.cls, node, resident.terminating)
            else:
                self.cluster.withdraw(self._nominees[node].pop(obj.id).cls, node)

    def class_of(self, pod: Pod) -> PodClass:
        return self.classes.of(pod, own_claims=True)

    def handles(self, pod: Pod) -> bool:
        return pod.spec.scheduler_name in self.scheduler.config.profiles

    def decide(self, pod: Pod) -> Decision:
        with self._as_unbound(pod) as question:
            return self.scheduler.decide(*question)

    def reasons(self, pod: Pod) -> dict[int, list[Reason]]:
        with self._as_unbound(pod) as question:
            return self.scheduler.reasons(*question)

    def spread_counts(self, pod: Pod) -> list[SpreadCounts]:
        return self.scheduler.spread_counts(self.class_of(pod))

    def kubelet_refusals(self, pods: Sequence[Pod]) -> list[KubeletRejection | None]:
        """Each kubelet's answer if these pods arrive on their nodes in this order. They must have been `put`."""
        for pod in pods:
            self.drop(pod)
        refusals = []
        for pod in pods:
            refusals.append(kubelet_refusal(self.cluster, self.class_of(pod), self._index_of(pod.spec.node_name)))
            if not refusals[-1]:
                self.put(pod)
        for pod in pods:
            self.put(pod)
        return refusals

    def schedule(self, pod: Pod, rng: Random) -> Attempt:
        scheduler, name_of = self.scheduler, self.cluster.name_of
        with self._as_unbound(pod) as (cls, pinned, nominated):
            node = scheduler.pick(cls, rng, pinned, nominated)
            if node is not None:
                return Attempt(name_of(node), rng.choice(scheduler.volume_bindings(cls, node)))
            message = scheduler.message(cls, pinned, nominated)
            if choice := scheduler.preempt(cls, rng, pinned, nominated):
                waiting = self._nominees[choice.node].values()
                displaced = tuple(other.pod for other in waiting if other.pod and other.cls.priority < cls.priority)
                chosen = name_of(choice.node)
                return Attempt(message=message, nominated=chosen, victims=choice.pods, displaced=displaced)
            keeps = nominated is not None and scheduler.keeps_nomination(cls, pinned, nominated)
            return Attempt(message=message, nominated=pod.status.nominated_node_name if keeps else None)

    @contextmanager
    def _as_unbound(self, pod: Pod) -> Iterator[tuple[PodClass, int | None, int | None]]:
        """Treats the pod as unbound within the block, and yields its class, pinned node and nominated node.

        Afterwards the version of the pod that was last `put` is restored.
        """
        node = self._node_of.get(pod.id)
        stored = None if node is None else self._bound[node].get(pod.id) or self._nominees[node][pod.id]
        pin, nomination = pinned_node(pod), pod.status.nominated_node_name
        self.put(replace(pod, spec=replace(pod.spec, node_name="")))
        try:
            pinned, nominated = (self._index_of(name) if name else None for name in (pin, nomination))
            yield self.class_of(pod), pinned, nominated
        finally:
            self.drop(pod)
            if stored and stored.pod:
                self.put(stored.pod)

    def _index_of(self, name: str) -> int:
        """The node's index. An unknown node is added as an absent one."""
        if name not in self.cluster.node_index.indices:
            self.cluster.set_node(self.cluster.add_node(Node(metadata=ObjectMeta(name=name))), None)
        return self.cluster.index_of(name)
