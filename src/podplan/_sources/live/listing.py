"""Lists one kind, a page at a time."""

from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import quote

import msgspec

from podplan._kube.objects.meta import Object
from podplan._sources.live.server import ApiReader, ListMeta, ServerError

T = TypeVar("T")

_PAGE_SIZE = 500
_MOST_RESTARTS = 3


class _Page(msgspec.Struct):
    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


def collection_path(kind: type[Object], namespace: str = "") -> str:
    root = "apis" if "/" in kind.api_version else "api"
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"/{root}/{kind.api_version}{scope}/{kind.kind.lower()}{'es' if kind.kind.endswith('s') else 's'}"


def list_all(
    server: ApiReader,
    path: str,
    decode: Callable[[msgspec.Raw], T],
    *,
    field_selector: str = "",
    consistent: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[list[T], str]:
    """The items, and the resource version of the last page. With `consistent`, all pages are of that version."""
    items: list[T] = []
    token, restarts = "", 0
    while True:
        query = {"limit": str(_PAGE_SIZE), "fieldSelector": field_selector, "continue": token}
        try:
            page = server.get(path, _Page, {name: value for name, value in query.items() if value})
        except ServerError as error:
            restarts += 1
            if error.code != HTTPStatus.GONE or restarts > _MOST_RESTARTS:
                raise
            # The token expired. The server may offer one that goes on from the same name in newer data.
            token = "" if consistent else error.continue_token
            if not token:
                items.clear()
            continue
        items += map(decode, page.items or ())
        if progress:
            remaining = page.metadata.remaining_item_count
            progress(len(items), len(items) + remaining if remaining or not page.metadata.token else 0)
        token = page.metadata.token
        if not token:
            return items, page.metadata.resource_version
