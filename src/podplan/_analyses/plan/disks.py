"""Finds the pods whose disks stay behind when the change takes away a zone or nodes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice

import msgspec

from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.narration.causes import stuck_cause
from podplan._analyses.plan.changes import latest
from podplan._analyses.plan.comparison import Comparison
from podplan._analyses.plan.inputs import Inputs
from podplan._engine.actors.scheduler import Scores
from podplan._engine.actors.user import DEPLOY
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.search.seeded_run import SeededRun, Steering
from podplan._engine.setup import Setup
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import unplaced
from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.meta import Object, ObjectMeta, Requirement
from podplan._kube.objects.node import NodeSelector, NodeSelectorTerm
from podplan._kube.objects.storage import (
    PersistentVolume,
    PersistentVolumeClaim,
    PersistentVolumeSpec,
    VolumeNodeAffinity,
    VolumeStatus,
)
from podplan._results import Result
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import counted, listed

_REAL_RUNS, _LOOSE_RUNS_EACH = 16, 16
_WORK = 60_000
"""No further deploy is sampled once this much is spent."""


class StrandedDisks:
    """Samples where a deploy of the base puts the disks, and deploys the result with the disks already there."""

    def __init__(self, comparison: Comparison, inputs: Inputs, seed: int, deadline: float | None) -> None:
        self._result, self._seed = inputs.result, seed
        self._budget = Budget(float("inf"), deadline)
        self._tried: set[frozenset[ClaimBinding]] = set()
        self.findings: dict[str, Result] = {}
        """By workload."""
        self.assumptions: list[str] = []
        # A real cluster's disks are in the input.
        if comparison.takes_nodes and not (inputs.base.assumed_cluster or inputs.base.whole_cluster):
            self._base = Setup(inputs.base, for_check=True)
            self._sample()

    def _sample(self) -> None:
        base, runs = self._base, 0
        owners = [one for one in base.named if _claims_of(base, one)]
        if not owners:
            return
        loose = islice(cycle(owners), _LOOSE_RUNS_EACH * len(owners))
        with suppress(OutOfBudget):
            for guided in (*[None] * _REAL_RUNS, *loose):
                if self._budget.spent > _WORK:
                    break
                if guided is None or guided.id not in self.findings:
                    anywhere = Steering(guided=guided, guide=lambda _, choices: choices, slack=Scores.IGNORED)
                    run = SeededRun(f"{self._seed} {runs}", self._budget, anywhere)
                    state = run.finish(base.start(), base.release.together(DEPLOY)).state
                    self._try(self._disks_in(state), is_real=guided is None)
                    runs += 1
        self.assumptions.append(
            f"The disks of {listed(one.id for one in owners)} stay where {counted(runs, 'sampled deploy')} of the base "
            "put them. A snapshot has the real ones."
        )

    def _disks_in(self, state: State) -> frozenset[ClaimBinding]:
        """A node that an autoscaler added has no lasting name, so a disk on one is left out."""
        hosts = {node.metadata.labels.get(HOSTNAME) for node in self._base.start().present_nodes().values()}
        made = (one for pods in state.changed.values() for one in pods.volumes.values() if not one.is_unnamed)
        return frozenset(one for one in made if dict(one.topology).get(HOSTNAME) in (None, *hosts))

    def _try(self, disks: frozenset[ClaimBinding], *, is_real: bool) -> None:
        if disks in self._tried:
            return
        self._tried.add(disks)
        by_claim = {one.claim: one for one in sorted(disks, key=lambda one: one.claim)}
        manifests = self._result.manifests
        stored = Inventory.from_objects((obj for one in by_claim.values() for obj in self._stored(one)), "the base")
        setup = Setup(replace(self._result, manifests=manifests + stored), for_check=True)
        own = {one: [by_claim[key] for key in _claims_of(setup, one) if key in by_claim] for one in setup.named}
        # The pods that have disks run already, so no other takes their room.
        others = Steering(last=[one for one in setup.named if not own[one]])
        run = SeededRun(f"{self._seed}", self._budget, others)
        state = run.finish(setup.start(), setup.release.together(DEPLOY)).state
        for workload in (one for one in setup.named if own[one] and one.id not in self.findings):
            waiting = {use.claim for pod in unplaced(state, workload) for use in pod.variant.cls.claims}
            if stranded := [one for one in own[workload] if one.claim in waiting and self._loses_nodes(one, setup)]:
                self.findings[workload.id] = self._finding(state, workload, stranded, is_real=is_real)

    def _loses_nodes(self, disk: ClaimBinding, after: Setup) -> bool:
        """If it does not, the pod waits only because this run has packed the same nodes in another way."""
        before = self._base.world
        near = (one for one in before.nodes if set(disk.topology) <= one.metadata.labels.items())
        return bool(before.fleet) or any(one not in after.world.nodes for one in near)

    def _stored(self, disk: ClaimBinding) -> Iterator[Object]:
        """The volume and its bound claim, as the base leaves them in the cluster."""
        storage, (namespace, _, name) = self._base.world.cluster.storage, disk.claim.partition("/")
        claim = storage.claims.get(disk.claim) or PersistentVolumeClaim(
            metadata=ObjectMeta(namespace=namespace, name=name)
        )
        if claim.id in self._result.deleted:
            return
        volume = storage.volumes[disk.volume] if disk.volume else _provisioned(claim, disk)
        if not any(one.id == volume.id for one in (*self._result.cluster.objects, *self._result.manifests.objects)):
            yield volume
        spec = msgspec.structs.replace(claim.spec, volume_name=volume.name)
        yield msgspec.structs.replace(claim, spec=spec, status=VolumeStatus(phase="Bound"))

    def _finding(self, state: State, workload: Workload, disks: list[ClaimBinding], *, is_real: bool) -> Result:
        rule, manifests, cause = Unschedulable.rule, self._result.manifests, stuck_cause(state, workload)
        places = (listed(value for _, value in one.topology) or f"the volume {one.volume}" for one in disks)
        where, written = listed(dict.fromkeys(places), joiner="or"), latest(manifests).get(workload.id)
        return Result(
            workload=workload.id,
            rule=rule.name,
            level=rule.level,
            verdict="possible" if is_real else "unguarded",
            message=f"The base may have left it a disk in {where}, and after the change its pod cannot run there.",
            scheduler_message=cause.said,
            location=manifests.source(written).location() if written else None,
            premises=() if is_real else (f"{workload.name} has no disk in {where}.",),
            advice="Move the data first, or keep a node there. A plan on a snapshot shows where the disks really are.",
        )


def _claims_of(setup: Setup, workload: Workload) -> list[str]:
    ordinals = workload.owner.ordinals(workload.replicas if workload.owner.has_ordinals else 1)
    variants = (setup.world.variants.new(workload.latest, one) for one in ordinals if workload.latest)
    return [use.claim for one in variants for use in one.cls.claims if use.claim]


def _provisioned(claim: PersistentVolumeClaim, disk: ClaimBinding) -> PersistentVolume:
    labels = tuple(Requirement(key=key, operator="In", values=(value,)) for key, value in disk.topology)
    selector = NodeSelector(node_selector_terms=(NodeSelectorTerm(match_expressions=labels),)) if labels else None
    spec = PersistentVolumeSpec(
        capacity=claim.spec.resources.requests,
        access_modes=claim.spec.access_modes,
        node_affinity=VolumeNodeAffinity(required=selector),
    )
    return PersistentVolume(metadata=ObjectMeta(name=f"{claim.namespace}-{claim.name}"), spec=spec)
