"""Shows that a workload's pods are always created, placed and started, wherever the hard rules let the others be."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from podplan._analyses.check.proofs.bounds import Bounds, Disturbance, ProofContext
from podplan._analyses.check.proofs.disks import (
    claims_are_all_new,
    disk_reaches,
    first_disk_reaches,
    has_no_rival_for_volumes,
)
from podplan._analyses.check.proofs.packing import Packing, Squeeze, pack
from podplan._analyses.check.proofs.steady import can_expire, once_grown, steady_bounds
from podplan._engine.actors.user import TakeDown
from podplan._engine.state.pods import BOUND, CRASHING, NO_PODS, UNBOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.workloads.creation import quota_used, refused_claim
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.masks import mask_of
from podplan._kube.controllers import quota
from podplan._kube.controllers.node_autoscaler import may_bring_node
from podplan._kube.controllers.node_lifecycle import seconds_until_eviction, unreachable
from podplan._kube.objects.meta import FieldPath


class Wait(NamedTuple):
    """A situation in which a rule fails if a pod of the revision is left waiting."""

    revision: Revision
    siblings: range | None = None
    """How many of the workload's other pods are bound, anywhere. With None, only those that are disturbed move."""
    replicas: int | None = None
    disturbance: Disturbance = None
    first_placement: bool = False
    settled_spreads: Collection[FieldPath] = ()
    """The spread constraints that are known to let the pod back into the zone of its disks."""
    beside: tuple[Workload, int] | None = None
    """Another workload, and how many of its pods may be anywhere."""
    at_once: bool = False
    """Whether the pod must find a node without preempting."""


class Prover:
    """With `solves`, what counting leaves open becomes a packing problem, which may give a `bad_state`."""

    def __init__(self, proofs: ProofContext, *, solves: bool = False, minds_limits: bool = True) -> None:
        self._minds_limits = minds_limits
        self._proofs = proofs
        self._solves = solves
        self._has_solved = False
        self.bad_state: State | None = None

    def always_runs(self, wait: Wait) -> bool:
        """Whether no pod of the revision can be left waiting."""
        if self._proofs.context.world.fleet:
            return self._always_runs_with_karpenter(wait)
        return all(squeeze and self._is_impossible(squeeze) for squeeze in _squeezes(self._proofs, wait))

    def _always_runs_with_karpenter(self, wait: Wait) -> bool:
        """A packing of the existing nodes is no bad state here, since Karpenter may add one."""
        from podplan._analyses.check.proofs.bought import gets_a_new_node

        proofs, after = self._proofs, wait.disturbance
        squeezes = list(_squeezes(proofs, wait))
        if None in squeezes:
            return False
        bought: dict[PodVariant, bool] = {}
        for squeeze in filter(None, squeezes):
            variant, siblings = squeeze.variant, squeeze.siblings[-1]
            if variant not in bought:
                is_first = wait.first_placement and not (variant.shared_claims and siblings)
                bought[variant] = not wait.at_once and gets_a_new_node(
                    proofs, variant, siblings, after, is_first=is_first, limits=self._minds_limits
                )
            if bought[variant]:
                continue
            if not (self._is_unharmed_by_karpenter(variant, after) and squeeze.is_refuted_by_counting()):
                return False
        return True

    def never_preempts(self, revision: Revision, pods: int) -> bool:
        """Whether each pod of the revision finds a node at once, even beside that many others of its workload."""
        proofs = self._proofs
        bounds = steady_bounds(proofs, None).freed({revision.workload: pods + 1})
        if proofs.context.world.fleet and not bounds.state.present_nodes():
            return False
        return all(
            _has_plain_storage(proofs, variant, pods)
            and self._is_impossible(
                Squeeze(proofs.context.relations, bounds, variant, range(pods + 1), reach, at_rest=False)
            )
            and self._is_unharmed_by_karpenter(variant)
            for variant in _distinct_variants(bounds, revision, proofs.life(revision.workload).sizes[-1])
            for reach in disk_reaches(proofs, variant)
        )

    def _is_unharmed_by_karpenter(self, variant: PodVariant, after: Disturbance = None) -> bool:
        if not self._proofs.context.world.fleet:
            return True
        from podplan._analyses.check.proofs.bought import is_unharmed

        return is_unharmed(self._proofs, variant, after)

    def _is_impossible(self, squeeze: Squeeze) -> bool:
        if squeeze.is_refuted_by_counting():
            return True
        packing = pack(squeeze, solver_first=self._has_solved) if self._solves else Packing()
        self._has_solved |= packing.is_impossible
        self.bad_state = self.bad_state or packing.state
        return packing.is_impossible


def _squeezes(proofs: ProofContext, wait: Wait) -> Iterator[Squeeze | None]:
    """Each way in which the pod could lack a node. None stands for an obstacle other than the pods that float."""
    revision, siblings, context = wait.revision, wait.siblings, proofs.context
    workload, bounds = revision.workload, steady_bounds(proofs, wait.disturbance)
    stalls = revision.number > 1 and controller_of(workload).may_never_advance(proofs.life(workload).sizes)
    if stalls or _is_held_from_the_start(context.start, workload):
        yield None
    if wait.beside:
        bounds = once_grown(proofs, bounds, *wait.beside)
    if siblings is None:
        if workload not in bounds.floating:
            return
        siblings = range(max(1, bounds.floating[workload]))
    else:
        bounds = once_grown(proofs, bounds, workload, siblings.stop)
    state = bounds.state
    drained = wait.disturbance if isinstance(wait.disturbance, tuple) else [state.draining]
    open_nodes = ~mask_of(node for node in drained if node is not None)
    for variant in _distinct_variants(bounds, revision, wait.replicas or workload.replicas):
        gets_nodes = not context.world.spares or may_bring_node(variant.cls.priority)
        is_made = is_admitted(bounds, variant, siblings[-1]) and _has_plain_storage(proofs, variant, siblings[-1])
        if not (gets_nodes and is_made and _avoids_dead_nodes(bounds, variant, wait.disturbance)):
            yield None
        ignoring = tuple(one for one in variant.cls.spread if one.path in wait.settled_spreads)
        # A disk that its pods share is made where the first of them goes.
        is_untied = wait.first_placement and not (variant.shared_claims and siblings[-1])
        for reach in (first_disk_reaches if is_untied else disk_reaches)(proofs, variant):
            yield Squeeze(context.relations, bounds, variant, siblings, reach & open_nodes, ignoring, not wait.at_once)


def _is_held_from_the_start(start: State, workload: Workload) -> bool:
    """Whether a pod is on a dead node, or crashes under a controller that waits for it."""
    waits = controller_of(workload).waits_for_crashing_pods()
    return any(
        start.is_down(node) or (waits and phase == CRASHING) for _, phase, node, _ in start.pods(workload).each(BOUND)
    )


def _avoids_dead_nodes(bounds: Bounds, variant: PodVariant, disturbance: Disturbance) -> bool:
    """Whether the pod neither goes to a node that will not keep it running, nor stays on one that is lost."""
    state = bounds.state
    eligible = state.scheduler().eligible(variant.cls)
    dead = [node for node in (*state.world.evicting_nodes, *state.nodes) if state.is_down(node)]
    if isinstance(disturbance, TakeDown):
        lost = unreachable(state.world.nodes[disturbance.nodes[0]])
        if any(seconds_until_eviction(one.cls.spec, lost) is None for one in state.world.variants.of(variant.workload)):
            return False
    return not (can_expire(bounds, variant) or any(eligible >> node & 1 for node in dead))


def _distinct_variants(bounds: Bounds, revision: Revision, replicas: int) -> list[PodVariant]:
    variants, owner, workload = bounds.state.world.variants, revision.owner, revision.workload
    # Only a Deployment is sure to clear away an old pod that waits, and to make no more like it.
    clears = workload.kind.has_replica_sets and workload.kind.rolls and not workload.kind.rolls_in_steps
    revisions = [revision] if clears else workload.revisions[: revision.number]
    waiting = [variant for variant, phase in bounds.state.world.base.get(workload, NO_PODS).groups if phase in UNBOUND]
    if not owner.has_ordinals or not (owner.claim_templates or variants.identity_matters):
        return [*waiting, *(variant for one in revisions for variant in variants.examples(one))]
    fixed = {variant.ordinal for variant, _ in bounds.state.pods(workload).groups}
    moving = [ordinal for ordinal in owner.ordinals(replicas) if ordinal not in fixed]
    if claims_are_all_new(bounds.state.world, workload) and not variants.identity_matters:
        moving = moving[:1]
    return [*waiting, *(variants.new(one, ordinal) for one in revisions for ordinal in moving)]


def is_admitted(bounds: Bounds, variant: PodVariant, siblings: int) -> bool:
    state = bounds.state
    if variant.refusal or variant.node_name or refused_claim(state, variant):
        return False
    if state.world.variants.refuses_new_claims(variant.revision):
        return False
    for limit in state.policies.quotas(variant.cls.namespace):
        if state.world.fleet and any(one.namespace == limit.namespace for one in state.world.daemon_sets):
            return False  # Their pods are as many as the nodes, which have no bound.
        used, claimed = quota_used(state, limit), Counter[str]()
        for workload, pods in {**bounds.floating, variant.workload: siblings}.items():
            if workload.namespace == limit.namespace:
                copies = (
                    (pods + (workload is variant.workload)) * len(state.world.nodes) if workload.kind.per_node else pods
                )
                # The finished pods of the round before still count towards some limits.
                copies += (pods + (workload is variant.workload)) * workload.kind.finishes
                usages = [state.policies.usage(limit, other) for other in state.world.variants.of(workload)]
                used.update({name: copies * max(one.get(name, 0) for one in usages) for name in limit.spec.hard})
                for ordinal in workload.owner.ordinals(max(workload.replicas, pods + (workload is variant.workload))):
                    for claim in state.policies.rationed_claims(workload.owner, ordinal):
                        claimed.update(state.policies.claim_usage(limit, claim))
        asked = claimed + Counter(state.policies.usage(limit, variant))
        if quota.unspecified(limit, variant.cls.spec) or quota.excess(limit, used, asked):
            return False
    return True


def _has_plain_storage(proofs: ProofContext, variant: PodVariant, siblings: int) -> bool:
    """Whether no other pod decides where its volumes are, or keeps it from them."""
    claims = proofs.context.world.cluster.storage.claims
    if variant.node_name and variant.cls.claims:
        return False
    if has_no_rival_for_volumes(proofs, variant, siblings=siblings):
        return True
    used = [claims.get(use.claim or "") for use in variant.cls.claims]
    return not variant.shared_disks and all(
        claim and claim.spec.volume_name and "ReadWriteOncePod" not in claim.spec.access_modes for claim in used
    )
