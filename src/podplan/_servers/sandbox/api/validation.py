"""Refuses invalid objects. The rules for what bears on placement are those that manifests are read with."""

import re
from collections.abc import Iterator

from podplan._errors import InputError
from podplan._kube.apiserver.immutable import update_faults
from podplan._kube.apiserver.validation.faults import Fault, Field, Review
from podplan._kube.apiserver.validation.names import check_label_key, check_labels, check_subdomain
from podplan._kube.objects.kinds import KINDS
from podplan._kube.versions import KubeVersion
from podplan._servers.fields import dig
from podplan._servers.sandbox.api import definitions, errors, services
from podplan._servers.sandbox.api.resources import CONFIG_MAPS, DEFINITIONS, EVENTS, SECRETS, SERVICES, Json, Resource
from podplan._servers.sandbox.api.store import Store, with_metadata
from podplan._sources.manifests.decoding import decode, validate
from podplan._sources.manifests.limits import MAX_REPLICAS

_FREELY_NAMED_GROUPS = ("rbac.authorization.k8s.io", "certificates.k8s.io", "apiregistration.k8s.io")
_DATA_KEY = re.compile(r"[-._a-zA-Z0-9]+")
_DATA_KEY_RULE = (
    "a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. 'key.name',  or 'KEY_NAME',  "
    f"or 'key-name', regex used for validation is '{_DATA_KEY.pattern}')"
)
_MAX_DATA_BYTES = 2**20
MAX_ANNOTATION_BYTES = 2**18


def check(
    store: Store, version: KubeVersion, resource: Resource, obj: Json, old: Json | None, *, whole: bool = True
) -> None:
    """Raises ApiError. Immutable fields are checked only if `old` is `whole`, which a snapshot's objects are not."""
    causes = [*_faults(store, version, resource, obj)]
    if old and causes:
        # What a snapshot brought may break a rule, and must not block every later change.
        earlier = {*_faults(store, version, resource, old)}
        causes = [cause for cause in causes if cause not in earlier]
    if old and whole:
        causes += update_faults(None if resource.definition else resource.kind, old, obj)
    if causes:
        raise errors.invalid(resource, obj["metadata"].get("name", ""), causes)


def _faults(store: Store, version: KubeVersion, resource: Resource, obj: Json) -> Iterator[Fault]:
    root = Field(Review(version, stored=False))
    modelled = resource.kind in KINDS and not resource.definition
    _check_metadata(root / "metadata", resource, obj["metadata"], modelled)
    if modelled:
        try:
            root.review.faults.extend(validate(decode(with_metadata(obj, uid=None)), version, obj))
        except InputError as error:
            yield from (Fault(problem.field or "", f"Invalid value: {problem.cause}") for problem in error.problems)
        for name in ("replicas", "parallelism"):
            if (count := dig(obj, f"spec.{name}", 0)) > MAX_REPLICAS:
                (root / "spec" / name).invalid(count, f"podplan's limit is {MAX_REPLICAS}")
    if resource is SERVICES:
        services.check(root / "spec", store, obj)
    yield from root.review.faults
    if resource in (CONFIG_MAPS, SECRETS):
        yield from _data_faults(resource, obj)
    if resource is DEFINITIONS:
        yield from definitions.faults(obj)


def _check_metadata(field: Field, resource: Resource, metadata: Json, modelled: bool) -> None:
    name = metadata.get("name", "")
    if not name:
        (field / "name").required("name or generateName is required")
    elif not modelled and resource is not EVENTS and resource.group not in _FREELY_NAMED_GROUPS:
        check_subdomain(field / "name", name)
    if name in (".", "..") or "/" in name or "%" in name:
        (field / "name").invalid(name, "may not be '.' or '..', or contain '/' or '%'")
    if not modelled:
        check_labels(field / "labels", metadata.get("labels", {}))
    annotations = metadata.get("annotations", {})
    for key in annotations:
        check_label_key(field / "annotations", key.lower())
    if sum(len(key) + len(text.encode()) for key, text in annotations.items()) > MAX_ANNOTATION_BYTES:
        field.review.faults.append(_too_long("metadata.annotations", MAX_ANNOTATION_BYTES))
    for owner in metadata.get("ownerReferences", ()):
        for key in ("apiVersion", "kind", "name", "uid"):
            if not owner.get(key):
                (field / "ownerReferences" / key).invalid("", "must not be empty")


def _too_long(field: str, limit: int) -> Fault:
    return Fault(field, f"Too long: may not be more than {limit} bytes")


def _data_faults(resource: Resource, obj: Json) -> Iterator[Fault]:
    size = 0
    for part in ("data", "binaryData"):
        for key, value in obj.get(part, {}).items():
            in_base64 = resource is SECRETS or part == "binaryData"
            size += len(value.rstrip("=")) * 3 // 4 if in_base64 else len(value.encode())
            if not _DATA_KEY.fullmatch(key):
                yield Fault(f"{part}[{key}]", f'Invalid value: "{key}": {_DATA_KEY_RULE}')
    if size > _MAX_DATA_BYTES:
        yield _too_long("data" if resource is SECRETS else "[]", _MAX_DATA_BYTES)
