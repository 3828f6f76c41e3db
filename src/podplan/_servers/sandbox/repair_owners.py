"""Joins running pods to their workloads where the input lacks a link, so that none gets a second set of pods."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from podplan._kube.objects.labels import DEPLOYMENT_REVISION, POD_TEMPLATE_HASH
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.ownership import deployment_behind
from podplan._servers.fields import labels_of, name_of, namespace_of, owners_of, uid_of
from podplan._servers.notices import condition_of
from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import CONTROLLER_REVISIONS, PODS, REPLICA_SETS, Json
from podplan._servers.sandbox.api.schema import shape_of
from podplan._servers.sandbox.api.store import with_metadata
from podplan._servers.sandbox.control.deployment import replica_set_for, revision_of
from podplan._servers.sandbox.control.pod_status import is_active

_OF_ONE_POD = ("nodeName", "ephemeralContainers")


def repair_owners(api: Registry, deployments: Mapping[tuple[str, str], Json]) -> None:
    """`deployments` has each as the input first gave it, before any update, by namespace and name."""
    for key, revisions in _pods_without_replica_set(api).items():
        if deployment := deployments.get(key):
            _supply_replica_sets(api, deployment, revisions)
    for resource in (PODS, REPLICA_SETS, CONTROLLER_REVISIONS):
        for obj in api.list(resource):
            # An owner that comes from a manifest has a new uid.
            references = [_by_name(api, namespace_of(obj), reference) for reference in owners_of(obj)]
            if references != owners_of(obj):
                api.restore(resource, with_metadata(obj, ownerReferences=references))


def _by_name(api: Registry, namespace: str, reference: Json) -> Json:
    whole = reference | {"apiVersion": reference["apiVersion"] or REPLICA_SETS.api_version}
    resource = api.resource_of(whole)
    owner = resource and resource.group == "apps" and api.get(resource, namespace, reference["name"])
    return whole | {"uid": uid_of(owner)} if owner else reference


def _pods_without_replica_set(api: Registry) -> dict[tuple[str, str], dict[str, list[Json]]]:
    """By the namespace and name of the Deployment that their names point to, then by revision hash."""
    found: defaultdict[tuple[str, str], dict[str, list[Json]]] = defaultdict(dict)
    for pod in api.list(PODS):
        name = deployment_behind(msgspec.convert(pod["metadata"], ObjectMeta))
        digest = labels_of(pod).get(POD_TEMPLATE_HASH, "")
        if name and not api.get(REPLICA_SETS, namespace_of(pod), f"{name}-{digest}"):
            found[namespace_of(pod), name].setdefault(digest, []).append(pod)
    return found


def _supply_replica_sets(api: Registry, deployment: Json, revisions: dict[str, list[Json]]) -> None:
    """The newest has the Deployment's template. All that is known of an older one is its pods."""
    progress = (condition_of(deployment, "Progressing") or {}).get("message", "")

    def recency(digest: str) -> tuple[bool, str]:
        born = max(pod["metadata"]["creationTimestamp"] for pod in revisions[digest])
        return f'"{name_of(deployment)}-{digest}"' in progress, born

    newest = max(revision_of(deployment), len(revisions))
    for age, digest in enumerate(sorted(revisions, key=recency, reverse=True)):
        pods = revisions[digest]
        template = _template_of(pods[0]) if age else deployment["spec"]["template"]
        replica_set = replica_set_for(deployment, template, digest, sum(map(is_active, pods)))
        replica_set = with_metadata(replica_set, annotations={DEPLOYMENT_REVISION: str(newest - age)})
        api.restore(REPLICA_SETS, conform(replica_set, shape_of(REPLICA_SETS)))


def _template_of(pod: Json) -> Json:
    spec = {key: value for key, value in pod["spec"].items() if key not in _OF_ONE_POD}
    return {"metadata": {"labels": labels_of(pod)}, "spec": spec}
