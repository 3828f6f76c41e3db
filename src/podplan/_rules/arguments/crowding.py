"""Shows that in a large cluster the scores keep a rollout's last pod off the node that has all the others.

That node is given every advantage: the best resource scores that any node could have, and the old pods wherever they
count against its rivals.
"""

from podplan._cluster.masks import members
from podplan._objects.workloads import StatefulSet
from podplan._rules.arguments.scene import Scenes
from podplan._simulation.colours import Colouring
from podplan._simulation.pods import READY, RUNNING
from podplan._simulation.state import State
from podplan._simulation.steps.placing import may_preempt
from podplan._simulation.view import View
from podplan._simulation.workloads import PodKind, Revision

_FIT, _BALANCE = "NodeResourcesFit", "NodeResourcesBalancedAllocation"
_BEST_BALANCE = 100
_RIVALS_BALANCE = 10
"""Allowed for what an old pod's going does to the balance of the node that it leaves."""
_NODES_FOR_EACH_POD = 3


def scores_keep_apart(scenes: Scenes, revision: Revision) -> bool:
    inquiry, workload = scenes.inquiry, revision.workload
    start, world = inquiry.start, inquiry.world
    kind = world.kinds.examples(revision)[0]
    owner = workload.owner
    if inquiry.setup.loaded.scheduler_config or kind.node_name or may_preempt(start, kind):
        return False
    if isinstance(owner, StatefulSet) and (owner.spec.volume_claim_templates or world.kinds.identity_matters):
        return False
    # With hard rules in play, the old pods could leave the last pod no other node.
    if any(rule.hard for rule in (*kind.cls.spread, *kind.cls.terms)) or kind.cls.claims:
        return False
    floating = scenes.after().floating
    if any(inquiry.relations.between(other, workload) for other in floating):
        return False
    crowded = start.scheduler().feasible(kind.cls).bit_count() < _NODES_FOR_EACH_POD * (1 + sum(floating.values()))
    vacated = scenes.after().freed({workload: 0}).state
    decision = vacated.scheduler().decide(kind.cls)
    if crowded or not decision.scores:
        return False
    best = max(decision.scores[_FIT].values()) + _BEST_BALANCE
    view = View(movers=[workload], subject=workload, slack=1, roomy=True, ignores_load=True)
    colouring = Colouring(world, view, inquiry.relations, preemption=False, keys=())
    hosts = {}
    for node in sorted(members(decision.feasible), key=decision.totals.__getitem__):
        hosts[colouring.group_of[node], colouring.colours[node]] = node
    return not any(
        _may_join(_with_the_others(start, kind, host, keep_zone_mates=keep), kind, host, best)
        for host in hosts.values()
        for keep in (False, True)
    )


def _with_the_others(start: State, kind: PodKind, host: int, *, keep_zone_mates: bool) -> State:
    state, nodes = start.copy(), start.world.nodes
    state.begin("suppose")
    for old, phase, node, count in list(start.pods(kind.workload).each(RUNNING)):
        if node == host or (nodes[node].zone == nodes[host].zone and not keep_zone_mates):
            state.move(old, phase, None, node, count)
    state.move(kind, None, READY, host, kind.workload.replicas - 1)
    return state


def _may_join(state: State, kind: PodKind, host: int, best: int) -> bool:
    scheduler = state.scheduler()
    scores = scheduler.decide(kind.cls).scores
    own = sum(scores.get(plugin, {}).get(host, 0) for plugin in (_FIT, _BALANCE))
    if not scores:
        return True
    return bool(scheduler.candidates(kind.cls, slack=max(0, best - own) + _RIVALS_BALANCE) >> host & 1)
