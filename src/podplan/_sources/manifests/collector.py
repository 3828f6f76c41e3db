"""Turns documents into typed, valid objects, and collects the problems of those that are invalid."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import structs

from podplan._errors import InputError, Problem
from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE, with_defaults
from podplan._kube.apiserver.validation.faults import Fault
from podplan._kube.objects.keda import PAUSED_AT, ScaledObject
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import LimitRange
from podplan._kube.objects.raw import value_at
from podplan._kube.versions import NEWEST_MINOR, KubeVersion
from podplan._results import NotChecked
from podplan._sources.manifests.conversion import convert, describe
from podplan._sources.manifests.decoding import validate
from podplan._sources.manifests.inventory import Inventory, Origin
from podplan._sources.manifests.kinds import WrongKind, find_kind
from podplan._sources.manifests.limits import MAX_NODES, MAX_PROBLEMS, MAX_REPLICAS
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.syntax_errors import UNRENDERED
from podplan._sources.manifests.unmodelled import unmodelled_fields, unmodelled_kind

UNSUBSTITUTED = "; is this a variable that was never substituted?"

_TOO_MANY = f"more than {MAX_REPLICAS:,}, which is podplan's limit"
_COUNTS: tuple[FieldPath, ...] = (
    ("spec", "replicas"),
    ("spec", "minReplicas"),
    ("spec", "minReplicaCount"),
    ("spec", "parallelism"),
    ("spec", "jobTemplate", "spec", "parallelism"),
)
# One tenant's unbounded autoscaler must not make a whole cluster's dump unreadable.
_COUNTS_OF_NEW_OBJECTS = (*_COUNTS, ("spec", "maxReplicas"), ("spec", "maxReplicaCount"))


def claims_to_be_an_object(raw: Any) -> bool:
    return isinstance(raw, dict) and ("kind" in raw or "apiVersion" in raw)


class Collector:
    def __init__(self, namespace: str | None, version: KubeVersion | None) -> None:
        self.namespace = namespace or DEFAULT_NAMESPACE
        self.version = version or KubeVersion.default()
        self.warnings: list[Problem] = []
        self.skipped: list[Source | Callable[[], Source]] = []
        self._problems: list[Problem] = []
        self._unless_defaulted: list[tuple[str, Problem]] = []
        self._objects: list[Object] = []
        self._origins: dict[int, Origin] = {}
        self.not_checked: list[NotChecked] = []
        self._generated_names: Counter[str] = Counter()

    def report(self, *problems: Problem) -> None:
        """Records problems. Raises InputError once there are more than MAX_PROBLEMS."""
        self._problems += problems
        if len(self._problems) > MAX_PROBLEMS:
            raise TooManyProblems([*self._problems[:MAX_PROBLEMS], Problem(None, None, None, "and more problems")])

    def inventory(self) -> Inventory:
        defaulted = {obj.namespace for obj in self._objects if type(obj) is LimitRange}
        self.report(*(problem for namespace, problem in self._unless_defaulted if namespace not in defaulted))
        if len({obj.name for obj in self._objects if type(obj) is Node}) > MAX_NODES:
            self.report(Problem(None, None, None, f"the input has more than {MAX_NODES:,} nodes, which is the limit"))
        if self._problems:
            files = {file: rank for rank, file in enumerate(dict.fromkeys(one.file for one in self._problems))}
            raise InputError(sorted(dict.fromkeys(self._problems), key=lambda one: (files[one.file], one.line or 0)))
        warnings = tuple(dict.fromkeys(map(str, self.warnings)))
        not_checked = tuple(dict.fromkeys([*self.not_checked, *unmodelled_fields(self._objects)]))
        return Inventory(tuple(self._objects), self._origins, not_checked, warnings, tuple(self.skipped))

    def keep(self, obj: Object, origin: Origin) -> None:
        """Takes an object that is known to be valid."""
        self._objects.append(obj)
        self._origins[id(obj)] = origin

    def add(self, source: Source, *, followed: bool = False) -> None:
        """`followed` says that what the object installs is accounted for, so that it is no gap itself."""
        kind = self._kind_of(source, followed)
        if kind is None:
            return
        if "name" in source.raw and source.raw.get("metadata", {}) is None:
            self.report(source.problem(("name",), "belongs under metadata; the indentation seems to have been lost"))
            return
        # A dump is read before its version is known, and a field that a server has stored is real.
        is_stored = value_at(source.raw, ("metadata", "uid"))
        conversion = convert(source.raw, kind, NEWEST_MINOR if is_stored else self.version.minor)
        obj = self._named(with_defaults(conversion.obj, source.default_namespace or self.namespace))
        problems = [_problem(source, path, cause) for path, cause in conversion.wrong]
        unread = {path for path, _ in conversion.wrong}
        around_unread = {prefix for path in unread for prefix in _prefixes(path)}
        for fault in validate(obj, self.version, source.raw):
            # An unreadable value was replaced by its zero value, so a fault about it would only mislead.
            if fault.path in around_unread or not unread.isdisjoint(_prefixes(fault.path)):
                continue
            if not fault.bears_on_placement:
                self.warnings.append(source.problem(fault.path, f"{fault.message}; the API server would refuse it"))
            elif _lacks_what_a_limit_range_gives(obj, fault):
                self._unless_defaulted.append((obj.namespace, source.problem(fault.path, fault.message, fault.field)))
            else:
                problems.append(_problem(source, fault.path, fault.message, fault.field))
        for path in _COUNTS if obj.metadata.uid else _COUNTS_OF_NEW_OBJECTS:
            if type(count := value_at(source.raw, path)) in (int, float) and MAX_REPLICAS < count < 2**31:
                problems.append(source.problem(path, _TOO_MANY))
        if isinstance(obj, ScaledObject) and (obj.paused_at or 0) > MAX_REPLICAS:
            problems.append(source.problem(PAUSED_AT, _TOO_MANY))
        for unknown in conversion.unknown:
            hint = f"; did you mean {unknown.suggestion}?" if unknown.suggestion else ""
            # Warnings are hidden when there are errors, and an unknown field may be the cause, so it joins them.
            notes = problems if problems else self.warnings
            notes.append(source.problem(unknown.path, f"unknown field, which has no effect{hint}"))
        if problems:
            self.report(*problems)
        else:
            self.keep(obj, replace(source, unknown_fields=tuple(conversion.unknown)) if conversion.unknown else source)

    def _kind_of(self, source: Source, followed: bool) -> type[Object] | None:
        raw = source.raw
        if not claims_to_be_an_object(raw):
            found = "neither" if isinstance(raw, dict) else describe(raw)
            self.report(source.problem((), f"expected a Kubernetes object, with apiVersion and kind; found {found}"))
            return None
        if missing := [key for key in ("apiVersion", "kind") if not raw.get(key) or not isinstance(raw[key], str)]:
            for key in missing:
                cause = f"expected text, found {describe(raw[key])}" if raw.get(key) else "Required value"
                self.report(source.problem((key,), cause))
            return None
        try:
            kind = find_kind(raw["apiVersion"], raw["kind"])
        except WrongKind as wrong:
            self.report(_problem(source, (wrong.field,), wrong.cause))
            return None
        if kind is None:
            self.skipped.append(source)
            if not followed and not raw["apiVersion"].startswith("podplan.io/"):
                self.not_checked += unmodelled_kind(raw, source.default_namespace or self.namespace)
        return kind

    def _named(self, obj: Object) -> Object:
        """Names an object that has only `generateName`. A counter replaces the random suffix, for stable output."""
        prefix = obj.metadata.generate_name
        if obj.name or not prefix:
            return obj
        self._generated_names[prefix] += 1
        name = f"{prefix[:58]}{self._generated_names[prefix]:05}"
        return structs.replace(obj, metadata=structs.replace(obj.metadata, name=name))


class TooManyProblems(InputError):
    """There are too many problems to read on."""


def _lacks_what_a_limit_range_gives(obj: Object, fault: Fault) -> bool:
    """Whether a LimitRange's defaults could cure this fault. The server applies them before it validates a pod."""
    lacking = fault.message.startswith(("Required value", "Forbidden"))
    return isinstance(obj, Pod) and not obj.metadata.uid and lacking and fault.path[3:4] == ("resources",)


def _prefixes(path: FieldPath) -> list[FieldPath]:
    return [path[:length] for length in range(len(path) + 1)]


def _problem(source: Source, path: FieldPath, cause: str, field: str | None = None) -> Problem:
    written = value_at(source.raw, path)
    if isinstance(written, str) and "{{" in written:
        cause = UNRENDERED
    elif isinstance(written, str) and ("${" in written or written.startswith("$")):
        cause += UNSUBSTITUTED
    return source.problem(path, cause, field)
