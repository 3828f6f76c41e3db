"""A pod without a controller. It is created once, and nothing replaces it."""

from collections.abc import Iterator

from podplan._engine.state.pods import LOST, NOWHERE, STARTING, UNBOUND, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Step
from podplan._engine.workloads.creation import Create
from podplan._engine.workloads.replica_set import ReplicaSetController
from podplan._kube.objects.pod import Pod


class BarePodController(ReplicaSetController[Pod]):
    def applied(self, pods: Pods, asked: Desired) -> Desired:
        return pods.desired or asked

    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterator[Step]:
        if desired.replicas:
            yield Create(state.world.variants.new(desired.newest), {NOWHERE: 1})

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        waiting = pods.each((*UNBOUND, STARTING, LOST))
        return desired.replicas + sum(n for _, phase, node, n in waiting if phase in UNBOUND or not state.is_down(node))
