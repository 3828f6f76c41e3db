"""The taint eviction controller, which deletes the pods whose toleration of a NoExecute taint runs out."""

from collections.abc import Iterable, Iterator

from podplan._engine.actors.actor import Actor, Effect, Scope, Victim
from podplan._engine.state.pods import RUNNING, TERMINATING
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.world import World
from podplan._kube.controllers.node_lifecycle import seconds_until_eviction


class TaintEvictor(Actor):
    loop = "Pods are placed on {node}, evicted by its NoExecute taint, and placed there again, for ever."
    loop_field = ("tolerations",), "lets the pod in, but only for a while"

    def effects(self, world: World) -> Effect:
        return Effect.EVICTS_BY_TAINT if world.evicting_nodes else Effect.NONE

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        return [Expire(victims)] if (victims := list(self.victims(state, scope))) else ()

    def victims(self, state: State, scope: Scope) -> Iterator[Victim]:
        nodes = {
            index: node
            for index in (*state.world.evicting_nodes, *state.nodes)
            if (node := state.node(index)) and any(taint.effect == "NoExecute" for taint in node.spec.taints)
        }
        if not nodes:
            return
        for workload in dict.fromkeys((*state.world.base, *state.changed)) if scope is None else scope:
            for variant, phase, index, count in state.pods(workload).each(RUNNING):
                if index in nodes and seconds_until_eviction(variant.cls.spec, nodes[index]) is not None:
                    yield variant, phase, index, count


class Expire(Step):
    action = "expire"
    may_loop = True

    def __init__(self, victims: list[Victim]) -> None:
        self.victims = victims

    def take(self, state: State, option: Option) -> None:
        state.begin(self.action)
        for variant, phase, node, count in self.victims:
            state.move(variant, phase, TERMINATING, node, count)
