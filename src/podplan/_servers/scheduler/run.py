"""Runs the scheduler until it is interrupted: waits for the lease, decides while it holds it, and starts over."""

import logging
import threading
import time
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from queue import Empty, SimpleQueue

import msgspec

from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.config import SchedulerConfig
from podplan._kube.versions import KubeVersion
from podplan._servers.scheduler import writes
from podplan._servers.scheduler.cache import WATCHED_KINDS, ClusterCache, waits_for
from podplan._servers.scheduler.lease import Lease, living_identity
from podplan._servers.scheduler.placer import Placer
from podplan._servers.scheduler.watch import Broken, Changed, Listed, WatchEvent, decode_stored, follow
from podplan._servers.scheduler.writes import ApiWriter, EventRecorder
from podplan._sources.live.kubeconfig import Access
from podplan._sources.live.server import ApiReader, ServerError, collection_path, list_all

_log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_LAST_EVENTS_SECONDS = 2
_IDLE_SECONDS = 0.05


def run_scheduler(access: Access, name: str, config: SchedulerConfig) -> None:
    """Runs until interrupted. A failure at start-up raises InputError; later failures are logged and retried."""
    with ApiWriter(access) as server, living_identity() as identity:
        lease = Lease(server, name, identity)
        _check_access(server, lease)
        events = EventRecorder(server, name)
        try:
            while True:
                try:
                    _lead(server, lease, events, name, config)
                    _log.warning("lost the lease")
                except ServerError as error:
                    _log.warning("starting over: %s", error)
                    time.sleep(_PAUSE_SECONDS)
        except KeyboardInterrupt:
            _log.info("stopping")
            events.close(_LAST_EVENTS_SECONDS)


def _lead(server: ApiWriter, lease: Lease, events: EventRecorder, name: str, config: SchedulerConfig) -> None:
    if lease.acquire():
        _void_bindings(server, name)
    # The version is read for each term, because the server may have been upgraded meanwhile.
    cache = ClusterCache(name, _server_version(server), config)
    placer = Placer(server, events, cache)
    try:
        _decide_while_leading(server, lease, cache, placer)
    except KeyboardInterrupt:
        if lease.held and not placer.binding_in_doubt:
            lease.release()
        raise


def _server_version(server: ApiWriter) -> KubeVersion:
    try:
        return KubeVersion.parse(server.version(), nearest=True)
    except ValueError:
        return KubeVersion.default()


def _check_access(server: ApiWriter, lease: Lease) -> None:
    try:
        for kind in WATCHED_KINDS:
            server.get(collection_path(kind), msgspec.Raw, {"limit": 1})
        lease.read()
    except ServerError as error:
        if error.code != HTTPStatus.FORBIDDEN:
            raise
        raise ServerError(error.code, f"{error}\ndeploy/scheduler.yaml grants what is needed") from None


def _void_bindings(server: ApiWriter, name: str) -> None:
    """Makes any binding that the last leader still has in flight fail.

    Otherwise it could take effect after the cluster has been listed, and this leader would decide without it.
    """
    selector = f"spec.nodeName=,spec.schedulerName={name}"
    unbound, _ = list_all(server, collection_path(Pod), partial(decode_stored, Pod), field_selector=selector)
    for stored in unbound:
        if waits_for(stored.obj, name):
            writes.void_binding(server, stored)


def _decide_while_leading(server: ApiReader, lease: Lease, cache: ClusterCache, placer: Placer) -> None:
    """Applies watch events to the cache until the lease is lost. It places pods only while every watch is in sync."""
    updates: SimpleQueue[WatchEvent] = SimpleQueue()
    stop = threading.Event()
    out_of_date = set(WATCHED_KINDS)

    def take_in(item: WatchEvent) -> None:
        match item:
            case Changed(stored, deleted=False):
                cache.observe(stored)
            case Changed(stored):
                cache.forget(stored.obj)
            case Listed(kind, objects):
                cache.observe_list(kind, objects)
                out_of_date.discard(kind)
                if not out_of_date:
                    _log.info("scheduling the pods that name %s", cache.scheduler_name)
            case Broken(kind, ServerError() as error):
                if not out_of_date or not error.transient:
                    _log.warning("pausing until %s objects are listed again: %s", kind.kind, error)
                out_of_date.add(kind)
            case Broken(_, error):
                raise error

    try:
        for kind in WATCHED_KINDS:
            threading.Thread(target=follow, args=(server, kind, updates, stop), daemon=True).start()
        while True:
            for _ in range(updates.qsize()):
                take_in(updates.get())
            if not lease.held:
                return
            if out_of_date or not placer.place_next():
                with suppress(Empty):
                    take_in(updates.get(timeout=_IDLE_SECONDS))
    finally:
        stop.set()
