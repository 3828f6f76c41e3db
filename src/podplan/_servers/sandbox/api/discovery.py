"""What the API serves, in the documents that clients read first: /version, /api and /apis."""

import re
from collections.abc import Iterable

from podplan._kube.versions import KubeVersion
from podplan._servers.fields import unless_empty
from podplan._servers.sandbox.api.resources import REVIEWS, Json, Resource

_VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]
_CONNECT = ["create", "get"]
# The kind that a subresource exchanges, where that is not its parent's, and its verbs.
_SUBRESOURCES: dict[str, tuple[Json, list[str]]] = {
    "attach": ({"kind": "PodAttachOptions"}, _CONNECT),
    "binding": ({"kind": "Binding"}, ["create"]),
    "ephemeralcontainers": ({}, ["get", "patch", "update"]),
    "eviction": ({"group": "policy", "version": "v1", "kind": "Eviction"}, ["create"]),
    "exec": ({"kind": "PodExecOptions"}, _CONNECT),
    "finalize": ({}, ["update"]),
    "log": ({}, ["get"]),
    "portforward": ({"kind": "PodPortForwardOptions"}, _CONNECT),
    "scale": ({"group": "autoscaling", "version": "v1", "kind": "Scale"}, ["get", "patch", "update"]),
    "status": ({}, ["get", "patch", "update"]),
}
_VERSION = re.compile(r"v(\d+)(?:(alpha|beta)(\d+))?")

Groups = dict[str, dict[str, list[Resource]]]


def version_info(version: KubeVersion) -> Json:
    blank = dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler"), "")
    numbers = {"major": "1", "minor": str(version.minor), "gitVersion": f"v{version}"}
    return numbers | blank | {"platform": "podplan/sandbox"}


def _maturity(resource: Resource) -> tuple[int, ...]:
    found = _VERSION.fullmatch(resource.version)
    return (("alpha", "beta", None).index(found[2]), int(found[1]), int(found[3] or 0)) if found else (-1,)


def by_group(resources: Iterable[Resource]) -> Groups:
    """Each group's versions, the preferred one first."""
    resources = list(resources)
    groups: Groups = {resource.group: {} for resource in resources}
    for resource in sorted(resources, key=_maturity, reverse=True):
        groups[resource.group].setdefault(resource.version, []).append(resource)
    return groups


def group(name: str, versions: Iterable[str]) -> Json:
    listed = [{"groupVersion": f"{name}/{version}", "version": version} for version in versions]
    return {"kind": "APIGroup", "apiVersion": "v1", "name": name, "versions": listed, "preferredVersion": listed[0]}


def _aliases(resource: Resource) -> Json:
    return unless_empty(shortNames=resource.short_names, categories=resource.categories)


def verbs_of(resource: Resource, subresource: str = "") -> list[str]:
    if subresource:
        return _SUBRESOURCES[subresource][1]
    return ["create"] if resource in REVIEWS else _VERBS


def resource_list(resources: list[Resource]) -> Json:
    listed = []
    for resource in resources:
        entry = {
            "name": resource.plural,
            "singularName": resource.singular,
            "namespaced": resource.namespaced,
            "kind": resource.kind,
        }
        listed.append({**entry, "verbs": verbs_of(resource), **_aliases(resource)})
        for name in resource.subresources:
            kind, verbs = _SUBRESOURCES[name]
            listed.append({**entry, "name": f"{resource.plural}/{name}", "singularName": "", **kind, "verbs": verbs})
    group_version = resources[0].api_version
    return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": group_version, "resources": listed}


def aggregated(groups: Groups) -> Json:
    """Everything in one answer, which saves kubectl a request for each group."""
    items = [
        {
            "metadata": {"name": name},
            "versions": [
                {"version": version, "resources": [_aggregated(one) for one in resources], "freshness": "Current"}
                for version, resources in versions.items()
            ],
        }
        for name, versions in groups.items()
    ]
    return {"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items}


def _aggregated(resource: Resource) -> Json:
    kind = {"group": "", "version": "", "kind": resource.kind}
    return {
        "resource": resource.plural,
        "responseKind": kind,
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "singularResource": resource.singular,
        "verbs": verbs_of(resource),
        **_aliases(resource),
        "subresources": [
            {"subresource": name, "responseKind": kind | _SUBRESOURCES[name][0], "verbs": _SUBRESOURCES[name][1]}
            for name in resource.subresources
        ],
    }
