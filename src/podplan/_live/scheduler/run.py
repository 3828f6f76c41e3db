"""Runs the scheduler until it is interrupted: waits for the lease, decides while it holds it, and starts over."""

import logging
import time
from functools import partial
from http import HTTPStatus

import msgspec

from podplan._live.kubeconfig import Access
from podplan._live.listing import collection_path, list_all
from podplan._live.scheduler import writes
from podplan._live.scheduler.events import EventRecorder
from podplan._live.scheduler.lease import Lease
from podplan._live.scheduler.liveness import living_identity
from podplan._live.scheduler.picture import WATCHED_KINDS, Picture, waits_for
from podplan._live.scheduler.placer import Placer
from podplan._live.scheduler.term import decide_while_leading
from podplan._live.scheduler.watch import decode_stored
from podplan._live.scheduler.writer import ApiWriter
from podplan._live.server import ServerError
from podplan._objects.pod import Pod
from podplan._scheduling.config import SchedulerConfig
from podplan._versions import KubeVersion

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
    picture = Picture(name, _server_version(server), config)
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
