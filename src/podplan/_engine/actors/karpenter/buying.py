"""Karpenter's steps for pending pods: buying a batch of nodes, which then become ready one by one."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement, islice, product
from random import Random

from msgspec.structs import replace

from podplan._engine.actors.karpenter.rounds import (
    Purchases,
    by_chance,
    every_way,
    fleet_of,
    pending_pods,
    plan_for,
    purchases,
)
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.pods import NOWHERE
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._kube.controllers.karpenter.places import Choose
from podplan._kube.controllers.karpenter.pools import Offering
from podplan._kube.objects.labels import TAINT_NOT_READY
from podplan._kube.objects.node import Taint
from podplan._wording import listed

_NOT_READY = Taint(key=TAINT_NOT_READY, effect="NoSchedule")
_MOST_BATCHES = 5_000


def add_nodes(state: State, offerings: Sequence[Offering], *, ready: bool) -> None:
    fleet, note = fleet_of(state), purchases(state)
    bought, used = {}, set(state.nodes)
    for offering in offerings:
        used.add(index := fleet.free_slot(offering, used))
        bought[index] = offering
    names = (f"{state.world.nodes[index].name} ({bought[index].type})" for index in sorted(bought))
    state.begin("add-node", text=f"Karpenter adds {listed(names)}")
    for index, offering in bought.items():
        node = fleet.node(index, offering)
        if not ready:
            startup = fleet.market.by_name[offering.pool].source.spec.template.spec.startup_taints
            node = replace(node, spec=replace(node.spec, taints=(*node.spec.taints, *startup, _NOT_READY)))
        state.set_node(index, node)
    joining = note.joining if ready else (*note.joining, *bought)
    state.note(Purchases, Purchases({**note.bought, **bought}, joining))


class Buy(Step):
    action = "add-node"
    symmetric = False

    def options(self, state: State) -> Sequence[Option]:
        plans = {frozenset(Counter(one).items()): one for one in every_way(lambda choose: _claims(state, choose))}
        batches: dict[frozenset[tuple[Offering, int]], tuple[Offering, ...]] = {}
        for claims in filter(None, plans.values()):
            launches = [
                list(islice(combinations_with_replacement(cheapest, count), _MOST_BATCHES + 1))
                for cheapest, count in Counter(claims).items()
            ]
            for parts in product(*launches):
                batch = tuple(offering for part in parts for offering in part)
                batches.setdefault(frozenset(Counter(batch).items()), batch)
                if len(batches) > _MOST_BATCHES:
                    raise OutOfBudget
        return [(NOWHERE, batch) for batch in batches.values()]

    def take(self, state: State, option: Option) -> None:
        add_nodes(state, option[1], ready=False)

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        if claims := _claims(state, by_chance(rng)):
            add_nodes(state, [rng.choice(cheapest) for cheapest in claims], ready=False)
        return bool(claims)


def _claims(state: State, choose: Choose) -> list[tuple[Offering, ...]]:
    """For each node of the next batch, the offerings of which it gets one."""
    waiting = pending_pods(state)
    claims = plan_for(state, waiting, choose).claims if waiting else []
    return [claim.pool.cheapest(claim.offerings) for claim in claims]


class Join(Step):
    action = "node-ready"

    def options(self, state: State) -> Sequence[Option]:
        return [(node, None) for node in purchases(state).joining]

    def take(self, state: State, option: Option) -> None:
        index, note = option[0], purchases(state)
        state.begin(self.action, text=f"{state.world.nodes[index].name} becomes ready")
        state.set_node(index, fleet_of(state).node(index, note.bought[index]))
        rest = tuple(node for node in note.joining if node != index)
        state.note(Purchases, Purchases(note.bought, rest, has_begun=bool(rest)))
