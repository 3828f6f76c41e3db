"""What a hook needs of its own release, which makes it only after the hook has finished."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from podplan._kube.apiserver.admission.admit import Refused
from podplan._kube.hooks import Hook, hook_in, hook_of
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.workloads import Controller
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory

_ACCOUNT = "ServiceAccount"


class Need(NamedTuple):
    kind: str
    name: str
    path: FieldPath
    """The field of the pod that names it."""


def made_too_late(loaded: Loaded, owner: Object, event: str) -> Iterator[Need]:
    """The objects that the hook's pods name, that are not in the cluster, and that its release makes after it.

    `event` is `pre-install` or `pre-upgrade`.
    """
    hook = hook_of(owner)
    if not (hook and event in hook.events and isinstance(owner, Controller | Pod)):
        return
    if isinstance(owner, Controller) and (owner.recurs or not owner.finishes):
        return  # Helm waits only for a Job or a pod.
    unit = loaded.manifests.source(owner).unit
    for need in _needs(loaded, owner):
        made = _written(loaded, loaded.manifests, need, owner.namespace)
        is_late = made and all(where == unit and _comes_after(raw, hook, event) for where, raw in made)
        if is_late and not _written(loaded, loaded.cluster, need, owner.namespace):
            yield need


def refusals_of_hooks(loaded: Loaded) -> dict[str, Refused]:
    """By id, the hooks whose pods an install cannot create. Where anything runs, the account may be there already."""
    refusals = {}
    for owner in loaded.manifests.objects:
        for need in made_too_late(loaded, owner, "pre-install"):
            if need.kind == _ACCOUNT and not _runs_anything(loaded, owner.namespace):
                cause = f'serviceaccount "{need.name}" not found'
                refusals[owner.id] = Refused(f"{cause}; the release makes it only after this hook", need.path)
    return refusals


def _runs_anything(loaded: Loaded, namespace: str) -> bool:
    stored = (one for one in loaded.manifests.objects if one.metadata.uid or one.metadata.controller)
    return any(
        isinstance(one, Controller | Pod) and one.namespace == namespace for one in (*loaded.cluster.objects, *stored)
    )


def _needs(loaded: Loaded, owner: Controller | Pod) -> Iterator[Need]:
    spec = owner.spec if isinstance(owner, Pod) else owner.template.spec
    details = loaded.manifests.details_of(owner)
    if details and (account := details.service_account_name or details.service_account) not in ("", "default"):
        yield Need(_ACCOUNT, account, ("spec", "serviceAccountName"))
    if spec.priority_class_name:
        yield Need("PriorityClass", spec.priority_class_name, ("spec", "priorityClassName"))
    if spec.runtime_class_name:
        yield Need("RuntimeClass", spec.runtime_class_name, ("spec", "runtimeClassName"))
    for index, volume in enumerate(spec.volumes):
        if volume.persistent_volume_claim:
            yield Need("PersistentVolumeClaim", volume.persistent_volume_claim.claim_name, ("spec", "volumes", index))


def _written(loaded: Loaded, inventory: Inventory, need: Need, namespace: str) -> list[tuple[object, Any]]:
    """Each version of the object as it is written, after the file or release that holds it."""
    if need.kind == _ACCOUNT:
        wanted, default = f"{need.kind}/{namespace}/{need.name}", loaded.default_namespace or "default"
        return [(one.unit, one.raw) for one in inventory.parsed_others if one.id_in(default) == wanted]
    named = (one for one in inventory.objects if (one.kind, one.name) == (need.kind, need.name))
    sources = (inventory.source(one) for one in named if one.namespace in ("", namespace))
    return [(one.unit, one.raw) for one in sources]


def _comes_after(raw: Any, hook: Hook, event: str) -> bool:
    if value_at(raw, ("metadata", "uid")):
        return False
    annotations = value_at(raw, ("metadata", "annotations"))
    other = hook_in({key: str(value) for key, value in annotations.items()}) if isinstance(annotations, dict) else None
    return other is None or event not in other.events or other.weight > hook.weight
