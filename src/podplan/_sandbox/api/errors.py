"""Failures as the API server words them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from podplan._sandbox.api.resources import Json, Resource


class ApiError(Exception):
    """A request that fails with a Status object."""

    def __init__(self, code: int, reason: str, message: str, details: Json | None = None) -> None:
        super().__init__(message)
        self.code, self.reason, self.message, self.details = code, reason, message, details

    def status(self) -> Json:
        status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": self.message}
        details = {} if self.details is None else {"details": self.details}
        return {**status, "reason": self.reason, **details, "code": self.code}


class Cause(NamedTuple):
    """One invalid field; `message` starts with its type, as in `Required value: …`."""

    field: str
    message: str


_CAUSE_REASONS = {
    "Required value": "FieldValueRequired",
    "Forbidden": "FieldValueForbidden",
    "Unsupported value": "FieldValueNotSupported",
    "Duplicate value": "FieldValueDuplicate",
    "Not found": "FieldValueNotFound",
    "Too long": "FieldValueTooLong",
}


def details_of(resource: Resource, name: str) -> Json:
    return {"name": name, **({"group": resource.group} if resource.group else {}), "kind": resource.plural}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "BadRequest", message)


def not_found(resource: Resource, name: str) -> ApiError:
    return ApiError(404, "NotFound", f'{resource.name} "{name}" not found', details_of(resource, name))


def already_exists(resource: Resource, name: str, *, being_deleted: bool) -> ApiError:
    message = f'{"object is being deleted: " if being_deleted else ""}{resource.name} "{name}" already exists'
    return ApiError(409, "AlreadyExists", message, details_of(resource, name))


def conflict(resource: Resource, name: str, why: str) -> ApiError:
    message = f'Operation cannot be fulfilled on {resource.name} "{name}": {why}'
    return ApiError(409, "Conflict", message, details_of(resource, name))


def forbidden(resource: Resource, name: str, why: str) -> ApiError:
    return ApiError(403, "Forbidden", f'{resource.name} "{name}" is forbidden: {why}', details_of(resource, name))


def invalid(resource: Resource, name: str, causes: Sequence[Cause]) -> ApiError:
    lines = list(dict.fromkeys(f"{cause.field}: {cause.message}" for cause in causes))
    summary = lines[0] if len(lines) == 1 else f"[{', '.join(lines)}]"
    listed = [
        {"reason": _CAUSE_REASONS.get(message.partition(":")[0], "FieldValueInvalid"), "message": message, "field": at}
        for at, message in causes
    ]
    details = {**details_of(resource, name), "kind": resource.kind, "causes": listed}
    return ApiError(422, "Invalid", f'{resource.group_kind} "{name}" is invalid: {summary}', details)
