"""The requests that change objects: POST, PUT, PATCH and DELETE, and the eviction of a pod."""

from typing import Any

import msgspec
from aiohttp import web

from podplan._servers.fields import dig
from podplan._servers.sandbox.api import errors, patches, wire
from podplan._servers.sandbox.api.conform import Unreadable, conform
from podplan._servers.sandbox.api.managers import Manager
from podplan._servers.sandbox.api.openapi import patch_types
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import CLAIMS, JOBS, PODS, REPLICATION_CONTROLLERS, SERVICES, VOLUMES, Json
from podplan._servers.sandbox.api.schema import shape_of_kind
from podplan._servers.sandbox.api.selection import ListFilter
from podplan._servers.sandbox.api.store import key_of, with_metadata
from podplan._servers.sandbox.api.views import Target

_MAX_OBJECT_BYTES = 3 * 2**19
"""The largest object that etcd stores by default."""
_OPTIONS_KINDS = {"POST": "CreateOptions", "PUT": "UpdateOptions", "PATCH": "PatchOptions"}
_MAX_MANAGER_LENGTH = 128
_POLICIES = ("Foreground", "Background", "Orphan")
_ORPHANING_BY_DEFAULT = (JOBS, REPLICATION_CONTROLLERS)
_RETURNED_WHEN_GONE = (PODS, SERVICES, CLAIMS, VOLUMES)


def _is_dry_run(options_kind: str, values: list[str]) -> bool:
    if set(values) - {"All"}:
        listed = msgspec.json.encode(values).decode()
        raise errors.invalid_option(options_kind, "dryRun", f'Unsupported value: {listed}: supported values: "All"')
    return bool(values)


class Writing:
    def __init__(self, api: Registry, request: web.BaseRequest, target: Target, body: bytes) -> None:
        self._api, self._request, self._target, self._body = api, request, target, body
        self._view = target.view
        query, options_kind = request.query, _OPTIONS_KINDS[request.method]
        self._dry_run = _is_dry_run(options_kind, query.getall("dryRun", []))
        self._validation = query.get("fieldValidation") or "Warn"
        if self._validation not in ("Ignore", "Strict", "Warn"):
            why = f'Unsupported value: "{self._validation}": supported values: "", "Ignore", "Strict", "Warn"'
            raise errors.invalid_option(options_kind, "fieldValidation", why)
        name = query.get("fieldManager") or request.headers.get("User-Agent", "unknown").partition("/")[0]
        name = "".join(filter(str.isprintable, name[:_MAX_MANAGER_LENGTH]))
        self._manager = Manager(name, target.stored, target.subresource)
        self._warnings: list[str] = []

    def create(self) -> web.Response:
        obj = self._view.store(self._submitted(), None)
        return self._create(self._manager.record_update(None, obj))

    def replace(self) -> web.Response:
        shown, live = self._submitted(), self._live()
        return self._update(self._manager.record_update(live, self._view.store(shown, live)))

    def patch(self) -> web.Response:
        media_type = wire.media_type_among(self._request, patch_types(strategic=not self._target.resource.definition))
        if media_type == "application/apply-patch+yaml":
            return self._apply()
        if "force" in self._request.query:
            raise errors.invalid_option("PatchOptions", "force", "Forbidden: may not be specified for non-apply patch")
        live, patch = self._live(), wire.read_json(self._body)
        shown = self._view.show(live)
        if media_type == "application/json-patch+json":
            patched = patches.json_patch(shown, patch)
        elif media_type == "application/merge-patch+json":
            patched = patches.merge_patch(shown, wire.as_object(patch))
        else:
            patched = patches.strategic_patch(shown, wire.as_object(patch), self._view.shape)
        try:
            shown = self._read(wire.as_object(patched))
        except Unreadable as error:
            quoted = msgspec.json.encode(msgspec.json.encode(patch).decode()).decode()
            raise errors.invalid_option("", "patch", f"Invalid value: {quoted}: {error.message}") from None
        return self._update(self._manager.record_update(live, self._view.store(shown, live)))

    def _apply(self) -> web.Response:
        target, query = self._target, self._request.query
        if not query.get("fieldManager"):
            raise errors.invalid_option("PatchOptions", "fieldManager", "Required value: is required for apply patch")
        given = wire.as_object(wire.read_yaml(self._body))
        if "kind" not in given or "apiVersion" not in given:
            raise errors.bad_request("an applied object must have an apiVersion and a kind")
        self._check_kind(given)
        unknown: list[str] = []
        try:
            applied = conform(given, self._view.shape, defaults=False, unknown=unknown)
            if unknown:
                raise Unreadable(f".{unknown[0]}: field not declared in schema")
        except Unreadable as error:
            raise self._manager.untypable(target.namespace, target.name, error.message) from None
        applied = self._view.store(self._addressed({"metadata": {}} | applied), None)
        live = self._live() if target.subresource else self._api.get(target.stored, target.namespace, target.name)
        merged = self._manager.apply(live, applied, force=wire.flag(query, "force"))
        return self._update(merged) if live else self._create(merged)

    def _live(self) -> Json:
        return self._api.require(self._target.stored, self._target.namespace, self._target.name)

    def _submitted(self) -> Json:
        try:
            return self._read(wire.read_object(self._request, self._body))
        except Unreadable as error:
            kind, version = self._view.kind, self._view.api_version.rpartition("/")[2]
            why = f'{kind} in version "{version}" cannot be handled as a {kind}: {error.message}'
            raise errors.bad_request(why) from None

    def _read(self, given: Json) -> Json:
        self._check_kind(given)
        unknown: list[str] = []
        obj = conform(given, self._view.shape, unknown=unknown)
        complaints = [f'unknown field "{path}"' for path in unknown]
        if complaints and self._validation == "Strict":
            raise Unreadable(f"strict decoding error: {', '.join(complaints)}")
        self._warnings += complaints if self._validation == "Warn" else []
        return self._addressed(obj | {"apiVersion": self._view.api_version, "kind": self._view.kind})

    def _check_kind(self, given: Json) -> None:
        view = self._view
        for field, what, expected in (("apiVersion", "API version", view.api_version), ("kind", "kind", view.kind)):
            found: Any = given.get(field) or expected
            if found != expected:
                why = f"the {what} in the data ({found}) does not match the expected {what} ({expected})"
                raise errors.bad_request(why)

    def _addressed(self, obj: Json) -> Json:
        """`obj` in the namespace of the request's path, which must name this object."""
        target, metadata = self._target, obj["metadata"]
        if target.namespace and (metadata.get("namespace") or target.namespace) != target.namespace:
            why = "the namespace of the provided object does not match the namespace sent on the request"
            raise errors.bad_request(why)
        if target.name and (name := metadata.get("name", "")) != target.name:
            why = f"the name of the object ({name}) does not match the name on the URL ({target.name})"
            raise errors.bad_request(why)
        return with_metadata(obj, namespace=target.namespace or None)

    def _create(self, obj: Json) -> web.Response:
        return self._answer(self._api.create(self._target.stored, _storable(obj), dry_run=self._dry_run), 201)

    def _update(self, obj: Json) -> web.Response:
        api, target = self._api, self._target
        if target.subresource == "finalize":
            left = obj["spec"].get("finalizers", ())
            return self._answer(api.finalize_namespace(target.name, left, dry_run=self._dry_run), 200)
        update = api.update_status if target.subresource == "status" else api.update
        return self._answer(update(target.stored, _storable(obj), dry_run=self._dry_run), 200)

    def _answer(self, stored: Json, status: int) -> web.Response:
        return wire.answer(self._view.show(stored), status, self._warnings)


def _storable(obj: Json) -> Json:
    if len(msgspec.json.encode(obj)) > _MAX_OBJECT_BYTES:
        raise errors.too_large(f"an object may take {_MAX_OBJECT_BYTES} bytes")
    return obj


def delete(api: Registry, request: web.BaseRequest, target: Target, body: bytes) -> web.Response:
    resource, view = target.stored, target.view
    options = conform(wire.read_object(request, body) if body else {}, shape_of_kind("v1", "DeleteOptions"))
    dry_run = _is_dry_deletion(request, options)
    grace = options.get("gracePeriodSeconds", wire.number(request.query, "gracePeriodSeconds"))
    policy = options.get("propagationPolicy") or request.query.get("propagationPolicy")
    if policy not in (None, *_POLICIES):
        why = f'Unsupported value: "{policy}": supported values: "Foreground", "Background", "Orphan", "nil"'
        raise errors.invalid_option("DeleteOptions", "propagationPolicy", why)
    if options.get("orphanDependents", resource in _ORPHANING_BY_DEFAULT):
        policy = policy or "Orphan"

    def delete_one(obj: Json) -> Json:
        _check_preconditions(target, obj, options)
        return view.show(api.delete(resource, *key_of(obj), grace_seconds=grace, propagation=policy, dry_run=dry_run))

    if not target.name:
        selection = ListFilter(target.resource, target.namespace, request.query)
        items = [delete_one(obj) for obj in api.list(resource) if selection.matches(view.show(obj))]
        return wire.answer({"kind": f"{view.kind}List", "apiVersion": view.api_version, "metadata": {}, "items": items})
    obj = delete_one(api.require(resource, target.namespace, target.name))
    if resource in _RETURNED_WHEN_GONE or "deletionTimestamp" in obj["metadata"]:
        return wire.answer(obj)
    details = errors.details_of(target.resource, target.name) | {"uid": obj["metadata"]["uid"]}
    return wire.answer(errors.SUCCESS | {"details": details})


def evict(api: Registry, request: web.BaseRequest, target: Target, body: bytes) -> web.Response:
    eviction = conform(wire.read_object(request, body), shape_of_kind("policy/v1", "Eviction"))
    if eviction["metadata"].get("name") != target.name:
        raise errors.bad_request("name in URL does not match name in Eviction object")
    options = eviction.get("deleteOptions", {})
    _check_preconditions(target, api.require(PODS, target.namespace, target.name), options)
    grace = options.get("gracePeriodSeconds")
    api.evict(target.namespace, target.name, grace_seconds=grace, dry_run=_is_dry_deletion(request, options))
    return wire.answer(errors.SUCCESS | {"code": 201}, 201)


def _is_dry_deletion(request: web.BaseRequest, options: Json) -> bool:
    return _is_dry_run("DeleteOptions", options.get("dryRun") or request.query.getall("dryRun", []))


def _check_preconditions(target: Target, obj: Json, options: Json) -> None:
    for field, name in (("uid", "UID"), ("resourceVersion", "ResourceVersion")):
        found = obj["metadata"][field]
        if (wanted := dig(options, f"preconditions.{field}", found)) != found:
            raise errors.precondition_failed(target.resource, obj["metadata"]["name"], name, wanted, found)
