"""Decodes an API server's JSON into typed objects that hold no secrets."""

from http import HTTPStatus

import msgspec
from msgspec.structs import replace

from podplan._kube.objects.meta import Object, field_name
from podplan._kube.objects.pod import PodStatus
from podplan._kube.objects.workloads import ControllerRevision, ReplicaStatus
from podplan._sources.live.annotations import prune_annotations
from podplan._sources.live.server import ServerError
from podplan._sources.manifests.conversion import convert


def decode_object(kind: type[Object], raw: msgspec.Raw) -> Object:
    try:
        obj = msgspec.json.decode(raw, type=kind)
    except msgspec.ValidationError:
        obj = _decode_slowly(kind, raw)
    prune_annotations(obj)
    if isinstance(status := getattr(obj, "status", None), ReplicaStatus):
        failures = tuple(one for one in status.conditions if one.is_failure)
        return replace(obj, status=replace(status, conditions=failures))
    if isinstance(status, PodStatus) and any(one.message for one in status.conditions):
        conditions = tuple(one if one.is_refusal else replace(one, message="") for one in status.conditions)
        return replace(obj, status=replace(status, conditions=conditions))
    return obj


def _decode_slowly(kind: type[Object], raw: msgspec.Raw) -> Object:
    """Decodes what msgspec refuses: null for an empty list, or an operator's own data in a ControllerRevision."""
    conversion = convert(msgspec.json.decode(raw), kind)
    if conversion.wrong and kind is not ControllerRevision:
        path, cause = conversion.wrong[0]
        raise ServerError(HTTPStatus.OK, f"cannot read {conversion.obj.id}: {field_name(path)}: {cause}")
    return conversion.obj
