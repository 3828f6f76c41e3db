"""Reads everything that bears on placement from a live cluster."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path

from podplan._errors import InputError
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import Object
from podplan._sources.live.decoding import decode_object
from podplan._sources.live.kubeconfig import find_access
from podplan._sources.live.reading import ClusterReading, Coverage
from podplan._sources.live.server import ApiReader, ServerError, collection_path, list_all
from podplan._sources.manifests.inventory import Inventory

Progress = Callable[[int, int, str], None]

# The cluster changes while it is read. Reading pods before their owners and claims means that those exist by then.
_READ_FIRST = ("Pod", "ReplicaSet", "Job", "PersistentVolumeClaim")
_READING_ORDER = (*_READ_FIRST, *(name for name in KINDS if name not in _READ_FIRST))


def read_live(
    kubeconfig: str | Path | None, context: str | None, namespace: str | None, progress: Progress | None = None
) -> ClusterReading:
    """Reads every namespace. Where RBAC forbids that, it reads `namespace`, or else the context's."""
    access = find_access(kubeconfig, context)
    fallback = namespace or access.config.namespace
    found: dict[str, list[Object]] = {}
    confined = []
    with ApiReader(access) as server:
        version = server.version()
        for name in _READING_ORDER:
            kind = KINDS[name]
            read = partial(_read_kind, server, kind, progress)
            objects = read("")
            if objects is None and kind.namespaced and (objects := read(fallback)) is not None:
                confined.append(name)
            if objects is not None:
                found[name] = objects
    if not found:
        cause = "RBAC lets this user list nothing; grant the ClusterRole podplan-reader, or name a namespace with -n"
        raise InputError.of(cause, file=server.url)
    coverage = Coverage(
        forbidden=tuple(sorted(KINDS.keys() - found.keys())),
        confined=tuple(sorted(confined)),
        confined_to=fallback if confined else "",
    )
    inventory = Inventory.from_objects([obj for name in KINDS for obj in found.get(name, ())], "the live cluster")
    return ClusterReading(
        inventory=inventory, version=version, namespace=access.config.context.namespace, coverage=coverage
    )


def _read_kind(server: ApiReader, kind: type[Object], progress: Progress | None, namespace: str) -> list[Object] | None:
    """The objects of one kind, or None if RBAC forbids listing them."""

    def report(done: int, total: int) -> None:
        if progress:
            progress(done, total, f"reading {kind.kind} objects")

    try:
        return list_all(server, collection_path(kind, namespace), partial(decode_object, kind), progress=report)[0]
    except ServerError as error:
        if error.code == HTTPStatus.FORBIDDEN:
            return None
        # The cluster has this API group switched off.
        if error.code == HTTPStatus.NOT_FOUND and kind.api_version != "v1":
            return []
        raise
