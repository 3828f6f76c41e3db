"""Does to the real cluster what each of `podplan simulate`'s steps stands for."""

import time
from collections import Counter
from collections.abc import Callable

from conformance.builders import ZONE, resource, taint
from conformance.dice import Dice
from conformance.plane.client import ApiError, Client, Json, object_path
from conformance.plane.kubelets import Kubelets
from conformance.scenarios.journal import Journal
from conformance.scenarios.progress import NODES, PODS, owner_id
from conformance.scenarios.scenario import Scenario, workload_id

UNREACHABLE = "node.kubernetes.io/unreachable"
UNSCHEDULABLE = "node.kubernetes.io/unschedulable"
NEWS_TRAVEL_SECONDS = 0.5
"""For the scheduler to see a changed node before the pods that the change displaces."""


class Steps:
    def __init__(
        self,
        api: Client,
        kubelets: Kubelets,
        scenario: Scenario,
        journal: Journal,
        dice: Dice,
        stays_on_a_lost_node: Callable[[Json], bool] = lambda _: False,
    ) -> None:
        self._stays_on_a_lost_node = stays_on_a_lost_node
        self._api = api
        self._kubelets = kubelets
        self._scenario = scenario
        self._journal = journal
        self._dice = dice
        self.to_evict: list[Json] = []
        self.to_remove: list[str] = []
        """The nodes that a resize has yet to delete. The first is being drained."""

    def take(self, step: str) -> None:
        match step.split(maxsplit=1 if step.startswith("apply") else -1):
            case ["restart", workload]:
                stamp = {"kubectl.kubernetes.io/restartedAt": str(time.time())}
                self._api.patch(self._path_of(workload), {"spec": {"template": {"metadata": {"annotations": stamp}}}})
            case ["scale", workload, replicas]:
                self._api.patch(self._path_of(workload), {"spec": {"replicas": int(replicas)}})
            case ["apply", file]:
                self._api.request("PUT", object_path(self._scenario.files[file]), self._scenario.files[file])
            case ["drain", node]:
                self._start_drain(node)
            case ["uncordon", node]:
                self._uncordon(node)
            case ["remove", node]:
                self._remove(node)
            case ["resize", "node", size]:
                self._start_shrinking(int(size))
            case ["node-down", node]:
                self._lose([self._api.get(f"{NODES}/{node}")])
            case ["zone-down", zone]:
                self._lose(self._api.items(f"{NODES}?labelSelector={ZONE}%3D{zone}"))
            case _:
                raise ValueError(f"unknown step: {step}")

    def try_evictions(self) -> None:
        """Like kubectl, asks for every pod that was on the node, and again later for those that a budget protects."""
        for pod in self._dice.sample(self.to_evict, len(self.to_evict)):
            meta = pod["metadata"]
            eviction = resource("policy/v1", "Eviction", meta["name"], meta["namespace"])
            eviction["deleteOptions"] = {"preconditions": {"uid": meta["uid"]}}
            try:
                self._api.request("POST", f"{object_path(pod)}/eviction", eviction)
            except ApiError as error:
                if error.code == 429 or "more than one PodDisruptionBudget" in str(error):
                    continue
                if error.code not in (404, 409):
                    raise
                if error.code == 409 and "UID" not in str(error):
                    continue
            self.to_evict.remove(pod)
            self._journal.note(f"evicted {meta['name']}")
            time.sleep(self._dice.one(0, 0, 0.1))

    def carry_on(self) -> None:
        """Tries the evictions again. Once a resize has drained a node, deletes it and starts on the next."""
        self.try_evictions()
        if self.to_remove and not self._evictable_on(self.to_remove[0]):
            self._remove(self.to_remove.pop(0))
            self.to_evict = self._evictable_on(self.to_remove[0]) if self.to_remove else []

    def _path_of(self, workload: str) -> str:
        for each in self._scenario.workloads:
            if workload_id(each) == workload:
                return object_path(each)
        raise ValueError(f"no workload has the id {workload}")

    def _start_drain(self, node: str) -> None:
        self._cordon(node)
        self.to_evict = self._evictable_on(node)

    def _start_shrinking(self, size: int) -> None:
        zones = {node["metadata"]["name"]: node["metadata"]["labels"].get(ZONE) for node in self._api.items(NODES)}
        if size >= len(zones):
            raise ValueError("only a resize that removes nodes can be rehearsed")
        while len(zones) > size:
            sizes = Counter(zones.values())
            node = self._dice.choice([name for name, zone in zones.items() if sizes[zone] == max(sizes.values())])
            del zones[node]
            self._cordon(node)
            self.to_remove.append(node)
        self.to_evict = self._evictable_on(self.to_remove[0])

    def _cordon(self, node: str) -> None:
        # The node lifecycle controller, which does not run here, would add the taint.
        self._taint(self._api.get(f"{NODES}/{node}"), [taint(UNSCHEDULABLE)], unschedulable=True)
        time.sleep(NEWS_TRAVEL_SECONDS)

    def _uncordon(self, node: str) -> None:
        taints = self._api.get(f"{NODES}/{node}")["spec"].get("taints", ())
        kept = [each for each in taints if each["key"] != UNSCHEDULABLE]
        self._api.patch(f"{NODES}/{node}", {"spec": {"taints": kept, "unschedulable": False}})
        time.sleep(NEWS_TRAVEL_SECONDS)

    def _remove(self, node: str) -> None:
        # The pod garbage collector, which does not run here, would delete the pods.
        self._api.delete(f"{NODES}/{node}")
        self._journal.note(f"deleted {node}")
        time.sleep(NEWS_TRAVEL_SECONDS)
        for pod in self._pods_on(node):
            self._api.delete(object_path(pod), uid=pod["metadata"]["uid"])

    def _lose(self, nodes: list[Json]) -> None:
        for node in nodes:
            self._kubelets.dead_nodes.add(node["metadata"]["name"])
            self._taint(node, [taint(UNREACHABLE), taint(UNREACHABLE, effect="NoExecute")])
        time.sleep(NEWS_TRAVEL_SECONDS)
        for pod in [pod for node in nodes for pod in self._pods_on(node["metadata"]["name"])]:
            if not self._stays_on_a_lost_node(pod):
                self._api.delete(object_path(pod), uid=pod["metadata"]["uid"])

    def _taint(self, node: Json, taints: list[Json], **spec: bool) -> None:
        keys = {each["key"] for each in taints}
        kept = [each for each in node["spec"].get("taints", ()) if each["key"] not in keys]
        self._api.patch(object_path(node), {"spec": {"taints": kept + taints, **spec}})

    def _evictable_on(self, node: str) -> list[Json]:
        return [pod for pod in self._pods_on(node) if not owner_id(pod).startswith("DaemonSet/")]

    def _pods_on(self, node: str) -> list[Json]:
        return self._api.items(f"{PODS}?fieldSelector=spec.nodeName%3D{node}")
