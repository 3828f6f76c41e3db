"""What the questions about one input share: the world, the actions to rehearse, and the sampled runs."""

from collections import Counter
from functools import cached_property

from podplan._engine.actors.registry import victims
from podplan._engine.actors.user import Action, Apply, Drain, TakeDown
from podplan._engine.budget import Budget
from podplan._engine.reductions.relations import Relations
from podplan._engine.search.exhaustive import End
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.setup import Setup
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._wording import zone_title

Trial = Action | None
"""What is done after deploying. None is nothing."""


class CheckContext:
    def __init__(self, setup: Setup, seed: int, deadline: float | None, allowance: Budget | None = None) -> None:
        """All the work that is done on its questions also counts against `allowance`."""
        self._allowance = allowance
        self.setup = setup
        self.world = setup.world
        self.deadline = deadline
        self.restarts = {
            workload: Apply(f"restart {workload.name}", (setup.restart(workload),))
            for workload in setup.named
            if workload.kind.rolls
        }
        self.restarts_after_updates = True
        """`fix` turns it off to ask whether one edit can be applied, whatever later rollouts do."""
        self.start = setup.start()
        self.script = setup.script()
        self.relations = Relations(self.world)
        self.applied = Counter(spec.workload for spec in setup.specs)
        self.tractable: dict[int, bool] = {}
        """By allowance, whether every way to deploy can be gone through."""
        self._seed = seed
        self._runs: dict[tuple[int, Trial, Workload | None], End[State]] = {}
        self._drains: dict[int, Drain] = {}

    @cached_property
    def movers(self) -> dict[Workload, None]:
        """The workloads of which a pod may be placed while deploying."""
        world = self.world
        tainted = (workload for node in world.evicting_nodes for workload in world.base_tenants.get(node, ()))
        evicted = (workload for workload in tainted if any(victims(self.start, workload)))
        return dict.fromkeys(
            (*self.applied, *self.start.active, *evicted, *(world.daemon_sets if world.spares else ()))
        )

    @cached_property
    def outages(self) -> dict[str, TakeDown]:
        """By zone."""
        zones: dict[str, list[int]] = {}
        for index, node in enumerate(self.world.nodes):
            if node.zone:
                zones.setdefault(node.zone, []).append(index)
        return {zone: TakeDown(f"zone-down {zone}", zone_title(zone), tuple(nodes)) for zone, nodes in zones.items()}

    def budget(self, work: float) -> Budget:
        return Budget(work, self.deadline, self._allowance)

    def scaling(self, workload: Workload, replicas: int) -> Apply:
        return Apply(f"scale {workload.name} {replicas}", (self.setup.scale(workload, replicas),))

    def drain(self, node: int) -> Drain:
        return self._drains.setdefault(node, Drain(f"drain {self.world.nodes[node].name}", node))

    def is_rolling(self, workload: Workload) -> bool:
        """Whether deploying is itself a rollout for the workload."""
        desired = self.start.pods(workload).desired
        groups = self.start.pods(workload).groups
        outdated = desired is not None and any(variant.revision is not desired.newest for variant, _ in groups)
        return workload.kind.rolls and (workload in self.setup.updated or (outdated and workload in self.start.active))

    def run(self, number: int, trial: Trial = None, last: Workload | None = None) -> End[State]:
        """The sampled run of that number. It is the same whichever question asks first. Raises OutOfBudget."""
        key = (number, trial, last)
        if key not in self._runs:
            seed = f"{self._seed} {number} {trial and trial.stage}"
            run = SeededRun(seed, self.budget(float("inf")), last=last)
            if trial is None:
                self._runs[key] = run.finish(self.start.copy(), self.script)
            else:
                state = self.run(number).state.copy()
                trial.start(state, None)
                self._runs[key] = run.finish(state)
        return self._runs[key]

    def forget_own_runs(self) -> None:
        """Drops the runs that concern a single workload."""
        self._runs = {key: end for key, end in self._runs.items() if not (isinstance(key[1], Apply) or key[2])}
