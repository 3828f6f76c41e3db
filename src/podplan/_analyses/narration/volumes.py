"""Says how a pod came by the volumes that keep it from running, or why it has none."""

from collections.abc import Collection

from podplan._engine.state.claims import released_volumes
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._engine.status import Unmounted
from podplan._kube.objects.storage import StorageClass
from podplan._kube.scheduling.volumes import Claim, resolve_claims
from podplan._wording import counted, listed

_LATE = "volumeBindingMode: WaitForFirstConsumer"


def bound_at_once(state: State, variant: PodVariant, keys: Collection[str]) -> tuple[str, list[StorageClass]]:
    """A sentence on those of the claims that this run bound without regard to the pod, and their classes."""
    cluster = state.scheduler().cluster
    storage = cluster.storage
    names: dict[str, None] = {}
    classes: dict[str, StorageClass] = {}
    for claim in resolve_claims(cluster, variant.cls):
        if claim.key in keys and claim.key in storage.bindings and claim.declared:
            class_name = storage.class_name(claim.declared)
            declared = storage.classes.get(class_name)
            if declared and not declared.binds_late:
                classes[class_name] = declared
            if class_name in classes or (not class_name and claim.volume_name):
                names[_name(claim)] = None
    if not names:
        return "", []
    subject = f"claim {listed(names)} binds" if len(names) == 1 else f"claims {listed(names)} bind"
    cure = f"set {_LATE} on the StorageClass {listed(classes)}" if classes else f"use a StorageClass with {_LATE}"
    return f"The {subject} at once, without regard to the pod: {cure}.", list(classes.values())


def used_up(state: State, variant: PodVariant, keys: Collection[str]) -> str:
    """A sentence on why the claims find no volume, if ephemeral or deleted claims have taken them."""
    cluster = state.scheduler().cluster
    storage = cluster.storage
    wanted = {
        storage.class_name(claim.declared)
        for claim in resolve_claims(cluster, variant.cls)
        if claim.key in keys and claim.declared and claim.key not in storage.bindings
    }
    taken = [
        storage.volumes[binding.volume]
        for workload in (state.changed if wanted else ())
        for binding in released_volumes(state, workload)
        if binding.volume and storage.volumes[binding.volume].storage_class in wanted
    ]
    if not taken:
        return ""
    policies = listed(dict.fromkeys(one.spec.persistent_volume_reclaim_policy for one in taken), joiner="or")
    return (
        f"Claims that go with their pods have taken {counted(len(taken), 'volume')}, "
        f"which the reclaim policy {policies} never makes available again."
    )


def why_unmounted(state: State, pod: Unmounted) -> str:
    claim, name = pod.claim, _name(pod.claim)
    if claim.volume_name or claim.topology is not None:
        return (
            f"the volume of its claim {name} cannot be reached from there. "
            f"With a nodeSelector in place of nodeName, and {_LATE}, a new volume follows the pod."
        )
    if claim.waits_for and claim.waits_for.binds_late:
        return (
            f"its claim {name} is bound only when the scheduler places a pod (WaitForFirstConsumer), "
            "and nodeName bypasses the scheduler. Use a nodeSelector on kubernetes.io/hostname instead."
        )
    return f"its claim {name} gets no volume."


def _name(claim: Claim) -> str:
    return claim.use.volume.name if claim.use.volume.ephemeral else claim.name
