"""The volume controller: it binds the claims that do not wait for a pod, and reclaims the volumes of deleted ones."""

from collections.abc import Iterator, Sequence

from podplan._engine.actors.actor import Actor, Effect
from podplan._engine.state.claims import regroup, released_volumes
from podplan._engine.state.pods import NOWHERE, STARTING, UNBOUND, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.storage import ClaimBinding, Storage
from podplan._kube.controllers.volume_binder import best_volumes, binds_at_once, immediate_bindings
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.scheduling.volumes import Claim, class_to_wait_for, resolve_claims


class VolumeBinder(Actor):
    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def steps(self, state: State, workload: Workload) -> Iterator[Step]:
        storage = state.world.cluster.storage
        if storage.may_bind_at_once():
            yield from self._binding_steps(state, workload)
        for binding in released_volumes(state, workload) if storage.volumes else ():
            if storage.volumes[binding.volume or ""].is_reusable:
                yield Reclaim(workload, binding)

    def _binding_steps(self, state: State, workload: Workload) -> Iterator[Step]:
        storage = state.world.cluster.storage
        pods, may_have_rivals = state.pods(workload), storage.volumes and state.policies.claims
        users = [variant for variant, _ in pods.groups if variant.cls.claims] if may_have_rivals else []
        named = _declared_rivals(state, users) if users else {}
        for variant, phase in pods.in_transit:
            if phase in UNBOUND or (phase == STARTING and variant.node_name):
                for claim in claims_to_bind(state, variant):
                    assert claim.declared
                    if claim.use.claim:
                        named[claim.key] = claim.declared
                        continue
                    for place in pods.groups[variant, phase]:
                        yield BindEphemeralClaim(variant, phase, place, claim.declared)
        yield from (BindClaim(workload, claim) for claim in named.values())


def claims_to_bind(state: State, variant: PodVariant) -> list[Claim]:
    """The pod's claims that are about to get a volume without the scheduler, which waits for that."""
    if not (variant.cls.claims and state.world.cluster.storage.may_bind_at_once()):
        return []
    cluster = state.scheduler().cluster
    return [
        claim
        for claim in resolve_claims(cluster, variant.cls)
        if claim.declared
        and (binds_at_once(cluster.storage, claim) or (variant.node_name and _has_no_class(cluster.storage, claim)))
        and immediate_bindings(cluster, claim.declared)
    ]


def _has_no_class(storage: Storage, claim: Claim) -> bool:
    """Static volumes often name a class that does not exist. For a pod with `nodeName`, they are taken to do so."""
    declared = claim.declared
    if not (declared and claim.waits_for) or declared.spec.volume_name:
        return False
    return storage.class_name(declared) not in storage.classes


def _declared_rivals(state: State, variants: list[PodVariant]) -> dict[str, PersistentVolumeClaim]:
    """The input's claims that are about to take from the volumes that these pods draw on, even if no pod uses them."""
    cluster, policies = state.scheduler().cluster, state.policies
    storage = cluster.storage
    own = (claim.declared for variant in variants for claim in resolve_claims(cluster, variant.cls))
    stocks = {name for name in {storage.class_name(claim) for claim in own if claim} if storage.unclaimed(name)}
    return {
        key: claim
        for key, claim in (policies.claims.items() if stocks else ())
        if not (claim.spec.volume_name or key in storage.bindings or key in policies.refused_claims)
        and not (claim.metadata.deletion_timestamp or _belongs_to_a_pod(claim))
        and storage.class_name(claim) in stocks
        and (storage_class := class_to_wait_for(cluster, claim))
        and not storage_class.binds_late
        and best_volumes(storage, claim)
    }


def _belongs_to_a_pod(claim: PersistentVolumeClaim) -> bool:
    """Such a claim is bound as its pod's ephemeral volume."""
    return claim.metadata.controller is not None and claim.metadata.controller.kind == "Pod"


class BindClaim(Step):
    """An option is a volume, or the node that a new disk is made beside."""

    action = "bind-claim"

    def __init__(self, workload: Workload, claim: PersistentVolumeClaim) -> None:
        self.workload: Workload = workload
        self.claim = claim

    def has_no_rival(self, state: State) -> bool:
        """Whether no other claim can change what this one may get."""
        storage = state.world.cluster.storage
        return not storage.unclaimed(storage.class_name(self.claim))

    def options(self, state: State) -> Sequence[Option]:
        return list(self._bindings(state))

    def take(self, state: State, option: Option) -> None:
        binding = self._bindings(state)[option]
        state.begin(self.action, self.workload, f"the claim {self.claim.name} {_gets(binding)}")
        state.bind_volume(self.workload, binding)

    def _bindings(self, state: State) -> dict[Option, ClaimBinding]:
        found = immediate_bindings(state.scheduler().cluster, self.claim)
        return {(NOWHERE, binding) if node is None else (node, None): binding for binding, node in found.items()}


class BindEphemeralClaim(BindClaim):
    """Binds the claim of one of the pods that wait in one place."""

    def __init__(self, variant: PodVariant, phase: Phase, place: int, claim: PersistentVolumeClaim) -> None:
        super().__init__(variant.workload, claim)
        self.variant = variant
        self.phase = phase
        self.place = place
        self.symmetric = place == NOWHERE

    def take(self, state: State, option: Option) -> None:
        binding, name = self._bindings(state)[option].unnamed(), self.claim.name
        state.begin(self.action, self.workload, f"the claim {name} of one {self.workload.name} pod {_gets(binding)}")
        if binding.volume:
            state.bind_volume(self.workload, binding)
        regroup(state, self.variant, self.phase, self.place, {**dict(self.variant.ephemeral), name: binding})


def _gets(binding: ClaimBinding) -> str:
    if binding.volume:
        return f"is bound to the volume {binding.volume}"
    places = ", ".join(value for _, value in binding.topology)
    return f"gets a disk in {places}" if places else "gets a volume that every node can use"


class Reclaim(Step):
    action = "reclaim"

    def __init__(self, workload: Workload, binding: ClaimBinding) -> None:
        self.workload: Workload = workload
        self.binding = binding

    def take(self, state: State, option: Option) -> None:
        state.begin(self.action, self.workload, f"the volume {self.binding.volume} is wiped, and is free again")
        state.release_volume(self.workload, self.binding.claim)
