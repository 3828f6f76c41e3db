"""Checks that a fix itself rolls out, from the healthy old pods and from a rollout that is already stuck."""

import shlex
from collections.abc import Sequence
from typing import cast

from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Raw, changed
from podplan._analyses.fix.verifier import Verifier
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selectors import format_selector
from podplan._kube.objects.workloads import (
    Controller,
)
from podplan._sources.manifests.units import Release

_ROLLOUT = RolloutDeadlock.rule.name
_STRATEGY = ("spec", "strategy")
_MAKING_WAY = (
    ({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}, "maxSurge: 0 and maxUnavailable: 1"),
    ({"type": "Recreate"}, "the Recreate strategy, which takes every replica down"),
)


class Transition:
    """The change from the workload as the input has it to the workload as the draft has it."""

    def __init__(self, verifier: Verifier, draft: Draft, workload: str) -> None:
        self._verifier, self._draft, self._workload = verifier, draft, workload
        self._owner = cast(Controller | Pod, draft.originals.objects[workload])
        lender = self._owner.template_lender
        self._edited = lender if lender and lender in draft.edited else workload
        self._old: Raw = draft.originals.source(self._edited).raw
        self._new = draft.raw(self._edited)
        self._template = getattr(self._owner, "template_path", ("spec",))

    def is_held_by_disks(self) -> bool:
        """Whether the new rules may not roll out because the disks stay where the old pods were."""
        before = self._verifier.start.raw(self._edited)
        has_changed = value_at(before, self._template) != value_at(self._new, self._template)
        return self._has_disks and has_changed and not self._finishes([before, self._new])

    def manual_step(self) -> str | None:
        owner = self._owner
        if self._old == self._new or owner.recurs:
            return None
        if not owner.rolls:
            return self._without_a_rollout() if self._changes_template else None
        failing = [name for name, history in self._starts().items() if not self._finishes([*history, self._new])]
        if not failing:
            return None
        opening = f"Applied to {' or to '.join(failing)}, this edit is not shown to roll out by itself."
        return f"{opening} {self._bridge() or self._deleting()}"

    @property
    def _changes_template(self) -> bool:
        return bool(value_at(self._old, self._template) != value_at(self._new, self._template))

    @property
    def _has_disks(self) -> bool:
        return bool(self._owner.claim_templates)

    def _starts(self) -> dict[str, list[Raw]]:
        """Each situation that the fix may be applied in, with the versions that were applied before it."""
        originals, old = self._draft.originals, self._old
        as_it_was = self._verifier.verdicts(Draft(originals))
        is_running = not originals.is_in_manifests(self._edited)
        starts = {}
        if self._changes_template:
            is_short = as_it_was.fails(self._workload, Unschedulable.rule.name)
            starts["the pods that are there" if is_short else "the healthy old pods"] = [] if is_running else [old]
        if as_it_was.fails(self._workload, _ROLLOUT):
            # What is stuck is the manifest's own template, so that an edit of the strategy alone is no rollback.
            starts["a rollout that is already stuck"] = (
                [self._restarted(old)] if is_running else [self._restarted(old), old]
            )
        return starts

    def _finishes(self, history: Sequence[Raw]) -> bool:
        return self._verifier.rolls_out(self._draft, self._workload, history, self._edited)

    def _restarted(self, raw: Raw) -> Raw:
        if self._edited == self._workload and self._owner.template_lender:
            return raw
        restarted: Raw = changed(raw, (*self._template, "metadata", "annotations", "podplan.io/restarted"), "true")
        return restarted

    def _bridge(self) -> str | None:
        for strategy, words in _MAKING_WAY if self._owner.has_replica_sets and not self._owner.rolls_in_steps else ():
            once = changed(self._new, _STRATEGY, strategy)
            if all(self._finishes([*history, once]) for history in self._starts().values()):
                return f"Apply it first with {words}, and put the strategy back once that rollout is done."
        return None

    def _deleting(self) -> str:
        """The manual step that deletes the old pods. Unless disks are left, a checked first deploy follows."""
        owner = self._owner
        if self._has_disks:
            return "Delete any old pod that is Pending. A new one that stays so needs its data moved to a new disk."
        if isinstance(owner, Controller) and not owner.has_replica_sets:
            return f"Apply it, then delete the old pods, which takes them all down: {_delete_pods(owner)}"
        return f"Delete the {owner.kind}, which takes every pod down, and apply it afresh: {_delete(owner)}"

    def _without_a_rollout(self) -> str:
        owner = self._owner
        if isinstance(owner, Controller) and not owner.is_immutable:
            return f"A {owner.kind} keeps its old pods. Apply the edit, then delete them: {_delete_pods(owner)}"
        return f"A {owner.kind} cannot be changed in this way. If it exists, delete it first: {_delete(owner)}"


def step_before_recreate(draft: Draft, target: str) -> str | None:
    """The step without which Helm 4 or Flux cannot change a running Deployment to the Recreate strategy."""
    source, obj = draft.originals.source(target), draft.originals.objects[target]
    old, new = (value_at(raw, _STRATEGY) or {} for raw in (source.raw, draft.raw(target)))
    is_applied_by_a_tool = source.unit and (isinstance(source.unit, Release) or source.unit.declared_by)
    has_defaults = len(old.get("rollingUpdate") or ()) < len(("maxSurge", "maxUnavailable"))
    if not (is_applied_by_a_tool and has_defaults and new.get("type") == "Recreate" != old.get("type")):
        return None
    patch = '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'
    return shlex.join(["kubectl", "patch", "deployment", obj.name, "-n", obj.namespace, "--type", "merge", "-p", patch])


def _delete(obj: Object) -> str:
    return shlex.join(["kubectl", "delete", obj.kind.lower(), obj.name, "-n", obj.namespace, "--cascade=foreground"])


def _delete_pods(owner: Controller) -> str:
    return shlex.join(["kubectl", "delete", "pod", "-n", owner.namespace, "-l", format_selector(owner.selector)])
