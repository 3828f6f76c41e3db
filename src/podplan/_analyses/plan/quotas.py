"""Finds the rollout that hangs because the old pods, which the base's quota let in, use up the change's."""

from dataclasses import replace

from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.plan.changes import latest
from podplan._analyses.plan.comparison import Comparison
from podplan._analyses.plan.inputs import Inputs
from podplan._analyses.simulate.simulate import run_simulation
from podplan._kube.objects.policy import ResourceQuota
from podplan._results import Result


def hangs_on_a_new_quota(comparison: Comparison, inputs: Inputs, seed: int, seconds: float | None) -> list[Result]:
    """`check` knows only one version of a quota, so this plays one run from the base to the change."""
    if inputs.rollout is None or not any(isinstance(one.new, ResourceQuota) for one in comparison.objects):
        return []
    manifests, changed = inputs.result.manifests, {one.id for one in comparison.objects}
    written = latest(manifests)
    applied = replace(manifests, objects=tuple(obj for name, obj in written.items() if name in changed))
    gone = comparison.deleted | {one.id for one in comparison.objects if one.immutable}
    updates = {one.id for one in comparison.workloads if one.has_new_template} - gone
    # An outcome names only the first workload that is stuck, so the updated ones come first.
    old = inputs.base.manifests
    staying = sorted((obj for obj in old.objects if obj.id not in gone), key=lambda obj: obj.id not in updates)
    base = replace(inputs.base, manifests=replace(old, objects=tuple(staying)))
    run = run_simulation(base, ["apply change"], seed=seed, budget_seconds=seconds, read=lambda _: applied)
    workload, _, why = "".join(one.message or "" for one in run.outcomes).partition(": ")
    if workload not in updates or "exceeded quota" not in why:
        return []
    cause, _, said = why.partition(" Kubernetes says: ")
    rule = RolloutDeadlock.rule
    return [
        Result(
            workload=workload,
            rule=rule.name,
            level=rule.level,
            verdict="possible",
            message=f"The rollout hangs if the quota changes first, since the old pods count against it. {cause}",
            scheduler_message=said or None,
            location=manifests.source(written[workload]).location(),
        )
    ]
