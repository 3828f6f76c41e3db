"""Steers a run so that a workload's pods crowd into one place."""

from collections import Counter
from collections.abc import Callable

from podplan._engine.actors.scheduler import Bind
from podplan._engine.state.pods import NOWHERE, RUNNING
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices, Guide, Option
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.replica_set import Choose


def crowding(workload: Workload, domain_of: Callable[[int], str | None]) -> Guide:
    """New pods join the fullest domain, old pods leave it first, and scaling down empties the others first."""

    def guide(state: State, choices: Choices) -> Choices:
        pods = state.pods(workload)
        if pods.desired is None:
            return choices
        newest, counts = pods.desired.newest, Counter[str | None]()
        for variant, _, node, count in pods.each(RUNNING):
            counts[domain_of(node)] += count * (variant.revision is newest)
        most = max(counts.values(), default=0)

        def behind(option: Option) -> int:
            return most - (0 if option[0] == NOWHERE else counts[domain_of(option[0])])

        joining: Choices = []
        others: Choices = []
        straying: Choices = []
        for step, options in choices:
            ranked = sorted(options, key=behind, reverse=isinstance(step, Choose) and step.revision is newest)
            is_new_pod = isinstance(step, Bind) and step.variant.revision is newest
            (others if not is_new_pod else straying if behind(ranked[0]) else joining).append((step, ranked))
        # A pod that cannot join the fullest domain yet may be able to once more old pods have left it.
        return [*joining, *others, *straying]

    return guide
