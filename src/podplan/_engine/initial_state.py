"""Turns the pods and controllers that already run into the state that every run starts from."""

from collections import Counter
from collections.abc import Collection, Sequence

from podplan._engine.state.pods import (
    CRASHING,
    NOMINATED,
    NOWHERE,
    PENDING,
    READY,
    STARTING,
    TERMINATING,
    Desired,
    Phase,
    Pods,
)
from podplan._engine.state.policies import Policies
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.daemon_set import daemon_nodes
from podplan._engine.workloads.job import leaves_pods
from podplan._engine.workloads.registry import controller_of
from podplan._engine.workloads.unmodelled_owner import UnmodelledOwner
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.cluster.masks import mask_of
from podplan._kube.cluster.pod_class import pinned_node
from podplan._kube.controllers.node_lifecycle import is_unreachable, seconds_until_eviction
from podplan._kube.hooks import hook_of
from podplan._kube.objects.kinds import kind_of
from podplan._kube.objects.labels import MIRROR_POD
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.workloads import (
    Controller,
    Job,
)


def new_workload(obj: Controller | Pod) -> Workload:
    # Helm waits for a hook that is a pod to finish, as it does for a Job.
    kind = Job if isinstance(obj, Pod) and hook_of(obj) else type(obj)
    evictable = not kind.per_node and MIRROR_POD not in obj.metadata.annotations
    scalable = not (kind.per_node or kind.finishes)
    return Workload(obj.id, kind, obj, evictable=evictable, scalable=scalable, leaves_pods=leaves_pods(obj))


class InitialState:
    def __init__(self, world: World, admission: Admission) -> None:
        self.world = world
        self.admission = admission
        self.unready: dict[Workload, None] = {}
        """The workloads with a pod that is not ready, and shows no sign of crashing."""
        self.failing_probes: dict[Workload, None] = {}
        """Those of them whose unready pod has started."""
        self.terminating: dict[Workload, list[Pod]] = {}
        self.crashing: dict[Workload, None] = {}
        self.misplaced: list[Pod] = []
        """Pods whose node is not in the input."""

    def add_controller(self, owner: Controller, children: Sequence[Object]) -> None:
        workload = new_workload(owner)
        workload.replicas = 1 if owner.replicas is None else owner.replicas
        self._adopt(workload, _unfinished(children), children)

    def add_orphans(self, owner: str, children: Sequence[Object]) -> Workload | None:
        """Adds what is left of a workload whose own object is not in the input, if anything is."""
        kind = kind_of(owner)
        pods = [self._admitted(pod) for pod in _unfinished(children) if pod.spec.node_name or not kind.per_node]
        first = pods[0] if pods else next((one for one in children if isinstance(one, Controller)), None)
        if first is None:
            return None
        if kind.per_node:
            workload = Workload(owner, Pod, first, 0, evictable=False, scalable=False)
        else:
            workload = Workload(owner, Job if kind.finishes else UnmodelledOwner, first, scalable=not kind.finishes)
        self._adopt(workload, pods, children)
        return workload

    def add_pod(self, pod: Pod) -> None:
        workload = new_workload(pod)
        workload.replicas = 0
        self._adopt(workload, [pod])

    def start_daemons(self, policies: Policies, updated: Collection[Workload]) -> None:
        """Places the pods of the cluster's own DaemonSets, which are there first, if that can go only one way."""
        world = self.world
        start = State(world, policies)
        placed: list[tuple[PodVariant, int]] = []
        trial = start.copy()
        for workload, pods in world.base.items():
            if not (workload.kind.per_node and pods.desired) or pods.groups or workload in updated:
                continue
            variant = world.variants.new(pods.desired.newest)
            cls, nodes = variant.cls, daemon_nodes(start, variant)[0]
            is_plain = not (variant.refusal or cls.terms or cls.spread or cls.claims or policies.quotas(cls.namespace))
            is_safe = not any(
                start.is_down(node) or seconds_until_eviction(cls.spec, world.nodes[node]) is not None for node in nodes
            )
            if not (is_plain and is_safe) or mask_of(nodes) & ~trial.scheduler().feasible(cls):
                placed.clear()
                break
            trial.begin("suppose")
            for node in nodes:
                trial.move(variant, None, READY, node)
                placed.append((variant, node))
        start.scheduler()
        for variant, node in placed:
            world.add_base_pods(variant, READY, node, 1)

    def _adopt(self, workload: Workload, running: list[Pod], history: Sequence[Object] = ()) -> None:
        world = self.world
        revisions, sizes, pods, step = controller_of(workload).adopt(running, history, self.admission)
        workload.latest = revisions[-1]
        world.add_workload(workload)
        scheduled_here = not world.other_scheduler(workload)
        replicas = sum(sizes) if workload.kind.finishes else workload.replicas
        world.base[workload] = Pods(
            Desired(workload.owner, replicas, revisions, sizes, step) if scheduled_here else None
        )
        counts: Counter[tuple[PodVariant, Phase, int]] = Counter()
        for revision, pod in pods:
            place = self._place(workload, pod)
            if place and (scheduled_here or pod.spec.node_name):
                number = parse_int64(pod.name.rpartition("-")[2]) if workload.kind.has_ordinals else 0
                ordinal = workload.owner.ordinal_of(number or 0)
                counts[world.variants.running(revision, ordinal, self._admitted(pod)), *place] += 1
        for (variant, phase, node), count in counts.items():
            world.add_base_pods(variant, phase, node, count)

    def _place(self, workload: Workload, pod: Pod) -> tuple[Phase, int] | None:
        indices = self.world.cluster.node_index.indices
        if not pod.spec.node_name:
            if pod.is_terminating:
                return None
            if pod.status.nominated_node_name in indices:
                return NOMINATED, indices[pod.status.nominated_node_name]
            if not workload.kind.per_node:
                return PENDING, NOWHERE
            pin = indices.get(pinned_node(pod) or "")
            return None if pin is None else (PENDING, pin)
        node = indices.get(pod.spec.node_name)
        if node is None or node in self.world.absent:
            self.misplaced.append(pod)
            return None
        if pod.is_terminating:
            self.terminating.setdefault(workload, []).append(pod)
            return TERMINATING, node
        if is_unreachable(self.world.nodes[node]):
            return STARTING, node
        if pod.is_ready or not pod.status.phase:
            return READY, node
        if pod.is_crashing:
            self.crashing[workload] = None
            return CRASHING, node
        self.unready[workload] = None
        if pod.status.phase == "Running":
            self.failing_probes[workload] = None
        return STARTING, node

    def _admitted(self, pod: Pod) -> Pod:
        try:
            return self.admission.admit(pod)
        except Refused:
            return pod  # It is there, whatever admission would say now.


def _unfinished(children: Sequence[Object]) -> list[Pod]:
    return sorted(
        (one for one in children if isinstance(one, Pod) and not one.is_finished), key=lambda pod: pod.created
    )
