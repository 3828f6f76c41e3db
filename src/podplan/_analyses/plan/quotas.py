"""Finds the rollout that hangs because the old pods, which the base's quota let in, use up the change's."""

from dataclasses import replace

from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.plan.changes import latest
from podplan._analyses.plan.comparison import Comparison
from podplan._analyses.plan.inputs import Inputs
from podplan._analyses.simulate.simulate import run_simulation
from podplan._kube.objects.policy import ResourceQuota
from podplan._results import Result


def hangs_on_a_new_quota(comparison: Comparison, inputs: Inputs, seed: int) -> list[Result]:
    """`check` knows only one version of a quota, so this plays one run from the base to the change."""
    if inputs.rollout is None or not any(isinstance(one.new, ResourceQuota) for one in comparison.objects):
        return []
    manifests, changed = inputs.result.manifests, {one.id: one for one in comparison.objects}
    written = latest(manifests)
    applied = replace(manifests, objects=tuple(obj for name, obj in written.items() if name in changed))
    # What the change deletes uses no quota afterwards.
    staying = tuple(obj for obj in inputs.base.manifests.objects if obj.id not in comparison.deleted)
    base = replace(inputs.base, manifests=replace(inputs.base.manifests, objects=staying))
    (outcome,) = run_simulation(base, ["apply change"], seed=seed, read=lambda _: applied).outcomes
    workload, _, why = (outcome.message or "").partition(": ")
    if (
        workload not in changed
        or not changed[workload].has_new_template
        or "exceeded quota" not in f"{why} {outcome.pending}"
    ):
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
