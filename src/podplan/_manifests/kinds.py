"""Which type an `apiVersion` and a `kind` stand for."""

from difflib import get_close_matches
from functools import lru_cache

from podplan._objects.kinds import KINDS
from podplan._objects.meta import Object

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
# Real kinds whose names are close to a modelled one's.
_NOT_MISSPELT = frozenset(("ComponentStatus", "PodTemplate", "ServiceAccount"))


class WrongKind(Exception):
    """No API server would know it, and it is meant to be a kind that podplan models."""

    def __init__(self, field: str, cause: str) -> None:
        self.field, self.cause = field, cause


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


@lru_cache(maxsize=1024)
def find_kind(api_version: str, kind: str) -> type[Object] | None:
    """None if it is not modelled. A custom resource may share a name with a built-in kind."""
    group, known = group_of(api_version), KINDS.get(kind)
    built_in = "." not in group
    if known is None:
        if built_in and kind not in _NOT_MISSPELT:
            for close in get_close_matches(kind[:64].lower(), _KINDS_BY_LOWER_CASE, n=1, cutoff=0.8):
                raise WrongKind(
                    "kind", f"{api_version} has no kind {kind}; did you mean {_KINDS_BY_LOWER_CASE[close]}?"
                )
        return None
    if api_version == known.api_version or (api_version, kind) in _ALSO_SERVED:
        return known
    if not built_in and group != group_of(known.api_version):
        return None
    removed = _REMOVED_IN.get(api_version)
    why = f"was removed in Kubernetes {removed}" if removed else "does not exist"
    raise WrongKind("apiVersion", f"{api_version} {kind} {why}; use {known.api_version}")
