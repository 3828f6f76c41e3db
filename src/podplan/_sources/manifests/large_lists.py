"""A fast reader for a whole cluster's JSON List. It decodes straight to typed objects, and finds lines on demand."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec.structs import replace

from podplan._errors import InputError
from podplan._kube.apiserver.defaults import with_defaults
from podplan._kube.apiserver.validation.names import is_subdomain, label_key_fault, label_value_fault
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod, PodSpec, PodStatus
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.storage import ResourceRequirements
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.collector import Collector
from podplan._sources.manifests.decoding import validate
from podplan._sources.manifests.documents import Document, ParsedFile
from podplan._sources.manifests.files import is_json
from podplan._sources.manifests.kinds import WrongKind, find_kind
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


def large_list(data: bytes, file: str) -> Callable[[Collector], None] | None:
    """If the data is one large JSON List, a function that reads it into a collector."""
    if len(data) < LARGE_BYTES or not is_json(data):
        return None
    if not _START.match(data):
        data = Text.decode(data, file).content.encode()
    try:
        listed = msgspec.json.decode(data, type=_List)
    except msgspec.ValidationError:
        return None
    except (msgspec.DecodeError, RecursionError) as error:
        _refuse_if_huge(data, file, error)
        return None
    if not listed.kind.endswith("List") or not listed.items:
        return None
    return lambda collector: _ListReader(data, file, listed, collector).read()


def _refuse_if_huge(data: bytes, file: str, error: Exception) -> None:
    """Refuses broken JSON that is too large for the general reader, which needs ten times its size in memory."""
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
        self._pods = _PodPool(collector.version)

    def read(self) -> None:
        for index, item in enumerate(self._items):
            try:
                obj = self._existing_object(item)
            except _UNREADABLE:
                obj = None
            if obj is not None:
                self._collector.keep(obj, partial(self._source, index))
            else:
                for source in Document(self._source(index)).entries():
                    self._collector.add(source)

    def _existing_object(self, item: msgspec.Raw) -> Object | None:
        """The item, if it is valid and already exists in the cluster. None leaves it to the general reader."""
        header = self._decode_header(item)
        kind = find_kind(header.api_version or self._implied.api_version, header.kind or self._implied.kind)
        if kind is None:
            return None
        if kind not in self._decoders:
            self._decoders[kind] = msgspec.json.Decoder(kind).decode
        obj = with_defaults(self._decoders[kind](item), self._collector.namespace)
        if isinstance(obj, Pod) and (obj.metadata.uid or obj.spec.node_name):
            return self._pods.valid_and_shared(obj)
        exists = obj.metadata.uid or kind is Node
        return obj if exists and not validate(obj, self._collector.version) else None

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


class _PodPool:
    """The pods of one template are nearly the same, so one is validated for all of them, and they share memory."""

    def __init__(self, version: KubeVersion) -> None:
        self._version = version
        self._encode = msgspec.json.Encoder().encode
        self._firsts: dict[bytes, tuple[PodSpec, PodStatus]] = {}
        self._valid_labels: set[tuple[str, str]] = set()

    def valid_and_shared(self, pod: Pod) -> Pod | None:
        """The pod, sharing its spec with equal pods. An invalid pod gives None or raises ValueError."""
        spec, status, metadata = pod.spec, pod.status, pod.metadata
        held = status.container_statuses, status.init_container_statuses
        key = self._encode((bool(metadata.uid), metadata.namespace, replace(spec, node_name="", volumes=()), held))
        first = self._firsts.get(key)
        if first is None or any(volume.ephemeral for volume in spec.volumes):
            for container in held[0] + held[1]:
                resources = container.resources or ResourceRequirements()
                for quantities in (container.allocated_resources, resources.requests, resources.limits):
                    amounts(quantities)
            if validate(pod, self._version):
                return None
            self._firsts[key] = spec, status
            return pod
        if not metadata.uid and not (is_subdomain(spec.node_name) and self._has_valid_names(metadata)):
            return None
        return Pod(
            metadata=metadata,
            spec=replace(first[0], node_name=spec.node_name, volumes=spec.volumes),
            status=replace(
                status,
                container_statuses=first[1].container_statuses,
                init_container_statuses=first[1].init_container_statuses,
            ),
        )

    def _has_valid_names(self, metadata: ObjectMeta) -> bool:
        unseen = metadata.labels.items() - self._valid_labels
        if any(label_key_fault(key) or label_value_fault(value) for key, value in unseen):
            return False
        self._valid_labels |= unseen
        return is_subdomain(metadata.name)
