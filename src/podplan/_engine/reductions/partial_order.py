"""Which steps can be taken at once, in one order, without losing an outcome.

Only a binding, a preemption or a ReplicaSet's choice depends on the order of events. A step that changes none of their
options, or that only adds to them while they remain free to wait, need not be tried at every moment.
"""

from collections.abc import Iterator
from functools import cached_property

from podplan._engine.actors.drain import Evict
from podplan._engine.actors.kubelet import ForceDelete, Gone, Ready, Terminate
from podplan._engine.actors.meanwhile import is_interruptible
from podplan._engine.actors.provisioner import Provision
from podplan._engine.actors.registry import steps_of
from podplan._engine.actors.scheduler import Bind, may_preempt
from podplan._engine.actors.volume_binder import BindClaim
from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.relations import Relations
from podplan._engine.reductions.rolling import RollOn, only_the_number_ready_matters, readiness_moves_it_on
from podplan._engine.reductions.view import View
from podplan._engine.state.pods import ACTIVE, LOST, READY, RUNNING, STARTING, TERMINATING, UNBOUND, Phase, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Step
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.workloads.creation import Create, is_rationed
from podplan._engine.workloads.deployment import Resize
from podplan._engine.workloads.job import Finish
from podplan._engine.workloads.members import Delete
from podplan._engine.workloads.registry import controller_of
from podplan._engine.workloads.replica_set import Choose
from podplan._engine.workloads.rollout import Advance
from podplan._kube.versions import Behaviour

_COUNTS = ways.COUNTED | ways.COUNTED_SOFTLY


class PartialOrder:
    """Tells which steps of one state are free, which means that they can be taken at once without losing an outcome."""

    def __init__(self, state: State, relations: Relations, view: View, preemption: bool) -> None:
        self.relations = relations
        self.view = view
        self.preemption = preemption
        self.state = state

    @cached_property
    def to_place(self) -> list[PodVariant]:
        return [variant for workload in self.state.active for variant in _still_to_place(self.state, workload)]

    def is_free(self, step: Step) -> bool:
        if step.workload and step.workload.kind.rolls_in_steps and not self._only_moves_forward(step.workload):
            return False
        if isinstance(step, Advance):
            return self._advance_is_free(step)
        if isinstance(step, Create):
            return self._create_is_free(step)
        if isinstance(step, Resize):
            return step.action == "scale-up" or self._old_pods_are_moot(step.workload) or step.recreates
        if isinstance(step, Choose):
            return (step.size == 0 and self._all_bound(step)) or (
                self._is_old(step.revision) and self._old_pods_are_moot(step.workload)
            )
        if self.preemption and self.to_place:
            return False
        if isinstance(step, Provision):
            return not any(variant.shared_claims for variant in self.to_place)
        if isinstance(step, Ready):
            return self._ready_is_free(step.variant)
        if isinstance(step, Gone):
            return self._is_harmless(step.variant, TERMINATING)
        if isinstance(step, Finish):
            is_counted = self.state.policies.budgets(step.variant) or self._bears(step.variant, _COUNTS)
            return not is_counted and self._is_harmless(step.variant, READY)
        if isinstance(step, Terminate):
            return not self._bears(step.variant, _COUNTS) and self._has_one_old_revision(step.workload)
        if isinstance(step, ForceDelete):
            return not (self._bears(step.variant, ways.ANY) or step.variant.shared_disks) and self._is_harmless(
                step.variant, LOST
            )
        if isinstance(step, Evict):
            unguarded = not self.state.policies.budgets(step.variant) and self._has_one_old_revision(step.workload)
            return unguarded and not self._bears(step.variant, _COUNTS)
        if isinstance(step, Delete):
            if any(phase == STARTING and self._goes_unless_ready(variant) for variant, phase, _ in step.pods):
                return False
            if step.by_chance:
                return self._any_order_will_do(step.workload)
            return all(phase in RUNNING and not self._bears(variant, _COUNTS) for variant, phase, _ in step.pods)
        return isinstance(step, Bind) and step.is_pinned and self._nodes_are_independent(step.workload)

    def _only_moves_forward(self, workload: Workload) -> bool:
        """The arguments about a Deployment's steps hold for a rollout in steps only if it takes no step back."""
        desired = self.state.pods(workload).desired
        return desired is None or controller_of(workload).only_moves_forward(desired)

    def _advance_is_free(self, step: Advance) -> bool:
        pods = self.state.pods(step.workload)
        # A step that is done stays so, unless a pod is taken away first.
        stays_done = not (self.preemption or pods.listed or pods.count((LOST,)))
        if step.action == "scale-down":
            return stays_done and self._old_pods_are_moot(step.workload)
        return step.action == "scale-up" or stays_done

    def _create_is_free(self, step: Create) -> bool:
        workload, pods = step.workload, self.state.pods(step.workload)
        if step.by_chance:
            return self._any_order_will_do(workload)
        if workload.kind.has_ordinals and (self.preemption or pods.listed or pods.count((LOST,))):
            return False  # Losing a lower ordinal first would hold this one back.
        has_no_rival = not (workload.kind.per_node or workload.kind.has_ordinals) and all(
            variant is step.variant for variant in self.to_place
        )
        return has_no_rival or not is_rationed(self.state, step.variant)

    def _ready_is_free(self, variant: PodVariant) -> bool:
        pods = self.state.pods(variant.workload)
        desired = pods.desired
        if variant.shared_disks or self._goes_unless_ready(variant):
            return False
        kind = variant.workload.kind
        # Only a ReplicaSet's choice of pods to delete depends on which are ready.
        if desired is None or kind.per_node or kind.has_ordinals or not kind.replaces_pods:
            return True
        if only_the_number_ready_matters(pods, variant) and not self.preemption:
            return self._old_pods_are_moot(variant.workload) or not readiness_moves_it_on(pods, desired)
        is_rolling = any(desired.sizes[:-1])
        if kind.rolls_in_steps and not (self.preemption or pods.listed):
            waits = controller_of(variant.workload).waits_for_whole_steps(desired)
            is_rolling = is_rolling and not (waits or self._old_pods_are_moot(variant.workload))
        return (
            not is_rolling
            and pods.in_set(ACTIVE, variant.revision) <= desired.sizes[-1]
            and variant.revision is desired.newest
        )

    def _goes_unless_ready(self, variant: PodVariant) -> bool:
        """Whether a StatefulSet may replace this pod out of turn for as long as it is not ready."""
        replaces_at_once = self.state.world.cluster.version.has(Behaviour.BROKEN_OLD_MEMBERS_REPLACED_AT_ONCE)
        return replaces_at_once and variant.workload.kind.has_ordinals and self._is_old(variant.revision)

    def _bears(self, variant: PodVariant, how: int) -> bool:
        """Whether these pods affect, in one of those ways, where a pod that is still to be placed can go."""
        bearing = self.relations.bearing
        how &= ways.HARD if self.view.ignores_scores else ways.ANY
        return any(bearing(variant.cls, placed.cls) & how for placed in self.to_place)

    def _is_harmless(self, variant: PodVariant, phase: Phase) -> bool:
        """Whether this pod can be removed now: no pending pod could be placed differently if it stayed longer."""
        if self._bears(variant, ways.ATTRACTS):
            return False
        if self.view.ignores_scores or all(one.workload.kind.per_node for one in self.to_place):
            return True
        if self.view.slack and self.view.roomy:
            return not self._bears(variant, ways.ANY & ~_COUNTS)
        scheduler = self.state.scheduler()
        nodes = self.state.pods(variant.workload).groups[variant, phase]
        return not self._bears(variant, ways.REPELS | ways.WEIGHS | ways.SHARES_STORAGE) and not any(
            scheduler.eligible(placed.cls) >> node & 1 for placed in self.to_place for node in nodes
        )

    def _old_pods_are_moot(self, workload: Workload) -> bool:
        """Whether the order in which a Deployment's old pods go can no longer change the outcome."""
        pods = self.state.pods(workload)
        desired = pods.desired
        if (
            desired is None
            or not (workload.kind.has_replica_sets and workload.kind.rolls)
            or self.preemption
            or pods.listed
        ):
            return False
        new = self.state.world.variants.new(desired.newest)
        if new.node_name and new.cls.claims:
            return False  # Its pods may never start.
        if new.shared_disks or any(self.state.is_down(node) for _, _, node, _ in pods.each((STARTING,))):
            return False
        if not self.to_place:
            return True
        alone = self.view.subject is workload and all(variant is new for variant in self.to_place)
        if not (alone and self.view.roomy and self.view.slack) or is_rationed(self.state, new):
            return False
        return not any(
            self._bears(variant, ways.ANY) for variant, _ in pods.groups if variant.revision is not desired.newest
        )

    def _is_old(self, revision: Revision) -> bool:
        desired = self.state.pods(revision.workload).desired
        return desired is not None and revision is not desired.newest

    def _all_bound(self, step: Choose) -> bool:
        return not self.state.pods(step.workload).in_set(UNBOUND, step.revision)

    def _has_one_old_revision(self, workload: Workload) -> bool:
        """Whether at most one ReplicaSet has pods to delete. With two, each one's pods affect the other's ranking."""
        pods = self.state.pods(workload)
        desired = pods.desired
        if desired is None or len(desired.revisions) == 1:
            return True
        return (
            not pods.listed and len(desired.revisions) == 2 and pods.count(ACTIVE, desired.newest) <= desired.sizes[-1]
            if desired.sizes
            else True
        )

    def _nodes_are_independent(self, workload: Workload) -> bool:
        """Whether, for this DaemonSet, what happens on one node has no effect on another."""
        return (
            all(
                variant.workload is workload
                and not variant.cls.terms
                and not variant.cls.spread
                and not variant.cls.claims
                for variant in self.to_place
            )
            and not self.preemption
        )

    def _any_order_will_do(self, workload: Workload) -> bool:
        """Whether one order of the nodes stands for all in this DaemonSet's rollout.

        With independent nodes and no quota, it hangs in every order or in none, though different pods may be left.
        """
        if self.view.subject is not workload or not self._nodes_are_independent(workload):
            return False
        return not self.state.policies.quotas(workload.namespace)


def _still_to_place(state: State, workload: Workload) -> Iterator[PodVariant]:
    pods = state.pods(workload)
    yield from (variant for variant, phase in pods.groups if phase in UNBOUND)
    if pods.desired:
        yield from controller_of(workload).still_to_create(state, pods, pods.desired)


def preemption_is_possible(state: State, relations: Relations, view: View) -> bool:
    world = state.world
    for variant in (variant for workload in view.movers for variant in world.variants.of(workload)):
        if may_preempt(state, variant):
            others = (other.cls for workload in world.workloads.values() for other in world.variants.of(workload))
            lesser = (cls for cls in others if cls.priority < variant.cls.priority)
            if not view.roomy or any(relations.bearing(cls, variant.cls) & ways.HARD for cls in lesser):
                return True
    return False


class Reductions:
    def __init__(self, state: State, relations: Relations, view: View) -> None:
        self.relations = relations
        self.view = view
        self.preemption = preemption_is_possible(state, relations, view)

    def settle(self, state: State) -> None:
        """Takes every step whose moment does not matter."""
        while not (state.choosing or is_interruptible(state)) and self._take_one(state):
            pass

    def _take_one(self, state: State) -> bool:
        order = PartialOrder(state, self.relations, self.view, self.preemption)
        for workload in list(state.active):
            steps = list(steps_of(state, workload, self.view.slack))
            if not steps:
                del state.active[workload]
            if any(order.is_free(step) and step.take_all(state) for step in steps):
                return True
        return False

    def thinned(self, state: State, steps: Iterator[Step]) -> Iterator[Step]:
        offered = list(steps)
        # Nothing changes what such a claim may get, and its pod is free to wait, so it need only be bound first.
        first = next((step for step in offered if isinstance(step, BindClaim) and step.has_no_rival(state)), None)
        for step in [first] if first else offered:
            if (
                isinstance(step, Ready)
                and not is_interruptible(state)
                and self.counts_readiness(state.pods(step.workload), step.variant)
            ):
                yield RollOn(step)
            else:
                yield step

    def counts_readiness(self, pods: Pods, variant: PodVariant) -> bool:
        return not self.preemption and only_the_number_ready_matters(pods, variant)
