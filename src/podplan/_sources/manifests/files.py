"""Reads files and standard input, and knows which file makes a folder a chart or a kustomization."""

import os
import sys
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from podplan._errors import InputError
from podplan._sources.manifests.limits import MAX_JSON_BYTES, MAX_YAML_BYTES

STDIN = "<stdin>"

CHART = "Chart.yaml"
RENDERED = " (rendered)"
"""This suffix on a folder's name stands for the output of Helm or Kustomize for that folder."""
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_CHUNK_BYTES = 2**24


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATIONS if (folder / name).is_file()), None)


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return _read(stream, str(path))
    except (OSError, ValueError) as error:
        raise unreadable(error, str(path)) from None


def read_stdin() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError.of("nothing is piped in; try `helm template … | podplan check -`", file=STDIN)
    try:
        return _read(sys.stdin.buffer, STDIN)
    except OSError as error:
        raise unreadable(error, STDIN) from None


def is_json(data: bytes) -> bool:
    """Whether the data starts like a JSON object, in any Unicode encoding."""
    return data[:4096].translate(None, b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b'{"')


def _read(stream: BinaryIO, file: str) -> bytes:
    # Growing one buffer keeps the peak near the size of the input.
    data = BytesIO()
    chunk = stream.read(_CHUNK_BYTES)
    form, limit = ("JSON", MAX_JSON_BYTES) if is_json(chunk) else ("YAML", MAX_YAML_BYTES)
    known_size = os.fstat(stream.fileno()).st_size if len(chunk) == _CHUNK_BYTES and stream.seekable() else 0
    while chunk:
        if max(known_size, data.tell() + len(chunk)) > limit:
            cause = f"larger than {limit // 2**20:,} MiB, which is the limit for {form}"
            raise InputError.of(f"{cause}; for a whole cluster, use `podplan snapshot`", file=file)
        data.write(chunk)
        chunk = stream.read(_CHUNK_BYTES) if len(chunk) == _CHUNK_BYTES else b""
    return data.getvalue()


def unreadable(error: Exception, file: str) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError.of("no such file or folder", file=file)
    return InputError.of(f"cannot be read: {str(getattr(error, 'strerror', None) or error).lower()}", file=file)
