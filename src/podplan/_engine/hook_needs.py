"""What waits for a hook, and what the hook needs of its own release, which makes that only after it has finished."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from podplan._kube.apiserver.admission.admit import Refused
from podplan._kube.hooks import ARGO_HOOK, Hook, hook_in, hook_of
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod, PodTemplateSpec
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay, Release

_ACCOUNT = "ServiceAccount"
_INSTANCE = "app.kubernetes.io/instance"


class Need(NamedTuple):
    kind: str
    name: str
    path: FieldPath
    """The field of the pod that names it."""


def held_back_by(inventory: Inventory, hook: Controller | Pod, owners: Sequence[Controller | Pod]) -> list[bool]:
    """For each owner, whether its deploy ends if the hook does not finish in its turn.

    A hook that must run beside another release's pods can finish once those come, and so ends nothing.
    """
    source = inventory.source(hook)
    is_own = [_share_a_release(source, inventory.source(one)) for one in owners]
    terms = _template(hook).spec.affinity.pod_affinity.required
    others = (_template(one).metadata.labels for one, own in zip(owners, is_own, strict=True) if not own)
    waits_for_another = terms and any(all(matches(one.label_selector, labels) for one in terms) for labels in others)
    return [False] * len(owners) if waits_for_another else is_own


def _template(owner: Controller | Pod) -> Pod | PodTemplateSpec:
    return owner if isinstance(owner, Pod) else owner.template


def _share_a_release(hook: Source, other: Source) -> bool:
    """Text that was rendered beforehand may hold several releases in one file, or one release in several."""
    first, second = hook.unit, other.unit
    if first and second and (first.declared_as or second.declared_as):
        return first.declared_as == second.declared_as
    if isinstance(first, Release) or isinstance(second, Release):
        return first is second
    charts = {one.template and one.template.partition("/")[0] for one in (hook, other)}
    instances = [value_at(one.raw, ("metadata", "labels", _INSTANCE)) for one in (hook, other)]
    if len(charts) > 1 or (all(instances) and instances[0] != instances[1]):
        return False
    if first is second or any(charts) or all(instances):
        return True
    # Argo CD syncs a folder of plain files as one application.
    is_argos = value_at(hook.raw, ("metadata", "annotations", ARGO_HOOK)) is not None
    is_plain = not (isinstance(first, Overlay) or isinstance(second, Overlay))
    return is_argos and is_plain and PurePath(hook.file).parent == PurePath(other.file).parent


def made_too_late(loaded: Loaded, owner: Object, event: str) -> Iterator[Need]:
    """The objects that the hook's pods name, that are not in the cluster, and that its release makes after it.

    `event` is `pre-install` or `pre-upgrade`.
    """
    hook = hook_of(owner)
    if not (hook and event in hook.events and isinstance(owner, Controller | Pod)):
        return
    if isinstance(owner, Controller) and (owner.recurs or not owner.finishes):
        return  # Helm waits only for a Job or a pod.
    source = loaded.manifests.source(owner)
    for need in _needs(loaded, owner):
        made = _written(loaded, loaded.manifests, need, owner.namespace)
        is_own = all(one.unit is source.unit and _share_a_release(source, one) for one in made)
        is_late = made and is_own and all(_comes_after(one.raw, hook, event) for one in made)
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
    spec = _template(owner).spec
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


def _written(loaded: Loaded, inventory: Inventory, need: Need, namespace: str) -> list[Source]:
    """Each version of the object as it is written."""
    if need.kind == _ACCOUNT:
        wanted, default = f"{need.kind}/{namespace}/{need.name}", loaded.default_namespace or "default"
        return [one for one in inventory.parsed_others if one.id_in(default) == wanted]
    named = (one for one in inventory.objects if (one.kind, one.name) == (need.kind, need.name))
    return [inventory.source(one) for one in named if one.namespace in ("", namespace)]


def _comes_after(raw: Any, hook: Hook, event: str) -> bool:
    if value_at(raw, ("metadata", "uid")):
        return False
    annotations = value_at(raw, ("metadata", "annotations"))
    other = hook_in({key: str(value) for key, value in annotations.items()}) if isinstance(annotations, dict) else None
    return other is None or event not in other.events or other.weight > hook.weight
