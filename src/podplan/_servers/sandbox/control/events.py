"""Records Events, folding repeats together as client-go's recorder does."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

from podplan._servers import notices
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import EVENTS, Json

_DISTINCT_MESSAGES = 9
"""After this many messages with one reason about one object, further ones share a single Event."""
_SERIES_SECONDS = 600
_REMEMBERED_SERIES = 8192
_COMBINED = "(combined from similar events): "


@dataclass(slots=True)
class _Series:
    last_seen: float
    names: dict[str, str] = field(default_factory=dict)
    """The name of the Event that holds each message."""


class Recorder:
    def __init__(self, api: Registry) -> None:
        self._api = api
        self._series: dict[tuple[str, str, str], _Series] = {}
        self._latest = 0.0

    def record(
        self, about: Json, type_: str, reason: str, message: str, component: str, field_path: str, *, combine: bool
    ) -> None:
        # Event names come from the time, so no two may share one.
        now = self._latest = max(time.time(), self._latest + 1e-6)
        names = self._names((about["metadata"]["uid"], reason, field_path), now)
        slot = message
        if message not in names and len(names) >= _DISTINCT_MESSAGES:
            if combine:
                slot, message = _COMBINED, _COMBINED + message
            else:
                del names[next(iter(names))]
        earlier = self._api.get(EVENTS, about["metadata"].get("namespace") or "default", names.get(slot, ""))
        with suppress(ApiError):  # Its namespace is being deleted.
            if earlier:
                self._api.update(EVENTS, notices.repeated(earlier, now) | {"message": message})
            else:
                event = notices.event(about, type_, reason, message, component, now, field_path)
                names[slot] = self._api.create(EVENTS, event)["metadata"]["name"]

    def _names(self, key: tuple[str, str, str], now: float) -> dict[str, str]:
        series = self._series.pop(key, None)
        if series is None or now - series.last_seen > _SERIES_SECONDS:
            series = _Series(now)
        series.last_seen = now
        self._series[key] = series
        if len(self._series) > _REMEMBERED_SERIES:
            del self._series[next(iter(self._series))]
        return series.names
