"""Making the disk for a claim that waited for its first pod."""

from collections.abc import Iterable, Sequence

from podplan._engine.actors.actor import Actor, Effect
from podplan._engine.state.claims import regroup
from podplan._engine.state.pods import NOWHERE, STARTING
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.objects.labels import HOSTNAME


class Provisioner(Actor):
    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def steps(self, state: State, workload: Workload) -> Iterable[Step]:
        return [Provision(workload)] if state.pods(workload).provisioning else ()


def claim_volumes(state: State, variant: PodVariant, bindings: Iterable[ClaimBinding], node: int) -> None:
    """Records the volumes that the scheduler chose for the pod that it has just placed."""
    ephemeral = dict(variant.ephemeral)
    nameless = {use.volume.name for use in variant.cls.claims if not use.claim}
    for binding in bindings:
        if binding.claim in nameless:
            ephemeral[binding.claim] = binding.unnamed()
            state.bind_volume(variant.workload, binding.unnamed())
        else:
            _claim_volume(state, variant, binding, node)
    if ephemeral and not variant.node_name:
        # From now on, the pod differs from its siblings only by the volumes that its going will free.
        volumes = state.world.cluster.storage.volumes
        freed = {name: one for name, one in ephemeral.items() if one.volume and volumes[one.volume].is_reusable}
        regroup(state, variant, STARTING, node, freed)


def _claim_volume(state: State, variant: PodVariant, binding: ClaimBinding, node: int) -> None:
    host = state.world.nodes[node].metadata.labels.get(HOSTNAME)
    # The wait for the disk shows only to other pods of the same claim.
    if binding.volume is None and host and binding.claim in variant.shared_claims:
        state.edit(variant.workload).provisioning += (binding,)
        binding = binding._replace(topology=((HOSTNAME, host),))
    state.bind_volume(variant.workload, binding)


class Provision(Step):
    action = "provision"

    def __init__(self, workload: Workload) -> None:
        self.workload: Workload = workload

    def options(self, state: State) -> Sequence[Option]:
        return [(NOWHERE, binding) for binding in state.pods(self.workload).provisioning]

    def take(self, state: State, option: Option) -> None:
        binding = option[1]
        state.begin(self.action, self.workload, f"the disk for {binding.claim.partition('/')[2]} is made")
        pods = state.edit(self.workload)
        pods.provisioning = tuple(other for other in pods.provisioning if other != binding)
        state.release_volume(self.workload, binding.claim)
        state.bind_volume(self.workload, binding)
