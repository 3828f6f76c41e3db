"""Who owns which field of an object: `metadata.managedFields`, and server-side apply."""

from dataclasses import dataclass
from typing import Any

import msgspec

from podplan._servers.fields import annotations_of, unless_empty, without
from podplan._servers.notices import timestamp
from podplan._servers.sandbox.api import field_sets
from podplan._servers.sandbox.api.conform import blank, conform
from podplan._servers.sandbox.api.errors import ApiError, bad_request
from podplan._servers.sandbox.api.field_sets import Path
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.schema import shape_of
from podplan._servers.sandbox.api.store import key_of, with_metadata

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MAX_UPDATERS = 10
_UNOWNED_METADATA = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")


def last_applied(obj: Json) -> str:
    """The annotation by which `kubectl apply` remembers `obj`."""
    annotations = without(annotations_of(obj), LAST_APPLIED)
    return msgspec.json.encode(with_metadata(obj, annotations=annotations), order="sorted").decode() + "\n"


@dataclass
class _Entry:
    manager: str
    operation: str
    subresource: str
    api_version: str
    time: str | None
    paths: set[Path]

    def to_json(self) -> Json:
        return unless_empty(
            manager=self.manager,
            operation=self.operation,
            apiVersion=self.api_version,
            time=self.time,
            fieldsType="FieldsV1",
            fieldsV1=field_sets.to_fields_v1(self.paths),
            subresource=self.subresource,
        )

    def describe(self) -> str:
        through = f' with subresource "{self.subresource}"' if self.subresource else ""
        return f'"{self.manager}"{through}' + (f" using {self.api_version}" if self.operation == "Update" else "")


def _entries(obj: Json) -> list[_Entry]:
    return [
        _Entry(
            entry.get("manager", ""),
            entry["operation"],
            entry.get("subresource", ""),
            entry.get("apiVersion", ""),
            entry.get("time"),
            field_sets.from_fields_v1(entry.get("fieldsV1")),
        )
        for entry in obj["metadata"].get("managedFields", ())
        if entry.get("operation") in ("Apply", "Update")
    ]


def _with_entries(obj: Json, entries: list[_Entry]) -> Json:
    entries = sorted((e for e in entries if e.paths), key=lambda e: (e.operation, e.time or "", e.manager))
    oldest = [entry for entry in entries if entry.operation == "Update"][:-_MAX_UPDATERS]
    return with_metadata(obj, managedFields=[entry.to_json() for entry in entries if entry not in oldest] or None)


@dataclass(frozen=True)
class Manager:
    """One client, writing to a resource or one of its subresources."""

    name: str
    resource: Resource
    subresource: str = ""

    def record_update(self, live: Json | None, obj: Json) -> Json:
        """`obj`, with this manager as the owner of whatever differs from `live`."""
        if obj["metadata"].get("managedFields") == [{}]:
            return with_metadata(obj, managedFields=None)
        entries = _entries(obj) or (_entries(live) if live else [])
        if live and not entries:
            return obj
        changed, removed = self._difference(live or blank(shape_of(self.resource)), obj)
        for entry in entries:
            entry.paths -= changed | removed
        if changed:
            mine = self._entry(entries, "Update")
            mine.paths |= changed
            mine.time = timestamp()
        return _with_entries(obj, entries)

    def apply(self, live: Json | None, applied: Json, *, force: bool) -> Json:
        """Merge `applied` into `live`, and drop what this manager alone owned and no longer names."""
        shape = shape_of(self.resource)
        if "managedFields" in applied["metadata"]:
            raise bad_request("metadata.managedFields must be nil")
        if twice := field_sets.duplicate_item(applied, shape):
            where, key = field_sets.describe(twice[:-1]), field_sets.describe(twice[-1:])
            raise self.untypable(*key_of(applied), f"{where}: duplicate entries for key {key}")
        if live and not _entries(live):
            live = Manager("before-first-apply", self.resource).record_update(None, live)
        entries = _entries(live) if live else []
        mine = self._entry(entries, "Apply")
        others = [entry for entry in entries if entry is not mine]
        claimed = field_sets.claimed(self._ownable(applied), shape)
        merged = field_sets.merge(live, applied, shape)
        merged = field_sets.prune(merged, shape, mine.paths, claimed.union(*(entry.paths for entry in others)))
        merged = conform(merged, shape)
        changed, removed = self._difference(live or {"metadata": {}}, merged)
        if live and not force:
            _refuse_conflicts(others, (changed & claimed) - self._inherited(live))
        for entry in others:
            entry.paths -= changed | removed
        if changed or removed:
            mine.time = timestamp()
        mine.paths = claimed
        annotations = merged["metadata"].get("annotations", {})
        if self.name == "kubectl" and LAST_APPLIED in annotations:
            merged = with_metadata(merged, annotations={**annotations, LAST_APPLIED: last_applied(applied)})
        return _with_entries(merged, entries)

    def untypable(self, namespace: str, name: str, why: str) -> ApiError:
        resource = self.resource
        what = f"{namespace}/{name}; {resource.group}/{resource.version}, Kind={resource.kind}"
        return ApiError(500, "", f"failed to create typed patch object ({what}): {why}")

    def _entry(self, entries: list[_Entry], operation: str) -> _Entry:
        for entry in entries:
            if (entry.manager, entry.operation, entry.subresource) == (self.name, operation, self.subresource):
                return entry
        entries.append(_Entry(self.name, operation, self.subresource, self.resource.api_version, None, set()))
        return entries[-1]

    def _ownable(self, obj: Json) -> Json:
        if self.subresource == "status":
            return {"status": obj["status"]} if "status" in obj else {}
        hidden = ("apiVersion", "kind", "metadata", *(["status"] if "status" in self.resource.subresources else []))
        return without(obj, *hidden) | unless_empty(metadata=without(obj["metadata"], *_UNOWNED_METADATA))

    def _flat(self, obj: Json) -> dict[Path, Any]:
        flat = field_sets.flatten(self._ownable(obj), shape_of(self.resource))
        flat.pop(("f:metadata",), None)
        return flat

    def _difference(self, before: Json, after: Json) -> tuple[set[Path], set[Path]]:
        old, new = self._flat(before), self._flat(after)
        return {path for path, value in new.items() if path not in old or old[path] != value}, old.keys() - new.keys()

    def _inherited(self, live: Json) -> set[Path]:
        """The unchanged fields of a client-side `kubectl apply`, which `--server-side` takes without conflict."""
        annotation = live["metadata"].get("annotations", {}).get(LAST_APPLIED)
        if self.name != "kubectl" or not annotation:
            return set()
        try:
            written = {"metadata": {}} | msgspec.json.decode(annotation)
            earlier = conform(written, shape_of(self.resource), defaults=False)
        except (ValueError, TypeError, ApiError):
            return set()
        return self._flat(earlier).keys() - self._difference(live, earlier)[0]


def _refuse_conflicts(others: list[_Entry], taken: set[Path]) -> None:
    conflicts = [
        (owner, field_sets.describe(path))
        for owner, paths in sorted((entry.describe(), sorted(entry.paths & taken)) for entry in others)
        for path in paths
    ]
    if not conflicts:
        return
    if len(conflicts) == 1:
        message = f"Apply failed with 1 conflict: conflict with {conflicts[0][0]}: {conflicts[0][1]}"
    else:
        lines = []
        for owner in dict(conflicts):
            lines += [f"conflicts with {owner}:", *(f"- {path}" for one, path in conflicts if one == owner)]
        message = f"Apply failed with {len(conflicts)} conflicts: " + "\n".join(lines)
    causes = [
        {"reason": "FieldManagerConflict", "message": f"conflict with {owner}", "field": path}
        for owner, path in conflicts
    ]
    raise ApiError(409, "Conflict", message, {"causes": causes})
