"""The scheduler's steps: binding a pod, and preempting others for it."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import combinations, product
from random import Random

from msgspec.structs import replace

from podplan._engine.actors.eviction import status_of
from podplan._engine.actors.provisioner import claim_volumes
from podplan._engine.actors.volume_binder import claims_to_bind
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.pods import LOST, NOMINATED, NOWHERE, PENDING, STARTING, TERMINATING, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._kube.cluster.masks import Mask, members, random_member
from podplan._kube.scheduling.plugins.volume_binding import Bindings
from podplan._kube.scheduling.preemption import Preemption
from podplan._kube.scheduling.scheduler import Scheduler
from podplan._kube.scheduling.victims import TooManyChoices


class Scores(Enum):
    IGNORED = "any feasible node may be chosen"


Slack = int | Scores
"""By how many points a node may trail the best and still be chosen. Zero is the real scheduler."""
Victims = tuple[tuple[PodVariant, Phase], ...]


class _Waiting(Step):
    """A step for the pending, or the nominated, pods of one variant.

    A pod's place is the node that it is pinned to or nominated for, or else NOWHERE.
    """

    def __init__(self, variant: PodVariant, phase: Phase) -> None:
        self.variant = variant
        self.workload: Workload = variant.workload
        self.phase = phase
        self.is_pinned = variant.workload.kind.per_node
        self.symmetric = phase == PENDING

    def places(self, state: State) -> list[int]:
        return list(self.waiting(state))

    def waiting(self, state: State) -> Mapping[int, int]:
        """The number of waiting pods in each place. None waits while a claim that binds at once is still unbound."""
        if claims_to_bind(state, self.variant):
            return {}
        return state.pods(self.workload).groups.get((self.variant, self.phase), {})

    def asked(self, place: int) -> tuple[int | None, int | None]:
        """The pod's pinned and nominated nodes."""
        return place if self.is_pinned else None, place if self.phase == NOMINATED else None


class Bind(_Waiting):
    action = "bind"

    def __init__(self, variant: PodVariant, phase: Phase, slack: Slack) -> None:
        super().__init__(variant, phase)
        self.slack = slack

    def options(self, state: State) -> Sequence[Option]:
        return [
            (node, (None if place == node else place, volumes))
            for place in self.places(state)
            for node in members(self._nodes(state, place))
            for volumes in self._volumes(state, node)
        ]

    def take(self, state: State, option: Option) -> None:
        node, (place, volumes) = option
        state.begin(self.action, self.workload)
        state.move(self.variant, self.phase, STARTING, node if place is None else place, to=node)
        if self.variant.cls.claims:
            claim_volumes(state, self.variant, volumes, node)

    def take_all(self, state: State) -> bool:
        return self.take_some(state, Random(0), state.world.size)

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        cls, bound = self.variant.cls, 0
        waiting = list(self.waiting(state).items())
        rng.shuffle(waiting)
        for place, count in waiting:
            for _ in range(min(count, limit - bound)):
                node = self._draw(state, place, rng)
                if node is None:
                    break
                volumes = rng.choice(self._volumes(state, node)) if cls.claims else ()
                self.take(state, (node, (place, volumes)))
                bound += 1
        return bound > 0

    def _volumes(self, state: State, node: int) -> list[Bindings]:
        """Each way to bind the pod's claims on the node. With `nodeName`, nothing triggers late binding."""
        cls = self.variant.cls
        return state.scheduler().volume_bindings(cls, node) if cls.claims and not self.variant.node_name else [()]

    def _nodes(self, state: State, place: int) -> Mask:
        cls, scheduler = self.variant.cls, state.scheduler()
        if self.variant.node_name:
            node = state.world.cluster.node_index.indices.get(self.variant.node_name)
            runs = node is not None and state.node(node) and not scheduler.kubelet_refusal(cls, node)
            return 1 << node if node is not None and runs else 0
        if isinstance(self.slack, Scores) or self.is_pinned:
            return scheduler.feasible(cls, *self.asked(place))
        return scheduler.candidates(cls, *self.asked(place), self.slack)

    def _draw(self, state: State, place: int, rng: Random) -> int | None:
        if not self.variant.node_name:
            return state.scheduler().pick(self.variant.cls, rng, *self.asked(place))
        return random_member(self._nodes(state, place), rng)


class Preempt(_Waiting):
    """Deletes victims, and nominates the pod for their node. An option with None for victims ends a nomination."""

    action = "preempt"

    def options(self, state: State) -> Sequence[Option]:
        options: list[Option] = []
        for place in self._blocked_places(state):
            try:
                found = _with_current_budgets(state).preemptions(self.variant.cls, *self.asked(place))
            except TooManyChoices as error:
                raise OutOfBudget from error
            options += self._options(state, place, found)
        return options

    def take(self, state: State, option: Option) -> None:
        node, (place, victims) = option
        if victims is None:
            state.begin("unnominate", self.workload)
            _unnominate(state, self.variant, node, 1)
            return
        state.begin(self.action, self.workload)
        if any(variant.workload is not self.workload for variant, _ in victims):
            state.edit(self.workload).has_preempted = True
        for variant, phase in victims:
            state.move(variant, phase, None if phase == LOST else TERMINATING, node)
        for workload in list(state.active):
            for variant, _, other, count in list(state.pods(workload).each((NOMINATED,))):
                if other == node and variant.cls.priority < self.variant.cls.priority:
                    _unnominate(state, variant, node, count)
        state.move(self.variant, self.phase, NOMINATED, place, to=node)

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        for place in self._blocked_places(state):
            found = _with_current_budgets(state).preempt(self.variant.cls, rng, *self.asked(place))
            if options := self._options(state, place, [found] if found else []):
                self.take(state, rng.choice(options))
                return True
        return False

    def _blocked_places(self, state: State) -> Iterator[int]:
        for place in self.places(state):
            if not state.scheduler().feasible(self.variant.cls, *self.asked(place)):
                yield place

    def _options(self, state: State, place: int, found: Sequence[Preemption]) -> list[Option]:
        nominated = self.phase == NOMINATED
        if (
            nominated
            and not found
            and not state.scheduler().keeps_nomination(self.variant.cls, self.asked(place)[0], place)
        ):
            return [(place, (place, None))]
        return [
            (preemption.node, (place, victims))
            for preemption in found
            for victims in _victims(state, preemption)
            if victims or not (nominated and preemption.node == place)
        ]


def may_preempt(state: State, variant: PodVariant) -> bool:
    cls = variant.cls
    return cls.priority > state.world.priorities[0] and cls.spec.preemption_policy != "Never" and not variant.node_name


def _with_current_budgets(state: State) -> Scheduler:
    scheduler = state.scheduler()
    for budget in state.policies.all_budgets():
        state.world.cluster.put(replace(budget, status=status_of(state, budget)))
    return scheduler


def _victims(state: State, preemption: Preemption) -> list[Victims]:
    """Each way to pick the victims among the node's pods. The scheduler names classes, which variants may share."""
    here = [resident for resident in state.residents(preemption.node) if resident[1] != TERMINATING]
    ways = []
    for cls, terminating, count in preemption.victims:
        if terminating:
            continue
        pods = [
            (variant, phase) for variant, phase, alike in here if variant.cls is cls for _ in range(min(alike, count))
        ]
        ways.append(dict.fromkeys(combinations(pods, count)))
    return [tuple(victim for part in parts for victim in part) for parts in product(*ways)]


def _unnominate(state: State, variant: PodVariant, node: int, count: int) -> None:
    state.move(variant, NOMINATED, PENDING, node, count, to=node if variant.workload.kind.per_node else NOWHERE)
