"""The cluster's state: which pods are where. Every change is incremental, and can be undone by its opposite."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from podplan._kube.cluster.counts import Counts, Tally
from podplan._kube.cluster.holdings import Holding, priority_holding
from podplan._kube.cluster.load import Load
from podplan._kube.cluster.masks import Mask, union
from podplan._kube.cluster.nodes import NodeIndex
from podplan._kube.cluster.pod_class import PodClass, Spread, Term
from podplan._kube.cluster.pods import ClassRecord, PodIndex, Presence
from podplan._kube.cluster.queries import PodQuery, Services
from podplan._kube.cluster.storage import ClaimBinding, Storage
from podplan._kube.objects.labels import NAMESPACE_NAME
from podplan._kube.objects.meta import LabelSelector, Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.policy import Namespace, PodDisruptionBudget, Service
from podplan._kube.objects.selectors import matches
from podplan._kube.versions import Behaviour, KubeVersion

_IDLE_CLASSES_KEPT = 2048


class Cluster:
    """The scheduler's view of a cluster. Pods in `objects` are ignored, because `add` takes pods by class.

    With `provisioning`, an unbound claim with Immediate binding gets its volume when its first pod is placed. Without
    it, the pod waits for the claim, as in kube-scheduler. `assume_missing` implies `provisioning`, and also assumes
    that undeclared claims, storage classes and volumes exist.
    """

    def __init__(
        self,
        objects: Iterable[Object],
        version: KubeVersion,
        *,
        assume_missing: bool = False,
        deleted: Collection[str] = (),
        provisioning: bool = False,
        supplied_devices: Collection[str] = (),
    ) -> None:
        self.version = version
        self.assume_missing = assume_missing
        self.deleted = deleted
        """The ids of objects that are known to be gone, and so are not assumed."""
        self.provisioning = provisioning or assume_missing
        self.node_index = NodeIndex(supplied_devices)
        self.nodes = self.node_index.current
        """The nodes by index, with None for an absent node."""
        self.pods_on: list[dict[tuple[PodClass, bool], int]] = []
        """For each node, its pods by class and by whether they are terminating."""
        self.load = Load()
        self.pod_index = PodIndex(version, self.namespace_labels)
        self.storage = Storage()
        self.services = Services()
        self.budgets: dict[str, dict[str, PodDisruptionBudget]] = {}
        """The PodDisruptionBudgets, by namespace and name."""
        self.nominated: dict[int, Counter[PodClass]] = {}
        self.supposed: Counter[PodClass] = Counter()
        self.epoch = 0
        """Increases when Services or the pod index change, which invalidates the plugins' cached state."""
        self._namespaces: dict[str, dict[str, str]] = {}
        self._next_sweep = 2 * _IDLE_CLASSES_KEPT
        for obj in objects:
            self.put(obj)

    def index_of(self, name: str) -> int:
        """The node's index. Raises KeyError for a node that was never added."""
        return self.node_index.indices[name]

    def name_of(self, node: int) -> str:
        return self.node_index.known[node].name

    def add_node(self, node: Node) -> int:
        """Adds the node, or replaces the one of that name, and returns its index."""
        index = self.node_index.indices.get(node.name)
        if index is not None:
            self.set_node(index, node)
            return index
        self.pods_on.append({})
        self.load.add_node()
        return self.node_index.add(node)

    def set_node(self, index: int, node: Node | None) -> None:
        """Replaces the node. None makes it absent: its pods stay, but do not count until it is back."""
        self.node_index.set(index, node)

    def add(self, cls: PodClass, node: int, terminating: bool = False, count: int = 1) -> None:
        if not count:
            return
        record = self.pod_index.records.get(cls) or self.record(cls)
        here = self.pods_on[node]
        if total := here.get((cls, terminating), 0) + count:
            here[cls, terminating] = record.placed[node, terminating] = total
        else:
            del here[cls, terminating], record.placed[node, terminating]
        self._account(record, node, record.feeds[not terminating], count)

    def remove(self, cls: PodClass, node: int, terminating: bool = False, count: int = 1) -> None:
        self.add(cls, node, terminating, -count)

    def suppose(self, cls: PodClass, node: int, count: int) -> None:
        """Adds or removes pods for a dry run, as kube-scheduler does. The caller must undo the change."""
        record = self.pod_index.records[cls]
        self.supposed[cls] += count
        if not self.supposed[cls]:
            del self.supposed[cls]
        self._account(record, node, record.feeds[Presence.SUPPOSED], count)

    def _account(self, record: ClassRecord, node: int, feeds: list[Counts], count: int) -> None:
        for column, value in record.footprint:
            column[node] += value * count
        self.load.journal.append(node)
        for counts in feeds:
            counts.change(node, count)

    def nominate(self, cls: PodClass, node: int) -> None:
        """Reserves room on the node for a pod that has preempted others there."""
        self.record(cls)
        self.nominated.setdefault(node, Counter())[cls] += 1

    def withdraw(self, cls: PodClass, node: int) -> None:
        self.nominated[node] -= Counter([cls])
        if not self.nominated[node]:
            del self.nominated[node]

    def bind_volume(self, binding: ClaimBinding) -> None:
        self.storage.bind(binding)

    def unbind_volume(self, binding: ClaimBinding) -> None:
        if self.storage.bindings.get(binding.claim) == binding:
            self.storage.unbind(binding.claim)

    def put(self, obj: Object) -> None:
        """Adds or replaces an object. Kinds that the scheduler does not read, and Pods, are ignored."""
        if isinstance(obj, Node):
            self.add_node(obj)
        elif isinstance(obj, Namespace):
            self._label_namespace(obj.name, obj.metadata.labels)
        elif isinstance(obj, Service):
            self.epoch += self.services.set(obj.namespace, obj.name, obj.spec.selector)
        elif isinstance(obj, PodDisruptionBudget):
            self.budgets.setdefault(obj.namespace, {})[obj.name] = obj
        else:
            self.storage.put(obj)

    def drop(self, obj: Object) -> None:
        if isinstance(obj, Node) and obj.name in self.node_index.indices:
            self.set_node(self.index_of(obj.name), None)
        elif isinstance(obj, Namespace):
            self._label_namespace(obj.name, {})
            self._namespaces.pop(obj.name, None)
            self.budgets.pop(obj.name, None)
        elif isinstance(obj, Service):
            self.epoch += self.services.set(obj.namespace, obj.name, {})
        elif isinstance(obj, PodDisruptionBudget):
            self.budgets.get(obj.namespace, {}).pop(obj.name, None)
        else:
            self.storage.drop(obj)

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        return self._namespaces.get(name) or {NAMESPACE_NAME: name}

    def _label_namespace(self, name: str, labels: Mapping[str, str]) -> None:
        before = self.namespace_labels(name)
        self._namespaces[name] = {**labels, NAMESPACE_NAME: name}
        if before != self._namespaces[name] and self.pod_index.reads_namespace_labels:
            self._reindex()

    def selects(self, rule: Spread | Term, other: PodClass) -> bool:
        """Whether the constraint or term selects pods of the class `other`."""
        return self.pod_index.selects(self.incoming_query(rule.query), other)

    def incoming_query(self, query: PodQuery) -> PodQuery:
        """The query as the scheduler applies it for the incoming pod's own terms, unlike those of existing pods."""
        if matches(query.namespace_selector, {}) and self.version.has(
            Behaviour.NAMESPACE_SELECTOR_ALSO_TRIED_ON_NO_LABELS
        ):
            return PodQuery(query.selector, (), LabelSelector())
        return query

    def record(self, cls: PodClass) -> ClassRecord:
        if cls in self.pod_index.records:
            return self.pod_index.records[cls]
        if len(self.pod_index.records) >= self._next_sweep:
            idle = sum(not record.placed for record in self.pod_index.records.values())
            if idle > max(_IDLE_CLASSES_KEPT, len(self.pod_index.records) // 2):
                self._reindex()
            self._next_sweep = 2 * max(_IDLE_CLASSES_KEPT, len(self.pod_index.records))
        return self.pod_index.register(cls, self.load)

    def _reindex(self) -> None:
        """Matches selectors afresh, and forgets the classes that have no pods."""
        in_use = [record for record in self.pod_index.records.values() if record.placed]
        self.pod_index = PodIndex(self.version, self.namespace_labels)
        self.epoch += 1
        for old in in_use:
            record = self.pod_index.register(old.cls, self.load)
            record.placed = old.placed
            for (node, terminating), count in old.placed.items():
                for counts in record.feeds[not terminating]:
                    counts.change(node, count)
        for cls in {cls: None for nominees in self.nominated.values() for cls in nominees}:
            if cls not in self.pod_index.records:
                self.pod_index.register(cls, self.load)

    def tally(self, counts: Counts, key: str | None, counted: Mask | None = None, missing: str | None = None) -> Tally:
        """The counts by domain of the label `key`, over the `counted` nodes or all that are present."""
        index = self.node_index
        nodes = index.present if counted is None else counted
        return index.derived.get(
            (counts, key, nodes, missing), lambda: Tally(counts, index.domains(key, missing), nodes)
        )

    def holding_lower_priority(self, priority: int) -> Mask:
        """The nodes that have a pod of lower priority."""
        lower = (other for other in self.pod_index.priorities if other < priority)
        return self.node_index.present & union(self.pod_index.holders(priority_holding(p)).occupied for p in lower)

    def placed_on(self, classes: Iterable[PodClass], nodes: Mask) -> tuple[PodClass, ...]:
        """The given classes that have a pod on one of the nodes, or that a dry run has added."""
        classes = dict.fromkeys(classes)
        if nodes.bit_count() == 1:
            here = {cls for cls, _ in self.pods_on[nodes.bit_length() - 1]}
        else:
            records = self.pod_index.records
            here = {cls for cls in classes if any(nodes >> node & 1 for node, _ in records[cls].placed)}
        return tuple(cls for cls in classes if cls in here or self.supposed[cls] > 0)

    def classes_holding(self, any_of: Iterable[Holding], nodes: Mask) -> tuple[PodClass, ...]:
        return self.placed_on((cls for holding in any_of for cls in self.pod_index.classes_with[holding]), nodes)
