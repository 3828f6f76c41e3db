"""The page's Pending pods, with the scheduler's message and `explain`'s reasons for each node."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from podplan._analyses.explain.current_cluster import CurrentCluster
from podplan._analyses.explain.objections import Objections
from podplan._kube.cluster.pod_class import pinned_node
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.named import NamedCluster
from podplan._kube.scheduling.reasons import Skew
from podplan._servers.fields import dig
from podplan._servers.notices import condition_of
from podplan._servers.sandbox.api.resources import PODS, Json
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.control.pod_status import is_waiting
from podplan._servers.sandbox.page.workloads import Workloads
from podplan._wording import listed, natural_order

_MOST_EXPLAINED = 20
_MOST_EXPLAINED_OF_A_WORKLOAD = 3
_MOST_ROWS = 12


def pending_groups(control: ControlPlane, model: NamedCluster, workloads: Workloads) -> list[Json]:
    """Pods that the scheduler cannot tell apart share a group. Past the limits, only the message groups them."""
    groups: dict[Hashable, Json] = {}
    explained: Counter[str] = Counter()
    current = None
    for pod in filter(is_waiting, control.index.pods_on[""]):
        (mark,), typed = workloads.marks([pod]), control.index.typed(pod, Pod)
        workload, message = mark["workload"], dig(condition_of(pod, "PodScheduled"), "message")
        group = {"workload": workload, "reason": message or f"Waiting for {typed.spec.scheduler_name}.", "pods": []}
        plain = workload, group["reason"]
        alike = plain, model.class_of(typed), pinned_node(typed)
        has_room = explained[workload] < _MOST_EXPLAINED_OF_A_WORKLOAD and explained.total() < _MOST_EXPLAINED
        if alike not in groups and has_room and message and model.handles(typed):
            current = current or CurrentCluster(model, (control.index.typed(p, Pod) for p in control.api.list(PODS)))
            groups[alike] = group | _explanation(current, typed)
            explained[workload] += 1
        (groups.get(alike) or groups.setdefault(plain, group))["pods"].append(mark)
    return list(groups.values())


def _explanation(current: CurrentCluster, pod: Pod) -> Json:
    """Nodes with the same objections share a row."""
    reasons = current.named.reasons(pod)
    objections = Objections(current, reasons)
    alike: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for node in sorted(reasons, key=lambda node: natural_order(current.node(node).name)):
        alike[tuple(objection.text for objection in objections.of(node))].append(current.node(node).name)
    rows = list(alike.items())
    skews = (reason.facts for each in reasons.values() for reason in each if isinstance(reason.facts, Skew))
    return {
        "nodes": [{"names": listed(names), "objections": texts} for texts, names in rows[:_MOST_ROWS]],
        "nodesLeftOut": sum(len(names) for _, names in rows[_MOST_ROWS:]),
        "spreadKeys": sorted({skew.rule.topology_key for skew in skews}),
    }
