"""The disruption budget of a family of sets, beside the budgets that the input has."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podplan._kube.controllers.disruption import counts_by_scale
from podplan._kube.objects.meta import LabelSelector
from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import StatefulSet
from podplan._sources.manifests.encoding import plain
from podplan._sources.operators.running import Existing
from podplan._sources.operators.sets import PodSet
from podplan._sources.operators.traced import Derived, Traced

Member = tuple[PodSet, StatefulSet]


class Guard(NamedTuple):
    """What guards a family's pods against eviction."""

    made: Derived | None = None
    replaced: tuple[PodDisruptionBudget, ...] = ()
    """The real budgets that no longer count."""
    premises: tuple[str, ...] = ()


def budget_of(members: Sequence[Member], unknown: int = 0) -> Derived | None:
    """The budget that the entry asks for, if the family has so many `unknown` pods besides. Raises InputError."""
    first = members[0][0]
    count: Counter[str] = Counter(all=unknown)
    for _, one in members:
        marks = {key: value for key, value in one.template.metadata.labels.items() if value in ("true", "false")}
        count.update({"all": one.replicas or 0, **{key: one.replicas or 0 for key in marks if marks[key] == "true"}})
    replicas = first.scope.fill(first.entry.replicas).link()
    scope = first.scope.having(count=Traced(dict(count)).or_from(replicas, is_copy=False))
    budget = first.entry.budget
    if budget is None or not count["all"] or not scope.holds(budget.when):
        return None
    spec = scope.fill(budget.spec)
    if first.entry.switchover and len(members) == 1 and isinstance(spec.value, dict):
        # Running pods may have other labels than the entry's, as under another version of the operator.
        spec = spec._replace(value={**spec.value, "selector": plain(members[0][1].selector)})
    return None if spec.value is None else first.made("policy/v1", "PodDisruptionBudget", scope.text(budget.name), spec)


def guard_of(
    wanted: Sequence[Member],
    stored: Sequence[Member],
    existing: Existing,
    *,
    runs: bool,
    is_whole: bool,
) -> Guard:
    """`stored` is the family as the cluster has it, if that is known. `is_whole` says that the input lacks nothing."""
    first, switchover = wanted[0][0], wanted[0][0].entry.switchover
    nearby = existing.budgets[first.resource.namespace].values()
    made, before = budget_of(wanted), budget_of(stored) if stored else None
    names = {one.raw["metadata"]["name"] for one in (made, before) if one}
    if switchover and runs:
        # Where the operator makes no budget of such a name, the user may.
        by_role = {one.name for one in nearby if not _keys_of(one).isdisjoint(switchover.role_labels)}
        names |= by_role.intersection(map(first.scope.text, switchover.replaces))
    real = tuple(one for one in nearby if one.name in names)
    # A manifest may hold only some of the sets that run.
    if real and not switchover:
        unknown = existing.pods_under(real[0], besides={one.owner_id for one, _ in wanted})
        made, before = budget_of(wanted, unknown), budget_of(stored, unknown) if stored else None
    others = [
        budget
        for budget in nearby
        if budget.name not in names
        and any(matches(budget.spec.selector, one.template.metadata.labels) for _, one in wanted)
    ]
    premises = tuple(_premises(wanted, [one for one in nearby if one.name not in names], others))
    # The operator's own settings may switch its budget off, or make others in its place.
    is_off = runs and not real and ((before and is_whole) or any(one.metadata.controller for one in others))
    if is_off or (switchover and real and all(one.spec.min_available == 0 for one in real)):
        return Guard(premises=premises)
    is_unchanged = (made and before and made.raw == before.raw) or first.holders[-1].is_inferred
    if real and not switchover and is_unchanged:
        return Guard(premises=premises)
    if switchover and made and others and made.raw["spec"].get("minAvailable") == 1 < (wanted[0][1].replicas or 0):
        # Only the primary is under both budgets, and it is a replica by the time that it is evicted.
        moved = f"A replica of {first.name} runs on another node, and can take over from a primary that is drained."
        return Guard(None, real, (*premises, moved))
    # Where the entry's budget is the real one, the manifest's takes its place by its name.
    return Guard(made, real if switchover or not made else (), premises)


def _premises(
    members: Sequence[Member], nearby: Sequence[PodDisruptionBudget], selecting: Sequence[PodDisruptionBudget]
) -> Iterator[str]:
    first, labels = members[0][0], members[0][1].template.metadata.labels
    entry = first.entry
    for budget in selecting if not entry.scales else ():
        if counts_by_scale(budget):
            yield f"The {entry.pod_owner} {first.name} has a scale subresource, which the budget {budget.name} needs."
    roles = entry.switchover.role_labels if entry.switchover else ()
    for budget in nearby:
        required = budget.spec.selector.match_labels if budget.spec.selector else {}
        fits = all(key in roles or labels.get(key) == value for key, value in required.items())
        if fits and not _keys_of(budget).isdisjoint(roles):
            yield f"The PodDisruptionBudget {budget.name}, which selects by role, lets the pods of {first.name} go."


def _keys_of(budget: PodDisruptionBudget) -> set[str]:
    selector = budget.spec.selector or LabelSelector()
    return {*selector.match_labels, *(one.key for one in selector.match_expressions)}
