"""The connection that may change a cluster. Only the scheduler has one."""

from typing import TypeVar

import msgspec

from podplan._servers.notices import Json
from podplan._sources.live.server import ApiReader

T = TypeVar("T")


class ApiWriter(ApiReader):
    def write(self, method: str, path: str, body: Json, shape: type[T]) -> T:
        """Sends it once: whether a write may be repeated is for the caller to know."""
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        content = msgspec.json.encode(body)
        return self._send(method, path, shape, content=content, headers={"Content-Type": content_type})
