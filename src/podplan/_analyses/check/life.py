"""What can happen to one workload once it is deployed: restarts, changes of size, and runs of Jobs beside it."""

from functools import cached_property
from random import Random
from typing import NamedTuple

from podplan._analyses.check.check_context import IN_ORDER_RUNS, CheckContext
from podplan._engine.actors.actor import Scope
from podplan._engine.actors.user import Action, Scale
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import controller_of

_MOST_SIZES_SEARCHED = 12
_MOST_GROWTH_SAMPLED = 60
"""An autoscaler's maximum is sometimes a number that only means "no limit". Proofs still hold up to that number."""


class History(NamedTuple):
    """One sampled life."""

    before: tuple[Action, ...] = ()
    """What is done between the deploy and a rule's trial. Each step settles before the next."""
    meanwhile: tuple[Scale, ...] = ()
    """What is done during the trial."""


class Life:
    def __init__(self, context: CheckContext, workload: Workload, *, overshooting: bool = False) -> None:
        """With `overshooting`, the sizes go up to the `overshoot`."""
        self._context = context
        self._workload = workload
        autoscaler = context.setup.autoscalers.get(workload.id)
        acts = autoscaler and workload.scalable and autoscaler.most and (workload.replicas or autoscaler.wakes)
        self.autoscaler = autoscaler if acts else None
        self.sizes = range(workload.replicas, workload.replicas + 1)
        self.idles = False
        """Whether it may also have no replicas for a while. `sizes` leaves that out, and `fewest` does not."""
        self.overshoot = 0
        """A `spec.replicas` above the autoscaler's maximum. Each apply brings that size back for a moment."""
        if self.autoscaler and context.judges_later_life:
            written = 0 if workload.owner.metadata.uid else workload.owner.replicas or 0
            self.overshoot = written if written > self.autoscaler.most else 0
            self.sizes = range(self.autoscaler.least, max(self.autoscaler.most, self.overshoot * overshooting) + 1)
            self.idles = self.autoscaler.idles
        self.fewest = 0 if self.idles else self.sizes[0]
        self.largest_sampled = min(self.sizes[-1], workload.replicas + _MOST_GROWTH_SAMPLED)
        self.rescales = self.idles or len(self.sizes) > 1 or workload.replicas not in self.sizes
        rolls = workload.replicas > 0 and workload.kind.rolls and not controller_of(workload).updates_by_hand()
        self.rolls = rolls and workload in context.restarts
        is_one_update = not context.judges_later_life and workload in context.setup.updated
        self.restart = context.restarts[workload] if self.rolls and not is_one_update else None
        self.jobs = list(context.job_runs.values()) if context.judges_later_life else []
        self._scalings: dict[int, Scale] = {}

    def scaling(self, replicas: int) -> Scale:
        if replicas not in self._scalings:
            request = self._context.setup.scale(self._workload, replicas)
            self._scalings[replicas] = Scale(f"scale {self._workload.name} {replicas}", request)
        return self._scalings[replicas]

    def at_any_moment(self, scope: Scope, *, rescaling: bool) -> tuple[Scale, ...]:
        """All that a search must let happen at any moment. Raises OutOfBudget if that is too much to try."""
        sizes = self.sizes if rescaling and self.rescales else ()
        if len(sizes) > _MOST_SIZES_SEARCHED:
            raise OutOfBudget
        jobs = (one for one in self.jobs if scope is None or one.workload in scope)
        return (*map(self.scaling, sizes), *([self.scaling(0)] if sizes and self.idles else ()), *jobs)

    def history(self, number: int) -> History:
        """The plain histories come first, since they are the easiest to understand."""
        if number < IN_ORDER_RUNS:
            return History()
        largest = self.largest_sampled
        least, most = self.scaling(self.sizes[0]), self.scaling(largest)
        plain = [History((most,)), History((least,)), History((), (most,))] if self.rescales else []
        plain += [History((self.scaling(0), least))] if self.idles else []
        plain += (History((job,)) for job in self._related_jobs[:2])
        plain += [History((self.restart,))] if self.restart else []
        if number - IN_ORDER_RUNS < len(plain):
            return plain[number - IN_ORDER_RUNS]
        rng = Random(f"{self._context.seed} {self._workload.id} {number}")

        def some_size() -> list[Scale]:
            size = self.scaling(rng.randint(self.sizes[0], largest))
            rest = [self.scaling(0)] if self.idles and rng.random() < 0.3 else []
            return [*rest, rng.choice((least, most, size, size))] if self.rescales and rng.random() < 0.6 else []

        def some_job() -> list[Scale]:
            return [rng.choice(self.jobs)] if self.jobs and rng.random() < 0.3 else []

        restarts = [self.restart] * rng.choice((0, 0, 0, 0, 1, 2)) if self.restart else []
        return History((*some_size(), *some_job(), *restarts, *some_size()), (*some_job(), *some_size()))

    @cached_property
    def _related_jobs(self) -> list[Scale]:
        relations, policies, workload = self._context.relations, self._context.start.policies, self._workload
        return [
            job
            for job in self.jobs
            if relations.between(job.workload, workload) or relations.share_policy(job.workload, workload, policies)
        ]
