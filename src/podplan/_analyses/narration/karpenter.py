"""Why Karpenter buys no node for a pod that waits."""

from collections import defaultdict
from collections.abc import Mapping

from podplan._kube.cluster.masks import union
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.cluster.state import Cluster
from podplan._kube.controllers.karpenter.places import empty_claim, needs, shares_port
from podplan._kube.controllers.karpenter.pools import Pool, admits, tolerates_all
from podplan._kube.controllers.karpenter.provisioning import Outlook, Round, remaining_limits
from podplan._kube.controllers.karpenter.topology import Topology
from podplan._kube.controllers.karpenter.wishes import volume_choices, wishes
from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._kube.objects.selectors import format_requirement
from podplan._wording import listed


def why_none_is_bought(
    cluster: Cluster, outlook: Outlook, cls: PodClass, owners: Mapping[PodClass, str] | None = None
) -> str:
    """`owners` has the names of the DaemonSets, by their pods."""
    if not (wishes(cls) and volume_choices(cluster, cls)):
        return "Karpenter ignores the pod."
    if not Round(cluster, outlook, {cls: 1}, lambda options: options[0]).plan().left_over:
        return "Karpenter adds none, as it expects the pod to fit on a node that is there."
    names: defaultdict[str, list[str]] = defaultdict(list)
    for pool in outlook.market.pools:
        names[_objection(cluster, outlook, cls, pool, owners or {})].append(pool.name)
    clauses = "; ".join(f"in the NodePool {listed(some)}, {why}" for why, some in names.items())
    return f"Karpenter adds none: {clauses or 'it has no NodePool that grows'}."


def _objection(cluster: Cluster, outlook: Outlook, cls: PodClass, pool: Pool, owners: Mapping[PodClass, str]) -> str:
    wish = wishes(cls)[-1]
    claim = empty_claim("", pool, pool.every, outlook.daemons)
    if taints := [taint.key for taint in pool.taints if not tolerates_all(cls, [taint])]:
        return f"the pod does not tolerate the taint {listed(taints)}"
    offerings = pool.every
    if not offerings:
        return "no instance type meets the requirements"
    for requirement in sorted(wish.strict, key=format_requirement):
        if not (offerings := offerings & pool.meeting([requirement])):
            return f"no node has {format_requirement(requirement)}"
    if not (offerings := offerings & pool.holding(needs(cls) + claim.load)):
        names = listed(owners[one] for one in claim.daemons if one in owners)
        beside = " beside the DaemonSets" + f" ({names})" * bool(names)
        return f"no instance type is large enough{beside * bool(claim.daemons)}"
    if not (offerings := offerings & ~union(pool.values(ZONE).get(zone, 0) for zone in outlook.lost_zones)):
        return "the zones that would do are down"
    if not (offerings := offerings & union(map(pool.meeting, volume_choices(cluster, cls)))):
        return "no node can reach the pod's volumes"
    if shares_port(cls, claim.daemons):
        return "a DaemonSet takes the pod's host port"
    for group in Topology(outlook.market, cluster, [cls], outlook.joining).groups(cls, wish):
        key = group.key
        among = (
            ["a new node"] if key == HOSTNAME else [one for one in group.counts if admits(pool.requirements, key, one)]
        )
        sold = [
            one
            for one in group.allowed(wish.strict, among)
            if key == HOSTNAME or pool.values(key).get(one, 0) & offerings
        ]
        if not sold and isinstance(group.rule, Spread) and group.counts:
            emptiest = sorted(one for one, count in group.counts.items() if count == min(group.counts.values()))
            where = listed(emptiest, joiner="or")
            return f"no node can be had in {where}, which Karpenter counts as the emptiest domain of the spread"
        if not sold:
            return f"no new node meets the pod's rule about {key}"
    remaining = remaining_limits(cluster, pool)
    if not offerings & pool.within(remaining):
        spent = [name for name, left in remaining.items() if not offerings & pool.within({name: left})] or remaining
        return f"the limit on {listed(spent)} leaves no room for a node that would do"
    return "no instance type meets all the pod's rules and the pool's requirements at once"
