"""Turns a written DeschedulerPolicy into the plugins of one cycle."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from msgspec import structs

from podplan._errors import InputError, Problem
from podplan._kube.descheduler import schema
from podplan._kube.descheduler.faults import evictor_faults, plugin_faults
from podplan._kube.descheduler.policy import CRITICAL_PRIORITY, Evictor, Plugin, Policy
from podplan._kube.objects.meta import FieldPath, Part, Requirement, field_name
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selector_text import parse_selector
from podplan._kube.objects.storage import Present
from podplan._sources.manifests.conversion import convert_part
from podplan._sources.manifests.source import Source

P = TypeVar("P", bound=Part)

_FOR_FAILED_PODS = "RemoveFailedPods"
"""It removes only pods that hold nothing on their nodes."""
_NEEDS = {"PodLifeTime": "pods' ages", "RemovePodsHavingTooManyRestarts": "restart counts"}
_EMPTY: tuple[object, ...] = (None, "", [], {})
_NO_BEARING = frozenset(
    (
        *("apiVersion", "kind", "metadata", "evictionFailureEventNotification", "gracePeriodSeconds"),
        *("metricsCollector", "metricsProviders"),
    )
)


def parse_policy(source: Source, priorities: Mapping[str, int]) -> Policy:
    """`priorities` has the value of each PriorityClass. Raises InputError."""
    return _Parser(source, priorities).policy()


class _Parser:
    def __init__(self, source: Source, priorities: Mapping[str, int]) -> None:
        self._source, self._priorities = source, priorities
        self._problems: list[Problem] = []
        self._not_modelled: list[str] = []

    def policy(self) -> Policy:
        document = self._convert((), schema.DeschedulerPolicy)
        for field in structs.fields(document):
            if isinstance(limit := getattr(document, field.name), int) and limit < 0:
                self._refuse([((field.encode_name,), "must not be negative")])
        plugins = [one for number, profile in enumerate(document.profiles) for one in self._plugins(number, profile)]
        plugins.sort(key=lambda one: "balance" in one.enabled_at)
        nodes = self._node_selector(document.node_selector, ())
        self._stop_if_refused()
        return Policy(document, tuple(plugins), nodes, tuple(dict.fromkeys(self._not_modelled)))

    def _plugins(self, number: int, profile: schema.Profile) -> Iterator[Plugin]:
        top = ("profiles", number)
        entries: dict[str, FieldPath] = {}
        for index, entry in enumerate(profile.plugin_config):
            entries.setdefault(entry.name, (*top, "pluginConfig", index))
        evictor = self._evictor(entries.get(schema.EVICTOR, (*top, "pluginConfig", len(profile.plugin_config))))
        points = profile.plugins
        for name in (*points.filter.enabled, *points.preevictionfilter.enabled, *points.pre_eviction_filter.enabled):
            if name != schema.EVICTOR:
                self._not_modelled.append(f"the filter {name} is not modelled, and is taken to protect no pod")
        for point, names in (("deschedule", points.deschedule.enabled), ("balance", points.balance.enabled)):
            for index, name in enumerate(names):
                place = (*top, "plugins", point, "enabled", index)
                if name not in entries:
                    close = get_close_matches(name[:64], [*schema.PLUGINS, *entries], n=1, cutoff=0.8)
                    hint = f"; did you mean {close[0]}?" if close and close[0] != name else ""
                    self._refuse([(place, f"has no entry in pluginConfig, so its whole profile is skipped{hint}")])
                elif name in schema.PLUGINS and (right := schema.PLUGINS[name].extension_point) != point:
                    self._refuse([(place, f"belongs under plugins.{right}")])
                elif name != _FOR_FAILED_PODS:
                    yield Plugin(name, self._arguments(name, (*entries[name], "args")), evictor, entries[name], place)

    def _arguments(self, name: str, path: FieldPath) -> schema.Arguments:
        arguments = self._convert(path, schema.PLUGINS.get(name, schema.Unmodelled))
        self._refuse(plugin_faults(arguments), path)
        needs = _NEEDS.get(name)
        if isinstance(arguments, schema.LowUtilisation) and arguments.metrics_utilization:
            arguments, needs = schema.Unmodelled(namespaces=arguments.evictable_namespaces), "measured load"
        if isinstance(arguments, schema.Unmodelled):
            why = f"goes by {needs}, which podplan does not know" if needs else "is not modelled"
            self._not_modelled.append(f"the plugin {name} {why}, so its evictions are in no run")
        return arguments

    def _evictor(self, entry: FieldPath) -> Evictor:
        path = (*entry, "args")
        arguments = self._convert(path, schema.EvictorArguments)
        self._refuse(evictor_faults(arguments), path)
        name, value = arguments.priority_threshold.name, arguments.priority_threshold.value
        if name and name not in self._priorities:
            self._not_modelled.append(f"the PriorityClass {name} is not in the input, and is taken to protect no pod")
        threshold = self._priorities.get(name, CRITICAL_PRIORITY) if value is None else value
        return Evictor(arguments, entry, threshold, self._node_selector(arguments.node_selector, path))

    def _node_selector(self, text: str, path: FieldPath) -> tuple[Requirement, ...]:
        try:
            return parse_selector(text)
        except ValueError as error:
            self._refuse([(("nodeSelector",), str(error))], path)
            return ()

    def _convert(self, path: FieldPath, kind: type[P]) -> P:
        raw = value_at(self._source.raw, path)
        part, wrong = convert_part(raw, kind)
        if wrong:
            self._refuse(wrong, path)
            self._stop_if_refused()
        for unknown in () if kind is schema.Unmodelled else _unknown_fields(raw, part, path):
            self._not_modelled.append(f"the field {field_name(unknown)} is not known, and is left out")
        return part

    def _refuse(self, faults: Iterable[tuple[FieldPath, str]], within: FieldPath = ()) -> None:
        self._problems += (self._source.problem((*within, *path), cause) for path, cause in faults)

    def _stop_if_refused(self) -> None:
        if self._problems:
            raise InputError(dict.fromkeys(self._problems))


def _unknown_fields(raw: Any, part: object, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(part, tuple) and isinstance(raw, list):
        for index, pair in enumerate(zip(raw, part, strict=True)):
            yield from _unknown_fields(*pair, (*path, index))
    elif isinstance(part, Part) and not isinstance(part, Present) and isinstance(raw, dict):
        known = {field.encode_name: getattr(part, field.name) for field in structs.fields(part)}
        for key in (key for key, item in raw.items() if item not in _EMPTY and key not in _NO_BEARING):
            yield from _unknown_fields(raw[key], known[key], (*path, key)) if key in known else [(*path, key)]
