"""Shows that the scores keep a running workload's next rollout from crowding into a node or a zone.

The place in question is given every advantage: its old pods are gone and its rivals' are still there, and the new
pods elsewhere take up the best of the rivals. If even then the scheduler does not choose it, it never does.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle, islice

from podplan._cluster.masks import Mask, mask_of
from podplan._objects.workloads import StatefulSet
from podplan._rules.arguments.scene import Scenes
from podplan._search.budget import Budget
from podplan._simulation.colours import Colouring
from podplan._simulation.pods import READY, RUNNING
from podplan._simulation.state import State
from podplan._simulation.steps.placing import may_preempt
from podplan._simulation.view import View
from podplan._simulation.workloads import Revision

_FIT, _BALANCE = "NodeResourcesFit", "NodeResourcesBalancedAllocation"
_BEST_BALANCE = 100
_RIVALS_BALANCE = 10
"""Allowed for what an old pod's going does to the balance of the node that it leaves."""
_WORK_OF_A_DECISION = 10


class Crowding:
    def __init__(self, scenes: Scenes, revision: Revision) -> None:
        self._scenes, self._inquiry, self._world = scenes, scenes.inquiry, scenes.inquiry.world
        self._workload = revision.workload
        self._kind = self._world.kinds.examples(revision)[0]
        self._applies = self._only_scores_decide()
        if self._applies:
            vacated = scenes.after().freed({self._workload: 0}).state
            self._empty = vacated.scheduler().decide(self._kind.cls)
            self._best_first = sorted(self._empty.totals, key=lambda node: -self._empty.totals[node])

    def spares_every_node(self) -> bool:
        """Whether the last pod never joins all the others on one node."""
        if not self._applies:
            return False
        view = View(movers=[self._workload], subject=self._workload, ignores_load=True)
        colouring = Colouring(self._world, view, self._inquiry.relations, preemption=False, keys=())
        hosts = {(colouring.group_of[node], colouring.colours[node]): node for node in reversed(self._best_first)}
        return not any(self._may_join(host, alone) for host in hosts.values() for alone in (False, True))

    def spares_every_zone(self, allowed: int, budget: Budget) -> bool:
        """Whether no zone gets more than `allowed` pods. Raises OutOfBudget."""
        if not self._applies:
            return False
        zones: defaultdict[str | None, list[int]] = defaultdict(list)
        for node in self._best_first:
            zones[self._world.nodes[node].zone].append(node)
        ranked = list(zones.values())
        reached = {(0,) * len(ranked)}
        for _ in range(self._workload.replicas):
            reached = {after for counts in reached for after in self._next_counts(ranked, counts, budget)}
            if max(map(max, reached)) > allowed:
                return False
        return True

    def _only_scores_decide(self) -> bool:
        inquiry, kind, owner = self._inquiry, self._kind, self._workload.owner
        if inquiry.setup.loaded.scheduler_config or kind.node_name or kind.cls.claims or kind.cls.host_ports:
            return False
        if may_preempt(inquiry.start, kind) or (isinstance(owner, StatefulSet) and self._world.kinds.identity_matters):
            return False
        # Affinity that attracts would make the old pods in the place itself an advantage.
        if any(rule.hard for rule in kind.cls.spread) or any(term.hard or not term.anti for term in kind.cls.terms):
            return False
        floating = self._scenes.after().floating
        if any(inquiry.relations.between(other, self._workload) for other in floating):
            return False
        return inquiry.start.scheduler().feasible(kind.cls).bit_count() >= 3 * (1 + sum(floating.values()))

    def _may_join(self, host: int, alone_in_zone: bool) -> bool:
        """The host stands for every node like it, so it is credited with the best resource scores that any has."""
        zone = self._world.nodes[host].zone
        state = self._suppose(
            {host: self._workload.replicas - 1},
            lambda node: node == host or (alone_in_zone and self._world.nodes[node].zone == zone),
        )
        scores = state.scheduler().decide(self._kind.cls).scores
        own = sum(scores.get(plugin, {}).get(host, 0) for plugin in (_FIT, _BALANCE))
        best = max(self._empty.scores[_FIT].values()) + _BEST_BALANCE
        return not scores or bool(self._candidates(state, max(0, best - own)) >> host & 1)

    def _next_counts(
        self, ranked: list[list[int]], counts: tuple[int, ...], budget: Budget
    ) -> Iterator[tuple[int, ...]]:
        for favoured, nodes in enumerate(ranked):
            budget.spend(_WORK_OF_A_DECISION)
            if self._may_enter(ranked, counts, nodes):
                yield (*counts[:favoured], counts[favoured] + 1, *counts[favoured + 1 :])

    def _may_enter(self, ranked: list[list[int]], counts: tuple[int, ...], favoured: list[int]) -> bool:
        placed: defaultdict[int, int] = defaultdict(int)
        for nodes, count in zip(ranked, counts, strict=True):
            for node in islice(cycle(nodes[::-1] if nodes is favoured else nodes), count):
                placed[node] += 1
        zone = mask_of(favoured)
        state = self._suppose(placed, lambda node: bool(zone >> node & 1))
        if len(placed) < sum(counts) or not state.scheduler().feasible(self._kind.cls) & zone:
            return True  # With so few nodes, it matters which are taken.
        return bool(self._candidates(state, 0) & zone)

    def _suppose(self, new_pods: Mapping[int, int], is_vacated: Callable[[int], bool]) -> State:
        start = self._inquiry.start
        state = start.copy()
        state.begin("suppose")
        for old, phase, node, count in list(start.pods(self._workload).each(RUNNING)):
            if is_vacated(node):
                state.move(old, phase, None, node, count)
        for node, count in new_pods.items():
            state.move(self._kind, None, READY, node, count)
        return state

    def _candidates(self, state: State, slack: int) -> Mask:
        return state.scheduler().candidates(self._kind.cls, slack=slack + _RIVALS_BALANCE)
