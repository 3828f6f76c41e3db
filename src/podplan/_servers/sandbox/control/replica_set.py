"""Keeps ReplicaSets and ReplicationControllers at their size."""

from collections import Counter

from podplan._kube.controllers.replica_set import DeletionRank, deletion_cost, deletion_rank
from podplan._kube.objects.pod import Pod
from podplan._servers.fields import controller_of, is_deleted, labels_of, name_of, status_of, unless_empty
from podplan._servers.notices import condition_of, with_condition
from podplan._servers.sandbox.api.resources import PODS, REPLICA_SETS, REPLICATION_CONTROLLERS, Json
from podplan._servers.sandbox.control.owner import Owner, pod_from
from podplan._servers.sandbox.control.pod_status import is_active, is_ready

_DELETION_BURST = 500
REPLICA_FAILURE = "ReplicaFailure"


class ReplicaSetController(Owner):
    resource = REPLICA_SETS
    component = "replicaset-controller"

    def reconcile(self, obj: Json) -> None:
        pods = [pod for pod in self.claim(obj, PODS) if is_active(pod)]
        missing = 0 if is_deleted(obj) else obj["spec"]["replicas"] - len(pods)
        refusal = None
        for _ in range(min(missing, self.creation_burst(obj))):
            if refusal := self.create_pod(obj, pod_from(obj, obj["spec"]["template"])):
                break
        if missing < 0:
            for pod in self._first_to_go(obj, pods)[: min(-missing, _DELETION_BURST)]:
                self.delete_pod(obj, pod)
        self._report(obj, refusal)

    def _first_to_go(self, owner: Json, pods: list[Json]) -> list[Json]:
        controller = controller_of(owner)
        siblings = self.index.dependents[controller["uid"]] if controller else []
        same_kind = (each for each in siblings if each["kind"] == owner["kind"])
        family = (pod for each in same_kind for pod in self.index.controlled(each, PODS))
        relatives = Counter(pod["spec"].get("nodeName") for pod in family if is_active(pod))

        def rank(pod: Json) -> DeletionRank:
            node = pod["spec"].get("nodeName")
            cost = deletion_cost(self.index.typed(pod, Pod).metadata)
            return deletion_rank(bound=bool(node), ready=is_ready(pod), cost=cost, relatives_on_node=relatives[node])

        # Among equals the youngest goes first; within a second, the random part of the name decides.
        return sorted(sorted(pods, key=_youth, reverse=True), key=rank)

    def _report(self, owner: Json, refusal: str | None) -> None:
        pods = [pod for pod in self.index.controlled(owner, PODS) if is_active(pod)]
        wanted = labels_of(owner["spec"]["template"]).items()
        conditions = [each for each in status_of(owner).get("conditions") or () if each["type"] != REPLICA_FAILURE]
        if refusal and (earlier := condition_of(owner, REPLICA_FAILURE)):
            conditions.append(earlier)
        elif refusal:
            failure = {"type": REPLICA_FAILURE, "status": "True", "reason": "FailedCreate", "message": refusal}
            conditions = with_condition(conditions, failure)
        counts = unless_empty(
            fullyLabeledReplicas=sum(wanted <= labels_of(pod).items() for pod in pods),
            readyReplicas=sum(map(is_ready, pods)),
            availableReplicas=sum(self.is_available(owner, pod) for pod in pods),
            observedGeneration=owner["metadata"].get("generation", 0),
        )
        self.set_status(owner, {"replicas": len(pods), **counts, "conditions": conditions or None})


class ReplicationManager(ReplicaSetController):
    resource = REPLICATION_CONTROLLERS
    component = "replication-controller"


def _youth(pod: Json) -> tuple[str, str, str]:
    ready_since = (condition_of(pod, "Ready") or {}).get("lastTransitionTime") if is_ready(pod) else None
    return ready_since or "", pod["metadata"].get("creationTimestamp") or "", name_of(pod)
