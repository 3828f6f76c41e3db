"""All that the audit's rules look at, indexed once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from podplan._analyses.audit.placement_rule import PlacementRule, placement_rules
from podplan._analyses.audit.workloads import AuditedWorkload, gather_workloads
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.cluster.masks import Mask, union
from podplan._kube.cluster.pod_class import PodClass, PodClasses
from podplan._kube.cluster.queries import Label, PodQuery, namespace_label
from podplan._kube.cluster.state import Cluster
from podplan._kube.controllers.templates import pod_from, revision_hash
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import tolerates
from podplan._kube.scheduling.scheduler import Scheduler
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.source import Source

NO_ZONE = ""


class Fleet:
    def __init__(self, loaded: Loaded, named: Collection[str] = ()) -> None:
        """`named` holds the ids to audit, if the user chose any."""
        self.loaded = loaded
        self.objects = (*loaded.cluster.objects, *loaded.manifests.objects)
        self.workloads = gather_workloads(self.objects, loaded.ownership)
        self._manifest_ids = {obj.id for obj in loaded.manifests.objects}
        self._from_manifests = set(map(id, loaded.manifests.objects))
        self._named = named
        self._cluster_is_setting = any(workload.obj.id in self._manifest_ids for workload in self.workloads)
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
        return not self._cluster_is_setting and self.loaded.namespace in (None, obj.namespace)

    def source(self, obj: Object) -> Source:
        return (self.loaded.manifests if id(obj) in self._from_manifests else self.loaded.cluster).source(obj)

    def pod_class(self, workload: AuditedWorkload) -> PodClass:
        """What its next pod will be like."""
        return self._classes[workload]

    def rules(self, workload: AuditedWorkload) -> list[PlacementRule]:
        return self._rules[workload]

    def selects(self, query: PodQuery, workload: AuditedWorkload) -> bool:
        return self.cluster.pod_index.selects(query, self._classes[workload])

    def selected_by(self, query: PodQuery) -> Iterator[AuditedWorkload]:
        groups = ([self._by_label.get(label, []) for label in anchor] for anchor in query.anchors())
        fewest: Sequence[list[AuditedWorkload]] = min(
            groups, key=lambda lists: sum(map(len, lists)), default=[self.workloads]
        )
        return (workload for listed in fewest for workload in listed if self.selects(query, workload))

    def running(self, workload: AuditedWorkload) -> Iterator[Pod]:
        """Its pods that are on a known node."""
        return (pod for pod in workload.pods if pod.spec.node_name in self.nodes)

    def by_zone(self, workload: AuditedWorkload) -> Counter[str]:
        return self.count_zones(self.running(workload))

    def count_zones(self, running: Iterable[Pod]) -> Counter[str]:
        return Counter(self._zone_of[pod.spec.node_name] for pod in running)

    def allowed_nodes(self, workload: AuditedWorkload) -> Mask:
        """Those that its node selector, node affinity and tolerations allow."""
        index, spec = self.cluster.node_index, self._classes[workload].spec
        barred = union(
            nodes
            for taint, nodes in index.tainted.items()
            if taint.effect != "PreferNoSchedule" and not tolerates(spec.tolerations, taint)
        )
        return (
            index.labelled(spec.node_selector.items()) & index.matching(spec.affinity.node_affinity.required) & ~barred
        )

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
