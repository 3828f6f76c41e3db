"""Corrects a selector that misses the workload's own pods, or takes in another's."""

from collections.abc import Iterator

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target, domain_of
from podplan._kube.objects.pod import PodAffinityTerm, TopologySpreadConstraint


def propose(target: Target) -> Iterator[Edit]:
    rules: dict[tuple[str | int, ...], TopologySpreadConstraint | PodAffinityTerm]
    rules = {**target.spreads, **target.repulsions}
    for path, rule in rules.items():
        is_term = isinstance(rule, PodAffinityTerm)
        if isinstance(rule, PodAffinityTerm) and (rule.namespaces or rule.namespace_selector):
            continue
        name = f"the {'anti-affinity' if is_term else 'spread'} over {domain_of(rule.topology_key)}s"
        others = list(target.neighbours(rule.label_selector))
        if target.selects_itself(rule.label_selector):
            telling = (key for key, value in target.labels.items() if all(one.get(key) != value for one in others))
            # A skew that several workloads share is not mended by no longer measuring it.
            if others and not target.question.about_skew and (key := next(telling, None)):
                yield target.edit(
                    f"Add {key}: {target.labels[key]} to the selector of {name}, to leave other workloads out.",
                    # Keeping away from another workload may be just what was meant.
                    Loss.STRICTNESS if is_term else Loss.A_DETAIL,
                    {(*path, "labelSelector", "matchLabels", key): target.labels[key]},
                    "The rule no longer takes the other workloads' pods into account.",
                )
        elif not others and target.question.about_crowding and (own := target.own_selector):
            summary = f"Correct the selector of {name}, which selects no pod, to select the workload's own."
            # A term that selects nothing here may be about pods that are not in the input.
            yield target.edit(summary, Loss.STRICTNESS if is_term else Loss.NOTHING, {(*path, "labelSelector"): own})
