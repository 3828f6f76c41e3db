"""Tells that a lease's holder on this machine has died, so that its successor need not wait for the lease to expire.

Each copy locks a file named after its identity. The system drops the lock when the process ends, however it ends.
"""

import re
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

_TOKEN = re.compile(r"_([0-9a-f]{16})\Z")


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
