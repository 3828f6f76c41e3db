"""How much load some workloads can add to any one node, wherever their pods go."""

from collections import Counter
from collections.abc import Iterable, Mapping
from operator import sub

from podplan._engine.state.pods import BOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.registry import controller_of
from podplan._kube.objects.requests import NON_ZERO_DEFAULTS

_ROUNDING_POINTS = 2


def free_room(state: State, resource: str) -> list[float]:
    state.scheduler()
    cluster = state.world.cluster
    return list(map(sub, cluster.node_index.allocatable(resource), cluster.load.column(resource)))


class Headroom:
    def __init__(self, start: State, movers: Iterable[Workload], extra: Mapping[Workload, int] | None = None) -> None:
        """Each mover may place all its replicas, once for each revision that it is given, and `extra` more."""
        self._start = start
        self._most: dict[Workload, int] = {}
        for workload in movers:
            each = 1 if not workload.pods_can_move else max(workload.replicas, start.pods(workload).count(BOUND))
            rounds = (
                sum(revision.number <= workload.latest.number for revision in workload.revisions)
                if workload.latest
                else 1
            )
            each = controller_of(workload).most_placed(each)
            self._most[workload] = each * rounds + (extra or {}).get(workload, 0)

    def is_roomy(self, subjects: Iterable[Workload]) -> bool:
        """Whether no node can run out of anything that the subjects request."""
        if self._start.world.fleet:
            return False
        variants = self._start.world.variants
        wanted = {
            name for one in subjects for variant in variants.of(one) for name, n in variant.cls.requests.items() if n
        }
        load = self._load(self._most, padded=False)
        return all(min(free_room(self._start, name), default=0) >= load[name] for name in (*wanted, "pods"))

    def slack(self, left_out: Iterable[Workload]) -> int:
        """By how many points these workloads' pods can change the gap between two nodes' default resource scores."""
        load = self._load(left_out, padded=True)
        index = self._start.world.cluster.node_index
        share = max(load[name] / max(1.0, min(index.allocatable(name), default=0)) for name in NON_ZERO_DEFAULTS)
        # A share of a node costs it up to 100 points for its load, and moves the balance of each by up to 50.
        return int(200 * share) + 2 * _ROUNDING_POINTS

    def _load(self, workloads: Iterable[Workload], *, padded: bool) -> Counter[str]:
        return total_load(self._start.world, {workload: self._most[workload] for workload in workloads}, padded=padded)


def total_load(world: World, pods: Mapping[Workload, int], *, padded: bool) -> Counter[str]:
    total: Counter[str] = Counter()
    for workload, count in pods.items():
        for name, amount in world.variants.largest_requests(workload, padded=padded).items():
            total[name] += amount * count
    return total
