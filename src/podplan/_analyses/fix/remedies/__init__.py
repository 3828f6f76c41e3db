"""A file for each kind of remedy. Each proposes the edits that may help; none is trusted until it is checked."""

from collections.abc import Iterator

from podplan._analyses.fix.edit import Edit
from podplan._analyses.fix.remedies import (
    added_spread,
    counted_nodes,
    descheduler_policy,
    disruption_budget,
    pace,
    per_revision,
    replicas,
    rollout_strategy,
    selectors,
    softer_affinity,
    softer_spread,
    topology_key,
)
from podplan._analyses.fix.target import Target

_REMEDIES = (
    selectors,
    topology_key,
    per_revision,
    counted_nodes,
    added_spread,
    disruption_budget,
    pace,
    rollout_strategy,
    replicas,
    softer_spread,
    softer_affinity,
    descheduler_policy,
)


def proposals(target: Target) -> Iterator[Edit]:
    edits = (edit for remedy in (_REMEDIES if target.is_editable else ()) for edit in remedy.propose(target))
    if target.draft.expansion is None:
        return edits
    from podplan._analyses.fix.operated import in_resources

    return in_resources(target, target.draft.expansion, edits)
