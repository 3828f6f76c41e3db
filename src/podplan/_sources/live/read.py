"""Reads everything that bears on placement from a live cluster."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec

from podplan._errors import InputError
from podplan._kube.objects.kinds import KINDS, kind_of
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod_details import PodDetails, read_details
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import parent_id
from podplan._sources.live.custom import CUSTOM_RESOURCES, CustomResource
from podplan._sources.live.custom_reading import CustomReader, entry_of
from podplan._sources.live.decoding import decode_object
from podplan._sources.live.extras import EXTRAS, Extra
from podplan._sources.live.kubeconfig import find_access
from podplan._sources.live.reading import ClusterReading, Coverage
from podplan._sources.live.server import ApiReader, ServerError, collection_path, list_all
from podplan._sources.loaded import DEVICE_CLASS
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.source import Source

Progress = Callable[[int, int, str], None]

# The cluster changes while it is read. Reading pods before their owners and claims means that those exist by then.
_READ_FIRST = ("Pod", "ReplicaSet", "Job", "PersistentVolumeClaim")
_READING_ORDER = (*_READ_FIRST, *(name for name in KINDS if name not in _READ_FIRST))


def read_live(
    kubeconfig: str | Path | None,
    context: str | None,
    namespace: str | None,
    progress: Progress | None = None,
    table: Sequence[CustomResource] = CUSTOM_RESOURCES,
) -> ClusterReading:
    """Reads every namespace. Where RBAC forbids that, it reads `namespace`, or else the context's."""
    access = find_access(kubeconfig, context)
    fallback = namespace or access.config.namespace
    found: dict[str, list[Object]] = {}
    details: dict[str, PodDetails] = {}
    confined, forbidden = [], []
    with ApiReader(access) as server:
        version, api_versions = server.version(), server.api_versions()
        custom = CustomReader(server, api_versions, fallback)
        for name in _READING_ORDER:
            kind = KINDS[name]
            if entry := entry_of(kind, table):
                if objects := custom.read(entry, partial(_decode, kind, details)) or None:
                    found[name] = objects
                continue
            read = partial(_read_kind, server, kind, details, progress)
            objects = read("")
            if objects is None and kind.namespaced and (objects := read(fallback)) is not None:
                confined.append(name)
            if objects is None:
                forbidden.append(name)
            else:
                found[name] = objects
        untyped = [raw for entry in table if entry.title not in custom.asked for raw in custom.pruned(entry)]
        extras = {name: _read_extra(server, extra) for name, extra in EXTRAS.items()}
    if not found:
        cause = "RBAC lets this user list nothing; grant the ClusterRole podplan-reader, or name a namespace with -n"
        raise InputError.of(cause, file=server.url)
    coverage = Coverage(
        forbidden=tuple(sorted(forbidden)),
        confined=tuple(sorted(confined)),
        confined_to=fallback if confined else "",
        forbidden_extras=tuple(
            sorted(name for name, items in extras.items() if items is None and name != DEVICE_CLASS)
        ),
        has_device_classes=extras[DEVICE_CLASS] is not None,
        custom_asked=tuple(custom.asked),
        custom_unseen=tuple(custom.unseen),
    )
    inventory = Inventory.from_objects([obj for name in KINDS for obj in found.get(name, ())], "the live cluster")
    others = tuple(Source("the live cluster", raw) for items in (*extras.values(), untyped) for raw in items or ())
    inventory = replace(inventory, skipped=others, details=details)
    return ClusterReading(
        inventory=inventory,
        version=version,
        namespace=access.config.context.namespace,
        coverage=coverage,
        api_versions=api_versions,
    )


def _read_extra(server: ApiReader, extra: Extra) -> list[dict[str, Any]] | None:
    try:
        return list_all(server, extra.path, extra.decode, field_selector=extra.field_selector)[0]
    except ServerError as error:
        if error.code not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise
        return [] if error.code == HTTPStatus.NOT_FOUND else None


def _decode(kind: type[Object], details: dict[str, PodDetails], raw: msgspec.Raw) -> Object:
    """Decodes an object, and adds its template to `details`."""
    obj = decode_object(kind, raw)
    if not isinstance(obj, Controller) or issubclass(kind_of(parent_id(obj) or ""), Controller):
        return obj
    if read := read_details(value_at(msgspec.json.decode(raw), obj.template_path)):
        details[obj.id] = read
    return obj


def _read_kind(
    server: ApiReader, kind: type[Object], details: dict[str, PodDetails], progress: Progress | None, namespace: str
) -> list[Object] | None:
    """The objects of one kind, or None if RBAC forbids listing them."""

    def report(done: int, total: int) -> None:
        if progress:
            progress(done, total, f"reading {kind.kind} objects")

    try:
        return list_all(server, collection_path(kind, namespace), partial(_decode, kind, details), progress=report)[0]
    except ServerError as error:
        if error.code == HTTPStatus.FORBIDDEN:
            return None
        # The cluster has this API group switched off.
        if error.code == HTTPStatus.NOT_FOUND and kind.api_version != "v1":
            return []
        raise
