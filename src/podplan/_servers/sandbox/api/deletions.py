"""DELETE of an object or a collection, and the eviction of a pod."""

from __future__ import annotations

from aiohttp import web

from podplan._servers.sandbox.api import errors, wire
from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import CLAIMS, JOBS, PODS, REPLICATION_CONTROLLERS, SERVICES, VOLUMES, Json
from podplan._servers.sandbox.api.schema import shape_of_kind
from podplan._servers.sandbox.api.selection import ListFilter, dig
from podplan._servers.sandbox.api.store import key_of
from podplan._servers.sandbox.api.target import Target
from podplan._servers.sandbox.api.writes import is_dry_run

_POLICIES = ("Foreground", "Background", "Orphan")
_ORPHANING_BY_DEFAULT = (JOBS, REPLICATION_CONTROLLERS)
_RETURNED_WHEN_GONE = (PODS, SERVICES, CLAIMS, VOLUMES)


def delete(api: Registry, request: web.BaseRequest, target: Target, body: bytes) -> web.Response:
    resource, view = target.stored, target.view
    options = conform(wire.read_object(request, body) if body else {}, shape_of_kind("v1", "DeleteOptions"))
    dry_run = _is_dry_run(request, options)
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
    api.evict(target.namespace, target.name, grace_seconds=grace, dry_run=_is_dry_run(request, options))
    return wire.answer(errors.SUCCESS | {"code": 201}, 201)


def _is_dry_run(request: web.BaseRequest, options: Json) -> bool:
    return is_dry_run("DeleteOptions", options.get("dryRun") or request.query.getall("dryRun", []))


def _check_preconditions(target: Target, obj: Json, options: Json) -> None:
    for field, name in (("uid", "UID"), ("resourceVersion", "ResourceVersion")):
        found = obj["metadata"][field]
        if (wanted := dig(options, f"preconditions.{field}", found)) != found:
            raise errors.precondition_failed(target.resource, obj["metadata"]["name"], name, wanted, found)
