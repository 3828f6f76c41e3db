"""Shows that the scores keep a revision's pods from crowding into a node or a zone.

The place in question is given every advantage: its old pods are gone and its rivals' are still there, and the new
pods elsewhere take up the best of the rivals. If even then the scheduler does not choose it, it never does.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle, islice

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.budget import Budget
from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.colours import Colouring
from podplan._engine.reductions.headroom import free_room, total_load
from podplan._engine.reductions.view import View
from podplan._engine.state.pods import READY, RUNNING
from podplan._engine.state.state import State
from podplan._engine.state.workload import Revision
from podplan._kube.cluster.masks import Mask, mask_of
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.objects.labels import ZONE
from podplan._kube.objects.requests import NON_ZERO_DEFAULTS

_FIT, _BALANCE = "NodeResourcesFit", "NodeResourcesBalancedAllocation"
_BEST_BALANCE = 100
_RIVALS_BALANCE = 10
"""Allowed for what an old pod's going does to the balance of the node that it leaves."""
_WORK_OF_A_DECISION = 10


class Crowding:
    def __init__(self, proofs: ProofContext, revision: Revision) -> None:
        self._proofs, self._context, self._world = proofs, proofs.context, proofs.context.world
        self._workload = revision.workload
        self._variant = self._world.variants.examples(revision)[0]
        self._older = [
            one.cls for one in self._world.variants.of(self._workload) if one.revision.number < revision.number
        ]
        self._applies = self._only_scores_decide()
        if self._applies:
            vacated = proofs.after().freed({self._workload: 0}).state
            self._empty = vacated.scheduler().decide(self._variant.cls)
            self._best_first = sorted(self._empty.totals, key=lambda node: -self._empty.totals[node])
            self._applies = bool(self._best_first)

    def spares_every_node(self) -> bool:
        """Whether the last pod never joins all the others on one node."""
        if not self._applies:
            return False
        view = View(movers=[self._workload], subject=self._workload, ignores_load=True)
        colouring = Colouring(self._world, view, self._context.relations, preemption=False, keys=())
        hosts = {(colouring.group_of[node], colouring.colours[node]): node for node in reversed(self._best_first)}
        return not any(self._may_join(host, alone) for host in hosts.values() for alone in (False, True))

    def spares_every_zone(self, allowed: int, budget: Budget) -> bool:
        """Whether no zone gets more than `allowed` pods. Raises OutOfBudget."""
        # Where old pods count against single nodes, it is not known which of the rivals are the best.
        if not self._applies or any(self._counts_by_node(old) for old in self._older):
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
        context, variant, owner = self._context, self._variant, self._workload.owner
        if (
            context.setup.loaded.scheduler_config
            or self._world.spares
            or variant.node_name
            or context.relations.bearing(variant.cls, variant.cls) & ways.SHARES_STORAGE
            or variant.cls.host_ports
        ):
            return False
        if may_preempt(context.start, variant) or (owner.has_ordinals and self._world.variants.identity_matters):
            return False
        # Affinity that attracts would make the old pods in the place itself an advantage.
        if any(rule.hard for rule in variant.cls.spread) or any(
            term.hard or not term.anti for term in variant.cls.terms
        ):
            return False
        floating = self._proofs.after().floating
        if any(context.relations.between(other, self._workload) for other in floating if other is not self._workload):
            return False
        # Where the old pods are must be known if they count.
        return self._workload not in floating or not any(
            context.relations.bearing(cls, variant.cls) for cls in self._older
        )

    def _counts_by_node(self, old: PodClass) -> bool:
        cls = self._variant.cls
        by_host = any(one.topology_key != ZONE and one.counts(old) for one in self._world.scheduler.spread_of(cls))
        return by_host or bool(self._context.relations.bearing(old, cls) & ways.WEIGHS)

    def _handicap(self, rivals: list[int]) -> int | None:
        """How many points the floating pods can cost the best of these rivals, which come best first.

        They cannot load all alike: of any number of rivals, one gets no more than that fraction of their load.
        None if they might leave no room on it.
        """
        bounds, cls = self._proofs.after(), self._variant.cls
        if not bounds.floating:
            return 0 if bounds.state.scheduler().feasible(cls) & mask_of(rivals) else None
        load = total_load(self._world, bounds.floating, padded=True)
        index, totals = self._world.cluster.node_index, self._empty.totals
        wanted = {name: amount for name, amount in cls.requests.items() if amount} | {"pods": 1}
        free = {name: free_room(bounds.state, name) for name in wanted}
        least, shares, filling = None, 0.0, 0.0
        for count, node in enumerate(rivals, 1):
            shares = max(shares, sum(load[name] / max(1, index.allocatable(name)[node]) for name in NON_ZERO_DEFAULTS))
            filling = max(filling, sum(load[name] / max(1, free[name][node] - wanted[name]) for name in wanted))
            if (left := count - int(filling)) > 0:
                # Half of each share comes off the score for load, and up to half off that for balance.
                points = totals[rivals[0]] - totals[node] + math.ceil(100 * shares / left)
                least = points if least is None else min(least, points)
        return least

    def _may_join(self, host: int, alone_in_zone: bool) -> bool:
        """The host stands for every node like it, so it is credited with the best resource scores that any has."""
        zone = self._world.nodes[host].zone
        state = self._suppose(
            {host: self._workload.replicas - 1},
            lambda node: node == host or (alone_in_zone and self._world.nodes[node].zone == zone),
        )
        scores = state.scheduler().decide(self._variant.cls).scores
        own = sum(scores.get(plugin, {}).get(host, 0) for plugin in (_FIT, _BALANCE))
        best = max(self._empty.scores[_FIT].values()) + _BEST_BALANCE
        elsewhere = [node for node in self._best_first if self._world.nodes[node].zone != zone]
        handicap = self._handicap(elsewhere or [node for node in self._best_first if node != host])
        return (
            not scores or handicap is None or bool(self._candidates(state, max(0, best - own) + handicap) >> host & 1)
        )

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
        state = self._suppose(placed, lambda node: self._world.nodes[node].zone == self._world.nodes[favoured[0]].zone)
        are_stacked = any(
            1 < len(nodes) < count + (nodes is favoured) for nodes, count in zip(ranked, counts, strict=True)
        )
        if are_stacked or not state.scheduler().feasible(self._variant.cls) & zone:
            return True  # With so few nodes, it matters which are taken.
        if len(ranked) == 1:
            return True
        emptiest = min(pair for pair in zip(counts, ranked, strict=True) if pair[1] is not favoured)
        handicap = self._handicap(emptiest[1][emptiest[0] :] or emptiest[1][-1:])
        return handicap is None or bool(self._candidates(state, handicap) & zone)

    def _suppose(self, new_pods: Mapping[int, int], is_vacated: Callable[[int], bool]) -> State:
        start = self._proofs.after().state
        state = start.copy()
        state.begin("suppose")
        for old, phase, node, count in list(start.pods(self._workload).each(RUNNING)):
            if is_vacated(node):
                state.move(old, phase, None, node, count)
        for node, count in new_pods.items():
            state.move(self._variant, None, READY, node, count)
        return state

    def _candidates(self, state: State, slack: int) -> Mask:
        return state.scheduler().candidates(self._variant.cls, slack=slack + _RIVALS_BALANCE)
