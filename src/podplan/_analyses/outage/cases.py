"""What one loss leaves of one service in one run."""

from collections import Counter
from typing import NamedTuple

from podplan._analyses.services.groups import ServiceGroup
from podplan._engine.state.pods import READY
from podplan._engine.state.state import State
from podplan._results import IMPACTS, Impact, is_casualty

Column = str | None
"""The zone that is lost. None is the node whose loss is worst for the service."""


class Case(NamedTuple):
    replicas: int
    left: int
    recovered: int
    impact: Impact

    @classmethod
    def of(cls, service: ServiceGroup, replicas: int, left: int, recovered: int | None = None) -> "Case":
        """Without `recovered`, every replica comes back. A rollout that hangs can have more pods than replicas."""
        left, recovered = min(left, replicas), replicas if recovered is None else min(recovered, replicas)
        return cls(replicas, left, recovered, service.impact(replicas, left, recovered))

    @property
    def is_casualty(self) -> bool:
        return is_casualty(self.impact, self.replicas)

    @property
    def gravity(self) -> tuple[bool, int]:
        """It leaves the counts aside."""
        return self.is_casualty, IMPACTS.index(self.impact)

    @property
    def rank(self) -> tuple[int, ...]:
        """It is higher for a worse case."""
        return *self.gravity, -self.left, self.replicas - self.recovered


def ready_by_node(state: State, service: ServiceGroup) -> Counter[int]:
    counts: Counter[int] = Counter()
    for workload in service.members:
        counts.update(state.pods(workload).by_node((READY,)))
    return counts


def at_the_loss(state: State, service: ServiceGroup, column: Column) -> Case:
    """The case in which every replacement runs."""
    ready, nodes = ready_by_node(state, service), state.world.nodes
    if column is None:
        lost = max(ready.values(), default=0)
    else:
        lost = sum(count for node, count in ready.items() if nodes[node].zone == column)
    return Case.of(service, service.replicas(state), ready.total() - lost)
