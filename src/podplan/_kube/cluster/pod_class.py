"""Pods that the scheduler cannot tell apart are one class. The paths of their rules start at the pod's spec."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

from msgspec import json
from msgspec.structs import replace

from podplan._kube.cluster.queries import PodQuery
from podplan._kube.objects.meta import FieldPath, LabelSelector, Object, Requirement
from podplan._kube.objects.pod import (
    PREFERRED,
    REQUIRED,
    Container,
    ContainerStatus,
    Pod,
    PodAffinityTerm,
    PodSpec,
    TopologySpreadConstraint,
    Volume,
)
from podplan._kube.objects.quantity import ResourceList, milli
from podplan._kube.objects.requests import pod_requests
from podplan._kube.objects.workloads import ReplicaSet, ReplicationController, StatefulSet
from podplan._kube.versions import Behaviour, KubeVersion

ANY_ADDRESS = "0.0.0.0"


@dataclass(frozen=True, eq=False)
class Spread:
    """A topology spread constraint, with its `matchLabelKeys` folded into the query."""

    source: TopologySpreadConstraint
    query: PodQuery
    path: FieldPath
    """Empty for one of the scheduler's default constraints."""

    @property
    def topology_key(self) -> str:
        return self.source.topology_key

    @property
    def max_skew(self) -> int:
        return self.source.max_skew

    @property
    def hard(self) -> bool:
        return self.source.is_hard

    def selects(self, other: "PodClass") -> bool:
        return self.query.matches(other.namespace, other.labels, {})

    def counts(self, other: "PodClass") -> bool:
        """An empty selector selects every pod, and yet the scheduler counts none."""
        return self.selects(other) and not (self.query.selector and self.query.selector.is_empty)


@dataclass(frozen=True, eq=False)
class Term:
    """A pod affinity or anti-affinity term. `Cluster.selects` says which classes it is about."""

    query: PodQuery
    topology_key: str
    anti: bool
    weight: int | None
    """None for a required term."""
    path: FieldPath

    @property
    def hard(self) -> bool:
        return self.weight is None


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str
    sidecar: bool
    path: FieldPath


class ClaimUse(NamedTuple):
    """A volume that is backed by a claim."""

    claim: str | None
    """`namespace/name`. None for an ephemeral volume, when the class stands for pods of any name."""
    volume: Volume
    path: FieldPath


@dataclass(eq=False, repr=False)
class PodClass:
    """Compared and hashed by identity; get one from `PodClasses.of`."""

    namespace: str
    labels: dict[str, str]
    spec: PodSpec
    controller_selector: LabelSelector | None
    pod_name: str | None
    """Set only where the claims of ephemeral volumes are named after it."""

    def __post_init__(self) -> None:
        self.priority = self.spec.priority or 0

    def __repr__(self) -> str:
        return f"PodClass({self.namespace}, {self.labels})"

    @cached_property
    def requests(self) -> dict[str, int]:
        return pod_requests(self.spec)

    @cached_property
    def host_ports(self) -> tuple[HostPort, ...]:
        return tuple(
            HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_ADDRESS, init, (field, i, "ports", j))
            for field, containers, init in (
                ("containers", self.spec.containers, False),
                ("initContainers", self.spec.init_containers, True),
            )
            for i, container in enumerate(containers)
            if container.is_sidecar or not init
            for j, port in enumerate(container.ports)
            if port.host_port > 0
        )

    @cached_property
    def claims(self) -> tuple[ClaimUse, ...]:
        uses = []
        for index, volume in enumerate(self.spec.volumes):
            if volume.persistent_volume_claim:
                name = f"{self.namespace}/{volume.persistent_volume_claim.claim_name}"
                uses.append(ClaimUse(name, volume, ("volumes", index)))
            elif volume.ephemeral:
                own_name = f"{self.namespace}/{self.pod_name}-{volume.name}" if self.pod_name else None
                uses.append(ClaimUse(own_name, volume, ("volumes", index)))
        return tuple(uses)

    def with_claims(self, claims: dict[str, str]) -> "PodClass":
        """A new class, in which the volumes of these names use these claims."""
        cls = PodClass(self.namespace, self.labels, self.spec, self.controller_selector, self.pod_name)
        cls.claims = tuple(use._replace(claim=claims.get(use.volume.name, use.claim)) for use in self.claims)
        return cls

    @cached_property
    def spread(self) -> tuple[Spread, ...]:
        return tuple(
            Spread(source, PodQuery(self._spread_selector(source), [self.namespace]), ("topologySpreadConstraints", i))
            for i, source in enumerate(self.spec.topology_spread_constraints)
        )

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """Pod affinity and anti-affinity, required and preferred."""
        return (*self._terms(anti=False), *self._terms(anti=True))

    def _spread_selector(self, source: TopologySpreadConstraint) -> LabelSelector | None:
        selector = source.label_selector
        if selector is None:
            return None
        own = [
            Requirement(key=key, operator="In", values=(self.labels[key],))
            for key in source.match_label_keys
            if key in self.labels
        ]
        return replace(selector, match_expressions=tuple(dict.fromkeys((*selector.match_expressions, *own))))

    def _terms(self, *, anti: bool) -> Iterator[Term]:
        rules = self.spec.affinity.pod_anti_affinity if anti else self.spec.affinity.pod_affinity
        path = ("affinity", "podAntiAffinity" if anti else "podAffinity")
        for index, term in enumerate(rules.required):
            yield Term(self._query(term), term.topology_key, anti, None, (*path, REQUIRED, index))
        for index, weighted in enumerate(rules.preferred):
            term = weighted.pod_affinity_term
            yield Term(self._query(term), term.topology_key, anti, weighted.weight, (*path, PREFERRED, index))

    def _query(self, term: PodAffinityTerm) -> PodQuery:
        names_none = not term.namespaces and term.namespace_selector is None
        namespaces = (self.namespace,) if names_none else term.namespaces
        return PodQuery(term.label_selector, namespaces, term.namespace_selector)


class PodClasses:
    """Interns classes. It knows the controllers among `objects`, whose selectors the default spread uses."""

    def __init__(self, objects: Iterable[Object] = (), version: KubeVersion | None = None) -> None:
        self._version = version or KubeVersion.default()
        self._resizes = self._version.has(Behaviour.IN_PLACE_RESIZE)
        self._classes: WeakValueDictionary[bytes, PodClass] = WeakValueDictionary()
        self._selectors: dict[str, LabelSelector | None] = {}
        for obj in objects:
            self.put(obj)

    def put(self, obj: Object) -> None:
        if isinstance(obj, ReplicaSet | ReplicationController | StatefulSet):
            self._selectors[obj.id] = obj.selector

    def drop(self, obj: Object) -> None:
        self._selectors.pop(obj.id, None)

    def of(self, pod: Pod, *, controller_selector: LabelSelector | None = None, own_claims: bool = False) -> PodClass:
        """The class of an admitted pod, whatever its name and node.

        With `own_claims`, its ephemeral volumes stand for the claims named after it, not for new ones.
        """
        metadata, spec = pod.metadata, _spec_as_held(pod, self._version) if self._resizes else pod.spec
        if controller_selector is None and (owner := metadata.controller):
            controller_selector = self._selectors.get(f"{owner.kind}/{metadata.namespace}/{owner.name}")
        affinity = spec.affinity
        if pinned_node(pod) is not None:
            affinity = replace(affinity, node_affinity=replace(affinity.node_affinity, required=None))
        # The service account's volume is named at random. Such volumes keep their place, which field paths count on.
        volumes = tuple(_UNNAMED if volume == Volume(name=volume.name) else volume for volume in spec.volumes)
        spec = replace(spec, node_name="", affinity=affinity, volumes=volumes)
        name = metadata.name if own_claims and any(volume.ephemeral for volume in volumes) else None
        traits = (metadata.namespace, metadata.labels, spec, controller_selector, name)
        key = json.encode(traits, order="deterministic")
        cls = self._classes.get(key)
        if cls is None:
            cls = self._classes[key] = PodClass(*traits)
        return cls


_UNNAMED = Volume()


def pinned_node(pod: Pod) -> str | None:
    """The node that a DaemonSet made this pod for. The pin takes the place of the template's required node affinity."""
    required = pod.spec.affinity.node_affinity.required
    if required is None or len(required.node_selector_terms) != 1:
        return None
    term, owner = required.node_selector_terms[0], pod.metadata.controller
    if owner is None or owner.kind != "DaemonSet" or term.match_expressions or len(term.match_fields) != 1:
        return None
    field = term.match_fields[0]
    return field.values[0] if field.operator == "In" and len(field.values) == 1 else None


def _spec_as_held(pod: Pod, version: KubeVersion) -> PodSpec:
    """The pod's spec. During an in-place resize, the larger of the allocated and the desired requests counts."""
    spec, status = pod.spec, pod.status
    if not (status.container_statuses or status.init_container_statuses or status.resources):
        return spec
    statuses = {entry.name: entry for entry in (*status.container_statuses, *status.init_container_statuses)}
    refused = any((entry.type, entry.reason) == ("PodResizePending", "Infeasible") for entry in status.conditions)
    if spec.resources and status.resources and version.has(Behaviour.POD_LEVEL_RESIZE):
        held = _held(spec.resources.requests, status.resources.requests, status.allocated_resources, refused)
        requests = {resource: held.get(resource, 0) for resource in spec.resources.requests}
        spec = replace(spec, resources=replace(spec.resources, requests=requests))
    return replace(
        spec,
        containers=tuple(_as_held(app, statuses.get(app.name), refused) for app in spec.containers),
        init_containers=tuple(
            _as_held(init, statuses.get(init.name), refused) if init.is_sidecar else init
            for init in spec.init_containers
        ),
    )


def _as_held(container: Container, status: ContainerStatus | None, resize_refused: bool) -> Container:
    if status is None or status.resources is None:
        return container
    held = _held(container.resources.requests, status.resources.requests, status.allocated_resources, resize_refused)
    if held == container.resources.requests:
        return container
    return replace(container, resources=replace(container.resources, requests=held))


def _held(desired: ResourceList, actual: ResourceList, allocated: ResourceList, resize_refused: bool) -> ResourceList:
    held: ResourceList = {} if resize_refused else dict(desired)
    for resource, quantity in (*actual.items(), *allocated.items()):
        if resource not in held or milli(quantity) > milli(held[resource]):
            held[resource] = quantity
    return held
