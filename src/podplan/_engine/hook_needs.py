"""What waits for a hook, and what the hook needs of its own release, which makes that only after it has finished."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from podplan._kube.apiserver.admission.admit import Refused
from podplan._kube.hooks import Hook, hook_in, hook_of
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller, pod_template
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory

_ACCOUNT = "ServiceAccount"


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
    is_own = [source.shares_release(inventory.source(one)) for one in owners]
    terms = pod_template(hook).spec.affinity.pod_affinity.required
    others = (pod_template(one).metadata.labels for one, own in zip(owners, is_own, strict=True) if not own)
    waits_for_another = terms and any(all(matches(one.label_selector, labels) for one in terms) for labels in others)
    return [False] * len(owners) if waits_for_another else is_own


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
        wanted = need.kind, owner.namespace, need.name, loaded.default_namespace or "default"
        made = loaded.manifests.versions_of(*wanted)
        is_own = all(one.unit is source.unit and source.shares_release(one) for one in made)
        is_late = made and is_own and all(_comes_after(one.raw, hook, event) for one in made)
        if is_late and not loaded.cluster.versions_of(*wanted):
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
    spec = pod_template(owner).spec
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


def _comes_after(raw: Any, hook: Hook, event: str) -> bool:
    if value_at(raw, ("metadata", "uid")):
        return False
    annotations = value_at(raw, ("metadata", "annotations"))
    other = hook_in({key: str(value) for key, value in annotations.items()}) if isinstance(annotations, dict) else None
    return other is None or event not in other.events or other.weight > hook.weight
