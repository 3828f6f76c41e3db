"""The sandbox ends the recorded scenarios as the real control plane did."""

import asyncio
import json
from contextlib import suppress
from copy import deepcopy

from conformance.builders import ZONE
from podplan._kube.versions import KubeVersion
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import EVENTS, NODES, PODS
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.populate import add_system_objects

QUIET_TICKS = 40
"""They are counted on the controllers' own event loop, so a slow machine stretches both alike."""


class Run:
    def __init__(self, scenario):
        self.scenario, self.api = scenario, Registry(KubeVersion.default())
        self.control = ControlPlane(self.api, KubeVersion.default(), None, 0)
        self.api.listen(lambda change: change.resource is EVENTS or setattr(self, "quiet", 0))
        add_system_objects(self.api)

    async def settle(self, each_tick=lambda: None):
        while self.quiet < QUIET_TICKS:
            self.quiet += 1
            each_tick()
            await asyncio.sleep(0.05)

    async def outcome(self):
        """Whether it is stuck, and how many of the workload's pods have a node."""
        running = asyncio.create_task(self.control.run())
        for objects in (self.scenario["cluster"], *([each] for each in self.scenario["manifests"])):
            for obj in objects:
                resource = self.api.resource_of(obj)
                place = {"namespace": "default"} if resource.namespaced else {}
                self.api.create(resource, obj | {"metadata": place | obj["metadata"]})
            await self.settle()
        kind, namespace, name = self.scenario["workload"].split("/")
        resource = next(each for each in self.api.resources() if each.kind == kind)
        stuck = await self.act(resource, deepcopy(self.api.get(resource, namespace, name)))
        running.cancel()
        pods = [pod for pod in self.api.list(PODS) if pod["metadata"]["name"].startswith(f"{name}-")]
        return stuck, sum("nodeName" in pod["spec"] for pod in pods)

    async def act(self, resource, workload):
        match self.scenario["action"]:
            case {"type": "restart"}:
                workload["spec"]["template"]["metadata"]["annotations"] = {"restarted": "yes"}
            case {"type": "scale", "replicas": replicas}:
                workload["spec"]["replicas"] = replicas
            case {"type": "zone-down", "zone": zone}:
                for node in self.api.list(NODES):
                    self.control.nodes.set_down(node["metadata"]["name"], node["metadata"]["labels"][ZONE] == zone)
            case {"type": "drain", "node": node}:
                self.api.update(NODES, self.api.get(NODES, "", node) | {"spec": {"unschedulable": True}})
                await self.settle(lambda: self.evict_from(node))
                return bool(self.control.index.pods_on[node])
        self.api.update(resource, workload)
        await self.settle()
        status = self.api.get(resource, "default", workload["metadata"]["name"])["status"]
        if "desiredNumberScheduled" in status:
            wanted, counts = status["desiredNumberScheduled"], ("updatedNumberScheduled", "numberAvailable")
        else:
            wanted, counts = workload["spec"]["replicas"], ("replicas", "updatedReplicas", "readyReplicas")
        return any(status.get(count) != wanted for count in counts)

    def evict_from(self, node):
        for pod in self.control.index.pods_on[node]:
            with suppress(ApiError):
                self.api.evict("default", pod["metadata"]["name"])


def test_every_scenario_ends_as_one_of_its_recorded_runs(shared, caplog):
    scenarios = [json.loads(line) for line in (shared / "truth" / "scenarios.jsonl").read_text().splitlines()]

    async def run_all():
        return await asyncio.gather(*(Run(scenario).outcome() for scenario in scenarios))

    unseen = {}
    for scenario, outcome in zip(scenarios, asyncio.run(run_all()), strict=True):
        workload = scenario["workload"]
        seen = {(run["stuck"], sum(run["after"].get(workload, {}).values())) for run in scenario["runs"]}
        if outcome not in seen:
            unseen[scenario["name"]] = outcome, seen
    assert unseen == {}
    assert caplog.messages == []
