"""Manifests that name a running workload, and change what the API server does not let an update change."""

from collections.abc import Iterator
from dataclasses import replace

from podplan._errors import InputError
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.workloads import Controller, DaemonSet, Deployment, Job, ReplicaSet, StatefulSet
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed

_IMMUTABLE = "field is immutable, and differs from what {} has in the cluster; delete the workload first, or rename it"


def without_remade(loaded: Loaded) -> Loaded:
    """A Job or a Pod cannot be updated, so one that is written again, as Helm's hooks are, replaces the old one."""
    written = {obj.id for obj in loaded.manifests.objects if isinstance(obj, Job | Pod) and not obj.metadata.uid}
    if not written:
        return loaded
    remade = {obj.metadata.uid: obj.id for obj in loaded.cluster.objects if obj.metadata.uid and obj.id in written}
    if not remade:
        return loaded

    def stays(obj: Object) -> bool:
        owner = obj.metadata.controller
        return obj.metadata.uid not in remade and not (isinstance(obj, Pod) and owner and owner.uid in remade)

    note = f"A Job or Pod cannot be updated, so the cluster's own is deleted first: {listed(remade.values())}."
    cluster = replace(loaded.cluster, objects=tuple(filter(stays, loaded.cluster.objects)))
    return replace(loaded, cluster=cluster, assumptions=(*loaded.assumptions, note))


def refuse_immutable_changes(manifests: Inventory, cluster: Inventory) -> None:
    running = {obj.id: obj for obj in cluster.of(Controller) if obj.metadata.uid}
    problems = [
        source.problem(("spec", field), _IMMUTABLE.format(obj.id))
        for obj in manifests.of(Controller)
        if obj.id in running
        for field in _changed_fields(running[obj.id], obj)
        # Applying a manifest may leave alone a field that it does not name.
        if field in (source := manifests.source(obj)).raw["spec"]
    ]
    if problems:
        raise InputError(problems)


def _changed_fields(old: Controller, new: Controller) -> Iterator[str]:
    if isinstance(new, Deployment | ReplicaSet | DaemonSet | StatefulSet) and new.selector != old.selector:
        yield "selector"
    if isinstance(old, StatefulSet) and isinstance(new, StatefulSet):
        if new.spec.pod_management_policy != old.spec.pod_management_policy:
            yield "podManagementPolicy"
        if _claims(new) != _claims(old):
            yield "volumeClaimTemplates"


def _claims(owner: StatefulSet) -> list[object]:
    """The parts that no server rewrites, with sizes as numbers: `1024Mi` is stored as `1Gi`."""
    return [
        (one.metadata.name, one.spec.access_modes, one.spec.storage_class_name, amounts(one.spec.resources.requests))
        for one in owner.spec.volume_claim_templates
    ]
