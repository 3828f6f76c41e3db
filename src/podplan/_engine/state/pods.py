"""One workload's part of a state: what is asked for, and which pods are where."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from podplan._engine.state.roster import Roster
from podplan._engine.state.workload import PodVariant, Revision
from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.controllers.stateful_set import Member
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller

Phase = Literal["pending", "nominated", "starting", "ready", "crashing", "doomed", "lost", "terminating", "finished"]
PENDING: Phase = "pending"
NOMINATED: Phase = "nominated"
STARTING: Phase = "starting"
READY: Phase = "ready"
CRASHING: Phase = "crashing"
"""The pod crashes in the input, and never becomes ready. A pod that replaces it does."""
DOOMED: Phase = "doomed"
"""Its ReplicaSet has chosen to delete it, and the scheduler does not know yet."""
LOST: Phase = "lost"
"""Its node is down, and it is about to be force-deleted."""
TERMINATING: Phase = "terminating"
FINISHED: Phase = "finished"
"""The pod has run to completion. It holds nothing on its node, but a disruption budget still selects it."""

UNBOUND: tuple[Phase, ...] = (PENDING, NOMINATED)
RUNNING: tuple[Phase, ...] = (STARTING, READY, CRASHING)
SETTLED: tuple[Phase, ...] = (READY, CRASHING)
"""The phases in which a pod has got as far as placement can bring it."""
ON_NODE: tuple[Phase, ...] = (*RUNNING, DOOMED, LOST)
"""Bound, and not terminating."""
BOUND: tuple[Phase, ...] = (*ON_NODE, TERMINATING)
ACTIVE: tuple[Phase, ...] = (*UNBOUND, *RUNNING, LOST)
"""The phases in which a controller counts a pod as a replica."""
_AT_REST: tuple[Phase, ...] = (*SETTLED, FINISHED)
Slot = tuple[PodVariant, Phase]

NOWHERE = -1
"""The node of a pending pod, unless a DaemonSet made it for a certain node."""


class Desired(NamedTuple):
    owner: Controller | Pod
    replicas: int
    revisions: tuple[Revision, ...]
    """Oldest first. A StatefulSet has that of its last finished rollout, and then any newer one."""
    sizes: tuple[int, ...]
    """The number of pods that each revision should have."""
    step: int | None = None
    """The step of a rollout that has steps, until it is promoted."""

    @property
    def newest(self) -> Revision:
        return self.revisions[-1]

    def with_size(self, revision: Revision, size: int) -> "Desired":
        """A copy in which the revision has that size, and `replicas` is the sum of the sizes."""
        sizes = dict(zip(self.revisions, self.sizes, strict=True)) | {revision: size}
        return self._replace(replicas=sum(sizes.values()), revisions=tuple(sizes), sizes=tuple(sizes.values()))


class Pods:
    __slots__ = (
        "_roster",
        "_roster_revision",
        "claims",
        "desired",
        "groups",
        "has_preempted",
        "in_transit",
        "listed",
        "provisioning",
        "volumes",
    )

    def __init__(self, desired: Desired | None = None) -> None:
        self.desired = desired
        self.groups: dict[Slot, dict[int, int]] = {}
        """For each variant and phase, the number of pods on each node. Empty entries are removed."""
        self.in_transit: dict[Slot, None] = {}
        """The groups that wait for the scheduler or a kubelet, in the order of `groups`."""
        self.volumes: dict[str, ClaimBinding] = {}
        """The claims that have been bound for these pods, and the volumes that their deleted claims left Released."""
        self.claims: Mapping[str, PersistentVolumeClaim] = {}
        """The claims that the controller has made, where a quota counts them. A change replaces the mapping."""
        self.provisioning: tuple[ClaimBinding, ...] = ()
        """Disks that are still being made. Until then, other pods of the claim can go only to the first one's node."""
        self.has_preempted = False
        """Whether a pod has preempted another workload's since the last new template."""
        self.listed: dict[PodVariant, int] = {}
        """The pods that the drain under way has still to evict."""
        self._roster: Roster[Slot] | None = None
        self._roster_revision: Revision | None = None

    def copy(self) -> "Pods":
        twin = Pods(self.desired)
        twin.groups = {slot: nodes.copy() for slot, nodes in self.groups.items()}
        twin.in_transit = self.in_transit.copy()
        twin.volumes = self.volumes.copy()
        twin.claims = self.claims
        twin.provisioning = self.provisioning
        twin.has_preempted = self.has_preempted
        twin.listed = self.listed.copy()
        if self._roster:
            twin._roster, twin._roster_revision = self._roster.copy(), self._roster_revision
        return twin

    def add(self, variant: PodVariant, phase: Phase, node: int, count: int) -> None:
        slot = (variant, phase)
        nodes = self.groups.get(slot)
        if nodes is None:
            self.groups[slot] = {node: count}
            if phase not in _AT_REST:
                self.in_transit[slot] = None
            if self._roster:
                self._enrol(self._roster, slot)
        elif total := nodes.get(node, 0) + count:
            nodes[node] = total
        elif len(nodes) > 1:
            del nodes[node]
        else:
            del self.groups[slot]
            self.in_transit.pop(slot, None)
            if self._roster:
                self._roster.remove(variant.ordinal, slot)

    def roster(self, newest: Revision) -> Roster[Slot]:
        """The groups by ordinal. It is made once for each newest revision, and follows the pods from then on."""
        if self._roster is None or self._roster_revision is not newest:
            self._roster, self._roster_revision = Roster(), newest
            for slot in self.groups:
                self._enrol(self._roster, slot)
        return self._roster

    def _enrol(self, roster: Roster[Slot], slot: Slot) -> None:
        variant, phase = slot
        member = Member(variant.revision is self._roster_revision, phase == READY, phase == TERMINATING)
        roster.add(variant.ordinal, slot, member)

    def count(self, phases: Collection[Phase], revision: Revision | None = None) -> int:
        total = 0
        for (variant, phase), nodes in self.groups.items():
            if phase in phases and (revision is None or variant.revision is revision):
                total += sum(nodes.values())
        return total

    def in_set(self, phases: Collection[Phase], revision: Revision) -> int:
        """How many pods in those phases the revision's ReplicaSet counts. Other controllers count all revisions."""
        return self.count(phases, revision if revision.workload.kind.has_replica_sets else None)

    def each(self, phases: Collection[Phase]) -> Iterator[tuple[PodVariant, Phase, int, int]]:
        """The variant, phase, node and count of each group of pods in those phases."""
        for (variant, phase), nodes in self.groups.items():
            if phase in phases:
                for node, count in nodes.items():
                    yield variant, phase, node, count

    def by_node(self, phases: Collection[Phase]) -> Counter[int]:
        counts: Counter[int] = Counter()
        for (_, phase), nodes in self.groups.items():
            if phase in phases:
                counts.update(nodes)
        return counts


NO_PODS = Pods()
