"""The store as the shared scheduler sees it. It catches up only when someone asks."""

import logging
from functools import partial

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import Object
from podplan._kube.scheduling.config import SchedulerConfig
from podplan._kube.scheduling.named import NamedCluster
from podplan._kube.versions import KubeVersion
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.index import Index, name_of, uid_of

_DROPS_BEFORE_REBUILD = 1000
"""A cluster keeps a place for each node and kind of pod that it has known, so under churn it is built afresh."""
_log = logging.getLogger(__name__)


class SchedulerCache:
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
