"""Crowds a workload's pods into one place: by steering a run, or by moving them in a state."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from podplan._engine.actors.scheduler import Bind
from podplan._engine.state.pods import NOWHERE, RUNNING, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices, Guide, Option
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.replica_set import Choose
from podplan._kube.cluster.masks import members


def crowding(
    workloads: Sequence[Workload], domain_of: Callable[[int], str | None], towards: str | None = None
) -> Guide:
    """New pods join the fullest domain, old pods leave it first, and scaling down empties the others first.

    The domain `towards` counts as the fullest.
    """

    def guide(state: State, choices: Choices) -> Choices:
        newest = {desired.newest for one in workloads if (desired := state.pods(one).desired)}
        if not newest:
            return choices
        counts = Counter[str | None]()
        for workload in workloads:
            for variant, _, node, count in state.pods(workload).each(RUNNING):
                counts[domain_of(node)] += count * (variant.revision in newest)
        if towards:
            counts[towards] = counts.total() + 1
        most = max(counts.values(), default=0)

        def behind(option: Option) -> int:
            return most - (0 if option[0] == NOWHERE else counts[domain_of(option[0])])

        joining: Choices = []
        others: Choices = []
        straying: Choices = []
        for step, options in choices:
            ranked = sorted(options, key=behind, reverse=isinstance(step, Choose) and step.revision in newest)
            is_new_pod = isinstance(step, Bind) and step.variant.revision in newest
            (others if not is_new_pod else straying if behind(ranked[0]) else joining).append((step, ranked))
        # A pod that cannot join the fullest domain yet may be able to once more old pods have left it.
        return [*joining, *others, *straying]

    return guide


def crowded(
    state: State, workload: Workload, domain_of: Callable[[int], str | None], peers: Sequence[Workload] = ()
) -> Iterator[State]:
    """The state after each move of one more pod into the fullest domain, which every filter but spread allows."""
    while True:
        pods = [pod for one in (workload, *peers) for pod in state.pods(one).each(RUNNING)]
        counts = Counter(domain_of(node) for _, _, node, count in pods for _ in range(count))
        pods.sort(key=lambda pod: counts[domain_of(pod[2])])
        moves = (_moved(state, *pod[:3], counts, domain_of) for pod in pods)
        if (after := next(filter(None, moves), None)) is None:
            return
        yield (state := after)


def _moved(
    state: State,
    variant: PodVariant,
    phase: Phase,
    node: int,
    counts: Counter[str | None],
    domain_of: Callable[[int], str | None],
) -> State | None:
    state, home = state.copy(), domain_of(node)
    state.begin("suppose")
    state.move(variant, phase, None, node)
    for use in variant.cls.claims:
        if use.claim and use.claim not in variant.shared_claims:
            state.release_volume(
                variant.workload, use.claim
            )  # A disk that this run made could have been made elsewhere.
    hosts = state.pods(variant.workload).by_node(RUNNING)
    allowed = members(state.scheduler().passing(variant.cls, without={"PodTopologySpread"}))
    fuller = [one for one in allowed if domain_of(one) not in (None, home) and counts[domain_of(one)] >= counts[home]]
    if not fuller or variant.node_name:
        return None
    state.begin("suppose")
    state.move(variant, None, phase, max(fuller, key=lambda one: (counts[domain_of(one)], -hosts[one])))
    return state
