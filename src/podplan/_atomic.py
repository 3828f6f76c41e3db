"""Writes a file so that it is never seen, or left, half written."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from podplan._errors import InputError


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Writes through a symbolic link, and keeps the mode and owner of an existing file.

    A `private` file gets mode 0600.
    """
    with staged(path, data, private=private) as commit:
        commit()


@contextmanager
def staged(path: Path, data: bytes, *, private: bool = False) -> Iterator[Callable[[], None]]:
    """Writes the data beside the file, and yields a function that puts it in the file's place, which needs no room."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".podplan-{secrets.token_hex(8)}"

    def commit() -> None:
        with _blaming(path):
            draft.replace(target)

    try:
        with _blaming(path):
            old = target.stat() if target.exists() else None
            if old and not stat.S_ISREG(old.st_mode):
                raise InputError.of("cannot write: it is not a regular file", file=str(path))
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private or old else 0o666)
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
        yield commit
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError.of(f"cannot write: {error.strerror}", file=str(path)) from None
