"""Says how two versions of an object differ, in placement terms."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from podplan._kube.objects.meta import FieldPath, Object, Part, field_name
from podplan._kube.objects.pod import PREFERRED, REQUIRED, Pod
from podplan._kube.objects.quantity import milli
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.encoding import plain

_LONGEST_VALUE = 160
_AMOUNTS = frozenset(
    ("requests", "limits", "hard", "allocatable", "capacity", "overhead", "size", "default", "defaultRequest")
)
_OF_NO_BEARING = frozenset(
    (
        *("annotations", "uid", "generation", "ownerReferences", "creationTimestamp", "deletionTimestamp"),
        *("finalizers", "conditions", "images", "nodeInfo", "revisionHistoryLimit", "progressDeadlineSeconds"),
        *("successfulJobsHistoryLimit", "ttlSecondsAfterFinished"),
        *("formerIds", "family", "numbers"),
    )
)
_UNSAID = frozenset(("spec", "template", "metadata", "jobTemplate", "status", "resources", "rollingUpdate", "affinity"))
_SHORTER = {REQUIRED: "required", PREFERRED: "preferred"}
_CONTAINERS = ("containers", "initContainers")


class Difference(NamedTuple):
    path: FieldPath
    """An item of a list is given by its name, if it has one."""
    old: Any
    new: Any
    """None stands for a field or an item that is not there."""


def differences(old: Any, new: Any, path: FieldPath = ()) -> Iterator[Difference]:
    """Takes typed parts or plain values. Amounts are compared by size, so `0.5` is no change from `500m`."""
    if old == new:
        return
    was, now = _members(old), _members(new)
    if was is not None and now is not None:
        for key in {**was, **now}:
            if not (isinstance(old, Part) and key in _OF_NO_BEARING):
                yield from differences(was.get(key), now.get(key), (*path, key))
    elif isinstance(old, list | tuple) and isinstance(new, list | tuple):
        if len(old) == len(new):
            for index, pair in enumerate(zip(old, new, strict=True)):
                yield from differences(*pair, (*path, index))
        else:
            yield from (Difference(path, item, None) for item in old if item not in new)
            yield from (Difference(path, None, item) for item in new if item not in old)
    elif not _is_same_amount(old, new, path):
        yield Difference(path, old, new)


def modelled_differences(old: Object, new: Object) -> list[Difference]:
    """Only a node's status describes it, and only the labels of a node, a namespace or a pod are selected."""
    found = differences(old, new)
    is_selected = not old.namespaced or isinstance(old, Pod)
    return [
        one
        for one in found
        if (one.path[0] != "status" or (not old.namespaced and "allocatable" in one.path))
        and (one.path[0] != "metadata" or (is_selected and one.path[1] == "labels"))
    ]


def in_words(difference: Difference, *, hidden: bool = False, containers: int = 2) -> str:
    """With `hidden`, the values are left out, since they may be secrets."""
    path, old, new = difference
    name = _title(path, containers)
    if hidden:
        return f"{name} {'added' if old is None else 'removed' if new is None else 'changed'}"
    if (old is None or new is None) and not isinstance(new if old is None else old, str | int | float):
        return f"{name} {'added' if old is None else 'removed'}: {_shown(new if old is None else old)}"
    return f"{name} {_shown(old)} → {_shown(new)}"


def as_setting(difference: Difference) -> str:
    """The new value alone."""
    return f"{_title(difference.path, 1)} {_shown(difference.new)}"


def container_count(obj: Object) -> int:
    spec = obj.template.spec if isinstance(obj, Controller) else obj.spec if isinstance(obj, Pod) else None
    return len(spec.containers) + len(spec.init_containers) if spec else 0


def _members(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, Part):
        return dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, list | tuple):
        names = [one.get("name") if isinstance(one, Mapping) else getattr(one, "name", None) for one in value]
        is_keyed = all(name and isinstance(name, str) for name in names) and len(set(names)) == len(names)
        return dict(zip(map(str, names), value, strict=True)) if is_keyed else None
    return value if isinstance(value, Mapping) else None


def _is_same_amount(old: Any, new: Any, path: FieldPath) -> bool:
    try:
        return path[-2] in _AMOUNTS and None not in (old, new) and milli(old) == milli(new)
    except (IndexError, TypeError, ValueError):
        return False


def _title(path: FieldPath, containers: int) -> str:
    """Where a pod has several containers, the container's name comes first."""
    at = next((index for index, step in enumerate(path[:-2]) if step in _CONTAINERS), None)
    if at is not None:
        return (f"{path[at + 1]}: " if containers > 1 else "") + _title(path[at + 2 :], containers)
    steps = [step for step in path[:-1] if step not in _UNSAID] + list(path[-1:])
    return field_name(tuple(_SHORTER.get(step, step) if isinstance(step, str) else step for step in steps))


def _shown(value: Any) -> str:
    text = "unset" if value is None else _flow(plain(value))
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


def _flow(value: Any) -> str:
    """As YAML's flow style, without the quotes."""
    if isinstance(value, Mapping):
        members = (f"{_SHORTER.get(key, key)}: {_flow(item)}" for key, item in value.items() if key != "annotations")
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_flow, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value) or '""'
