"""Helm's hooks: objects that a release creates at set moments, and not with the rest of the chart."""

from typing import NamedTuple

from podplan._kube.objects.meta import Object
from podplan._kube.objects.selectors import parse_int64

_EVENTS, _WEIGHT, _DELETE_POLICY = "helm.sh/hook", "helm.sh/hook-weight", "helm.sh/hook-delete-policy"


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
    annotations = obj.metadata.annotations
    if _EVENTS not in annotations or obj.metadata.uid:
        return None
    weight = parse_int64(annotations.get(_WEIGHT, "")) or 0
    return Hook(_words(annotations[_EVENTS]), weight, "hook-succeeded" in _words(annotations.get(_DELETE_POLICY, "")))


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip().lower() for word in text.split(","))


def is_never_deployed(obj: Object) -> bool:
    hook = hook_of(obj)
    return hook is not None and not hook.is_part_of_a_deploy
