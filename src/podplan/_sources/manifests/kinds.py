"""Which type an `apiVersion` and a `kind` stand for."""

from difflib import get_close_matches
from functools import lru_cache

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import Object

_ALSO_SERVED = {("autoscaling/v1", "HorizontalPodAutoscaler")}
_REMOVED_IN = {
    "extensions/v1beta1": "1.16",
    "apps/v1beta1": "1.16",
    "apps/v1beta2": "1.16",
    "scheduling.k8s.io/v1beta1": "1.22",
    "storage.k8s.io/v1beta1": "1.22",
    "autoscaling/v2beta1": "1.25",
    "batch/v1beta1": "1.25",
    "node.k8s.io/v1beta1": "1.25",
    "policy/v1beta1": "1.25",
    "autoscaling/v2beta2": "1.26",
}
_KINDS_BY_LOWER_CASE = {name.lower(): name for name in KINDS}
# Only Kubernetes itself has kinds in these groups, so any other name is a mistake.
_OTHER_KINDS_BY_GROUP = {
    "": "Binding ComponentStatus Config ConfigMap Endpoints Event PodTemplate Secret ServiceAccount Status",
    "apps": "",
    "autoscaling": "Scale",
    "batch": "",
    "policy": "Eviction PodSecurityPolicy",
}


class WrongKind(Exception):
    """No API server serves this `apiVersion` and `kind`."""

    def __init__(self, field: str, cause: str) -> None:
        self.field, self.cause = field, cause


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def is_custom(group: str) -> bool:
    return "." in group and not group.endswith(".k8s.io")


@lru_cache(maxsize=1024)
def find_kind(api_version: str, kind: str) -> type[Object] | None:
    """The type for this kind, or None if it is not modelled. A custom resource may share a built-in kind's name."""
    group, known = group_of(api_version), KINDS.get(kind)
    if known is None:
        if group in _OTHER_KINDS_BY_GROUP and kind.removesuffix("List") in ("", *KINDS):
            raise WrongKind("items", f"a {kind} needs a list of objects here")
        if group in _OTHER_KINDS_BY_GROUP and kind not in _OTHER_KINDS_BY_GROUP[group].split():
            close = get_close_matches(kind[:64].lower(), _KINDS_BY_LOWER_CASE, n=1, cutoff=0.75)
            hint = f"; did you mean {_KINDS_BY_LOWER_CASE[close[0]]}?" if close else ""
            raise WrongKind("kind", f"{api_version} has no kind {kind!a}{hint}")
        return None
    if api_version == known.api_version or (api_version, kind) in _ALSO_SERVED:
        return known
    if is_custom(group) or ("." in group and is_custom(group_of(known.api_version))):
        return None
    removed = _REMOVED_IN.get(api_version)
    why = f"was removed in Kubernetes {removed}" if removed else "does not exist"
    raise WrongKind("apiVersion", f"{api_version} {kind} {why}; use {known.api_version}")
