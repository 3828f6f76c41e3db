"""What `kubectl auth` asks. The sandbox has one user, who may do everything."""

from __future__ import annotations

from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.schema import shape_of

_ALL = ["*"]
_STATUSES: dict[str, Json] = {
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


def review(resource: Resource, asked: Json) -> Json:
    kind = {"apiVersion": resource.api_version, "kind": resource.kind}
    return conform(asked, shape_of(resource)) | kind | {"status": _STATUSES[resource.kind]}
