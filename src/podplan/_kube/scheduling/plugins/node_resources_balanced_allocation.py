"""NodeResourcesBalancedAllocation: prefers a node whose resources would be used in like proportion."""

from collections.abc import Sequence

from podplan._kube.scheduling.load_scores import Amount, LoadScore, Usage, capped, divisor, scored_demand
from podplan._kube.scheduling.plugin import MAX_SCORE, Plugin
from podplan._kube.versions import Behaviour


class NodeResourcesBalancedAllocation(Plugin):
    def load_score(self) -> LoadScore | None:
        demands = tuple(
            demand
            for resource in self.profile.balanced_resources
            if (demand := scored_demand(resource, self.cls.requests, non_zero=False))
        )
        if self.version.has(Behaviour.BALANCE_SKIPS_BEST_EFFORT) and not any(demand.amount for demand in demands):
            return None
        return LoadScore(_score, self.version.has(Behaviour.BALANCE_SCORES_THE_CHANGE), demands)


def _score(usages: Sequence[Usage], scores_the_change: bool) -> Amount:
    after = _balance([(used + requested, allocatable) for used, requested, allocatable in usages])
    if not scores_the_change:
        return after
    before = _balance([(used, allocatable) for used, _, allocatable in usages])
    return MAX_SCORE // 2 + (MAX_SCORE // 2 + after - before) // 2


def _balance(loads: Sequence[tuple[Amount, Amount]]) -> Amount:
    """100 minus the standard deviation, in percent, of the utilisation of the resources that the node has."""
    shares = [(allocatable > 0, capped(used, allocatable) / divisor(allocatable)) for used, allocatable in loads]
    count: Amount = 0
    total = difference = 0.0
    for present, share in shares:
        difference += share * (1 - 2 * count)
        total += share
        count += present
    # kube-scheduler has a separate formula for two resources, which rounds differently from the general one.
    deviation = (count == 2) * abs(difference / 2)
    if len(shares) > 2:
        mean, squares = total / divisor(count), 0.0
        for present, share in shares:
            squares += present * (share - mean) * (share - mean)
        deviation += (count > 2) * (squares / divisor(count)) ** 0.5
    return (1 - deviation) * MAX_SCORE // 1
