"""That every node is closed to a pod, as an integer program which each real state of that kind satisfies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podplan._analyses.check.proofs.alike import Effect, Key, Likeness, Member, group_alike
from podplan._analyses.check.proofs.filters import has_usual_filters
from podplan._analyses.check.proofs.layout import Layout
from podplan._analyses.check.proofs.program import Program
from podplan._analyses.check.proofs.room import Floaters, Room
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.headroom import free_room
from podplan._engine.state.pods import BOUND, NO_PODS
from podplan._engine.workloads.daemon_set import daemon_nodes
from podplan._kube.cluster.masks import Mask, mask_of, members
from podplan._kube.cluster.pod_class import Spread

_MOST_COUNTS = 2500


class Count(NamedTuple):
    """What a variable stands for: a group's pods with one effect on one node."""

    group: list[Member]
    effect: Effect
    node: int


class ShutOut:
    def __init__(self, start: Layout, room: Room, floaters: list[Floaters]) -> None:
        self._start, self._room, self._floaters, self._world = start, room, floaters, start.state.world
        self._is_per_node = start.subject.workload.kind.per_node
        self._wanted = mask_of(daemon_nodes(start.state, start.subject)[0]) if self._is_per_node else None
        self._targets = room.nodes & start.within & (-1 if self._wanted is None else self._wanted)
        # A pod that has preempted holds its place beside victims that are still there.
        variants = (variant for one in floaters for variant in self._world.variants.of(one.workload))
        self._may_overlap = not start.at_rest and any(may_preempt(start.state, variant) for variant in variants)
        self._groups = group_alike(start, room, floaters, keep_apart=not self._may_overlap)
        self._present = self._world.cluster.node_index.present
        self._on_node: defaultdict[int, dict[int, Effect]] = defaultdict(dict)
        self._siblings: dict[int, int] = {}
        self._closed: dict[int, int] = {}
        self.counts: dict[int, Count] = {}

    def is_a_proof(self) -> bool:
        """Whether the program covers every way in which the pod can be shut out."""
        subject, cluster = self._start.subject, self._world.cluster
        wanted = [term for term in subject.cls.terms if term.hard and not term.anti]
        bearings = (self._room.bearing(cls) for one in self._floaters for cls in one.classes)
        # The program has a DaemonSet's other pods only on the subject's node.
        repels_itself = any(one.wide_keys for one in self._floaters if one.workload is subject.workload)
        return has_usual_filters(self._world) and not (
            subject.node_name
            or not self._start.is_empty()
            or any(cluster.selects(term, subject.cls) or may_preempt(self._start.state, subject) for term in wanted)
            or any(bearing & (ways.ATTRACTS | ways.SHARES_STORAGE) for bearing in bearings)
            or (self._is_per_node and (self._room.hard_spread or repels_itself or self._wanted != self._targets))
        )

    def program(self) -> Program | None:
        """None if it would be too large, or the pod has the scheduler's default constraints."""
        size = sum(self._nodes(likeness, one).bit_count() for likeness in self._groups for one in likeness.effects)
        if size > _MOST_COUNTS or any(not spread.path for spread in self._room.hard_spread):
            return None
        program = Program()
        free = self._free_room()
        for likeness, group in self._groups.items():
            self._add_group(program, likeness, group, free)
        for node in self._on_node:
            for name, amounts in free.items():
                program.at_most(self._load(node, name), amounts[node])
        skewed = [self._skewed_domains(program, spread) for spread in self._room.hard_spread]
        for node in members(self._targets):
            reasons = [flag for flags in skewed for domain, flag in flags.items() if domain >> node & 1]
            reasons += self._closers(node)
            for name, spare in self._room.spare.items():
                if self._most_load(node, name, free) > spare[node]:
                    reasons.append(program.flag(self._load(node, name), int(spare[node]) + 1))
            if self._is_per_node:
                self._closed[node] = program.flag(dict.fromkeys(reasons, 1), 1)
            else:
                program.at_least(dict.fromkeys(reasons, 1), 1)
        if self._is_per_node:
            program.at_least(dict.fromkeys(self._closed.values(), 1), 1)
        return program

    def narrow(self, program: Program, values: Sequence[int]) -> bool:
        """Adds what only a witness must meet, and says whether the solution breaks it. The program is then no proof.

        A witness has enough siblings, and no pod on a node that it cannot be placed on.
        """
        known = len(program.rows)
        if self._siblings:
            program.at_least(self._siblings, self._start.siblings[0])
        stranded = (
            variable
            for variable, count in self.counts.items()
            if not self._start.bounds.reach(count.group[0].workload) >> count.node & 1
        )
        program.at_most(dict.fromkeys(stranded, 1), 0)
        return any(
            sum(factor * values[variable] for variable, factor in terms.items()) < least
            for terms, least in program.rows[known:]
        )

    def pinned_node(self, values: Sequence[int]) -> int | None:
        """For a per-node subject, the node that the solution closes."""
        return next((node for node, flag in self._closed.items() if values[flag]), None)

    def _nodes(self, likeness: Likeness, effect: Effect) -> Mask:
        """Where such a pod can be and can matter."""
        nodes = self._present if effect.counted_by or likeness.is_own else self._targets
        for key in filter(None, effect.closes):
            nodes |= self._room.domains(key).span(self._targets)[0]
        return nodes & likeness.reach & self._present

    def _free_room(self) -> dict[str, list[int]]:
        """By resource, the most that the floaters can take of each node. Running pods may have more than there is."""
        effects = (effect for likeness in self._groups for effect in likeness.effects)
        names = () if self._may_overlap else sorted({name for effect in effects for name, _ in effect.requests})
        running: Counter[tuple[str, int]] = Counter()
        for one in self._floaters:
            for variant, _, node, count in self._world.base.get(one.workload, NO_PODS).each(BOUND):
                for name, amount in {**variant.cls.requests, "pods": 1}.items():
                    running[name, node] += amount * count
        return {
            name: [max(int(free), running[name, node]) for node, free in enumerate(free_room(self._start.state, name))]
            for name in names
        }

    def _add_group(self, program: Program, likeness: Likeness, group: list[Member], free: dict[str, list[int]]) -> None:
        pods = sum(member.pods for member in group)
        nodes: dict[int, int] = {}
        for effect in likeness.effects:
            for node in members(self._nodes(likeness, effect)):
                if most := min([pods, *(free[name][node] // amount for name, amount in effect.requests if free)]):
                    variable = program.variable(most)
                    self.counts[variable] = Count(group, effect, node)
                    self._on_node[node][variable], nodes[variable] = effect, node
        limits: list[tuple[Key, int]] = [(key, sum(one.caps[key] for one in group)) for key in likeness.capped]
        if likeness.is_per_node:
            limits.append((None, pods))
        else:
            program.at_most(dict.fromkeys(nodes, 1), pods)
            self._siblings |= dict.fromkeys(nodes if likeness.is_own else (), 1)
        for key, most in limits:
            by_domain: defaultdict[Mask, dict[int, int]] = defaultdict(dict)
            for variable, node in nodes.items():
                if domain := self._around(key, node):
                    by_domain[domain][variable] = 1
            for terms in by_domain.values():
                program.at_most(terms, most)

    def _around(self, key: Key, node: int) -> Mask:
        return 1 << node if key is None else self._room.domains(key).around(node)

    def _load(self, node: int, resource: str) -> dict[int, int]:
        return {variable: dict(effect.requests).get(resource, 0) for variable, effect in self._on_node[node].items()}

    def _most_load(self, node: int, resource: str, free: dict[str, list[int]]) -> float:
        """Another resource may run out first. Without this bound, the solver would try that on every node."""
        users = [one for effect in self._on_node[node].values() if resource in (one := dict(effect.requests))]
        limits = (
            max((amounts[node] * one[resource] // one[name] for one in users), default=0)
            for name, amounts in free.items()
            if all(name in one for one in users)
        )
        return min(limits, default=float("inf"))

    def _closers(self, node: int) -> Iterator[int]:
        """The pods that close the node by anti-affinity or a host port."""
        keys = {key for likeness in self._groups for effect in likeness.effects for key in effect.closes}
        for key in sorted(keys, key=str):
            for other in members(self._around(key, node)):
                yield from (variable for variable, effect in self._on_node[other].items() if key in effect.closes)

    def _skewed_domains(self, program: Program, spread: Spread) -> dict[Mask, int]:
        """For each domain, a flag that the constraint keeps the pod out of it."""
        fixed = self._room.fixed_counts(spread)
        counted = self._start.state.scheduler().counted_nodes(self._room.cls, spread)
        added = {
            domain: {
                variable: 1
                for node in members(domain & counted)
                for variable, effect in self._on_node[node].items()
                if spread in effect.counted_by
            }
            for domain in fixed
        }
        pods = sum(
            member.pods * (counted.bit_count() if likeness.is_per_node else 1)
            for likeness, group in self._groups.items()
            if any(spread in effect.counted_by for effect in likeness.effects)
            for member in group
        )
        # A domain of nodes that an autoscaler may add can be the emptiest, but does not help to reach minDomains.
        certain = sum(bool(domain & counted & ~mask_of(self._world.uncertain_nodes)) for domain in fixed)
        has_minimum = certain >= (spread.source.min_domains or 1)
        minimum = program.variable((sum(fixed.values()) + pods) // len(fixed) if has_minimum else 0)
        if has_minimum:
            emptiest = (program.flag({minimum: 1} | dict.fromkeys(added[one], -1), fixed[one]) for one in fixed)
            program.at_least(dict.fromkeys(emptiest, 1), 1)
        too_many = spread.max_skew + 1 - spread.selects(self._room.cls)
        flags = {domain: program.flag({**added[domain], minimum: -1}, too_many - fixed[domain]) for domain in fixed}
        if has_minimum:
            program.at_most(dict.fromkeys(flags.values(), 1), len(flags) - 1)
        return flags
