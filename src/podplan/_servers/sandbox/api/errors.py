"""Failures as the API server words them."""

from collections.abc import Sequence

from podplan._kube.apiserver.validation.faults import Fault, joined
from podplan._servers.fields import unless_empty
from podplan._servers.sandbox.api.resources import Json, Resource

SUCCESS: Json = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}


class ApiError(Exception):
    """A request that fails with a Status object."""

    def __init__(self, code: int, reason: str, message: str, details: Json | None = None) -> None:
        super().__init__(message)
        self.code, self.reason, self.message, self.details = code, reason, message, details

    def status(self) -> Json:
        told = {"message": self.message, "reason": self.reason or None, "details": self.details, "code": self.code}
        return SUCCESS | {"status": "Failure"} | {key: value for key, value in told.items() if value is not None}


_CAUSE_REASONS = {
    "Required value": "FieldValueRequired",
    "Forbidden": "FieldValueForbidden",
    "Unsupported value": "FieldValueNotSupported",
    "Duplicate value": "FieldValueDuplicate",
    "Not found": "FieldValueNotFound",
    "Too long": "FieldValueTooLong",
}


def details_of(resource: Resource, name: str) -> Json:
    return unless_empty(name=name, group=resource.group, kind=resource.plural)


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


def precondition_failed(resource: Resource, name: str, field: str, wanted: str, found: str) -> ApiError:
    why = f"Precondition failed: {field} in precondition: {wanted}, {field} in object meta: {found}"
    return conflict(resource, name, why)


def forbidden(resource: Resource, name: str, why: str) -> ApiError:
    return ApiError(403, "Forbidden", f'{resource.name} "{name}" is forbidden: {why}', details_of(resource, name))


def invalid(resource: Resource, name: str, causes: Sequence[Fault]) -> ApiError:
    listed = [
        {"reason": _CAUSE_REASONS.get(message.partition(":")[0], "FieldValueInvalid"), "message": message, "field": at}
        for at, message in dict.fromkeys((cause.field, cause.message) for cause in causes)
    ]
    details = {**details_of(resource, name), "kind": resource.kind, "causes": listed}
    return ApiError(422, "Invalid", f'{resource.group_kind} "{name}" is invalid: {joined(map(str, causes))}', details)


def invalid_option(options_kind: str, field: str, message: str) -> ApiError:
    options = Resource("meta.k8s.io" if options_kind else "", "v1", options_kind, "", "", namespaced=False)
    return invalid(options, "", [Fault(field, message)])


def too_large(why: str) -> ApiError:
    return ApiError(413, "RequestEntityTooLarge", f"Request entity too large: {why}")


def no_such_path() -> ApiError:
    return ApiError(404, "NotFound", "the server could not find the requested resource", {})


def method_not_allowed() -> ApiError:
    return ApiError(405, "MethodNotAllowed", "the server does not allow this method on the requested resource", {})
