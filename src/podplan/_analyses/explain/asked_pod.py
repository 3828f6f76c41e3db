"""Finds the pod that `--pod` means."""

import difflib
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from podplan._analyses.names import full_id
from podplan._errors import InputError
from podplan._kube.controllers.templates import claims_from, controller_selector, pod_from, revision_hash
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH, DEPLOYMENT_REVISION, POD_TEMPLATE_HASH
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller, DaemonSet, Deployment, ReplicaSet, ReplicaSetSpec, StatefulSet
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed

_LONGEST_NAME = 400


class AskedPod(NamedTuple):
    pod: Pod
    """Not yet admitted."""
    written_in: Object
    made_with_it: tuple[Object, ...] = ()
    """What its controller would create first."""
    note: str | None = None


def find_pod(target: str, objects: Mapping[str, Object], inventory: Inventory, namespace: str) -> AskedPod:
    ids = (target, f"Pod/{target}", f"Pod/{namespace}/{target}", full_id(target, objects.values()))
    found = next((obj for obj in map(objects.get, ids) if isinstance(obj, Pod | Controller)), None)
    if found is None:
        raise InputError.of(_not_found(target, objects), file="--pod")
    if isinstance(found, Controller):
        return _of_workload(found, objects, inventory)
    if found.spec.node_name:
        owner = _workload_of(found, objects)
        hint = f"; for where its next replica would go, give --pod {owner.id}" if owner else ""
        raise InputError.of(f"{target} is already on {found.spec.node_name}{hint}", file="--pod")
    return AskedPod(found, found)


def _is_waiting(obj: Object) -> bool:
    return isinstance(obj, Pod) and not (obj.spec.node_name or obj.is_finished or obj.is_terminating)


def _not_found(target: str, objects: Mapping[str, Object]) -> str:
    choices = [obj.id.removeprefix("Pod/") for obj in objects.values() if _is_waiting(obj)]
    choices += (obj.id for obj in objects.values() if isinstance(obj, Controller) and not obj.metadata.controller)
    target = target[:_LONGEST_NAME]
    same_name = [choice for choice in choices if choice.rpartition("/")[2] == target.rpartition("/")[2]]
    near = same_name or difflib.get_close_matches(target, choices, cutoff=0.8)
    hint = f"did you mean {listed(near, joiner='or')}?" if near else f"there are {listed(choices, 6)}"
    return f"the input has no pod or workload {target!r}; {hint if choices else 'no pod in it waits for a node'}"


def _workload_of(obj: Object, objects: Mapping[str, Object]) -> Object | None:
    """Its controller, or the Deployment of its ReplicaSet, or the CronJob of its Job."""
    found = None
    for _ in range(2):
        owner = obj.metadata.controller
        if owner is None or (parent := objects.get(f"{owner.kind}/{obj.namespace}/{owner.name}")) is None:
            break
        found = obj = parent
    return found


def _of_workload(workload: Controller, objects: Mapping[str, Object], inventory: Inventory) -> AskedPod:
    family = [
        obj
        for obj in objects.values()
        if obj.namespace == workload.namespace and isinstance(obj, Pod | ReplicaSet)
        if _workload_of(obj, objects) is workload
    ]
    waiting = next((obj for obj in family if isinstance(obj, Pod) and _is_waiting(obj)), None)
    if waiting and workload.metadata.uid:
        return AskedPod(waiting, waiting)
    revision = _running_revision(workload, family) or revision_hash(inventory.source(workload).template_digest)
    note = f"The pod is the next that {workload.id} would make. Unlike check, explain deploys no other pod first."
    made: tuple[Object, ...] = _replica_set(workload, revision)
    ordinal = 0
    if isinstance(workload, StatefulSet):
        placed = {obj.name for obj in family if not _is_waiting(obj)}
        ordinal = next(n for n in count(workload.spec.ordinals.start) if f"{workload.name}-{n}" not in placed)
        made = tuple(claim for claim in claims_from(workload, ordinal) if claim.id not in objects)
    pod = pod_from(workload, revision, ordinal)
    return AskedPod(pod, workload, (*made, *_ephemeral_claims(pod)), note)


def _ephemeral_claims(pod: Pod) -> Iterator[PersistentVolumeClaim]:
    for volume in pod.spec.volumes:
        if template := volume.ephemeral and volume.ephemeral.volume_claim_template:
            metadata = replace(template.metadata, name=f"{pod.name}-{volume.name}", namespace=pod.namespace)
            yield PersistentVolumeClaim(metadata=metadata, spec=template.spec)


def _running_revision(workload: Controller, family: list[Pod | ReplicaSet]) -> str | None:
    """The hash that the cluster gave the workload's template, so that `matchLabelKeys` counts the right pods."""
    if not workload.metadata.uid:
        return None
    if isinstance(workload, StatefulSet):
        return workload.status.update_revision.removeprefix(f"{workload.name}-")
    if isinstance(workload, DaemonSet):
        return next((obj.metadata.labels.get(CONTROLLER_REVISION_HASH) for obj in family), None)
    newest = max((obj for obj in family if isinstance(obj, ReplicaSet)), key=_revision_number, default=None)
    return newest.metadata.labels.get(POD_TEMPLATE_HASH) if newest else None


def _revision_number(replica_set: ReplicaSet) -> int:
    return parse_int64(replica_set.metadata.annotations.get(DEPLOYMENT_REVISION, "")) or 0


def _replica_set(workload: Controller, revision: str) -> tuple[ReplicaSet, ...]:
    """The scheduler's default spread uses the selector of the pod's ReplicaSet."""
    if not isinstance(workload, Deployment):
        return ()
    metadata = ObjectMeta(name=f"{workload.name}-{revision}", namespace=workload.namespace)
    return (ReplicaSet(metadata=metadata, spec=ReplicaSetSpec(selector=controller_selector(workload, revision))),)
