"""Leads each request to what answers it."""

from aiohttp import web

from podplan._servers.sandbox.api import discovery, errors, openapi, wire, writes
from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.reads import Reading
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import PODS, REVIEWS, SERVICE_ACCOUNTS, Json, Resource
from podplan._servers.sandbox.api.schema import shape_of, shape_of_kind
from podplan._servers.sandbox.api.store import History
from podplan._servers.sandbox.api.views import Target, target_of
from podplan._servers.sandbox.api.writes import Writing

_HEALTH = ("healthz", "livez", "readyz")
_NEEDS_A_CONTAINER = {
    "attach": "attach to",
    "ephemeralcontainers": "debug",
    "exec": "run a command in",
    "log": "read logs from",
    "portforward": "forward a port to",
}
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_ALL = ["*"]
_REVIEW_STATUSES: dict[str, Json] = {
    "SelfSubjectAccessReview": {"allowed": True},
    "SelfSubjectReview": {
        "userInfo": {"username": "podplan-sandbox", "groups": ["system:masters", "system:authenticated"]}
    },
    "SelfSubjectRulesReview": {
        "resourceRules": [{"verbs": _ALL, "apiGroups": _ALL, "resources": _ALL}],
        "nonResourceRules": [{"verbs": _ALL, "nonResourceURLs": _ALL}],
        "incomplete": False,
    },
}


class Routes:
    def __init__(self, api: Registry) -> None:
        self._api, self._history = api, History(api)

    async def respond(self, request: web.BaseRequest, body: bytes) -> web.StreamResponse:
        steps = [step for step in request.url.parts[1:] if step]
        served, rest = self._group_version(steps)
        if served and len(rest) == 5 and (rest[2], rest[4]) == (SERVICE_ACCOUNTS.plural, "token"):
            raise errors.bad_request("a podplan sandbox has one user, and issues no ServiceAccount tokens")
        if rest:
            return await self._resource(request, target_of(served, rest), body)
        document = wire.answer(discovery.resource_list(served)) if served else self._document(request, steps)
        if request.method not in ("GET", "HEAD"):
            raise errors.method_not_allowed()
        return document

    def _served(self) -> list[Resource]:
        return [*self._api.resources(), *REVIEWS]

    def _group_version(self, steps: list[str]) -> tuple[list[Resource], list[str]]:
        """The resources of the group version that a path starts with, and the rest of the path."""
        length = 2 if steps[:1] == ["api"] else 3
        prefix = "/".join(steps[:length])
        served = [resource for resource in self._served() if resource.path == prefix]
        return served, steps[length:] if served else []

    def _document(self, request: web.BaseRequest, steps: list[str]) -> web.Response:
        groups = discovery.by_group(self._served())
        core = {"": groups.pop("")}
        match steps:
            case []:
                paths = ("api", "apis", *_HEALTH, "openapi/v3", "version")
                return wire.answer({"paths": [f"/{path}" for path in paths]})
            case [check] if check in _HEALTH:
                return web.Response(text="ok")
            case ["version"]:
                return wire.answer(discovery.version_info(self._api.version))
            case ["api" | "apis" as root] if wire.wanted_form(request) == "APIGroupDiscoveryList":
                return wire.answer(discovery.aggregated(core if root == "api" else groups), media_type=_AGGREGATED)
            case ["api"]:
                return wire.answer({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []})
            case ["apis"]:
                listed = [discovery.group(name, versions) for name, versions in groups.items()]
                return wire.answer({"kind": "APIGroupList", "apiVersion": "v1", "groups": listed})
            case ["apis", name] if name in groups:
                return wire.answer(discovery.group(name, groups[name]))
            case ["openapi", "v2"] if "protobuf" in request.headers.get("Accept", ""):
                return web.Response(body=openapi.V2_PROTOBUF)
            case ["openapi", "v2"]:
                return wire.answer(openapi.V2)
            case ["openapi", "v3"]:
                return wire.answer(openapi.index(self._served()))
            case ["openapi", "v3", *path] if served := self._group_version(path)[0]:
                return wire.answer(openapi.document(served))
        raise errors.no_such_path()

    async def _resource(self, request: web.BaseRequest, target: Target, body: bytes) -> web.StreamResponse:
        api, method = self._api, request.method
        if target.subresource in _NEEDS_A_CONTAINER:
            api.require(PODS, target.namespace, target.name)
            raise errors.bad_request(
                f'cannot {_NEEDS_A_CONTAINER[target.subresource]} pod "{target.name}": '
                "no container runs in a podplan sandbox, which only simulates where pods are placed"
            )
        verb = _verb(method, target)
        if verb not in discovery.verbs_of(target.resource, target.subresource):
            raise errors.method_not_allowed()
        match verb:
            case "get" | "list":
                return await Reading(api, self._history, request, target).respond()
            case "delete" | "deletecollection":
                return writes.delete(api, request, target, body)
            case "update":
                return Writing(api, request, target, body).replace()
            case "patch":
                return Writing(api, request, target, body).patch()
        if target.resource in REVIEWS:
            return wire.answer(_review(target.resource, wire.read_object(request, body)), 201)
        if target.subresource == "eviction":
            return writes.evict(api, request, target, body)
        if target.subresource == "binding":
            return self._bind(target, wire.read_object(request, body), dry_run="dryRun" in request.query)
        return Writing(api, request, target, body).create()

    def _bind(self, target: Target, given: Json, *, dry_run: bool) -> web.Response:
        node = conform(given, shape_of_kind("v1", "Binding"))["target"].get("name")
        if not node:
            raise errors.bad_request("target.name: Required value")
        self._api.bind(target.namespace, target.name, node, dry_run=dry_run)
        return wire.answer(errors.SUCCESS | {"code": 201}, 201)


def _verb(method: str, target: Target) -> str | None:
    if target.name:
        on_subresource = {"POST": "create"} if target.subresource else {}
        return {"GET": "get", "PUT": "update", "PATCH": "patch", "DELETE": "delete", **on_subresource}.get(method)
    if target.resource.namespaced and not target.namespace:
        return {"GET": "list"}.get(method)
    return {"GET": "list", "POST": "create", "DELETE": "deletecollection"}.get(method)


def _review(resource: Resource, asked: Json) -> Json:
    """Answers what `kubectl auth` asks. The sandbox has one user, who may do everything."""
    kind = {"apiVersion": resource.api_version, "kind": resource.kind}
    return conform(asked, shape_of(resource)) | kind | {"status": _REVIEW_STATUSES[resource.kind]}
