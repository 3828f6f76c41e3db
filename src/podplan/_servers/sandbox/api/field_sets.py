"""Objects as sets of field paths, the unit of ownership in server-side apply.

A path's steps are those of FieldsV1: `f:name` for a field, `k:{…}` for a list item by its keys, `v:…` for a set's item.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from podplan._kube.apiserver.json_defaults import CONSTANT
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.schema import Shape

Path = tuple[str, ...]
_BRANCH = object()


def _is_branch(value: Any, shape: Shape) -> bool:
    return not shape.atomic and (isinstance(value, dict) or (isinstance(value, list) and shape.kind == "list"))


def _item_step(item: Any, shape: Shape) -> str:
    if not shape.keys:
        return "v:" + msgspec.json.encode(item).decode()
    keys = {key: item.get(key, CONSTANT.get(shape.child().name, {}).get(key, "")) for key in sorted(shape.keys)}
    return "k:" + msgspec.json.encode(keys).decode()


def _children(value: Any, shape: Shape) -> Iterator[tuple[str, Any, Shape]]:
    if isinstance(value, dict):
        return ((f"f:{name}", child, shape.child(name)) for name, child in value.items())
    return ((_item_step(item, shape), item, shape.child()) for item in value)


def flatten(value: Any, shape: Shape, path: Path = ()) -> dict[Path, Any]:
    """Every path in `value`; those of leaves map to their values, so two flattened objects compare path by path."""
    if not _is_branch(value, shape):
        return {path: value}
    flat: dict[Path, Any] = {path: _BRANCH} if path else {}
    for step, child, child_shape in _children(value, shape):
        flat |= flatten(child, child_shape, (*path, step))
    return flat


def claimed(value: Any, shape: Shape, path: Path = ()) -> set[Path]:
    """The paths that applying `value` takes ownership of: not the declared fields that only lead to others."""
    paths = set()
    for step, child, child_shape in _children(value, shape):
        leads_on = _is_branch(child, child_shape) and child != {}
        if not leads_on or step[2:] not in shape.fields:
            paths.add((*path, step))
        if leads_on:
            paths |= claimed(child, child_shape, (*path, step))
    return paths


def duplicate_item(value: Any, shape: Shape, path: Path = ()) -> Path | None:
    """A list item that occurs twice, which an applied object may not have."""
    seen = set()
    for step, child, child_shape in _children(value, shape) if _is_branch(value, shape) else ():
        if step in seen:
            return (*path, step)
        seen.add(step)
        if found := duplicate_item(child, child_shape, (*path, step)):
            return found
    return None


def merge(live: Any, applied: Any, shape: Shape) -> Any:
    if not _is_branch(applied, shape) or type(live) is not type(applied):
        return applied
    if isinstance(applied, dict):
        return live | {name: merge(live.get(name), child, shape.child(name)) for name, child in applied.items()}
    items = {_item_step(item, shape): item for item in applied}
    old = {_item_step(item, shape): item for item in live}
    # Applied items come in their new order; each of the others stays behind the applied item that it followed.
    waiting = list(reversed(items))
    order: list[str] = []
    for step in old:
        if step not in items:
            order.append(step)
        elif waiting and step == next((one for one in reversed(waiting) if one in old), None):
            while not order or order[-1] != step:
                order.append(waiting.pop())
    order += reversed(waiting)
    return [merge(old.get(step), items[step], shape.child()) if step in items else old[step] for step in order]


def prune(value: Any, shape: Shape, released: set[Path], kept: set[Path]) -> Any:
    """Remove what was released and is not kept; a struct goes with its last owned field, defaults and all."""
    leads_to_kept = {path[:length] for path in kept for length in range(len(path))}
    leads_to_released = {path[:length] for path in released for length in range(len(path))}

    def goes(path: Path, shape: Shape) -> bool:
        if path in kept or (path in leads_to_kept and path[-1].startswith("f:")):
            return False
        if shape.kind in ("map", "list") and not shape.atomic:
            return False  # Its items go one by one, since the sandbox's controllers don't record theirs.
        return path in released or (
            path in leads_to_released and len(path) > 1 and shape.kind == "struct" and path[-1].startswith("f:")
        )

    def visit(value: Any, shape: Shape, path: Path) -> Any:
        if path not in leads_to_released or not _is_branch(value, shape):
            return value
        children = [
            (step, visit(child, child_shape, (*path, step)))
            for step, child, child_shape in _children(value, shape)
            if not goes((*path, step), child_shape)
        ]
        return {step[2:]: child for step, child in children} if isinstance(value, dict) else [c for _, c in children]

    return visit(value, shape, ())


def to_fields_v1(paths: set[Path]) -> Json:
    root: Json = {}
    for path in sorted(paths):
        node = root
        for depth, step in enumerate(path):
            if path[:depth] in paths:
                node["."] = {}
            node = node.setdefault(step, {})
    return root


def from_fields_v1(node: Any, path: Path = ()) -> set[Path]:
    if not isinstance(node, dict) or not node:
        return {path} if path else set()
    return set().union(*(from_fields_v1(child, path if step == "." else (*path, step)) for step, child in node.items()))


def describe(path: Path) -> str:
    """As conflict messages write it: `.spec.containers[name="web"].image`."""
    parts = []
    for step in path:
        if step.startswith("k:"):
            keys = msgspec.json.decode(step[2:])
            parts.append(f"[{','.join(f'{key}={msgspec.json.encode(value).decode()}' for key, value in keys.items())}]")
        else:
            parts.append(f".{step[2:]}" if step.startswith("f:") else f"[={step[2:]}]")
    return "".join(parts)
