"""Finds and reads the manifests, charts and kustomizations under a path."""

import os
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from podplan._errors import InputError
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.limits import MAX_JSON_BYTES, MAX_YAML_BYTES
from podplan._sources.manifests.text import Text

STDIN = "<stdin>"

_CHART = "Chart.yaml"
RENDERED = " (rendered)"
"""This suffix on a folder's name stands for the output of Helm or Kustomize for that folder."""
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_SUFFIXES = (".yaml", ".yml", ".json")
_CHUNK_BYTES = 2**24


class Found(NamedTuple):
    what: Literal["file", "chart", "kustomization"]
    path: Path
    named: bool
    """True if the user named this path. A file that was only found in a folder need not be a manifest."""


def find_inputs(path: Path) -> list[Found]:
    try:
        if path.is_dir():
            found = list(_walk(path, named=True))
            if not found:
                raise InputError.of("the folder holds no .yaml, .yml or .json file", file=str(path))
            parts = {part for one in found if one.what == "kustomization" for part in _parts_of(one.path)}
            return [one for one in found if one.named or one.path.resolve() not in parts]
        if path.is_file() and path.name in (_CHART, *_KUSTOMIZATIONS):
            return [Found("chart" if path.name == _CHART else "kustomization", path.parent, True)]
        return [Found("chart" if path.suffix == ".tgz" and path.is_file() else "file", path, True)]
    except OSError as error:
        raise _unreadable(error, str(error.filename or path)) from None


def _walk(folder: Path, *, named: bool) -> Iterator[Found]:
    if (folder / _CHART).is_file():
        yield Found("chart", folder, named)
        return
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    rendered = _kustomization_in(folder) is not None
    if rendered:
        yield Found("kustomization", folder, named)
        if named:
            return
    for entry in entries:
        if entry.is_dir():
            if not entry.is_symlink() and entry.name != "node_modules":
                yield from (one for one in _walk(entry, named=False) if not rendered or one.what == "kustomization")
        elif entry.suffix.lower() in _SUFFIXES and not rendered:
            yield Found("file", entry, False)


def file_behind(name: str) -> Path | None:
    """The Chart.yaml or kustomization file behind a name that ends in RENDERED, or else None."""
    if not name.endswith(RENDERED):
        return None
    folder = Path(name.removesuffix(RENDERED))
    return folder / _CHART if (folder / _CHART).is_file() else _kustomization_in(folder)


def _kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in _KUSTOMIZATIONS if (folder / name).is_file()), None)


def _parts_of(folder: Path) -> Iterator[Path]:
    """The paths that a kustomization includes. It renders them itself, so they are not read separately."""
    file = _kustomization_in(folder) or folder
    for document in ParsedFile(Text.decode(read_file(file), str(file))).documents:
        raw = document.source.raw if isinstance(document.source.raw, dict) else {}
        for key in ("resources", "bases", "components"):
            for name in raw[key] if isinstance(raw.get(key), list) else ():
                yield Path(os.path.realpath(folder / str(name).replace("\0", "")))


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return _read(stream, str(path))
    except (OSError, ValueError) as error:
        raise _unreadable(error, str(path)) from None


def read_stdin() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError.of("nothing is piped in; try `helm template … | podplan check -`", file=STDIN)
    try:
        return _read(sys.stdin.buffer, STDIN)
    except OSError as error:
        raise _unreadable(error, STDIN) from None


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


def _unreadable(error: Exception, file: str) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError.of("no such file or folder", file=file)
    return InputError.of(f"cannot be read: {str(getattr(error, 'strerror', None) or error).lower()}", file=file)
