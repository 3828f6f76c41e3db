"""Reads a KubeSchedulerConfiguration."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from podplan._errors import InputError, Problem
from podplan._kube.objects.meta import FieldPath, field_name
from podplan._kube.objects.pod import NodeAffinity
from podplan._kube.objects.raw import without_nulls
from podplan._kube.scheduling import config_schema as schema
from podplan._kube.scheduling.config import CPU_AND_MEMORY, FILTERS, WEIGHTS, FitStrategy, Profile, SchedulerConfig
from podplan._kube.versions import NEWEST_MINOR

_API_VERSION, _KIND = "kubescheduler.config.k8s.io/v1", "KubeSchedulerConfiguration"
_WITHOUT_EFFECT = (
    "PrioritySort",
    "NodeName",
    "DefaultBinder",
    "EBSLimits",
    "GCEPDLimits",
    "AzureDiskLimits",
    "CinderLimits",
    # These act only on pods that form a group, which are listed as not checked.
    "GangScheduling",
    "TopologyPlacementGenerator",
    "PodGroupPodsCount",
)
_DEFAULTS = ("SchedulingGates", *FILTERS, "DynamicResources", "DefaultPreemption", *WEIGHTS)
_POINTS = (
    "multiPoint preEnqueue queueSort preFilter filter postFilter preScore score reserve permit preBind bind postBind"
)
_POINTS_FOR_GROUPS_SINCE = {"placementGenerate": 36, "placementScore": 36, "podGroupPostFilter": 37}
_NEED_PRE_FILTER = (
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "VolumeBinding",
    "PodTopologySpread",
    "InterPodAffinity",
)
_NEED_PRE_SCORE = ("TaintToleration", "PodTopologySpread", "InterPodAffinity")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
T = TypeVar("T")


def parse_config(
    document: Mapping[str, Any],
    file: str,
    locate: Callable[[FieldPath], int | None] = lambda _: None,
    minor: int = NEWEST_MINOR,
) -> SchedulerConfig:
    """Parses the document, or raises InputError. `locate` gives the line of a field, and `minor` the release."""
    return _Reader(file, locate, minor).read(document)


class _Reader:
    def __init__(self, file: str, locate: Callable[[FieldPath], int | None], minor: int) -> None:
        self._file, self._locate, self._minor = file, locate, minor
        self._problems: list[Problem] = []
        self._not_modelled: list[str] = []

    def read(self, document: Mapping[str, Any]) -> SchedulerConfig:
        for key, wanted in (("kind", _KIND), ("apiVersion", _API_VERSION)):
            if not isinstance(document, Mapping) or document.get(key) != wanted:
                self._refuse((key,), f"must be {wanted}")
                raise InputError(self._problems)
        parsed = self._convert(without_nulls(document), schema.Configuration, ())
        if parsed is None:
            raise InputError(self._problems)
        profiles = {}
        for position, written in enumerate(parsed.profiles or [schema.WrittenProfile()]):
            if written.scheduler_name in profiles:
                self._refuse(("profiles", position, "schedulerName"), f"{written.scheduler_name!r} has two profiles")
            path = ("profiles", position)
            profiles[written.scheduler_name] = self._profile(written, path, parsed.percentage_of_nodes_to_score)
        if self._problems:
            raise InputError(self._problems)
        if parsed.extenders:
            self._not_modelled.append("its extenders are not asked, so they exclude and rank no node")
        if parsed.parallelism > 16:
            self._not_modelled.append("node sampling is worked out for a parallelism of 16")
        return SchedulerConfig(profiles, tuple(dict.fromkeys(self._not_modelled)))

    def _refuse(self, path: FieldPath, cause: str) -> None:
        self._problems.append(Problem(self._file, self._locate(path) or None, field_name(path) or None, cause))

    def _convert(self, value: Any, kind: type[T], path: FieldPath) -> T | None:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            cause, _, where = str(error).partition(" - at `$")
            inner = [int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[([0-9]+)\]", where)]
            inner += re.findall(r"unknown field `(.*)`", cause)
            self._refuse((*path, *inner), cause[0].lower() + cause[1:].replace("`", ""))
            return None

    def _profile(self, written: schema.WrittenProfile, path: FieldPath, overall_percentage: int) -> Profile:
        points = {
            point: self._convert(plugins, schema.PluginSet, (*path, "plugins", point)) or schema.PluginSet()
            for point, plugins in written.plugins.items()
        }
        for point, plugins in points.items():
            if since := _POINTS_FOR_GROUPS_SINCE.get(point):
                if self._minor < since:
                    cause = f"is no extension point before Kubernetes 1.{since}; give your version with --kube-version"
                    self._refuse((*path, "plugins", point), cause)
            elif point not in _POINTS.split():
                known = _POINTS.replace(" ", ", ")
                self._refuse((*path, "plugins", point), f"is no extension point; there are {known}")
            for plugin in plugins.enabled:
                if plugin.name not in (*_DEFAULTS, *_WITHOUT_EFFECT):
                    gap = f"the plugin {plugin.name} is not one of kube-scheduler's, and is left out"
                    self._not_modelled.append(gap)

        def at(point: str, able: Iterable[str]) -> dict[str, int]:
            return _enabled(points, point, tuple(able))

        filters, pre_filters, weights = at("filter", FILTERS), at("preFilter", FILTERS), at("score", WEIGHTS)
        unprepared = [name for name in _NEED_PRE_FILTER if name in filters and name not in pre_filters]
        unprepared += [name for name in _NEED_PRE_SCORE if name in weights and name not in at("preScore", WEIGHTS)]
        for name in unprepared:
            gap = f"{name} lacks its preFilter or preScore step, which fails real scheduling cycles"
            self._not_modelled.append(gap)
        percentage = written.percentage_of_nodes_to_score
        profile = Profile(
            filters=tuple(filters),
            pre_filters=tuple(pre_filters),
            weights=weights,
            post_filters=tuple(at("postFilter", Profile().post_filters)),
            honours_gates=bool(at("preEnqueue", ["SchedulingGates"])),
            percentage_of_nodes_to_score=overall_percentage if percentage is None else percentage,
        )
        for position, entry in enumerate(written.plugin_config):
            profile = replace(profile, **self._settings(entry, (*path, "pluginConfig", position, "args")))
        return profile

    def _settings(self, entry: schema.PluginConfig, path: FieldPath) -> dict[str, Any]:
        kind = schema.ARGUMENTS.get(entry.name)
        match kind and self._convert(entry.args, kind, path):
            case schema.FitArguments() as fit:
                return {
                    "fit_strategy": self._strategy(fit.scoring_strategy, (*path, "scoringStrategy")),
                    "ignored_resources": fit.ignored_resources,
                    "ignored_resource_groups": fit.ignored_resource_groups,
                }
            case schema.BalanceArguments(resources=resources) if resources:
                return {"balanced_resources": tuple(resource.name for resource in resources)}
            case schema.SpreadArguments() as spread:
                self._check_constraints(spread, (*path, "defaultConstraints"))
                return {"default_constraints": spread.default_constraints if spread.defaulting_type == "List" else None}
            case schema.NodeAffinityArguments(added_affinity=affinity):
                self._check_operators(affinity, (*path, "addedAffinity"))
                return {"added_affinity": affinity}
            case schema.PodAffinityArguments() | schema.PreemptionArguments() as plain:
                own = plain.__struct_fields__[len(schema.Arguments.__struct_fields__) :]
                return {name: getattr(plain, name) for name in own}
        if kind is None and entry.name not in _DEFAULTS:
            self._not_modelled.append(f"the arguments of {entry.name} are left out")
        return {}

    def _strategy(self, written: schema.ScoringStrategy, path: FieldPath) -> FitStrategy:
        resources = tuple((resource.name, resource.weight or 1) for resource in written.resources) or CPU_AND_MEMORY
        if written.type != "RequestedToCapacityRatio":
            return FitStrategy(written.type, resources)
        shape = tuple((point.utilization, 10 * point.score) for point in written.requested_to_capacity_ratio.shape)
        steps = [utilisation for utilisation, _ in shape]
        if not steps or steps != sorted(set(steps)):
            self._refuse((*path, "requestedToCapacityRatio", "shape"), "needs points in rising order of utilization")
        return FitStrategy(written.type, resources, shape)

    def _check_constraints(self, written: schema.SpreadArguments, path: FieldPath) -> None:
        if written.default_constraints and written.defaulting_type != "List":
            self._refuse(path, "needs defaultingType: List")
        for position, constraint in enumerate(written.default_constraints):
            known_mode = constraint.when_unsatisfiable in ("DoNotSchedule", "ScheduleAnyway")
            for name, sound, cause in (
                ("maxSkew", constraint.max_skew > 0, "must be greater than zero"),
                ("topologyKey", bool(constraint.topology_key), "must be set"),
                ("whenUnsatisfiable", known_mode, "must be DoNotSchedule or ScheduleAnyway"),
                ("labelSelector", constraint.label_selector is None, "must be unset, as each pod gets its own"),
            ):
                if not sound:
                    self._refuse((*path, position, name), cause)

    def _check_operators(self, affinity: NodeAffinity, path: FieldPath) -> None:
        required = affinity.required.node_selector_terms if affinity.required else ()
        for term in (*required, *(weighted.preference for weighted in affinity.preferred)):
            for requirement in (*term.match_expressions, *term.match_fields):
                if requirement.operator not in _OPERATORS:
                    self._refuse(path, f"{requirement.operator!r} is not one of the operators {', '.join(_OPERATORS)}")


def _enabled(points: Mapping[str, schema.PluginSet], point: str, able: tuple[str, ...]) -> dict[str, int]:
    """The plugins in `able` that are enabled at an extension point, in order, with their weights."""
    everywhere, here = points.get("multiPoint", schema.PluginSet()), points.get(point, schema.PluginSet())
    inherited = _without({name: WEIGHTS.get(name, 1) for name in _DEFAULTS}, everywhere.disabled)
    inherited = _without(inherited | {plugin.name: plugin.weight or 1 for plugin in everywhere.enabled}, here.disabled)
    own = {plugin.name: plugin.weight or 1 for plugin in here.enabled}
    # A plugin enabled at this point runs first if `multiPoint` enables it too, and otherwise last.
    order = [*(name for name in own if name in inherited), *inherited, *own]
    return {name: own.get(name) or inherited[name] for name in order if name in able}


def _without(plugins: dict[str, int], disabled: tuple[schema.Weighted, ...]) -> dict[str, int]:
    names = {plugin.name for plugin in disabled}
    return {} if "*" in names else {name: weight for name, weight in plugins.items() if name not in names}
