"""A file for each kind of remedy. Each proposes the edits that may help; none is trusted until it is checked."""

from collections.abc import Callable, Iterable, Iterator

from podplan._analyses.fix.edit import Edit
from podplan._analyses.fix.remedies import (
    added_spread,
    counted_nodes,
    descheduler_policy,
    disruption_budget,
    pace,
    per_revision,
    priority,
    replicas,
    rollout_strategy,
    selectors,
    shared_disk,
    shared_spread,
    smaller_request,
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
    shared_spread,
    added_spread,
    disruption_budget,
    pace,
    rollout_strategy,
    replicas,
    shared_disk,
    softer_spread,
    softer_affinity,
    descheduler_policy,
)


def proposals(target: Target) -> Iterator[Edit]:
    edits = (edit for remedy in (_REMEDIES if target.is_editable else ()) for edit in remedy.propose(target))
    return _lasting(target, edits)


def priorities(target: Target) -> Iterator[Edit]:
    """The first of the last resorts."""
    edits = priority.propose(target) if target.is_editable and target.question.hangs else ()
    return (one for one in _lasting(target, edits) if one.is_last_resort)


def smaller_requests(target: Target, may_work: Callable[[Edit], bool]) -> Iterator[Edit]:
    def works(edit: Edit) -> bool:
        return any(may_work(one) for one in _lasting(target, [edit]) if one.is_last_resort)

    edits = smaller_request.propose(target, works) if target.is_editable else ()
    return (one for one in _lasting(target, edits) if one.is_last_resort)


def _lasting(target: Target, edits: Iterable[Edit]) -> Iterator[Edit]:
    if target.draft.expansion is None:
        return iter(edits)
    from podplan._analyses.fix.operated import in_resources

    return in_resources(target, target.draft.expansion, edits)
