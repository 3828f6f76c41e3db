"""Reads and selects the fields of API objects that are held as plain JSON."""

from typing import Any

from podplan._kube.apiserver.json_defaults import Json
from podplan._kube.objects.raw import value_at


def uid_of(obj: Json) -> str:
    uid: str = obj["metadata"]["uid"]
    return uid


def namespace_of(obj: Json) -> str:
    namespace: str = obj["metadata"].get("namespace", "")
    return namespace


def name_of(obj: Json) -> str:
    name: str = obj["metadata"]["name"]
    return name


def owners_of(obj: Json) -> list[Json]:
    return obj["metadata"].get("ownerReferences") or []


def controller_of(obj: Json) -> Json | None:
    return next((owner for owner in owners_of(obj) if owner.get("controller")), None)


def labels_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def status_of(obj: Json) -> Json:
    return obj.get("status") or {}


def is_deleted(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def dig(obj: Any, path: str, default: Any = None) -> Any:
    """The value at a dotted path."""
    return default if (value := value_at(obj, tuple(path.split(".")))) is None else value


def unless_empty(**fields: Any) -> Json:
    """The API leaves out most fields that are zero or empty."""
    return {name: value for name, value in fields.items() if value}


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
