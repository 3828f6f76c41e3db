"""Views of the store that it does not keep itself: dependents by owner, pods by node, and the scheduler's cache."""

import logging
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Generic, TypeVar

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import Object
from podplan._kube.scheduling.config import SchedulerConfig
from podplan._kube.scheduling.named import NamedCluster
from podplan._kube.versions import KubeVersion
from podplan._servers.fields import controller_of, name_of, namespace_of, owners_of, uid_of
from podplan._servers.sandbox.api.resources import PODS, Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._sources.manifests.decoding import decode

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
_DROPS_BEFORE_REBUILD = 1000
"""A cluster keeps a place for each node and kind of pod that it has known, so under churn it is built afresh."""
_log = logging.getLogger(__name__)


def changes_spec(change: WatchEvent) -> bool:
    """Whether the object came, went, or had its spec changed."""
    return change.type != "MODIFIED" or (change.previous or {}).get("spec") != change.object.get("spec")


def claim_names(pod: Json) -> list[str]:
    names = []
    for volume in pod["spec"].get("volumes") or ():
        if source := volume.get("persistentVolumeClaim"):
            names.append(source["claimName"])
        elif volume.get("ephemeral"):
            names.append(f"{pod['metadata']['name']}-{volume['name']}")
    return names


class Groups(Generic[K]):
    """Stored objects under the keys that a function gives for them. An empty group takes no memory."""

    def __init__(self, keys_of: Callable[[Resource, Json], Sequence[K]]) -> None:
        self._keys_of = keys_of
        self._groups: dict[K, dict[str, Json]] = {}

    def notice(self, change: WatchEvent) -> None:
        uid = uid_of(change.object)
        keys = () if change.type == "DELETED" else self._keys_of(change.resource, change.object)
        for key in self._keys_of(change.resource, change.previous) if change.previous else ():
            if key not in keys and (group := self._groups.get(key)) is not None:
                group.pop(uid, None)
                if not group:
                    del self._groups[key]
        for key in keys:
            self._groups.setdefault(key, {})[uid] = change.object

    def __getitem__(self, key: K) -> list[Json]:
        return list(self._groups.get(key, {}).values())


def _controller_key(resource: Resource, obj: Json) -> list[tuple[Resource, str, str | None]]:
    controller = controller_of(obj)
    return [(resource, namespace_of(obj), controller["uid"] if controller else None)]


class Index:
    def __init__(self) -> None:
        self.dependents = Groups(lambda _, obj: [owner["uid"] for owner in owners_of(obj)])
        """By the uid of each owner."""
        self.pods_on: Groups[str] = Groups(lambda _, pod: [pod["spec"].get("nodeName") or ""])
        """By node name; pods without a node are under the empty one."""
        self.users_of = Groups(lambda _, pod: [(namespace_of(pod), name) for name in claim_names(pod)])
        """Pods by the namespace and name of each claim that they mount."""
        self._by_controller = Groups(_controller_key)
        self._current: dict[str, Json] = {}
        self._typed: dict[str, object] = {}

    def notice(self, change: WatchEvent) -> None:
        uid = uid_of(change.object)
        self._typed.pop(uid, None)
        if change.type == "DELETED":
            self._current.pop(uid, None)
        else:
            self._current[uid] = change.object
        self.dependents.notice(change)
        self._by_controller.notice(change)
        if change.resource is PODS:
            self.pods_on.notice(change)
            self.users_of.notice(change)

    def by_uid(self, uid: str) -> Json | None:
        return self._current.get(uid)

    def controller(self, obj: Json | None, kind: str | None = None) -> Json | None:
        """The object's controller, if that is there and, where a kind is given, of that kind."""
        reference = controller_of(obj) if obj else None
        return self.by_uid(reference["uid"]) if reference and kind in (None, reference["kind"]) else None

    def controlled(self, owner: Json, resource: Resource) -> list[Json]:
        return self._by_controller[resource, namespace_of(owner), uid_of(owner)]

    def orphans(self, resource: Resource, namespace: str) -> list[Json]:
        return self._by_controller[resource, namespace, None]

    def typed(self, obj: Json, type_: type[T]) -> T:
        """The model's view of an object, decoded once for each stored version of it."""
        uid = uid_of(obj)
        if self._current.get(uid) is not obj:
            view: object = decode(obj)
        elif (view := self._typed.get(uid)) is None:
            view = self._typed[uid] = decode(obj)
        assert isinstance(view, type_)
        return view


class SchedulerCache:
    """The store as the shared scheduler sees it. It catches up only when someone asks."""

    def __init__(self, index: Index, version: KubeVersion, config: SchedulerConfig | None) -> None:
        self._index = index
        self._empty = partial(NamedCluster, (), version, config)
        self._cluster = self._empty()
        self._known: dict[str, Object] = {}
        self._stale: dict[str, None] = {}
        """The uids of the objects that have changed since the cluster last heard of them."""
        self._dropped = 0

    def notice(self, change: WatchEvent) -> None:
        uid = uid_of(change.object)
        if change.type == "DELETED" and uid not in self._known:
            self._stale.pop(uid, None)
        elif change.resource.kind in KINDS and change.resource.definition is None:
            self._stale[uid] = None

    def current(self) -> NamedCluster:
        present = [obj for uid in self._stale if (obj := self._index.by_uid(uid))]
        for uid in self._stale.keys() - set(map(uid_of, present)):
            self._cluster.drop(self._known.pop(uid))
            self._dropped += 1
        self._stale = {}
        if self._dropped > len(self._known) + _DROPS_BEFORE_REBUILD:
            present += filter(None, map(self._index.by_uid, self._known))
            self._cluster, self._dropped = self._empty(), 0
        # A pod's class depends on its controller's selector.
        for obj in sorted(present, key=lambda obj: obj["kind"] == "Pod"):
            try:
                typed = self._known[uid_of(obj)] = self._index.typed(obj, Object)
                self._cluster.put(typed)
            except Exception as error:
                _log.warning("warning: the scheduler passed over %s %r: %r", obj["kind"], name_of(obj), error)
        return self._cluster
