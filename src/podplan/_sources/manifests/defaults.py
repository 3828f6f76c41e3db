"""The API server's defaults that depend on other fields. The constant ones stand in the types."""

from msgspec.structs import replace

from podplan._kube.objects.labels import NAMESPACE_NAME
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.policy import LimitRange, LimitRangeItem, Namespace

DEFAULT_NAMESPACE = "default"


def with_defaults(obj: Object, namespace: str | None = None) -> Object:
    """`namespace` is for an object that names none. A pod's own defaults are part of its admission."""
    if obj.namespaced != bool(obj.metadata.namespace):
        home = (namespace or DEFAULT_NAMESPACE) if obj.namespaced else ""
        obj = replace(obj, metadata=replace(obj.metadata, namespace=home))
    if isinstance(obj, Node) and not obj.status.allocatable:
        return replace(obj, status=replace(obj.status, allocatable=obj.status.capacity))
    if isinstance(obj, Namespace):
        return replace(obj, metadata=replace(obj.metadata, labels=obj.metadata.labels | {NAMESPACE_NAME: obj.name}))
    if isinstance(obj, LimitRange):
        return replace(obj, spec=replace(obj.spec, limits=tuple(map(_with_default_limits, obj.spec.limits))))
    return obj


def _with_default_limits(item: LimitRangeItem) -> LimitRangeItem:
    if item.type != "Container":
        return item
    default = item.max | item.default
    return replace(item, default=default, default_request=item.min | default | item.default_request)
