"""Validates what a controller adds to a valid template: the names, labels and hostnames that it makes up."""

from collections.abc import Callable
from itertools import product
from typing import Any

from podplan._kube.apiserver.validation.faults import Field, Refused, Review, joined
from podplan._kube.apiserver.validation.names import check_dns_label, check_labels, check_subdomain
from podplan._kube.apiserver.validation.objects import faults_of
from podplan._kube.apiserver.validation.workloads import check_indexed_hostnames
from podplan._kube.objects.meta import FieldPath, field_name
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller
from podplan._kube.versions import Behaviour, KubeVersion

_NAME = ("metadata", "name")
_SCHEDULED_MINUTE = "29000000"
"""A CronJob names each Job after the minute of its run, counted from 1970."""


def validate_generated(owner: Controller, pod: Pod, version: KubeVersion) -> None:
    """Raises Refused if the server would not store the pod, or the ReplicaSet or Job that is to make it."""
    root = Field(Review(version, stored=False))
    parent = pod.metadata.controller
    if owner.has_replica_sets and parent and not version.has(Behaviour.REPLICA_SET_NAME_SHORTENED):
        check_subdomain(root / "metadata" / "name", parent.name)
        _refuse(root, "ReplicaSet.apps", parent.name, _NAME)
    if owner.recurs and owner.job_spec:
        name = f"{owner.name}-{_SCHEDULED_MINUTE}"
        check_indexed_hostnames(root, name, owner.job_spec)
        _refuse(root, "Job.batch", name, _NAME)
    check_labels(root / "metadata" / "labels", pod.metadata.labels)
    if owner.has_ordinals:
        check_dns_label(root / "spec" / "hostname", pod.name)
    _refuse(root, Pod.kind, pod.name, _NAME)
    for place, template in (root / "spec" / "volumes").each(owner.claim_templates):
        check_dns_label(place / "name", template.metadata.name)
    _refuse(root, Pod.kind, pod.name, ("spec", "volumeClaimTemplates"))


def validate_mounts(pod: Pod, template: Any, may_be_added: Callable[[str], bool]) -> None:
    """Raises Refused if the template, as it is written, mounts a volume that the pod made from it lacks."""
    volumes = {one.name for one in pod.spec.volumes}
    for key, use in product(("initContainers", "containers"), ("volumeMounts", "volumeDevices")):
        for index, container in _entries(value_at(template, ("spec", key))):
            for number, mount in _entries(value_at(container, (use,))):
                if (
                    isinstance(name := value_at(mount, ("name",)), str)
                    and name not in volumes
                    and not may_be_added(name)
                ):
                    path = ("spec", key, index, use, number, "name")
                    message = f'Pod "{pod.name}" is invalid: {field_name(path)}: Not found: "{name}"'
                    raise Refused(message, path, invalid=True)


def _entries(written: Any) -> list[tuple[int, Any]]:
    return list(enumerate(written)) if isinstance(written, list) else []


def validate_claim(claim: PersistentVolumeClaim, version: KubeVersion, written_at: FieldPath) -> None:
    root = Field(Review(version, stored=False, faults=faults_of(claim, version)))
    _refuse(root, claim.kind, claim.name, written_at)


def _refuse(root: Field, kind: str, name: str, path: FieldPath) -> None:
    if faults := root.review.faults:
        raise Refused(f'{kind} "{name}" is invalid: {joined(map(str, faults))}', path, invalid=True, in_owner=True)
