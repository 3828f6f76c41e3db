"""Asks the audit's rules, and turns their hits into a report."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from podplan._analyses.audit.fleet import Fleet, Hit
from podplan._analyses.audit.rules import FINDERS
from podplan._analyses.names import full_id
from podplan._analyses.narration.evidence import evidence_at
from podplan._analyses.rule import Rule
from podplan._errors import InputError
from podplan._kube.controllers.node_lifecycle import node_status
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.ownership import parent_id
from podplan._results import (
    LARGEST_MAP,
    NodeView,
    NotChecked,
    Picture,
    PodGroup,
    PodPhase,
    Report,
    Result,
    ZoneCounts,
)
from podplan._sources.clusters.assumed import AssumedCluster
from podplan._sources.loaded import Loaded
from podplan._wording import counted, natural_order


def run_audit(loaded: Loaded, *, only: Collection[str] = (), workloads: Collection[str] = ()) -> Report:
    """`only` names rules, and `workloads` ids; empty means all. Raises InputError for an id that is not there."""
    objects = (*loaded.cluster.objects, *loaded.manifests.objects)
    workloads = [one for name in workloads for one in _static_pods(name, objects) or [full_id(name, objects)]]
    fleet = Fleet(loaded, workloads)
    missing = set(workloads) - {workload.id for workload in fleet.audited}
    if missing and (missing := missing - {obj.id for obj in fleet.objects}):
        raise InputError.of(f"the input has no {min(missing)}; an id is Kind/namespace/name", file="--workload")
    results = (
        _result(fleet, rule, hit)
        for rule, find in FINDERS.items()
        if not only or rule.name in only
        for hit in find(fleet)
        if not workloads or hit.workload in workloads
    )
    return Report(
        results=tuple(results),
        zones=tuple(_zone_counts(fleet)),
        deployed=_picture(fleet),
        assumptions=tuple(_assumptions(fleet)),
        not_checked=tuple(_not_checked(fleet)),
    )


def _static_pods(name: str, objects: Sequence[Object]) -> list[str]:
    """The ids of the pods that a Node owns, which podplan 0.1 audited under the name `Node/namespace/name`."""
    return [obj.id for obj in objects if parent_id(obj) == name] if name.startswith("Node/") else []


def _result(fleet: Fleet, rule: Rule, hit: Hit) -> Result:
    source = fleet.source(hit.obj)
    evidence = evidence_at(source, hit.workload, hit.path, hit.note) if hit.note else None
    return Result(
        workload=hit.workload,
        rule=rule.name,
        level=rule.level,
        verdict="always",
        message=hit.message,
        location=source.holder_of(hit.path).location(hit.path),
        evidence=(evidence,) if evidence else (),
    )


def _zone_counts(fleet: Fleet) -> Iterator[ZoneCounts]:
    for workload in fleet.audited:
        if counts := fleet.by_zone(workload):
            yield ZoneCounts(workload=workload.id, replicas=dict.fromkeys(fleet.zones, 0) | counts)


def _not_checked(fleet: Fleet) -> Iterator[NotChecked]:
    out_of_scope = {workload.id for workload in fleet.workloads} - {workload.id for workload in fleet.audited}
    yield from (gap for gap in fleet.loaded.not_checked if gap.object not in out_of_scope)
    for workload in fleet.audited:
        if not fleet.scheduler.handles(cls := fleet.pod_class(workload)):
            why = f"its pods are placed by {cls.spec.scheduler_name}, and the audit's rules follow kube-scheduler"
            yield NotChecked(object=workload.id, why=why)


def _assumptions(fleet: Fleet) -> Iterator[str]:
    loaded = fleet.loaded
    if loaded.assumed_cluster:
        made_up = AssumedCluster(fleet.objects).description()
        yield from (assumption for assumption in loaded.assumptions if assumption != made_up)
        yield "No cluster was given, so node labels and running pods were not audited; use --cluster or --live."
        return
    yield from loaded.assumptions
    if len(fleet.zones) < 2 and any(any(fleet.running(workload)) for workload in fleet.audited):
        yield f"The nodes are in {counted(len(fleet.zones), 'zone')}, so one-zone was not asked."


def _picture(fleet: Fleet) -> Picture | None:
    """Where the audited pods are, for the report's map. It is None if nothing runs, or the nodes are too many."""
    if len(fleet.nodes) > LARGEST_MAP:
        return None
    counts = Counter(
        (workload.id, pod.spec.node_name or None, _phase(pod))
        for workload in fleet.audited
        for pod in workload.pods
        if pod.spec.node_name in fleet.nodes or not pod.spec.node_name
    )
    pods = tuple(
        PodGroup(workload=workload, revision=0, node=node, phase=phase, count=count)
        for (workload, node, phase), count in counts.items()
    )
    ordered = (fleet.nodes[name] for name in sorted(fleet.nodes, key=natural_order))
    nodes = tuple(NodeView(name=node.name, zone=node.zone, status=node_status(node)) for node in ordered)
    return Picture(nodes=nodes, pods=pods) if any(group.node for group in pods) else None


def _phase(pod: Pod) -> PodPhase:
    if not pod.spec.node_name:
        return "pending"
    # A pod that was written by hand has no conditions.
    return "ready" if pod.is_ready or not pod.status.conditions else "bound"
