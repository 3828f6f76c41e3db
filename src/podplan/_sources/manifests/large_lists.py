"""Reads a whole cluster's JSON List: straight to typed objects, with lines found only when someone asks."""

import re
from functools import cached_property, partial
from typing import Any

import msgspec

from podplan._errors import InputError
from podplan._kube.apiserver.defaults import with_defaults
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._sources.manifests.collector import Collector
from podplan._sources.manifests.decoding import validate
from podplan._sources.manifests.documents import Document, ParsedFile
from podplan._sources.manifests.files import is_json
from podplan._sources.manifests.kinds import WrongKind, find_kind
from podplan._sources.manifests.pod_pool import PodPool
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import Text

LARGE_BYTES = 2**20

_START = re.compile(rb"\s*\{")
_ITEMS = re.compile(rb'"items"\s*:\s*\[')
_UNREADABLE = (ValueError, RecursionError, WrongKind)


class _Header(msgspec.Struct, rename="camel", gc=False):
    api_version: str = ""
    kind: str = ""


class _List(_Header):
    items: list[msgspec.Raw] = []


def read_large_list(data: bytes, file: str, collector: Collector) -> bool:
    """False, with nothing read, if the data is small or is anything but one JSON List."""
    if len(data) < LARGE_BYTES or not is_json(data):
        return False
    if not _START.match(data):
        data = Text.decode(data, file).content.encode()
    try:
        listed = msgspec.json.decode(data, type=_List)
    except msgspec.ValidationError:
        return False
    except (msgspec.DecodeError, RecursionError) as error:
        _refuse_if_huge(data, file, error)
        return False
    if not listed.kind.endswith("List") or not listed.items:
        return False
    _ListReader(data, file, listed, collector).read()
    return True


def _refuse_if_huge(data: bytes, file: str, error: Exception) -> None:
    """The general reader explains more, and needs ten times the file's size in memory."""
    if len(data) > 64 * LARGE_BYTES:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = data.count(b"\n", 0, int(offset[1]) if offset else len(data)) + 1
        raise InputError.of(f"not one valid JSON value: {error}", file=file, line=line)


class _ListReader:
    def __init__(self, data: bytes, file: str, listed: _List, collector: Collector) -> None:
        self._data, self._file, self._items, self._collector = data, file, listed.items, collector
        self._implied = _Header(listed.api_version, listed.kind.removesuffix("List"))
        self._decode_header = msgspec.json.Decoder(_Header).decode
        self._decoders: dict[type[Object], Any] = {}
        self._pods = PodPool(collector.version)

    def read(self) -> None:
        for index, item in enumerate(self._items):
            try:
                obj = self._standing_object(item)
            except _UNREADABLE:
                obj = None
            if obj is not None:
                self._collector.keep(obj, partial(self._source, index))
            else:
                for source in Document(self._source(index)).entries():
                    self._collector.add(source)

    def _standing_object(self, item: msgspec.Raw) -> Object | None:
        """What the cluster holds already, if it is in good order. The general reader sees to all else."""
        header = self._decode_header(item)
        kind = find_kind(header.api_version or self._implied.api_version, header.kind or self._implied.kind)
        if kind is None:
            return None
        if kind not in self._decoders:
            self._decoders[kind] = msgspec.json.Decoder(kind).decode
        obj = with_defaults(self._decoders[kind](item), self._collector.namespace)
        if isinstance(obj, Pod) and (obj.metadata.uid or obj.spec.node_name):
            return self._pods.valid_and_shared(obj)
        standing = obj.metadata.uid or kind is Node
        return obj if standing and not validate(obj, self._collector.version) else None

    def _source(self, index: int) -> Source:
        content = bytes(self._items[index]).decode(errors="replace")
        parsed = ParsedFile(Text(self._file, content, first_line=self._first_lines[index]))
        if parsed.problems:
            raise InputError(parsed.problems)
        source = parsed.documents[0].source if parsed.documents else Source(self._file, None)
        if self._implied.kind and isinstance(source.raw, dict):
            return source.within((), msgspec.to_builtins(self._implied) | source.raw)
        return source

    @cached_property
    def _first_lines(self) -> list[int]:
        opening = _ITEMS.search(self._data)
        lines, line, counted, offset = [], 1, 0, opening.end() if opening else 0
        for item in self._items:
            offset = self._data.find(memoryview(item)[:1], offset)
            line += self._data.count(b"\n", counted, offset)
            lines.append(line)
            counted, offset = offset, offset + len(item)
        return lines
