"""Turns NodePool and InstanceType documents into typed objects, and refuses what Karpenter's API would."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec import inspect

from podplan._errors import InputError, Problem
from podplan._kube.apiserver.validation.names import label_key_fault, label_value_fault
from podplan._kube.objects.karpenter import (
    CAPACITY_TYPE,
    POOL_LABEL,
    Disruption,
    InstanceType,
    NodePool,
    PoolRequirement,
)
from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._kube.objects.meta import FieldPath, Object, ObjectMeta, field_name
from podplan._kube.objects.node import Taint
from podplan._kube.objects.quantity import milli
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selectors import parse_int64
from podplan._results import NotChecked
from podplan._sources.clusters.nodes import ROOMY
from podplan._sources.clusters.pools import is_resource, size_fault, unknown_key
from podplan._sources.manifests.conversion import convert
from podplan._sources.manifests.source import Source

T = TypeVar("T", bound=NodePool | InstanceType)
_Faults = Iterator[tuple[FieldPath, str | None]]

_COMPARISONS = ("Gt", "Lt", "Gte", "Lte")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", *_COMPARISONS)
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_POLICIES = ("WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced")
_REASONS = ("Underutilized", "Empty", "Drifted")
_CAPACITY_TYPES = ("on-demand", "spot", "reserved")
_DURATION = re.compile(r"([0-9]+[smh])+|Never")
_BUDGET = re.compile(r"(100|[0-9]{1,2})%|[0-9]{1,9}")


class Documents:
    """Of several documents with one name, the last counts, as it would after `kubectl apply`."""

    def __init__(self, pools: Iterable[Source], types: Iterable[Source]) -> None:
        self._problems: list[Problem] = []
        self.not_checked: list[NotChecked] = []
        self.pools = self._read(pools, NodePool)
        self.types = self._read(types, InstanceType)
        if self._problems:
            raise InputError(self._problems)

    def _read(self, sources: Iterable[Source], kind: type[T]) -> list[T]:
        objects = [self._checked(source, kind) for source in sources]
        return list({obj.name: obj for obj in objects if isinstance(obj, kind)}.values())

    def _checked(self, source: Source, kind: type[Object]) -> Object:
        conversion = convert(source.raw, kind)
        obj = conversion.obj
        assert isinstance(obj, NodePool | InstanceType)
        unknown = list(_unknown_keys(source.raw.get("spec"), inspect.type_info(type(obj.spec)), ("spec",)))
        faults: list[tuple[FieldPath, str | None]] = [*conversion.wrong]
        if isinstance(obj, NodePool):
            faults = faults or list(_pool_faults(obj))
            # A newer Karpenter may know the field.
            gaps = (f"its field {field_name(path)} is not modelled" for path, _ in unknown)
            self.not_checked += (NotChecked(object=obj.id, why=why) for why in (*gaps, *_gaps(obj)))
            faults.append((("spec", "template"), None if value_at(source.raw, ("spec", "template")) else "is required"))
        else:
            faults = [*faults, *unknown] or list(_type_faults(obj))
        faults.append((("metadata", "name"), label_value_fault(obj.name) if obj.name else "is required"))
        self._problems += (source.problem(path, cause) for path, cause in faults if cause)
        return obj


def _unknown_keys(value: Any, shape: inspect.Type, path: FieldPath) -> _Faults:
    if isinstance(shape, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_keys(item, shape.item_type, (*path, index))
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict) and shape.cls is not ObjectMeta:
        fields = {one.encode_name: one.type for one in shape.fields}
        for key, item in value.items():
            if key in fields:
                yield from _unknown_keys(item, fields[key], (*path, key))
            else:
                yield (*path, key), unknown_key(str(key), fields)


def _gaps(pool: NodePool) -> Iterator[str]:
    disruption = pool.spec.disruption
    if pool.spec.replicas is not None:
        yield "it keeps a fixed number of nodes, of which podplan knows only those in the input"
    if disruption.consolidation_policy == "Balanced":
        yield "the consolidationPolicy Balanced is not modelled, and is taken for WhenEmptyOrUnderutilized"
    if any(budget.schedule for budget in disruption.budgets):
        yield "a disruption budget has a schedule, and `consolidate` runs at a time when it does not apply"


def _one_of(value: str, allowed: Iterable[str]) -> str | None:
    return None if value in allowed else f"must be one of {', '.join(allowed)}"


def _duration_fault(text: str) -> str | None:
    return None if _DURATION.fullmatch(text) else "must be a duration such as 30s or 1h, or Never"


def _pool_faults(pool: NodePool) -> _Faults:
    spec, claim, template = pool.spec, pool.spec.template.spec, ("spec", "template")
    yield from _label_faults((*template, "metadata", "labels"), spec.template.metadata.labels, (HOSTNAME, POOL_LABEL))
    for index, requirement in enumerate(claim.requirements):
        yield from _requirement_faults((*template, "spec", "requirements", index), requirement)
    for name, taints in (("taints", claim.taints), ("startupTaints", claim.startup_taints)):
        for index, taint in enumerate(taints):
            yield from _taint_faults((*template, "spec", name, index), taint)
    for name, text in (("expireAfter", claim.expire_after), ("terminationGracePeriod", claim.termination_grace_period)):
        yield (*template, "spec", name), _duration_fault(text) if text else None
    yield ("spec", "replicas"), "must not be negative" if (spec.replicas or 0) < 0 else None
    yield ("spec", "weight"), None if 0 <= spec.weight <= 100 else "must be from 1 to 100"
    for name, quantity in spec.limits.items():
        yield ("spec", "limits", name), "must not be negative" if milli(quantity) < 0 else None
    yield from _disruption_faults(("spec", "disruption"), spec.disruption)


def _requirement_faults(path: FieldPath, one: PoolRequirement) -> _Faults:
    is_restricted = one.key in (HOSTNAME, POOL_LABEL)
    yield (*path, "key"), "is set by Karpenter itself" if is_restricted else label_key_fault(one.key)
    yield (*path, "operator"), _one_of(one.operator, _OPERATORS)
    if one.operator in _COMPARISONS and (len(one.values) != 1 or parse_int64(one.values[0]) is None):
        yield (*path, "values"), f"must be one whole number for {one.operator}"
    yield (*path, "minValues"), None if 0 <= one.min_values <= 50 else "must be from 1 to 50"
    if one.operator == "In" and len(one.values) < max(1, one.min_values):
        yield (*path, "values"), "has fewer values than minValues" if one.values else "needs a value for In"
    for index, value in enumerate(one.values):
        yield (*path, "values", index), label_value_fault(value)


def _taint_faults(path: FieldPath, taint: Taint) -> _Faults:
    yield (*path, "key"), label_key_fault(taint.key) if taint.key else "is required"
    yield (*path, "value"), label_value_fault(taint.value)
    yield (*path, "effect"), _one_of(taint.effect, _EFFECTS)


def _disruption_faults(path: FieldPath, disruption: Disruption) -> _Faults:
    yield (*path, "consolidationPolicy"), _one_of(disruption.consolidation_policy, _POLICIES)
    yield (*path, "consolidateAfter"), _duration_fault(disruption.consolidate_after)
    for index, budget in enumerate(disruption.budgets):
        if not _BUDGET.fullmatch(str(budget.nodes)):
            yield (*path, "budgets", index, "nodes"), "must be a number of nodes, or a percentage up to 100%"
        if budget.duration and not budget.schedule:
            yield (*path, "budgets", index, "duration"), "needs a schedule"
        for position, reason in enumerate(budget.reasons):
            yield (*path, "budgets", index, "reasons", position), _one_of(reason, _REASONS)


def _label_faults(path: FieldPath, labels: Mapping[str, str], reserved: tuple[str, ...]) -> _Faults:
    for key, value in labels.items():
        fault = label_key_fault(key) or label_value_fault(value)
        yield (*path, key), "cannot be set here" if key in reserved else fault


def _type_faults(machine: InstanceType) -> _Faults:
    spec = machine.spec
    for part, resources in (("size", spec.size), ("capacity", spec.capacity)):
        for name, amount in resources.items():
            yield ("spec", part, name), size_fault(name, amount) if is_resource(name) else unknown_key(name, ROOMY)
    yield ("spec", "size"), None if {"cpu", "memory"} <= spec.size.keys() else "needs cpu and memory"
    for name in (one for one in spec.capacity if one in spec.size):
        is_less = milli(spec.capacity[name]) < milli(spec.size[name])
        yield ("spec", "capacity", name), "must not be less than the size" if is_less else None
    for index, zone in enumerate(spec.zones):
        yield ("spec", "zones", index), label_value_fault(zone) if zone else "must not be empty"
    yield ("spec", "capacityTypes"), None if spec.capacity_types else "must name at least one"
    for index, name in enumerate(spec.capacity_types):
        yield ("spec", "capacityTypes", index), _one_of(name, _CAPACITY_TYPES)
    yield from _label_faults(("spec", "labels"), spec.labels, (HOSTNAME, ZONE, POOL_LABEL, CAPACITY_TYPE))
    if isinstance(spec.price, str) or (spec.price or 0) < 0:
        yield ("spec", "price"), "must be a number of zero or more, without quotes"
