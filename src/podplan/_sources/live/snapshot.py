"""The snapshot file: gzip around lines of JSON. The first is a header, and each other holds objects of one kind.

Replicas repeat one spec, so a line of Pods lists its distinct specs, and each pod names one by its position.
"""

import dataclasses
import gzip
import itertools
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from podplan._errors import InputError
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.pod import Pod, PodSpec, PodStatus, Volume
from podplan._kube.objects.pod_details import PodDetails
from podplan._kube.objects.quantity import ResourceList, milli
from podplan._sources.live.extras import EXTRAS
from podplan._sources.live.reading import ClusterReading, Coverage
from podplan._sources.live.unpacking import unpacked_lines
from podplan._sources.live.visiting import Visitor, visitor_of
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.kinds import group_of
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import GZIP_MAGIC

_FORMAT_VERSION = 1
_UNPACKED_START = b'{"podplanSnapshot":'
_OBJECTS_PER_LINE = 500
_TOKEN_VOLUME = "kube-api-access-"


class _Format(msgspec.Struct, kw_only=True, rename="camel"):
    podplan_snapshot: int


class _Header(_Format, kw_only=True):
    taken_at: str
    server_version: str
    namespace: str | None
    coverage: Coverage
    api_versions: tuple[str, ...] | None = None


class _Batch(msgspec.Struct):
    kind: str
    items: msgspec.Raw
    specs: tuple[PodSpec, ...] = ()
    details: dict[str, PodDetails] = {}


class _SavedPod(msgspec.Struct, rename="camel", gc=False):
    metadata: ObjectMeta
    spec: Annotated[int, msgspec.Meta(ge=0)]
    node_name: str
    status: PodStatus


class _SavedCustom(msgspec.Struct, rename="camel"):
    """What each custom resource must have. Its own reader checks the rest."""

    api_version: str
    kind: str
    metadata: ObjectMeta


def is_snapshot(path: Path) -> bool:
    return _first_bytes(path).startswith((GZIP_MAGIC, _UNPACKED_START))


def _first_bytes(path: Path) -> bytes:
    # Reading from a pipe would consume the bytes.
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            return file.read(len(_UNPACKED_START))
    except OSError:
        return b""


def refuse_to_replace_other_data(path: Path) -> None:
    """Refuses to overwrite a file that is not a snapshot.

    In kubectl, `-f` names a manifest to read, so it is easy to point `snapshot -f` at one by mistake.
    """
    if path.is_file() and path.stat().st_size:
        try:
            _header(next(unpacked_lines(path), b""), str(path))
        except InputError:
            cause = "it exists and is not a snapshot that this podplan reads; remove it, or choose another name"
            raise InputError.of(cause, file=str(path)) from None


def encode_snapshot(reading: ClusterReading) -> bytes:
    header = _Header(
        podplan_snapshot=_FORMAT_VERSION,
        taken_at=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        server_version=reading.version,
        namespace=reading.namespace,
        coverage=reading.coverage,
        api_versions=reading.api_versions,
    )
    lines = msgspec.json.Encoder().encode_lines([header, *_batches(reading)])
    return gzip.compress(lines, compresslevel=6)


def _batches(reading: ClusterReading) -> Iterator[dict[str, object]]:
    known = reading.inventory.details
    for kind, objects in itertools.groupby(reading.inventory.objects, lambda obj: obj.kind):
        while items := list(itertools.islice(objects, _OBJECTS_PER_LINE)):
            pods = [obj for obj in items if isinstance(obj, Pod)]
            details = {obj.id: known[obj.id] for obj in items if not pods and obj.id in known}
            batch = {"kind": kind} | (_sharing_specs(pods) if pods else {"items": items})
            yield batch | ({"details": details} if details else {})
    for kind, sources in itertools.groupby(reading.inventory.parsed_others, _batch_kind):
        while some := list(itertools.islice(sources, _OBJECTS_PER_LINE)):
            yield {"kind": kind, "items": [source.raw for source in some]}


def _batch_kind(source: Source) -> str:
    """A custom resource's kind carries its group, so that no reader takes it for one of Kubernetes' own."""
    kind, api_version = source.raw["kind"], source.raw["apiVersion"]
    is_extra = kind in EXTRAS and EXTRAS[kind].api_version == api_version
    return str(kind) if is_extra else f"{kind}.{group_of(api_version)}"


def _sharing_specs(pods: list[Pod]) -> dict[str, object]:
    positions: dict[bytes, int] = {}
    saved = []
    for pod in pods:
        volumes = tuple(map(_without_random_name, pod.spec.volumes))
        spec = msgspec.json.encode(replace(pod.spec, node_name="", volumes=volumes))
        position = positions.setdefault(spec, len(positions))
        saved.append(_SavedPod(pod.metadata, position, pod.spec.node_name, pod.status))
    return {"specs": list(map(msgspec.Raw, positions)), "items": saved}


def _without_random_name(volume: Volume) -> Volume:
    return replace(volume, name=_TOKEN_VOLUME) if volume.name.startswith(_TOKEN_VOLUME) else volume


def read_snapshot(path: Path) -> ClusterReading:
    # Only gzip's checksum shows that no line is missing.
    if _first_bytes(path) == _UNPACKED_START:
        raise InputError.of("the snapshot has been unpacked; give the original, or gzip it again", file=str(path))
    lines = unpacked_lines(path)
    header = _header(next(lines, b""), str(path))
    objects: list[Object] = []
    others: list[Source] = []
    details: dict[str, PodDetails] = {}
    for number, line in enumerate(lines, start=2):
        try:
            batch = msgspec.json.decode(line, type=_Batch)
            objects += _objects(batch)
            details |= batch.details
            if extra := EXTRAS.get(batch.kind):
                items = msgspec.json.decode(batch.items, type=list[msgspec.Raw])
                others += (Source(str(path), extra.decode(item)) for item in items)
            elif "." in batch.kind:
                msgspec.json.decode(batch.items, type=list[_SavedCustom])
                others += (Source(str(path), item) for item in msgspec.json.decode(batch.items))
        except (ValueError, IndexError, RecursionError) as error:
            raise InputError.of(f"the snapshot is damaged: {error}", file=str(path), line=number) from None
    return ClusterReading(
        inventory=dataclasses.replace(
            Inventory.from_objects(objects, str(path)), skipped=tuple(others), details=details
        ),
        version=header.server_version,
        namespace=header.namespace,
        coverage=header.coverage,
        api_versions=header.api_versions,
    )


def _objects(batch: _Batch) -> Sequence[Object]:
    if batch.kind == Pod.kind:
        _check_quantities(batch.specs)
        return [
            Pod(metadata=pod.metadata, spec=replace(batch.specs[pod.spec], node_name=pod.node_name), status=pod.status)
            for pod in msgspec.json.decode(batch.items, type=list[_SavedPod])
        ]
    kind = KINDS.get(batch.kind)
    objects: list[Object] = msgspec.json.decode(batch.items, type=list[kind]) if kind else []  # type: ignore[valid-type]
    _check_quantities(objects)
    return objects


def _check_quantities(parts: Sequence[Object | PodSpec]) -> None:
    """Raises ValueError for a bad quantity. People edit the sizes in a snapshot to try out other ones."""
    for part in parts:
        _quantity_checker(type(part))(part)


@cache
def _quantity_checker(holder: type) -> Visitor:
    def check(resources: ResourceList) -> None:
        for quantity in resources.values():
            milli(quantity)

    return visitor_of(holder, ResourceList, check)


def _header(line: bytes, file: str) -> _Header:
    try:
        version = msgspec.json.decode(line, type=_Format).podplan_snapshot
        if version <= _FORMAT_VERSION:
            return msgspec.json.decode(line, type=_Header)
    except (ValueError, RecursionError):
        raise InputError.of("compressed, but not a file that `podplan snapshot` wrote", file=file) from None
    cause = f"the snapshot has format {version}, and this podplan reads up to {_FORMAT_VERSION}; upgrade podplan"
    raise InputError.of(cause, file=file)
