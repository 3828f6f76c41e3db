"""What the questions about one input share: the world, the actions to rehearse, and the sampled runs."""

from collections import Counter
from collections.abc import Collection, Hashable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from random import Random

from podplan._analyses.check.given_steps import GivenSteps
from podplan._analyses.services.groups import ServiceGroup, services_of
from podplan._engine.actors.descheduler import DescheduleOnAndOn
from podplan._engine.actors.meanwhile import Meanwhile
from podplan._engine.actors.registry import victims
from podplan._engine.actors.user import DEPLOY, Action, Drain, Restart, Scale, TakeDown
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.reductions.relations import Relations
from podplan._engine.search.exhaustive import End
from podplan._engine.search.seeded_run import SeededRun, Steering
from podplan._engine.setup import Setup
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._wording import zone_title

Trial = Action | None
"""What is done after deploying. None is nothing."""

IN_ORDER_RUNS = 3
"""The first few sampled runs deploy in input order, and have no further history."""
_MANY_WORKLOADS = 16
_STEERED_EVERY = 4
_MOST_EVENTS_KEPT = 500_000


class CheckContext:
    def __init__(self, setup: Setup, seed: int, deadline: float | None, allowance: Budget | None = None) -> None:
        """All the work that is done on its questions also counts against `allowance`."""
        self._allowance = allowance
        self.setup = setup
        self.world = setup.world
        self.deadline = deadline
        self.steps = GivenSteps(setup)
        self.restarts = {
            workload: Restart(f"restart {workload.name}", setup.restart(workload))
            for workload in setup.named
            if workload.kind.rolls
        }
        self.judges_later_life = True
        """`fix` turns it off to ask only whether one edit can be applied, whatever comes after it."""
        self.job_runs = {one.workload: Scale(f"run {one.workload.name}", one) for one in setup.later_runs}
        """The next run of each CronJob, and of each hook of an upgrade."""
        self.start = setup.start()
        self.script = setup.script() + self.steps.actions
        """The deploy by which `always` is judged. The given steps count as a part of every deploy."""
        self.any_order = setup.release.together(DEPLOY) + self.steps.actions
        self.relations = Relations(self.world)
        self.applied = Counter(spec.workload for spec in setup.specs)
        self.order_matters = len(self.script) > len(self.any_order) or any(one.may_be_unchanged for one in setup.specs)
        """Whether a deploy in any order has runs that the one in input order has not."""
        self.is_large = len(self.world.workloads) > _MANY_WORKLOADS
        """If so, no question can afford runs of its own in which other workloads move."""
        self.seed = seed
        self._deploys: dict[int, End[State]] = {}
        self._runs: dict[Hashable, tuple[End[State], End[State]]] = {}
        self._outage_runs: dict[Hashable, End[State]] = {}
        self._room_for_events = _MOST_EVENTS_KEPT
        self._drains: dict[int, Drain] = {}
        self._node_losses: dict[int, TakeDown] = {}
        self.displaced = self.steps.displaced(self._placed) if self.steps.disturbs else {}
        """The workloads of which the given steps may delete a pod."""
        self.descheduled: Collection[Workload] = self.displaced
        """The workloads whose pods a proof must take to be evicted at any moment. They are among the `movers` too."""

    @cached_property
    def waiting_for_hooks(self) -> "CheckContext":
        """With deploys that stop at a hook that hangs. The rest of the release cannot then come to its rescue."""
        twin, waiting = copy(self), self.setup.release.waiting
        twin.script, twin.any_order = (waiting(one, self.world.inventory) for one in (self.script, self.any_order))
        twin._deploys, twin._runs, twin._outage_runs = {}, {}, {}
        return twin

    @cached_property
    def movers(self) -> dict[Workload, None]:
        """The workloads of which a pod may be placed while deploying, or at any time after that."""
        return self._placed | self.displaced

    @cached_property
    def _placed(self) -> dict[Workload, None]:
        world = self.world
        tainted = (workload for node in world.evicting_nodes for workload in world.base_tenants.get(node, ()))
        evicted = (workload for workload in tainted if any(victims(self.start, workload)))
        return dict.fromkeys(
            (
                *self.applied,
                *self.start.active,
                *evicted,
                *self.job_runs,
                *(world.daemon_sets if world.can_grow else ()),
            )
        )

    @cached_property
    def outages(self) -> dict[str, TakeDown]:
        """By zone."""
        zones: dict[str, list[int]] = {}
        for index, node in enumerate(self.world.nodes):
            if node.zone and index not in self.steps.gone:
                zones.setdefault(node.zone, []).append(index)
        return {
            zone: TakeDown(f"zone-down {zone}", zone_title(zone), tuple(nodes), zone) for zone, nodes in zones.items()
        }

    @cached_property
    def services(self) -> dict[Workload, ServiceGroup]:
        return services_of(self.setup)

    @cached_property
    def node_count(self) -> int:
        """Karpenter's slots count as one node for each pool and zone."""
        slots = self.world.fleet.slots if self.world.fleet else {}
        return len(self.world.nodes) - len(slots) + len(set(slots.values()))

    def is_halted(self, deployed: End[State]) -> bool:
        """Whether one of the given steps has hung in this deploy."""
        return deployed.state.draining is not None

    @cached_property
    def steps_seem_to_hang(self) -> bool:
        """Whether a given step hangs in each of the first runs, so that there is no cluster to ask about."""
        with suppress(OutOfBudget):
            return self.steps.drains and all(self.is_halted(self.deploy(one)) for one in range(IN_ORDER_RUNS))
        return False

    def budget(self, work: float) -> Budget:
        return Budget(work, self.deadline, self._allowance)

    def drain(self, node: int) -> Drain:
        return self._drains.setdefault(node, Drain(f"drain {self.world.nodes[node].name}", node))

    def node_loss(self, node: int) -> TakeDown:
        name = self.world.nodes[node].name
        return self._node_losses.setdefault(node, TakeDown(f"node-down {name}", name, (node,)))

    def is_rolling(self, workload: Workload) -> bool:
        """Whether deploying is itself a rollout for the workload."""
        desired = self.start.pods(workload).desired
        groups = self.start.pods(workload).groups
        outdated = desired is not None and any(variant.revision is not desired.newest for variant, _ in groups)
        outdated |= desired is not None and desired.step is not None
        return workload.kind.rolls and (workload in self.setup.updated or (outdated and workload in self.start.active))

    def deploy(self, number: int) -> End[State]:
        """The sampled deploy of that number, which all questions share. Raises OutOfBudget."""
        if number not in self._deploys:
            script = self.script if number < IN_ORDER_RUNS else self.any_order
            if script or self.start.active or not number:
                rng = Random(f"{self.seed} jobs {number}")
                last = len(script) - len(self.steps.actions) - 1
                if last >= 0 and self.job_runs and number >= IN_ORDER_RUNS and rng.random() < 0.5:
                    meanwhile = Meanwhile((rng.choice(list(self.job_runs.values())),))
                    script = [*script[:last], replace(script[last], meanwhile=meanwhile), *script[last + 1 :]]
                run = self._run(number, "None", None)
                self._deploys[number] = run.finish(self.start.copy(), script)
            else:
                self._deploys[number] = End(self.deploy(0).state)
        return self._deploys[number]

    def held_back(self, number: int) -> Steering:
        """Every few runs, each workload in turn comes up after all the others, or before them."""
        turn, rest = divmod(number, _STEERED_EVERY)
        if rest != _STEERED_EVERY - 1:
            return Steering()
        workloads = list(self.setup.named)
        stride = _STEERED_EVERY if self.is_large else max(1, len(workloads))
        chosen = dict.fromkeys(workloads[turn % stride :: stride])
        return Steering(last={one: None for one in workloads if one not in chosen} if turn // stride % 2 else chosen)

    def after(self, before: End[State], trial: Trial, number: int, steering: Steering | None = None) -> End[State]:
        """A sampled run of the trial. Without steering of its own, all questions share it. Raises OutOfBudget."""
        if trial is None:
            return before
        key = (id(before), trial)
        if steering is None and key in self._outage_runs:
            return self._outage_runs[key]
        if steering is None and key in self._runs:
            return self._runs[key][1]
        state = before.state.copy()
        trial.start(state, None)
        end = self._run(number, f"{trial.stage} {before.state.event.depth}", steering).finish(state)
        if steering is None:
            self._keep(key, before, trial, end)
        return end

    def _run(self, number: int, stage: str, steering: Steering | None) -> SeededRun:
        history, budget = f"{self.seed} {number}", self.budget(float("inf"))
        return SeededRun(f"{history} {stage}", budget, steering or self.held_back(number), history=history)

    def forget_runs(self) -> None:
        """Frees the runs that came after a deploy. Asking again gives the same ones."""
        self._runs.clear()

    def _keep(self, key: Hashable, before: End[State], trial: Action, end: End[State]) -> None:
        """A zone's outage and the descheduler's cycles are long runs that all workloads share, so they are kept."""
        events = end.state.event.depth - before.state.event.depth
        is_lasting = isinstance(trial, TakeDown | DescheduleOnAndOn) and not trial.meanwhile
        if is_lasting and events <= self._room_for_events and any(before is one for one in self._deploys.values()):
            self._room_for_events -= events
            self._outage_runs[key] = end
        else:
            self._runs[key] = before, end  # Keeping `before` keeps its id from being used again.
