"""GET: one object, a list in pages, or a watch."""

import asyncio
import base64
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

import msgspec
from aiohttp import web

from podplan._servers.sandbox.api import errors, tables, wire
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.selection import ListFilter
from podplan._servers.sandbox.api.store import History, WatchEvent, list_key, revision_of
from podplan._servers.sandbox.api.views import Target

_WATCH_BATCH_BYTES = 2**16
_WATCH_BATCH_CHANGES = 200
"""A watcher that has stopped reading keeps at most this many changes in memory."""
_EXPIRED_PAGE = (
    "The provided continue parameter is too old to display a consistent list result. "
    "You can start a new list without the continue parameter."
)


class Reading:
    def __init__(self, api: Registry, history: History, request: web.BaseRequest, target: Target) -> None:
        self._api, self._history, self._request, self._target = api, history, request, target
        self._query: Mapping[str, str] = request.query
        self._view, self._form = target.view, wire.wanted_form(request)
        self._selection = ListFilter(target.resource, target.namespace, request.query, target.name)

    async def respond(self) -> web.StreamResponse:
        target = self._target
        if wire.flag(self._query, "watch") and not target.subresource:
            return await self._watch()
        if target.name:
            return wire.answer(self._one(self._api.require(target.stored, target.namespace, target.name)))
        return wire.answer(self._many(*self._page()))

    def _one(self, obj: Json) -> Json:
        if self._form == "Table":
            return self._many([obj], {"resourceVersion": obj["metadata"]["resourceVersion"]})
        return tables.metadata_only(obj) if self._form.startswith("PartialObjectMetadata") else self._view.show(obj)

    def _many(self, objects: list[Json], metadata: Json) -> Json:
        if self._form == "Table":
            return tables.table(self._view, objects, metadata, self._query.get("includeObject", "Metadata"))
        kind = {"kind": f"{self._view.kind}List", "apiVersion": self._view.api_version}
        if self._form == "PartialObjectMetadataList":
            kind = {"kind": self._form, "apiVersion": "meta.k8s.io/v1"}
        return {**kind, "metadata": metadata, "items": [self._one(obj) for obj in objects]}

    def _matches(self, obj: Json) -> bool:
        return self._selection.matches(self._view.show(obj))

    def _page(self) -> tuple[list[Json], Json]:
        """Every page of a list shows the objects as they were when its first page was read."""
        revision, after = self._api.revision, ""
        if token := self._query.get("continue"):
            revision, after = _read_token(token)
        elif self._query.get("resourceVersionMatch") == "Exact":
            revision = self._asked_revision()
        revision = min(revision, self._api.revision)
        try:
            objects = self._history.objects_at(self._target.stored, revision)
        except errors.ApiError as error:
            raise errors.ApiError(error.code, error.reason, _EXPIRED_PAGE if token else error.message) from None
        limit = min(max(0, wire.number(self._query, "limit") or 0), len(objects)) or len(objects)
        rest = islice(objects, bisect_right(objects, after, key=list_key), None)
        page = list(islice(filter(self._matches, rest), limit + 1))
        metadata = {"resourceVersion": str(revision)}
        if len(page) > limit:
            token_bytes = msgspec.json.encode([revision, list_key(page[limit - 1])])
            metadata["continue"] = base64.urlsafe_b64encode(token_bytes).decode()
        return page[:limit], metadata

    def _asked_revision(self) -> int:
        revision = wire.number(self._query, "resourceVersion") or 0
        if revision > self._api.revision:
            causes = [{"reason": "ResourceVersionTooLarge", "message": "Too large resource version"}]
            message = f"Timeout: Too large resource version: {revision}, current: {self._api.revision}"
            raise errors.ApiError(504, "Timeout", message, {"causes": causes})
        return revision

    async def _watch(self) -> web.StreamResponse:
        position, seconds = self._asked_revision(), wire.number(self._query, "timeoutSeconds")
        response = web.StreamResponse(headers={"Content-Type": wire.JSON})
        with suppress(ConnectionError, TimeoutError):
            await response.prepare(self._request)
            async with asyncio.timeout(seconds or None):
                try:
                    await self._follow(response, position)
                except errors.ApiError as error:
                    await _send(response, iter([("ERROR", error.status())]))
        return response

    async def _follow(self, response: web.StreamResponse, position: int) -> None:
        resource = self._target.stored
        from_start = wire.flag(self._query, "sendInitialEvents") if "sendInitialEvents" in self._query else not position
        if from_start or not position:
            position = self._api.revision
        if from_start:
            await _send(response, self._initial_events(position))
        while True:
            changes = self._history.since(resource, position)[:_WATCH_BATCH_CHANGES]
            if changes:
                position = revision_of(changes[-1])
                await _send(response, filter(None, map(self._event, changes)))
            elif self._api.resource_of({"apiVersion": resource.api_version, "kind": resource.kind}):
                await self._history.next_change(resource)
            else:
                return

    def _initial_events(self, revision: int) -> Iterator[tuple[str, Json]]:
        for obj in filter(self._matches, self._history.objects_at(self._target.stored, revision)):
            yield "ADDED", self._one(obj)
        if wire.flag(self._query, "sendInitialEvents") and self._form != "Table":
            metadata = {"resourceVersion": str(revision), "annotations": {"k8s.io/initial-events-end": "true"}}
            mark = {"kind": self._view.kind, "apiVersion": self._view.api_version, "metadata": metadata}
            yield "BOOKMARK", tables.metadata_only(mark) if self._form else mark

    def _event(self, change: WatchEvent) -> tuple[str, Json] | None:
        """To a watcher, an object that starts or stops matching comes or goes."""
        before = change.previous is not None and self._matches(change.previous)
        if change.type != "DELETED" and self._matches(change.object):
            return "MODIFIED" if before else "ADDED", self._one(change.object)
        return ("DELETED", self._one(change.object)) if before else None


async def _send(response: web.StreamResponse, events: Iterator[tuple[str, Json]]) -> None:
    batch = bytearray()
    for type_, obj in events:
        batch += msgspec.json.encode({"type": type_, "object": obj}) + b"\n"
        if len(batch) > _WATCH_BATCH_BYTES:
            await response.write(bytes(batch))
            batch.clear()
    if batch:
        await response.write(bytes(batch))


def _read_token(token: str) -> tuple[int, str]:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(token), type=tuple[int, str])
    except ValueError:
        raise errors.bad_request("invalid continue token: continue key is not valid") from None
