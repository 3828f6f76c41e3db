"""Leader election, so that only one copy of a scheduler decides at a time.

Each copy also locks a file named after its identity, and the system drops the lock when the process ends. So a
successor on the same machine can tell that the holder has died, and need not wait for the lease to expire.
"""

import logging
import re
import secrets
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import IO

from podplan._servers.notices import Json
from podplan._servers.scheduler.writes import ApiWriter, ignoring
from podplan._sources.live.server import ServerError

_log = logging.getLogger(__name__)

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_DURATION_SECONDS = 15
# A leader stops this long after its last renewal, well before another copy may take over.
_SAFE_SECONDS = 10
_RETRY_SECONDS = 2
_TOKEN = re.compile(r"_([0-9a-f]{16})\Z")


class Lease:
    """The leader's Lease. Expiry is timed locally from when a record was first seen, so clocks need not agree."""

    def __init__(self, server: ApiWriter, scheduler_name: str, identity: str) -> None:
        self._server = server
        self._name = f"scheduler-{scheduler_name}"
        self._identity = identity
        self._safe_until = 0.0
        self._seen: tuple[Json, float] = ({}, 0.0)
        self._gone = {None, "", identity}
        """The holder identities whose lease can be taken at once."""
        self._renewal: threading.Thread | None = None
        self._renewal_ends = threading.Event()

    @property
    def held(self) -> bool:
        """Whether this copy is the leader. Once false, it stays false until the next `acquire`."""
        return time.monotonic() < self._safe_until

    def acquire(self) -> bool:
        """Waits for the lease, and returns whether the last holder left without releasing it."""
        self._stop_renewing()
        announced = None
        while True:
            asked = time.monotonic()
            record = self.read()
            holder = record["spec"].get("holderIdentity")
            if holder not in self._gone and has_died(holder):
                self._gone.add(holder)
            if (holder in self._gone or self._has_expired(record)) and self._claim(record):
                break
            if holder and holder != announced:
                _log.info("standing by: %s holds the lease kube-system/%s", holder, self._name)
                announced = holder
            time.sleep(_RETRY_SECONDS / 2)
        self._safe_until = asked + _SAFE_SECONDS
        self._renewal = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renewal.start()
        return bool(holder)

    def release(self) -> None:
        """Lets another copy start at once. Only call it when no binding can be under way."""
        self._stop_renewing()
        with suppress(ServerError):
            record = self.read()
            if record["spec"].get("holderIdentity") == self._identity:
                self._server.write("PUT", f"{_LEASES}/{self._name}", record | {"spec": {}}, Json)

    def _stop_renewing(self) -> None:
        if self._renewal:
            self._renewal_ends.set()
            self._renewal.join()
            self._renewal_ends.clear()
        self._renewal, self._safe_until = None, 0.0

    def _keep_renewing(self) -> None:
        while not self._renewal_ends.wait(_RETRY_SECONDS) and self.held:
            asked = time.monotonic()
            with suppress(ServerError):
                record = self.read()
                if record["spec"].get("holderIdentity") != self._identity:
                    self._safe_until = 0.0
                elif self._claim(record) and self.held:
                    self._safe_until = asked + _SAFE_SECONDS

    def read(self) -> Json:
        with ignoring(HTTPStatus.NOT_FOUND):
            return {"spec": {}} | self._server.get(f"{_LEASES}/{self._name}", Json)
        return {"metadata": {"name": self._name}, "spec": {}}

    def _has_expired(self, record: Json) -> bool:
        if record["spec"] != self._seen[0]:
            self._seen = record["spec"], time.monotonic()
        duration: int = record["spec"].get("leaseDurationSeconds") or _DURATION_SECONDS
        return time.monotonic() - self._seen[1] > duration

    def _claim(self, record: Json) -> bool:
        """Writes this copy as the holder. Returns False on a conflict, when another copy wrote first."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION_SECONDS, "renewTime": now}
        exists = "resourceVersion" in record["metadata"]
        method, path = ("PUT", f"{_LEASES}/{self._name}") if exists else ("POST", _LEASES)
        with ignoring(HTTPStatus.CONFLICT):
            self._server.write(method, path, record | {"spec": spec}, Json)
            return True
        return False


@contextmanager
def living_identity() -> Iterator[str]:
    """Yields a new identity and holds its lock file. If locking fails, a successor waits for the lease to expire."""
    identity = f"{socket.gethostname()}_{secrets.token_hex(8)}"
    with ExitStack() as stack:
        with suppress(OSError):
            path = _path(identity)
            file = stack.enter_context(path.open("xb"))
            try:
                _lock(file)
            except OSError:
                path.unlink()
            stack.callback(path.unlink, missing_ok=True)
        yield identity


def has_died(identity: str) -> bool:
    """Whether the holder is known to have died. This is False if it is alive, or if that cannot be told."""
    try:
        path = _path(identity)
        with path.open("r+b") as file:
            _lock(file)
        path.unlink()
    except OSError:
        return False
    return True


def _path(identity: str) -> Path:
    token = _TOKEN.search(identity)
    if not token:
        raise FileNotFoundError(identity)
    return Path(tempfile.gettempdir(), f"podplan-scheduler-{token[1]}.lock")


def _lock(file: IO[bytes]) -> None:
    if sys.platform == "win32":
        raise OSError("no flock")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
