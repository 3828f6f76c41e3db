"""JSON patches, merge patches and strategic merge patches. None of them changes its arguments."""

from typing import Any

import jsonpatch
import jsonpointer
import msgspec

from podplan._servers.sandbox.api.errors import ApiError, bad_request, too_large
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.schema import Shape

_MAX_OPERATIONS = 10_000
_MAX_COPIED_BYTES = 3 * 2**20
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
"""What jsonpatch raises for an operation that lacks a field, or has one of the wrong type."""
_ORDER = "$setElementOrder/"
_REMOVE_VALUES = "$deleteFromPrimitiveList/"


def json_patch(original: Json, operations: Any) -> Any:
    """RFC 6902."""
    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise bad_request("error decoding patch: a JSON patch is a list of operations")
    if len(operations) > _MAX_OPERATIONS:
        raise too_large(f"The allowed maximum operations in a JSON patch is {_MAX_OPERATIONS}, got {len(operations)}")
    rejected = ApiError(422, "Invalid", "the server rejected our request due to an error in our request", {})
    document, operations = msgspec.json.decode(msgspec.json.encode([original, operations]))
    copied = 0
    try:
        for operation in operations:
            if operation.get("op") == "copy":
                # Each copy can double the document.
                copied += len(msgspec.json.encode(jsonpointer.resolve_pointer(document, operation["from"])))
                if copied > _MAX_COPIED_BYTES:
                    raise rejected
            document = _apply_operation(document, operation)
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, *_MALFORMED):
        raise rejected from None
    return document


def _apply_operation(document: Any, operation: Json) -> Any:
    if operation.get("op") == "replace":
        # Unlike the RFC, the API server replaces a key that is not there yet, and many published commands rely on it.
        parent, _ = jsonpointer.JsonPointer(operation["path"]).to_last(document)
        if isinstance(parent, dict):
            operation = {**operation, "op": "add"}
    return jsonpatch.apply_patch(document, [operation], in_place=True)


def merge_patch(original: Any, patch: Any) -> Any:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(original) if isinstance(original, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def strategic_patch(original: Any, patch: Json, shape: Shape) -> Json:
    """A merge patch that merges the lists which `shape` gives a merge key, and obeys the `$` directives."""
    directive = patch.get("$patch")
    if directive == "delete":
        return {}
    if directive not in (None, "replace"):
        raise ApiError(500, "", f"unknown patch type: {directive}")
    merged = dict(original) if isinstance(original, dict) and not directive else {}
    if "$retainKeys" in patch:
        merged = {key: value for key, value in merged.items() if key in _listed(patch, "$retainKeys")}
    before = dict(merged)
    for key, value in patch.items():
        if key in ("$patch", "$retainKeys") or key.startswith((_ORDER, _REMOVE_VALUES)):
            continue
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = strategic_patch(merged.get(key), value, shape.child(key))
        elif isinstance(value, list) and shape.child(key).merge_key is not None:
            merged[key] = _merge_list(merged.get(key) or [], value, shape.child(key))
        else:
            merged[key] = value
    for key in patch:
        name = key.partition("/")[2]
        if not isinstance(merged.get(name), list):
            continue
        if key.startswith(_REMOVE_VALUES):
            merged[name] = [item for item in merged[name] if item not in _listed(patch, key)]
        elif key.startswith(_ORDER) and shape.child(name).merge_key is not None:
            merged[name] = _in_order(merged[name], _listed(patch, key), before.get(name) or [], shape.child(name))
    return merged


def _listed(patch: Json, directive: str) -> list[Any]:
    value = patch[directive]
    if not isinstance(value, list):
        raise bad_request(f"invalid patch format of {directive.lstrip('$').partition('/')[0]}")
    return value


def _identity(item: Any, shape: Shape) -> bytes:
    if not shape.merge_key:
        return msgspec.json.encode(item)
    if not isinstance(item, dict) or shape.merge_key not in item:
        written = " ".join(f"{key}:{value}" for key, value in sorted(item.items())) if isinstance(item, dict) else item
        raise ApiError(500, "", f"map: map[{written}] does not contain declared merge key: {shape.merge_key}")
    return msgspec.json.encode(item[shape.merge_key])


def _merge_list(original: list[Any], patch: list[Any], shape: Shape) -> list[Any]:
    items, deleted = [], set()
    for item in patch:
        directive = item.get("$patch") if isinstance(item, dict) else None
        if directive == "replace":
            original = []
        elif directive == "delete":
            deleted.add(_identity(item, shape))
        else:
            items.append(item)
    merged = [item for item in original if _identity(item, shape) not in deleted]
    positions = _first_positions(merged, shape)
    for item in items:
        position = positions.setdefault(_identity(item, shape), len(merged))
        if position == len(merged):
            merged.append(None)
        merged[position] = strategic_patch(merged[position], item, shape.child()) if shape.merge_key else item
    return _in_order(merged, items, original, shape)


def _first_positions(items: list[Any], shape: Shape) -> dict[bytes, int]:
    return {_identity(item, shape): position for position, item in reversed(list(enumerate(items)))}


def _in_order(merged: list[Any], wanted: list[Any], original: list[Any], shape: Shape) -> list[Any]:
    """The items that `wanted` names in its order, and each of the others before those that it used to precede."""
    rank, was_at = _first_positions(wanted, shape), _first_positions(original, shape)
    named = sorted((item for item in merged if _identity(item, shape) in rank), key=lambda i: rank[_identity(i, shape)])
    others = [item for item in reversed(merged) if _identity(item, shape) not in rank]
    result = []
    for item in named:
        position = was_at.get(_identity(item, shape), -1)
        while others and was_at.get(_identity(others[-1], shape), len(original)) < position:
            result.append(others.pop())
        result.append(item)
    return [*result, *reversed(others)]
