"""`one-zone`: workloads and Services whose running pods all sit in one zone."""

from collections import Counter
from collections.abc import Iterator

from podplan._analyses.audit.fleet import NO_ZONE, AuditedWorkload, Fleet, Hit
from podplan._analyses.rule import Rule
from podplan._kube.cluster.queries import PodQuery
from podplan._kube.objects.meta import LabelSelector
from podplan._kube.objects.policy import Service
from podplan._kube.objects.selectors import has_labels
from podplan._wording import listed

RULE = Rule(
    "one-zone",
    "warning",
    "All running replicas are in one zone",
    "Two or more replicas run in a cluster with several zones, and one zone holds them all, so the workload "
    "is down when that zone is. A Service whose pods come from several workloads is judged as a whole too.",
    "Spread over topology.kubernetes.io/zone, then restart the workload.",
)


def find(fleet: Fleet) -> Iterator[Hit]:
    if len(fleet.zones) < 2:
        return
    counts = {workload: fleet.by_zone(workload) for workload in fleet.workloads}
    lone = {workload for workload in fleet.workloads if workload.is_replicated and _sole_zone(counts[workload])}
    services = {obj.id: obj for obj in fleet.objects if isinstance(obj, Service) and obj.spec.has_backends}
    backed_up: set[AuditedWorkload] = set()
    hits = []
    for service in services.values():
        query = PodQuery(LabelSelector(match_labels=service.spec.selector), [service.namespace])
        backends = [workload for workload in fleet.selected_by(query) if counts[workload]]
        if len(backends) < 2:
            continue
        pods = (pod for backend in backends for pod in fleet.running(backend))
        total = fleet.count_zones(pod for pod in pods if has_labels(service.spec.selector, pod.metadata.labels))
        if len(total) > 1:
            backed_up.update(backends)
        elif _sole_zone(total) and lone.isdisjoint(backends) and fleet.in_scope(service):
            names = listed(backend.id for backend in backends)
            hits.append(Hit(service.id, _message(fleet, total, f"pods, of {names},"), service))
    for workload in fleet.audited:
        # One workload for each zone, behind one Service, is a way to spread.
        if workload in lone and not (workload in backed_up and _is_pinned(fleet, workload)):
            reason = " Its node selector, affinity or tolerations allow no other." * _is_pinned(fleet, workload)
            yield Hit(workload.id, _message(fleet, counts[workload], "replicas") + reason, workload.obj)
    yield from hits


def _sole_zone(counts: Counter[str]) -> bool:
    return len(counts) == 1 and counts.total() > 1 and NO_ZONE not in counts


def _is_pinned(fleet: Fleet, workload: AuditedWorkload) -> bool:
    allowed = fleet.allowed_nodes(workload)
    return sum(bool(allowed & nodes) for nodes in fleet.nodes_by_zone) == 1


def _message(fleet: Fleet, counts: Counter[str], what: str) -> str:
    (zone,) = counts
    others = listed((other for other in fleet.zones if other != zone), joiner="or")
    return f"All {counts.total():,} running {what} are in {zone}, and none in {others}."
