"""The hooks of Helm and Argo CD: objects that a release creates at set moments, and not with the rest."""

from collections.abc import Mapping
from typing import NamedTuple

from podplan._kube.objects.meta import Object
from podplan._kube.objects.selectors import parse_int64

_EVENTS, _WEIGHT, _DELETE_POLICY = "helm.sh/hook", "helm.sh/hook-weight", "helm.sh/hook-delete-policy"
_ARGO = "argocd.argoproj.io/"
ARGO_HOOK = f"{_ARGO}hook"
_ARGO_EVENTS = {"presync": ("pre-install", "pre-upgrade"), "postsync": ("post-install", "post-upgrade")}


class Hook(NamedTuple):
    events: frozenset[str]
    weight: int
    is_deleted_once_done: bool

    @property
    def is_part_of_a_deploy(self) -> bool:
        """Hooks for a deletion, a rollback or a test are not."""
        return not self.events.isdisjoint(("pre-install", "post-install", "pre-upgrade", "post-upgrade"))


def hook_of(obj: Object) -> Hook | None:
    """An object that the server has stored is there now, whatever made it, and so is no hook."""
    return None if obj.metadata.uid else hook_in(obj.metadata.annotations)


def hook_in(annotations: Mapping[str, str]) -> Hook | None:
    if _EVENTS not in annotations:
        return _argo_hook_in(annotations) if ARGO_HOOK in annotations else None
    weight = parse_int64(annotations.get(_WEIGHT, "")) or 0
    return Hook(_words(annotations[_EVENTS]), weight, "hook-succeeded" in _words(annotations.get(_DELETE_POLICY, "")))


def _argo_hook_in(annotations: Mapping[str, str]) -> Hook | None:
    """Only the phases before and after a sync are modelled. Any other hook counts as an ordinary object."""
    events = frozenset(one for phase in _words(annotations[ARGO_HOOK]) for one in _ARGO_EVENTS.get(phase, ()))
    is_deleted = "hooksucceeded" in _words(annotations.get(f"{_ARGO}hook-delete-policy", ""))
    return Hook(events, parse_int64(annotations.get(f"{_ARGO}sync-wave", "")) or 0, is_deleted) if events else None


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip().lower() for word in text.split(","))


def is_never_deployed(obj: Object) -> bool:
    hook = hook_of(obj)
    return hook is not None and not hook.is_part_of_a_deploy
