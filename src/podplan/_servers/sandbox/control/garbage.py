"""Deletes what has lost its owners."""

from podplan._servers.fields import is_deleted, owners_of, uid_of
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.reconciler import Reconciler, per_object

_ORPHAN = "orphan"
_FOREGROUND = "foregroundDeletion"


def _finalizers(obj: Json) -> list[str]:
    return (obj["metadata"].get("finalizers") or []) if is_deleted(obj) else []


class GarbageCollector(Reconciler):
    """Deletes or orphans the dependents of a deleted object, whatever their kind.

    Only owners that it has seen go count as gone: a snapshot leaves out owners such as an operator's custom
    resources, and what they own must stay.
    """

    component = "garbage-collector-controller"
    _lost_owners: dict[str, set[str]] = per_object()

    def notice(self, change: WatchEvent) -> None:
        obj = change.object
        if change.type == "DELETED":
            for dependent in self.index.dependents[uid_of(obj)]:
                self._lost_owners.setdefault(uid_of(dependent), set()).add(uid_of(obj))
                self.soon(dependent)
        elif _finalizers(obj):
            self.soon(obj)
        for reference in owners_of(change.previous or obj):
            if (owner := self.index.by_uid(reference["uid"])) and _finalizers(owner):
                self.soon(owner)

    def reconcile(self, obj: Json) -> None:
        # An object that the input has twice goes and comes back.
        if lost := {uid for uid in self._lost_owners.pop(uid_of(obj), ()) if not self.index.by_uid(uid)}:
            self._collect(obj, lost, None)
        if _ORPHAN in _finalizers(obj):
            for dependent in self.index.dependents[uid_of(obj)]:
                self.disown(dependent, {uid_of(obj)})
            self.drop_finalizer(obj, _ORPHAN)
        elif _FOREGROUND in _finalizers(obj):
            self._delete_dependents_first(obj)

    def _collect(self, obj: Json, lost: set[str], propagation: str | None) -> None:
        if any(owner["uid"] not in lost for owner in owners_of(obj)):
            self.disown(obj, lost)
        elif owners_of(obj) and not is_deleted(obj):
            self.delete(obj, propagation=propagation or "Background")

    def _delete_dependents_first(self, owner: Json) -> None:
        uid = uid_of(owner)
        for dependent in self.index.dependents[uid]:
            self._collect(dependent, {uid}, "Foreground" if self.index.dependents[uid_of(dependent)] else None)
        references = (reference for dependent in self.index.dependents[uid] for reference in owners_of(dependent))
        if not any(reference["uid"] == uid and reference.get("blockOwnerDeletion") for reference in references):
            self.drop_finalizer(owner, _FOREGROUND)
