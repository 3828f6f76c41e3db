"""Unpacks a snapshot, and stops early at data that no cluster can have given, before it fills the memory.

Size alone proves nothing: a line holds hundreds of objects, and each may have a large annotation that packs well.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from podplan._errors import InputError

_LARGEST_GIB = 2
_LARGEST_OBJECT_MIB = 16
"""The API server takes 3 MiB. The rest is for the defaults that a snapshot spells out."""
_LARGEST_OBJECT = _LARGEST_OBJECT_MIB * 2**20
_MOST_GROWTH = 100
"""Only a text that repeats over and over packs better than this."""
_ROOM_AT_THE_START, _ROOM_FOR_AN_OBJECT = 32 * 2**20, 2**20
_IDENTITY = re.compile(rb'"metadata": ?{[^{}]{1,1000}')
"""An object's name, namespace and uid, which come before its labels."""


def unpacked_lines(path: Path) -> Iterator[bytes]:
    """Raises InputError."""
    line: list[bytes] = []
    for piece in _pieces(path):
        line.append(piece)
        if piece.endswith(b"\n"):
            whole, line = b"".join(line), []
            yield whole
    if line:
        yield b"".join(line)


def _pieces(path: Path) -> Iterator[bytes]:
    objects: set[bytes] = set()
    try:
        with path.open("rb") as packed, gzip.open(packed) as file:
            while piece := file.readline(_LARGEST_OBJECT):
                surplus = file.tell() - _MOST_GROWTH * packed.tell()
                if surplus > 0:
                    objects.update(_IDENTITY.findall(piece))
                if excess := _excess(piece, file.tell(), surplus, len(objects)):
                    raise InputError.of(f"the snapshot unpacks to {excess}", file=str(path))
                yield piece
    except (OSError, EOFError, zlib.error) as error:
        raise InputError.of(f"the snapshot is damaged or incomplete: {error}", file=str(path)) from None


def _excess(piece: bytes, unpacked: int, surplus: int, objects: int) -> str | None:
    # Each object has a name, and so has each container of a pod's spec.
    if len(piece) == _LARGEST_OBJECT and b'"name"' not in piece:
        return f"an object of more than {_LARGEST_OBJECT_MIB} MiB, which no cluster holds"
    if surplus > _ROOM_AT_THE_START + _ROOM_FOR_AN_OBJECT * objects:
        return f"more than {_MOST_GROWTH} times its size, and has too few objects to account for that"
    return f"more than {_LARGEST_GIB} GiB" if unpacked > _LARGEST_GIB * 2**30 else None
