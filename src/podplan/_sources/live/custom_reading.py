"""Lists the custom resources of a live cluster, and notes those that it could not see."""

from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from podplan._kube.objects.meta import Object
from podplan._sources.live.custom import CustomResource
from podplan._sources.live.pruning import Pruner
from podplan._sources.live.reading import Unseen, serves
from podplan._sources.live.server import ApiReader, ServerError, collection_path, list_all
from podplan._sources.manifests.kinds import is_custom
from podplan._wording import listed

T = TypeVar("T")


def entry_of(kind: type[Object], table: Iterable[CustomResource]) -> CustomResource | None:
    """The entry for a modelled kind, or None if it is one of Kubernetes' own."""
    group, _, version = kind.api_version.rpartition("/")
    if not is_custom(group):
        return None
    resource = collection_path(kind).rpartition("/")[2]
    plain = CustomResource(group, (version,), kind.kind, resource, namespaced=kind.namespaced)
    return next((one for one in table if one.title == plain.title), plain)


class CustomReader:
    def __init__(self, server: ApiReader, api_versions: tuple[str, ...] | None, fallback: str) -> None:
        self._server, self._api_versions, self._fallback = server, api_versions, fallback
        self.asked: list[str] = []
        self.unseen: list[Unseen] = []

    def pruned(self, entry: CustomResource) -> list[dict[str, Any]]:
        prune = Pruner(entry.kept)

        def decode(raw: msgspec.Raw) -> dict[str, Any]:
            whole = msgspec.json.decode(raw)
            return {"apiVersion": whole["apiVersion"], "kind": entry.kind, **prune(whole)}

        return self.read(entry, decode)

    def read(self, entry: CustomResource, decode: Callable[[msgspec.Raw], T]) -> list[T]:
        self.asked.append(entry.title)
        # RBAC refuses a request before the server looks for the resource, so only discovery shows that there is none.
        served = self._api_versions
        if served is not None and not serves(served, entry):
            return []
        versions = [one for one in entry.versions if served is None or f"{entry.group}/{one}/{entry.kind}" in served]
        if not versions:
            self._note(entry, f"The cluster does not serve {entry.title} in version {listed(entry.versions)}")
        for version in versions:
            try:
                return self._list(entry, version, decode)
            except ServerError as error:
                if error.code in (0, HTTPStatus.UNAUTHORIZED):
                    raise
                if error.code != HTTPStatus.NOT_FOUND:
                    forbidden = error.code == HTTPStatus.FORBIDDEN
                    cause = "RBAC forbids listing" if forbidden else "The server failed to list"
                    self._note(entry, f"{cause} {entry.title}{'' if forbidden else f' ({error})'}")
                    break
        return []

    def _list(self, entry: CustomResource, version: str, decode: Callable[[msgspec.Raw], T]) -> list[T]:
        root = f"/apis/{entry.group}/{version}"
        try:
            return list_all(self._server, f"{root}/{entry.resource}", decode)[0]
        except ServerError as error:
            if error.code != HTTPStatus.FORBIDDEN or not entry.namespaced:
                raise
        path = f"{root}/namespaces/{quote(self._fallback, safe='')}/{entry.resource}"
        found = list_all(self._server, path, decode)[0]
        self._note(entry, f"RBAC forbids listing {entry.title} outside the namespace {self._fallback}")
        return found

    def _note(self, entry: CustomResource, why: str) -> None:
        self.unseen.append(Unseen(kind=entry.kind, why=why, decisive=entry.decisive and bool(self._api_versions)))
