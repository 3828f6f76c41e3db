"""`matchLabelKeys`, so that a rule counts only the pods of its own revision."""

from collections.abc import Iterator, Mapping
from typing import Any

from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target, spread_named
from podplan._kube.objects.labels import POD_TEMPLATE_HASH
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.pod import PodAffinityTerm, TopologySpreadConstraint
from podplan._kube.versions import Behaviour


def propose(target: Target) -> Iterator[Edit]:
    if not target.owner.has_replica_sets:
        return
    add = f"Add matchLabelKeys: [{target.owner.hash_label}] to"
    if issubclass(target.question, RolloutQuestion):
        for spreads in (target.hard_spreads, target.spreads):
            if lacking := {path: one for path, one in spreads.items() if _counts_old_pods(target, one)}:
                summary = f"{add} {spread_named(lacking)}, so that each revision is spread on its own."
                cost = "During a rollout, old and new pods together can be uneven."
                yield target.edit(summary, Loss.NOTHING, _changes(target, lacking), cost)
    if target.question is RolloutDeadlock and target.version.has(Behaviour.AFFINITY_MATCH_LABEL_KEYS):
        terms = {path: term for path, term in target.repulsions.items() if _counts_old_pods(target, term)}
        summary = f"{add} the anti-affinity, so that a pod repels only its own revision."
        yield target.edit(
            summary, Loss.A_DETAIL, _changes(target, terms), "During a rollout, a new pod can run beside an old one."
        )


def _counts_old_pods(target: Target, rule: TopologySpreadConstraint | PodAffinityTerm) -> bool:
    """Whether the rule counts the workload's old pods and no other workload's, which the key would drop too."""
    return (
        target.owner.hash_label not in rule.match_label_keys
        and target.selects_itself(rule.label_selector)
        and not any(target.neighbours(rule.label_selector))
    )


def _changes(
    target: Target, rules: Mapping[FieldPath, TopologySpreadConstraint | PodAffinityTerm]
) -> dict[FieldPath, Any]:
    """The key is appended, or takes the place of a Deployment's, which does nothing for another kind."""
    return {
        (
            *path,
            "matchLabelKeys",
            (*rule.match_label_keys, POD_TEMPLATE_HASH).index(POD_TEMPLATE_HASH),
        ): target.owner.hash_label
        for path, rule in rules.items()
    }
