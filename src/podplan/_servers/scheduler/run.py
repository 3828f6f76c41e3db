"""Runs the scheduler until it is interrupted: waits for the lease, decides while it holds it, and starts over."""

import logging
import time
from functools import partial
from http import HTTPStatus

import msgspec

from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.config import SchedulerConfig
from podplan._kube.versions import KubeVersion
from podplan._servers.scheduler import writes
from podplan._servers.scheduler.cache import WATCHED_KINDS, ClusterCache, waits_for
from podplan._servers.scheduler.events import EventRecorder
from podplan._servers.scheduler.lease import Lease
from podplan._servers.scheduler.liveness import living_identity
from podplan._servers.scheduler.placer import Placer
from podplan._servers.scheduler.term import decide_while_leading
from podplan._servers.scheduler.watch import decode_stored
from podplan._servers.scheduler.writer import ApiWriter
from podplan._sources.live.kubeconfig import Access
from podplan._sources.live.listing import collection_path, list_all
from podplan._sources.live.server import ServerError

_log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_LAST_EVENTS_SECONDS = 2


def run_scheduler(access: Access, name: str, config: SchedulerConfig) -> None:
    """What is wrong at the start is an `InputError`. Later failures are logged and outlasted."""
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
    # Asked each time, because the server may have been upgraded meanwhile.
    picture = ClusterCache(name, _server_version(server), config)
    placer = Placer(server, events, picture)
    try:
        decide_while_leading(server, lease, picture, placer)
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
        lease.check_access()
    except ServerError as error:
        if error.code != HTTPStatus.FORBIDDEN:
            raise
        raise ServerError(error.code, f"{error}\ndeploy/scheduler.yaml grants what is needed") from None


def _void_bindings(server: ApiWriter, name: str) -> None:
    """A binding that the last leader sent could arrive after the cluster has been listed, and so go unseen."""
    selector = f"spec.nodeName=,spec.schedulerName={name}"
    unbound, _ = list_all(server, collection_path(Pod), partial(decode_stored, Pod), field_selector=selector)
    for stored in unbound:
        if waits_for(stored.obj, name):
            writes.void_binding(server, stored)
