"""A selector that misses the workload's own pods, or takes in another's."""

from collections.abc import Iterator

from podplan._fixes.edit import Edit, Loss
from podplan._fixes.subject import OUTAGE_RULES, Subject, domain_of
from podplan._objects.pod import PodAffinityTerm, TopologySpreadConstraint


def propose(subject: Subject) -> Iterator[Edit]:
    rules: dict[tuple[str | int, ...], TopologySpreadConstraint | PodAffinityTerm]
    rules = {**subject.spreads, **subject.repulsions}
    for path, rule in rules.items():
        is_term = isinstance(rule, PodAffinityTerm)
        if isinstance(rule, PodAffinityTerm) and (rule.namespaces or rule.namespace_selector):
            continue
        name = f"the {'anti-affinity' if is_term else 'spread'} over {domain_of(rule.topology_key)}s"
        others = list(subject.neighbours(rule.label_selector))
        if subject.selects_itself(rule.label_selector):
            telling = (key for key, value in subject.labels.items() if all(one.get(key) != value for one in others))
            if others and (key := next(telling, None)):
                yield subject.edit(
                    f"Add {key}: {subject.labels[key]} to the selector of {name}, to leave other workloads out.",
                    # Keeping away from another workload may be just what was meant.
                    Loss.STRICTNESS if is_term else Loss.A_DETAIL,
                    {(*path, "labelSelector", "matchLabels", key): subject.labels[key]},
                    "The rule no longer takes the other workloads' pods into account.",
                )
        elif not others and subject.rule in OUTAGE_RULES and (own := subject.own_selector):
            summary = f"Correct the selector of {name}, which selects no pod, to select the workload's own."
            # A term that selects nothing here may be about pods that are not in the input.
            yield subject.edit(summary, Loss.STRICTNESS if is_term else Loss.NOTHING, {(*path, "labelSelector"): own})
