"""One term as the leader: takes in the cluster's changes, and places pods while it has missed none."""

import logging
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from podplan._servers.scheduler.cache import WATCHED_KINDS, ClusterCache
from podplan._servers.scheduler.lease import Lease
from podplan._servers.scheduler.placer import Placer
from podplan._servers.scheduler.watch import Broken, Changed, Listed, News, follow
from podplan._sources.live.server import ApiReader, ServerError

_log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.05


def decide_while_leading(server: ApiReader, lease: Lease, picture: ClusterCache, placer: Placer) -> None:
    news: SimpleQueue[News] = SimpleQueue()
    stop = threading.Event()
    out_of_date = set(WATCHED_KINDS)

    def take_in(item: News) -> None:
        match item:
            case Changed(stored, deleted=False):
                picture.hear(stored)
            case Changed(stored):
                picture.forget(stored.obj)
            case Listed(kind, objects):
                picture.hear_all(kind, objects)
                out_of_date.discard(kind)
                if not out_of_date:
                    _log.info("scheduling the pods that name %s", picture.scheduler_name)
            case Broken(kind, ServerError() as error):
                if not out_of_date or not error.transient:
                    _log.warning("pausing until %s objects are listed again: %s", kind.kind, error)
                out_of_date.add(kind)
            case Broken(_, error):
                raise error

    try:
        for kind in WATCHED_KINDS:
            threading.Thread(target=follow, args=(server, kind, news, stop), daemon=True).start()
        while True:
            for _ in range(news.qsize()):
                take_in(news.get())
            if not lease.held:
                return
            if out_of_date or not placer.place_next():
                with suppress(Empty):
                    take_in(news.get(timeout=_IDLE_SECONDS))
    finally:
        stop.set()
