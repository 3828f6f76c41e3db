"""Writes a file so that it is never seen, or left, half written."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from podplan._errors import InputError


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Writes through a symbolic link, and keeps the mode and owner of an existing file.

    A `private` file gets mode 0600.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / f".podplan-{secrets.token_hex(8)}"
    try:
        old = target.stat() if target.exists() else None
        mode = old.st_mode if old else None
        if mode is not None and not stat.S_ISREG(mode):
            raise InputError.of("cannot write: it is not a regular file", file=str(path))
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private or mode else 0o666)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            if old and not private:
                if hasattr(os, "chown"):
                    # Without this, root in a container would own the user's file. Other users may not chown.
                    with suppress(OSError):
                        os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(stat.S_IMODE(old.st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError.of(f"cannot write: {error.strerror}", file=str(path)) from None
