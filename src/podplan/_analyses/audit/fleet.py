"""What the audit's rules read: the workloads, their placement rules and the nodes. A rule answers with hits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from podplan._analyses.services.sharing import sharing_the_work
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.cluster.masks import Mask, union
from podplan._kube.cluster.pod_class import PodClass, PodClasses
from podplan._kube.cluster.queries import Label, PodQuery, namespace_label
from podplan._kube.cluster.state import Cluster
from podplan._kube.controllers.templates import pod_from, revision_hash
from podplan._kube.objects.kinds import kind_of
from podplan._kube.objects.labels import MIRROR_POD
from podplan._kube.objects.meta import FieldPath, LabelSelector, Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import tolerates
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership
from podplan._kube.scheduling.scheduler import Scheduler
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.source import Source

NO_ZONE = ""


@dataclass(eq=False)
class AuditedWorkload:
    """A controller; the pods of an owner that is not in the input; or bare pods that are replicas of each other."""

    id: str
    obj: Controller | Pod
    """The controller's last version in the input, or one of the pods if there is no controller."""
    earliest: Controller | Pod
    """The first version in the input, which is the one that runs if `obj` is an update."""
    pods: list[Pod] = field(default_factory=list)
    """The pods that are neither finished nor terminating."""

    @property
    def is_replicated(self) -> bool:
        """Whether its pods stand in for each other, so that it matters how they are spread."""
        kind = kind_of(self.id)
        return not (kind.per_node or kind.finishes)

    @property
    def replicas(self) -> int:
        for obj in (self.obj, self.earliest):
            if isinstance(obj, Controller) and obj.replicas is not None:
                return obj.replicas
        return len(self.pods) or 1

    @property
    def written_labels(self) -> dict[str, str]:
        """Its pods' labels, less those that a controller adds."""
        return (self.obj if isinstance(self.obj, Pod) else self.obj.template).metadata.labels

    @property
    def spec_path(self) -> tuple[str, ...]:
        """Where the pod's spec is written."""
        return ("spec",) if isinstance(self.obj, Pod) else (*self.obj.template_path, "spec")


def gather_workloads(objects: Sequence[Object], ownership: Ownership) -> list[AuditedWorkload]:
    workloads: dict[Hashable, AuditedWorkload] = {}
    for obj in objects:
        if isinstance(obj, Controller) and not ownership.owner_of(obj) and not obj.is_finished:
            workloads.setdefault(obj.id, AuditedWorkload(obj.id, obj, obj)).obj = obj
    for pod in {obj.id: obj for obj in objects if isinstance(obj, Pod)}.values():
        if pod.is_finished or pod.is_terminating or MIRROR_POD in pod.metadata.annotations:
            continue
        owner = ownership.owner_of(pod)
        key = owner or _likeness(pod)
        if key not in workloads:
            workloads[key] = AuditedWorkload(owner or pod.id, pod, pod)
        workloads[key].pods.append(pod)
    # A workload that only holds another's template is audited as that one.
    lenders = {one.obj.template_lender for one in workloads.values()}
    return [one for one in workloads.values() if one.id not in lenders or one.pods or one.replicas]


def _likeness(pod: Pod) -> Hashable:
    if not pod.metadata.labels:
        return pod.id
    images = tuple(container.image for container in pod.spec.containers)
    return pod.namespace, frozenset(pod.metadata.labels.items()), images


class PlacementRule(NamedTuple):
    """A spread constraint or a pod affinity term, in one form."""

    kind: Literal["spread constraint", "anti-affinity term", "affinity term"]
    hard: bool
    topology_key: str
    selector: LabelSelector | None
    """The selector as it is written."""
    query: PodQuery
    """The selector as the scheduler applies it, with `matchLabelKeys`."""
    path: FieldPath
    """The path from the pod's spec to the mapping that holds `topologyKey`."""


def placement_rules(written: PodClass, admitted: PodClass) -> list[PlacementRule]:
    rules = [
        PlacementRule("spread constraint", own.hard, own.topology_key, own.source.label_selector, own.query, own.path)
        for own in written.spread
    ]
    applied = {term.path: term.query for term in admitted.terms}
    rules += (
        PlacementRule(
            "anti-affinity term" if term.anti else "affinity term",
            term.hard,
            term.topology_key,
            term.query.selector,
            applied[term.path],
            term.path if term.hard else (*term.path, "podAffinityTerm"),
        )
        for term in written.terms
    )
    return rules


class Fleet:
    def __init__(self, loaded: Loaded, named: Collection[str] = ()) -> None:
        """`named` holds the ids to audit, if the user chose any."""
        self.loaded = loaded
        self.objects = (*loaded.cluster.objects, *loaded.manifests.objects)
        self.workloads = gather_workloads(self.objects, loaded.ownership)
        self._manifest_ids = {obj.id for obj in loaded.manifests.objects}
        self._from_manifests = set(map(id, loaded.manifests.objects))
        self._named = named
        self._manifests_have_workloads = any(workload.obj.id in self._manifest_ids for workload in self.workloads)
        self.audited = [each for each in self.workloads if each.id in named or self.in_scope(each.obj)]
        settings = [obj for obj in self.objects if not isinstance(obj, Pod)]
        self.nodes: dict[str, Node] = {}
        """Empty if the input does not say what nodes there are."""
        if not loaded.assumed_cluster:
            self.nodes = {obj.name: obj for obj in settings if isinstance(obj, Node)}
        self.cluster = Cluster(settings, loaded.version, assume_missing=True)
        self.scheduler = Scheduler(self.cluster, loaded.scheduler_config)
        self._admission = Admission(settings, loaded.version, assume_missing=True)
        self._classes: dict[AuditedWorkload, PodClass] = {}
        self._rules: dict[AuditedWorkload, list[PlacementRule]] = {}
        self._by_label: dict[Label, list[AuditedWorkload]] = defaultdict(list)
        for workload in self.workloads:
            self._index(workload)

    def in_scope(self, obj: Object) -> bool:
        """The cluster's workloads and Services are audited only if the manifests bring no workload."""
        if self._named:
            return obj.id in self._named
        if obj.id in self._manifest_ids:
            return True
        return not self._manifests_have_workloads and self.loaded.namespace in (None, obj.namespace)

    def source(self, obj: Object) -> Source:
        return (self.loaded.manifests if id(obj) in self._from_manifests else self.loaded.cluster).source(obj)

    def pod_class(self, workload: AuditedWorkload) -> PodClass:
        """The class of the workload's next pod, after admission."""
        return self._classes[workload]

    def rules(self, workload: AuditedWorkload) -> list[PlacementRule]:
        return self._rules[workload]

    def selects(self, query: PodQuery, workload: AuditedWorkload) -> bool:
        return self.cluster.pod_index.selects(query, self._classes[workload])

    def selected_by(self, query: PodQuery) -> Iterator[AuditedWorkload]:
        groups = ([self._by_label.get(label, []) for label in anchor] for anchor in query.anchors())
        fewest = min(groups, key=lambda lists: sum(map(len, lists)), default=[self.workloads])
        return (workload for listed in fewest for workload in listed if self.selects(query, workload))

    def running(self, workload: AuditedWorkload) -> Iterator[Pod]:
        """The workload's pods that are on a known node."""
        return (pod for pod in workload.pods if pod.spec.node_name in self.nodes)

    def by_zone(self, workload: AuditedWorkload) -> Counter[str]:
        return self.count_zones(self.running(workload))

    def count_zones(self, running: Iterable[Pod]) -> Counter[str]:
        return Counter(self._zone_of[pod.spec.node_name] for pod in running)

    def allowed_nodes(self, workload: AuditedWorkload) -> Mask:
        """The nodes that the workload's node selector, node affinity and tolerations allow."""
        index, spec = self.cluster.node_index, self._classes[workload].spec
        barred = union(
            nodes
            for taint, nodes in index.tainted.items()
            if taint.effect != "PreferNoSchedule" and not tolerates(spec.tolerations, taint)
        )
        selected = index.labelled(spec.node_selector.items()) & index.matching(spec.affinity.node_affinity.required)
        return selected & ~barred

    @cached_property
    def peers(self) -> dict[str, list[str]]:
        """By a workload's id, all that share the work behind one Service with it."""
        owners = {one.id: one.obj for one in self.workloads if one.is_replicated}
        return {name: names for _, names in sharing_the_work(owners, self.objects) for name in names}

    @cached_property
    def nodes_by_zone(self) -> list[Mask]:
        index = self.cluster.node_index
        return [index.named(name for name, own in self._zone_of.items() if own == zone) for zone in self.zones]

    @cached_property
    def zones(self) -> list[str]:
        return sorted(set(self._zone_of.values()) - {NO_ZONE})

    @cached_property
    def _zone_of(self) -> dict[str, str]:
        return {name: node.zone or NO_ZONE for name, node in self.nodes.items()}

    def admitted(self, pod: Pod) -> Pod:
        """A pod that would be refused is still worth auditing, and `check` reports the refusal."""
        with suppress(Refused):
            return self._admission.admit(pod)
        return pod

    def _index(self, workload: AuditedWorkload) -> None:
        obj, classes = workload.obj, PodClasses()
        pod = obj if isinstance(obj, Pod) else pod_from(obj, revision_hash(workload.id))
        cls = self._classes[workload] = classes.of(self.admitted(pod))
        self._rules[workload] = placement_rules(classes.of(pod), cls)
        for label in (namespace_label(cls.namespace), *cls.labels.items()):
            self._by_label[label].append(workload)


class Hit(NamedTuple):
    """One thing that a rule has found."""

    workload: str
    message: str
    obj: Object
    """The object to point at."""
    path: FieldPath = ()
    note: str = ""
    """The text shown beside the lines at `path`. Without it, the result has a location and no excerpt."""

    @classmethod
    def in_pod_spec(cls, workload: AuditedWorkload, message: str, path: FieldPath = (), note: str = "") -> "Hit":
        return cls(workload.id, message, workload.obj, (*workload.spec_path, *path), note)
