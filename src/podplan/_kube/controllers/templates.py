"""The pods and claims that controllers make from their templates, before admission."""

import hashlib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from podplan._kube.apiserver.admission.meshes import MESH_CONTAINERS
from podplan._kube.controllers.rollout_template import with_additions
from podplan._kube.objects import labels
from podplan._kube.objects.meta import LabelSelector, ObjectMeta, OwnerReference
from podplan._kube.objects.pod import ClaimVolume, Pod, PodSpec, PodTemplateSpec, Toleration, Volume
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.rollout import Rollout
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller, CronJob, DaemonSet, Job, StatefulSet

_NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_LONGEST_NAME_PREFIX = 58
_DAEMON_TOLERATIONS = tuple(
    Toleration(key=key, operator="Exists", effect=effect)
    for key, effect in (
        (labels.TAINT_NOT_READY, "NoExecute"),
        (labels.TAINT_UNREACHABLE, "NoExecute"),
        (labels.TAINT_DISK_PRESSURE, "NoSchedule"),
        (labels.TAINT_MEMORY_PRESSURE, "NoSchedule"),
        (labels.TAINT_PID_PRESSURE, "NoSchedule"),
        (labels.TAINT_UNSCHEDULABLE, "NoSchedule"),
    )
)
_HOST_NETWORK_TOLERATION = Toleration(key=labels.TAINT_NETWORK_UNAVAILABLE, operator="Exists", effect="NoSchedule")


def revision_hash(content: str) -> str:
    """A label value that tells revisions apart. It looks like Kubernetes' own, and is not the same value."""
    return "".join(
        _NAME_ALPHABET[byte % len(_NAME_ALPHABET)] for byte in hashlib.sha256(content.encode()).digest()[:10]
    )


def controller_labels(owner: Controller, revision: str, ordinal: int = 0) -> dict[str, str]:
    """The labels that the controller adds to those of the template. `revision` is a `revision_hash`."""
    if owner.has_replica_sets:
        return {owner.hash_label: revision}
    if isinstance(owner, StatefulSet):
        return {
            labels.CONTROLLER_REVISION_HASH: f"{owner.name}-{revision}",
            labels.STATEFULSET_POD_NAME: owner.pod_name(ordinal),
            labels.POD_INDEX: str(ordinal),
        }
    if isinstance(owner, DaemonSet):
        return {labels.CONTROLLER_REVISION_HASH: revision}
    if isinstance(owner, CronJob) or (isinstance(owner, Job) and not owner.spec.manual_selector):
        name = f"{owner.name}-{revision}" if isinstance(owner, CronJob) else owner.name
        generated = {"job-name": name, "controller-uid": owner.metadata.uid or revision}
        return generated | {f"batch.kubernetes.io/{key}": value for key, value in generated.items()}
    return {}


def controller_selector(owner: Controller, revision: str) -> LabelSelector | None:
    """The selector of the pod's direct controller, as the scheduler's default spread uses it."""
    if isinstance(owner, DaemonSet | Job | CronJob) or owner.selector is None:
        return None
    if owner.has_replica_sets:
        return replace(owner.selector, match_labels=owner.selector.match_labels | controller_labels(owner, revision))
    return owner.selector


def pod_from(
    owner: Controller,
    revision: str,
    ordinal: int = 0,
    template: PodTemplateSpec | None = None,
    earlier: Sequence[str] = (),
) -> Pod:
    """A pod from the template of `owner`, or from an earlier one. A DaemonSet's is not yet tied to a node.

    `earlier` has the hashes of the revisions before this one.
    """
    template = template or owner.template
    if isinstance(owner, Rollout):
        template = with_additions(owner, template, earlier)
    spec = template.spec
    parent = OwnerReference(api_version=owner.api_version, kind=owner.kind, name=owner.name, controller=True)
    if owner.has_replica_sets:
        parent = replace(parent, api_version=Controller.api_version, kind="ReplicaSet", name=f"{owner.name}-{revision}")
    name = f"{parent.name}-"[:_LONGEST_NAME_PREFIX] + revision_hash(f"{revision}/{ordinal}")[:5]
    if isinstance(owner, StatefulSet):
        name = owner.pod_name(ordinal)
        claimed = claim_volumes(owner, ordinal)
        taken = {volume.name for volume in claimed}
        spec = replace(spec, volumes=(*claimed, *(volume for volume in spec.volumes if volume.name not in taken)))
    elif isinstance(owner, DaemonSet):
        spec = with_daemon_tolerations(spec)
    metadata = ObjectMeta(
        name=name,
        namespace=owner.namespace,
        labels=template.metadata.labels | controller_labels(owner, revision, ordinal),
        annotations=template.metadata.annotations,
        owner_references=(parent,),
    )
    return Pod(metadata=metadata, spec=spec)


def with_daemon_tolerations(spec: PodSpec) -> PodSpec:
    added = (*_DAEMON_TOLERATIONS, *([_HOST_NETWORK_TOLERATION] if spec.host_network else []))
    kept = (own for own in spec.tolerations if replace(own, toleration_seconds=None) not in added)
    return replace(spec, tolerations=(*kept, *added))


def claim_volumes(owner: Controller, ordinal: int) -> list[Volume]:
    return [
        Volume(
            name=template.metadata.name,
            persistent_volume_claim=ClaimVolume(claim_name=owner.claim_name(template, ordinal)),
        )
        for template in owner.claim_templates
    ]


def claims_from(owner: Controller | Pod, ordinal: int) -> list[PersistentVolumeClaim]:
    if isinstance(owner, Pod):
        return []
    selected = owner.selector.match_labels if owner.selector else {}
    return [
        PersistentVolumeClaim(
            metadata=replace(
                template.metadata,
                name=volume.persistent_volume_claim.claim_name,
                namespace=owner.namespace,
                labels=template.metadata.labels | selected,
            ),
            spec=template.spec,
        )
        for template, volume in zip(owner.claim_templates, claim_volumes(owner, ordinal), strict=True)
        if volume.persistent_volume_claim
    ]


def ephemeral_claims(pod: Pod) -> Iterator[PersistentVolumeClaim]:
    for volume in pod.spec.volumes:
        if template := volume.ephemeral and volume.ephemeral.volume_claim_template:
            metadata = replace(template.metadata, name=f"{pod.name}-{volume.name}", namespace=pod.namespace)
            yield PersistentVolumeClaim(metadata=metadata, spec=template.spec)


def may_be_same_template(old: PodTemplateSpec, new: PodTemplateSpec) -> bool:
    """False only if they differ in a way that no server's defaults or spelling of amounts explains."""

    def traits(template: PodTemplateSpec) -> tuple[object, ...]:
        spec = template.spec
        containers = [
            (one.name, one.image, amounts(one.resources.requests), amounts(one.resources.limits))
            for one in (*spec.init_containers, *spec.containers)
            if one.name not in MESH_CONTAINERS
        ]
        rules = spec.affinity, spec.topology_spread_constraints, spec.node_selector, spec.tolerations
        written = {key: value for key, value in template.metadata.labels.items() if key != labels.POD_TEMPLATE_HASH}
        return written, containers, rules, spec.priority_class_name

    return traits(old) == traits(new)
