"""Floating pods, put on nodes one at a time with the scheduler's consent, until a pod has no node left."""

from collections import Counter
from copy import copy
from itertools import count
from random import Random

from podplan._analyses.check.proofs.bounds import Bounds
from podplan._engine.actors.provisioner import claim_volumes
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.actors.volume_binder import claims_to_bind
from podplan._engine.state.pods import NOWHERE, ON_NODE, PENDING, READY, TERMINATING
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.daemon_set import daemon_nodes
from podplan._kube.cluster.masks import Mask, mask_of, union
from podplan._kube.scheduling.volumes import bound_reach


class Layout:
    def __init__(self, bounds: Bounds, subject: PodVariant, siblings: range, within: Mask, *, at_rest: bool) -> None:
        self.bounds, self.subject, self.siblings, self.within, self.at_rest = bounds, subject, siblings, within, at_rest
        self.state = bounds.state.copy()
        self.pinned: int | None = None
        """The node that a per-node subject was made for."""
        self._placed: Counter[tuple[Workload, int | None]] = Counter()

    def copy(self) -> "Layout":
        twin = copy(self)
        twin.state, twin._placed = self.state.copy(), self._placed.copy()
        return twin

    def is_empty(self) -> bool:
        return not self._placed

    def pinned_to(self, node: int | None) -> "Layout":
        twin = self.copy()
        twin.pinned = node
        return twin

    def open_nodes(self) -> Mask:
        return self.state.scheduler().feasible(self.subject.cls, self.pinned) & self.within

    def placed(self, workload: Workload, node: int | None) -> int:
        """For a per-node workload, on that node. For any other, in all."""
        return self._placed[workload, node if workload.kind.per_node else None]

    def left(self, workload: Workload, node: int | None = None) -> int:
        if workload is self.subject.workload:
            return self.siblings[-1] - self.placed(workload, node)
        return self.bounds.floating[workload] * (1 if self.at_rest else 2) - self.placed(workload, node)

    def lacks_siblings(self) -> bool:
        return self.placed(self.subject.workload, self.pinned) < self.siblings[0]

    def nodes_for(self, like: PodVariant, *, skewed: bool = False) -> Mask:
        """Where one more such pod may go. Rollouts and deletions can leave the subject's siblings with any skew.

        With `skewed`, another pod's spread binds it only as far as `Bounds.most_in_a_domain` says. It may have been
        placed before the disturbance, or beside pods that are gone.
        """
        workload, variant, scheduler = like.workload, self._next(like), self.state.scheduler()
        if variant.refusal or not (workload.kind.per_node or self.left(workload)):
            return 0
        if variant.node_name:
            node = self.state.world.cluster.node_index.indices.get(variant.node_name)
            runs = node is not None and self.state.node(node) and not scheduler.kubelet_refusal(variant.cls, node)
            return 1 << node if node is not None and runs else 0
        if skewed or workload is self.subject.workload:
            nodes = scheduler.passing(variant.cls, without={"PodTopologySpread"})
            for spread in scheduler.spread_of(variant.cls):
                if spread.hard:
                    nodes &= self._below_cap(workload, spread.topology_key)
        else:
            nodes = scheduler.feasible(variant.cls)
        if workload.kind.per_node:
            nodes &= mask_of(node for node in daemon_nodes(self.state, variant)[0] if self.left(workload, node))
        return nodes

    def place(self, like: PodVariant, node: int) -> None:
        """The node must be one of `nodes_for`. Pods beyond their workload's number are terminating predecessors."""
        state, workload, variant = self.state, like.workload, self._next(like)
        volumes = state.scheduler().volume_bindings(variant.cls, node)[0] if not variant.node_name else ()
        state.begin("suppose", workload)
        state.move(variant, None, TERMINATING if self._is_extra(workload, node) else READY, node)
        if variant.cls.claims:
            claim_volumes(state, variant, volumes, node)
        self._placed[workload, node if workload.kind.per_node else None] += 1

    def confirmed(self) -> State | None:
        """The state with the subject pending, if the scheduler finds it no node, and at rest none by preempting."""
        subject, state = self.subject, self.state.copy()
        if self.lacks_siblings() or self.open_nodes() or subject.node_name or claims_to_bind(state, subject):
            return None
        if not self._has_its_disks_within():
            return None
        if self.at_rest and may_preempt(state, subject):
            found = state.scheduler().preempt(subject.cls, Random(0), self.pinned)
            if found and not state.scheduler().feasible(subject.cls, self.pinned):
                return None
        state.begin("suppose", subject.workload)
        state.move(subject, None, PENDING, NOWHERE if self.pinned is None else self.pinned)
        return state

    def _has_its_disks_within(self) -> bool:
        """Whether no other pod has had a claim that it shares with the subject bound outside `within`."""
        cluster = self.state.scheduler().cluster
        bindings = filter(None, map(cluster.storage.bindings.get, self.subject.shared_claims))
        return not self.within or all(bound_reach(cluster, one.volume, one.topology) & self.within for one in bindings)

    def _below_cap(self, workload: Workload, key: str) -> Mask:
        """The nodes with the label whose domain can have one more of the workload's pods."""
        domains = self.state.world.cluster.node_index.domains(key)
        is_free = workload is self.subject.workload or workload.kind.per_node
        cap = None if is_free else self.bounds.most_in_a_domain(workload, key)
        if cap is None:
            return domains.labelled
        held = [
            domains.around(node) for _, _, node, pods in self.state.pods(workload).each(ON_NODE) for _ in range(pods)
        ]
        return domains.labelled & ~union(domain for domain in set(held) if held.count(domain) >= cap)

    def _is_extra(self, workload: Workload, node: int | None) -> bool:
        return workload is not self.subject.workload and self.placed(workload, node) >= self.bounds.floating[workload]

    def _next(self, like: PodVariant) -> PodVariant:
        """For a StatefulSet, the pod of the lowest ordinal that is not taken."""
        owner, workload = like.revision.owner, like.workload
        if not owner.has_ordinals:
            return like
        taken = {variant.ordinal for variant, phase in self.state.pods(workload).groups if phase != TERMINATING}
        if workload is self.subject.workload:
            taken.add(self.subject.ordinal)
        ordinal = next(one for one in count(owner.ordinals(1)[0]) if one not in taken)
        return self.state.world.variants.new(like.revision, ordinal)
