"""The worst that has been seen of one service under each loss, and the hunt for something worse."""

from collections.abc import Collection, Iterator, Sequence

from podplan._analyses.check.crowding import crowding
from podplan._analyses.check.decide import Answer, Judgement
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules.zone_outage import alone_after
from podplan._analyses.check.searches import Failure
from podplan._analyses.outage.cases import Case, Column, at_the_loss, ready_by_node
from podplan._analyses.outage.limits import Limits
from podplan._analyses.outage.questions import FewerLeft, NotRecovered, Preempted
from podplan._analyses.services.groups import ServiceGroup
from podplan._engine.actors.user import Action, TakeDown
from podplan._engine.search.exhaustive import End
from podplan._engine.search.seeded_run import SeededRun, Steering
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import is_stuck
from podplan._results import IMPACTS, Doubt, Impact

_NODES_TRIED, _NODES_TRIED_IF_LARGE = 8, 2
_MOST_ROUNDS = 10
_DEPLOYS_PLAYED_OUT = 12
_WORST_BUT_NO_CASUALTY = Case(replicas=1, left=0, recovered=0, impact="down")
_MOST_WORKLOADS_MOVED = 60
"""Among more workloads, a run that only one service needs moves only that service's pods."""


class WorstCases:
    """The methods that take runs raise OutOfBudget."""

    def __init__(
        self, proofs: ProofContext, service: ServiceGroup, columns: Sequence[Column], *, only_casualties: bool = False
    ) -> None:
        """With `only_casualties`, it hunts only for a case in which the service goes down or loses its quorum."""
        self._only_casualties = only_casualties
        self._proofs, self._context, self._columns = proofs, proofs.context, columns
        self.service = service
        self.limits = Limits(proofs, service)
        self.cases: dict[Column, Case] = {}
        self.worst_nodes: dict[int, None] = {}
        """The nodes whose loss has been seen to give the case of the column None."""
        self._fewest: dict[Column, Case] = {}
        """The worst cases if every replacement ran."""
        self._left_searched: set[Column] = set()
        self._recovery_searched: set[Column] = set()
        self._deploy_searched = False
        self._doubts: dict[Column, list[tuple[Doubt, Case]]] = {}
        self._is_crowded = len(self._context.world.workloads) > _MOST_WORKLOADS_MOVED

    def observe(self, rest: End[State], number: int = 0, *, shared: bool = False, in_full: bool = False) -> None:
        """Takes in a state of rest. A loss is played out where that may show something worse, or with `in_full`.

        `shared` says that the state is the sampled deploy of that number, whose losses all services share.
        """
        if self._context.is_halted(rest) or not self.service.replicas(rest.state):
            return
        ready = ready_by_node(rest.state, self.service)
        is_whole = ready.total() == self.service.replicas(rest.state)
        may_strand = number < _DEPLOYS_PLAYED_OUT and not self._is_crowded
        for column in self._columns:
            case, known = at_the_loss(rest.state, self.service, column), self._fewest.get(column)
            is_worse = known is None or case.rank > known.rank
            if is_worse:
                self._fewest[column] = case
            tried = _NODES_TRIED_IF_LARGE if self._context.is_large else _NODES_TRIED
            hosts = [node for node, _ in ready.most_common(tried)]
            if not (column or hosts):
                self._keep(column, Case.of(self.service, case.replicas, 0, 0), None)
            elif self._only_casualties and not (shared and in_full):
                self._keep(column, case, None)
            elif is_whole and not (self._is_crowded or self._only_casualties) and self.limits.recovers(column):
                self._keep(column, case, hosts[0])
            elif is_worse or in_full or (may_strand and self.cases[column].impact == "fine"):
                for loss in [self._context.outages[column]] if column else map(self._context.node_loss, hosts):
                    self._play(rest, loss, number, shared=shared)

    def observe_failure(self, failure: Failure) -> None:
        if isinstance(failure.trial, TakeDown):
            self._take_in(failure.before.state, failure.trial, failure.end.state)
        else:
            self.observe(failure.end, in_full=True)

    def impact_of(self, failures: Sequence[Failure]) -> Impact | None:
        """The worst in those runs. A loss that they do not take is played out only while nothing worse is known."""
        rests = [one.end for one in failures if not isinstance(one.trial, TakeDown)]
        for failure in failures:
            if isinstance(failure.trial, TakeDown):
                self.observe_failure(failure)
        at_once = [at_the_loss(rest.state, self.service, column) for rest in rests for column in self._columns]

        def worst() -> Impact | None:
            return max((case.impact for case in (*at_once, *self.cases.values())), key=IMPACTS.index, default=None)

        for position, rest in enumerate(rests):
            if worst() == "fine":
                self.observe(rest, _DEPLOYS_PLAYED_OUT, in_full=not position)
        return worst()

    def live(self) -> None:
        """Takes the service through its plain histories, each steered towards the places that may hold more."""
        context = self._context
        deployed = context.deploy(0)
        for column in self._columns:
            steering = self._towards(column)
            rests = [deployed]
            for last in self._orders():
                if self._is_open(column):
                    run = SeededRun(
                        f"{context.seed} {column}", context.budget(float("inf")), steering._replace(last=last)
                    )
                    rests.append(run.finish(context.start.copy(), context.any_order))
                    self.observe(rests[-1])
            for history in self._histories():
                rest = next((one for one in reversed(rests) if not context.is_halted(one)), deployed)
                for action in history if self._is_open(column) else ():
                    end = context.after(rest, action, 0, steering)
                    if not any(is_stuck(end, one) for one in self.service.members):
                        self.observe(rest := end)

    def hunts_for_a_casualty(self, work: int) -> list[Judgement]:
        """A failure of any of these is a run in which a loss takes the service down, or costs its quorum."""
        known = dict.fromkeys(filter(self._is_open, self._columns), _WORST_BUT_NO_CASUALTY)
        members = self.service.members if known and not self._is_crowded else ()
        return [Judgement(FewerLeft(self._proofs, one, known), work, briefly=True) for one in members]

    def search(self, work: int) -> None:
        """Asks for a worse run until there is none, or none is found. Among many workloads, it needs a time limit."""
        if self._is_crowded and self._context.deadline is None:
            return
        if not self._context.is_large and any(map(self._stays_up, self._columns)):
            answers = [Judgement(one, work, briefly=True).answer() for one in self.limits.undeployed]
            self._deploy_searched = self._take_answers(answers) and self._cover_every_run(answers)
        self._search_for_fewer(work)
        self._search_for_stranded([one for one in self._columns if one], work)
        self._search_for_stranded([one for one in self._columns if not one], work)
        self._search_for_preempted(work)

    @property
    def casualty(self) -> tuple[Column, Case] | None:
        """A loss that has been seen to take the service down, or to cost its quorum, although it has two replicas."""
        return next(((column, case) for column, case in self.cases.items() if case.is_casualty), None)

    def prove(self) -> None:
        """Works out what no proof or finished search has excluded so far."""
        for column in self._columns:
            self._context.budget(1).spend(0)
            self._doubts[column] = list(self._not_excluded(column))

    def bound(self, column: Column) -> tuple[Impact, Doubt | None]:
        """The worst impact that `prove` has left open, and why. There is no doubt if no run is worse than the case."""
        doubts: list[tuple[Doubt, Case]] = self._doubts.get(column, [("time", self._all_lost)])
        worse = ((doubt, case) for doubt, case in doubts if self._is_worse(case, column))
        doubt, case = max(worse, key=lambda one: one[1].gravity, default=(None, self.cases[column]))
        return max(case.impact, self.cases[column].impact, key=IMPACTS.index), doubt

    def _not_excluded(self, column: Column) -> Iterator[tuple[Doubt, Case]]:
        """Of two that are as grave, the first is the one that is told."""
        limits, all_lost = self.limits, self._all_lost
        if not self._is_worse(all_lost, column):
            return
        if self._context.setup.loaded.unreadable_kinds:
            yield "unread", all_lost
            return
        if column not in self._left_searched:
            is_foreseeable = self._context.steps.is_foreseeable
            yield "crowding" if is_foreseeable else "steps", (fewest := limits.fewest_left(column))
            if fewest.gravity == all_lost.gravity:
                return
        degraded = all_lost._replace(impact="degraded")
        if not self._recovers(column):
            if limits.may_be_preempted(column):
                yield "preemption", all_lost
            yield "room", degraded
        if limits.undeployed and not self._deploy_searched:
            fewest = limits.fewest_left(column, limits.most_missing)
            yield "deploy", Case.of(self.service, fewest.replicas, fewest.left, max(0, fewest.replicas - 1))
        if limits.premises_of_deploy:
            yield "premises", all_lost
        if limits.premises_of_recovery:
            yield "premises", degraded

    @property
    def _all_lost(self) -> Case:
        return Case(self.limits.sizes[-1], left=0, recovered=0, impact="down")

    def _is_worse(self, case: Case, column: Column) -> bool:
        return case.gravity > self.cases[column].gravity

    def _search_for_fewer(self, work: int) -> None:
        for _ in range(_MOST_ROUNDS):
            if not (known := {one: self._fewest[one] for one in self._columns if self._is_open(one)}):
                return
            asked = (FewerLeft(self._proofs, one, known) for one in self.service.members)
            if self._take_answers(answers := [Judgement(one, work, briefly=True).answer() for one in asked]):
                self._left_searched.update(known if self._cover_every_run(answers) else ())
                return

    def _search_for_stranded(self, columns: list[Column], work: int) -> None:
        while columns := [one for one in columns if self.cases[one].impact == "fine" and not self._recovers(one)]:
            asked = (NotRecovered(self._proofs, one, columns) for one in self.service.members)
            if self._take_answers(answers := [Judgement(one, work, briefly=True).answer() for one in asked]):
                self._recovery_searched.update(columns if self._cover_every_run(answers) else ())
            if all(self.cases[one].impact == "fine" for one in columns):
                return

    def _search_for_preempted(self, work: int) -> None:
        for column in self._columns:
            if self._is_worse(self._all_lost, column) and not self._recovers(column):
                members = self.service.members if self.limits.may_be_preempted(column) else ()
                asked = (Preempted(self._proofs, one, column, self.cases[column]) for one in members)
                self._take_answers([Judgement(one, work, briefly=True).answer() for one in asked])

    def _take_answers(self, answers: Sequence[Answer]) -> bool:
        """Takes in their failing runs, and returns whether there was none."""
        failures = [one.failure for one in answers if one.failure]
        for failure in failures:
            self.observe_failure(failure)
        return not failures

    def _cover_every_run(self, answers: Sequence[Answer]) -> bool:
        """The searches leave the descheduler out."""
        covered = (one.verdict == "never" or (one.verdict == "unguarded" and one.runs is None) for one in answers)
        return all(covered) and not self._context.world.descheduler

    def _stays_up(self, column: Column) -> bool:
        return self.cases[column].impact != "down"

    def _recovers(self, column: Column) -> bool:
        return column in self._recovery_searched or self.limits.recovers(column)

    def _is_open(self, column: Column) -> bool:
        """Whether the hard rules allow fewer to be left than have been seen."""
        if self._only_casualties and (self.casualty or not self.limits.fewest_left(column).is_casualty):
            return False
        return self._fewest[column].rank < self.limits.fewest_left(column).rank

    def _take_in(self, before: State, loss: TakeDown, after: State) -> None:
        ready, nodes = ready_by_node(before, self.service), before.world.nodes
        lost = (node for node in ready if (nodes[node].zone == loss.zone if loss.zone else node in loss.nodes))
        left = ready.total() - sum(ready[node] for node in lost)
        if (replicas := self.service.replicas(after)) and loss.zone in self._columns:
            case = Case.of(self.service, replicas, left, ready_by_node(after, self.service).total())
            self._keep(loss.zone, case, loss.nodes[0])

    def _keep(self, column: Column, case: Case, node: int | None) -> None:
        if column not in self.cases or case.rank > self.cases[column].rank:
            self.cases[column] = case
            if column is None:
                self.worst_nodes.clear()
        if column is None and node is not None and case == self.cases[None]:
            self.worst_nodes[node] = None

    def _play(self, rest: End[State], loss: TakeDown, number: int, *, shared: bool) -> None:
        """Where the others' replacements may take the last room, they also get a run in which they go first."""
        context, members = self._context, self.service.members
        if shared:
            end = context.after(rest, loss, number)
            self._take_in(rest.state, loss, end.state)
            if self._is_crowded or self.cases[loss.zone].impact != "fine" or self._has_room(end.state):
                return
        if self._is_crowded:
            end = alone_after(rest.state, loss, members)
        else:
            end = context.after(rest, loss, number, Steering(last=members))
        self._take_in(rest.state, loss, end.state)

    def _has_room(self, state: State) -> bool:
        examples = (state.world.variants.examples(one.latest)[0] for one in self.service.members if one.latest)
        return all(state.scheduler().feasible(variant.cls) for variant in examples)

    def _towards(self, column: Column) -> Steering:
        nodes, members = self._context.world.nodes, self.service.members
        guide = crowding(members, lambda node: nodes[node].zone if column else nodes[node].name, towards=column)
        return Steering(guided=members[0], also_guided=members, guide=guide)

    def _orders(self) -> list[Collection[Workload]]:
        """The workloads to hold back, so that the service is deployed before the others, and then after them."""
        context, members = self._context, self.service.members
        if self._is_crowded or not any(one in context.applied for one in members):
            return []
        others = [one for one in context.applied if one not in members]
        return [others] if context.is_large or not others else [others, members]

    def _histories(self) -> Iterator[Sequence[Action]]:
        lives = [self._proofs.life(one) for one in self.service.members]
        restarts = [life.restart for life in lives if life.restart] * 2
        yield [*restarts]
        if scaled := [life for life in lives if life.rescales]:
            for extra in (0, 1):
                smallest = [life.scaling(min(life.sizes[0] + extra, life.sizes[-1])) for life in scaled]
                yield [*smallest, *restarts]
            yield from ([life.scaling(0)] for life in scaled if life.idles and len(lives) > 1)
            yield [*(life.scaling(life.largest_sampled) for life in scaled), *smallest]
