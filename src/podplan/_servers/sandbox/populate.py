"""The objects that a sandbox starts with: those of every cluster, then its input."""

from collections.abc import Iterator

from podplan._errors import InputError, Problem
from podplan._kube.apiserver.admission.admit import SYSTEM_NAMESPACES
from podplan._kube.objects import labels
from podplan._kube.objects.policy import SYSTEM_PRIORITIES
from podplan._servers.fields import annotations_of, dig, without
from podplan._servers.sandbox.api import resources
from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.managers import LAST_APPLIED, Manager, last_applied
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.schema import shape_of, struct
from podplan._servers.sandbox.api.store import key_of, with_metadata
from podplan._servers.sandbox.api.validation import MAX_ANNOTATION_BYTES
from podplan._servers.sandbox.api.views import view_of
from podplan._servers.sandbox.control.namespaces import API_SERVICE
from podplan._servers.sandbox.control.revisions import revision_data, template_in
from podplan._servers.sandbox.repair_owners import repair_owners
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.source import Source
from podplan._sources.operators.merging import unexpanded

_STORAGE_CLASS: Json = {
    "metadata": {"name": "standard", "annotations": {labels.DEFAULT_STORAGE_CLASS: "true"}},
    "provisioner": "podplan.io/disk",
    "volumeBindingMode": "WaitForFirstConsumer",
}
_NEEDED_BY_OTHERS = (
    "Namespace",
    "CustomResourceDefinition",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "LimitRange",
)


def populate(api: Registry, loaded: Loaded, *, empty: bool) -> list[Problem]:
    """Returns a warning for each object of an unknown kind. Raises InputError with every one that the API refuses."""
    if loaded.operators:
        loaded = unexpanded(loaded, loaded.operators)
    inventories = [loaded.manifests] if empty and loaded.assumed_cluster else [loaded.cluster, loaded.manifests]
    sources = [source for inventory in inventories for source in _sources(inventory)]
    sources.sort(key=lambda source: source.raw["kind"] not in _NEEDED_BY_OTHERS)
    problems: list[Problem] = []
    skipped: list[Problem] = []
    deployments: dict[tuple[str, str], Json] = {}
    for source in sources:
        resource = api.resource_of(source.raw)
        if resource is None:
            why = "skipped: the input has no CustomResourceDefinition for {kind} in {apiVersion}"
            skipped.append(source.problem((), why.format_map(source.raw)))
            continue
        try:
            stored = _store(api, resource, source, loaded.default_namespace or "default")
        except ApiError as error:
            problems.append(source.problem((), error.message))
            continue
        if resource is resources.DEPLOYMENTS:
            deployments.setdefault(key_of(stored), stored)
    if problems:
        raise InputError(problems)
    repair_owners(api, deployments)
    add_system_objects(api)
    if not (empty or loaded.whole_cluster or api.list(resources.STORAGE_CLASSES)):
        api.create(resources.STORAGE_CLASSES, _STORAGE_CLASS)
    return skipped


def add_system_objects(api: Registry) -> None:
    for name in SYSTEM_NAMESPACES:
        _ensure(api, resources.NAMESPACES, {"metadata": {"name": name}})
    for name, value in SYSTEM_PRIORITIES.items():
        _ensure(api, resources.PRIORITY_CLASSES, {"metadata": {"name": name}, "value": value})
    _ensure(api, resources.SERVICES, API_SERVICE)


def _ensure(api: Registry, resource: Resource, obj: Json) -> None:
    if not api.get(resource, *key_of(obj)):
        kind = {"apiVersion": resource.api_version, "kind": resource.kind}
        api.restore(resource, conform(kind | obj, shape_of(resource)))


def _sources(inventory: Inventory) -> Iterator[Source]:
    yield from (source for source in inventory.others if source not in inventory.podplan_documents)
    yield from map(inventory.source, inventory.objects)


def _store(api: Registry, resource: Resource, source: Source, default_namespace: str) -> Json:
    view = view_of(resource)
    obj = conform(source.raw, view.shape)
    namespace = obj["metadata"].get("namespace", default_namespace) if resource.namespaced else None
    if namespace:
        _ensure(api, resources.NAMESPACES, {"metadata": {"name": namespace}})
    obj = view.store(with_metadata(obj, namespace=namespace), None)
    if resource is resources.CONTROLLER_REVISIONS:
        # A revision's template must equal that of its owner, which gets defaults, or the owner would roll out again.
        obj = obj | {"data": revision_data(conform(template_in(obj), struct("core/v1.PodTemplateSpec")))}
    if {"uid", "name"} <= obj["metadata"].keys() and resource is not resources.DEFINITIONS:
        return api.restore(view.stored, obj, whole=source.passage is not None)
    written = source.raw | {"metadata": dig(source.raw, "metadata", {})}
    return _apply(api, view.stored, obj, with_metadata(written, namespace=namespace))


def _apply(api: Registry, resource: Resource, obj: Json, written: Json) -> Json:
    """Leaves the marks that `kubectl apply` would, so that applying the same file later changes only what differs."""
    metadata, record = obj["metadata"], last_applied(written)
    live = api.get(resource, metadata.get("namespace", ""), metadata.get("name", ""))
    was_applied = LAST_APPLIED in dig(live, "metadata.annotations", {})
    if live and "spec" in live and not resource.definition and not was_applied:
        # What runs already keeps what the manifest leaves open, such as its replicas or its volume.
        obj = obj | {"spec": obj["spec"] | without(live["spec"], *dig(written, "spec", {}))}
    # A large definition does not fit in the annotation.
    marks = {LAST_APPLIED: record} if len(record) < MAX_ANNOTATION_BYTES // 2 else {}
    annotations = annotations_of(obj) | marks
    obj = with_metadata(obj, annotations=annotations or None, uid=None, resourceVersion=None)
    obj = Manager("kubectl-client-side-apply", resource).record_update(live, obj)
    return (api.update if live else api.create)(resource, obj)
