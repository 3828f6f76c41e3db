"""A random small cluster, workloads that compete for it, and steps to take."""

import json

from conformance import builders
from conformance.builders import HOSTNAME, PREFERRED, ZONE, resource
from conformance.dice import Dice, seed_name
from conformance.plane.client import Json
from conformance.scenarios.disks import STORAGE_CLASS
from conformance.scenarios.scenario import Scenario, workload_id

APPS = ("web", "db", "cache")
PRIORITIES = {"low": 10, "high": 1000}
MOST_REPLICAS = 6
PACES: list[tuple[int | str, int | str]] = [(1, 0), (0, 1), (1, 1), (2, 0), (2, 1), ("50%", "50%"), ("100%", 0)]
"""Pairs of maxSurge and maxUnavailable."""
CLASS_NAME = STORAGE_CLASS["metadata"]["name"]


def random_scenario(seed: int) -> Scenario:
    return _Generator(seed).scenario()


class _Generator:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.dice = dice = Dice(seed)
        self.apps = APPS[: dice.one(1, 1, 2, 2, 2, 3)]
        self.with_priority = len(self.apps) > 1 and dice.chance(0.3)
        self.tight = self.with_priority or dice.chance(0.3)
        self.with_quota = dice.chance(0.15)
        self.with_disks = dice.chance(0.2)
        self.nodes = builders.nodes(dice.one(2, 3, 3, 3, 4, 4, 5, 6), zones=dice.one(2, 3, 3))
        self.claims: list[Json] = []
        self.files: dict[str, Json] = {}

    def scenario(self) -> Scenario:
        dice = self.dice
        self._vary_nodes()
        workloads = [self._workload(app) for app in self.apps]
        for workload in workloads:
            if workload["kind"] != "Job":
                workload["spec"] |= dice.sometimes(0.06, minReadySeconds=1)
        steps = list(dict.fromkeys(self._step(workloads) for _ in range(dice.one(0, 1, 1, 1, 1, 1, 2, 2))))
        drains = any(step.startswith("drain") for step in steps)
        cluster = [*self.nodes, *self._policies(workloads, budget_chance=0.7 if drains else 0.15), *self.claims]
        # The round trip leaves no part shared between two objects.
        cluster, workloads, files = json.loads(json.dumps([cluster, workloads, self.files]))
        return Scenario(name=seed_name(self.seed), cluster=cluster, workloads=workloads, steps=steps, files=files)

    def _vary_nodes(self) -> None:
        dice = self.dice
        uneven = dice.chance(0.35)
        for node in self.nodes:
            cpu = (dice.one(1, 2, 3) if uneven else 2) * (1 if self.tight else 4)
            node["status"]["capacity"]["cpu"] = node["status"]["allocatable"]["cpu"] = str(cpu)
        if dice.chance(0.15):
            dice.choice(self.nodes)["spec"]["taints"] = [builders.taint("dedicated", "batch")]

    def _policies(self, workloads: list[Json], budget_chance: float) -> list[Json]:
        dice = self.dice
        policies = [STORAGE_CLASS] if self.with_disks else []
        if self.with_priority:
            policies += [builders.priority_class(name, value) for name, value in PRIORITIES.items()]
        if self.with_quota:
            pods = sum(each["spec"].get("replicas", 2) for each in workloads) + dice.one(-1, 0, 0, 0, 1, 1, 1, 2)
            hard = dice.one({"pods": str(pods)}, {"requests.cpu": f"{pods * (750 if self.tight else 250)}m"})
            policies.append(resource("v1", "ResourceQuota", "quota", "default", spec={"hard": hard}))
        for app in self.apps:
            if dice.chance(0.15):
                spec: Json = {"clusterIP": "None", "selector": {"app": app}}
                policies.append(resource("v1", "Service", app, "default", spec=spec))
        for workload in workloads:
            if "replicas" in workload["spec"] and dice.chance(budget_chance):
                replicas = workload["spec"]["replicas"]
                spec = dice.one(
                    {"maxUnavailable": dice.one(0, 1, 1, 1, "34%")},
                    {"minAvailable": dice.one(1, replicas - 1, replicas - 1, replicas, "50%")},
                )
                spec |= dice.sometimes(0.15, unhealthyPodEvictionPolicy="AlwaysAllow")
                policies.append(builders.disruption_budget(workload["metadata"]["name"], **spec))
        return policies

    def _replicas(self) -> int:
        return self.dice.randint(1, min(MOST_REPLICAS + 1 - len(self.apps), len(self.nodes) + self.dice.one(0, 0, 2)))

    def _workload(self, app: str) -> Json:
        dice = self.dice
        kind = dice.weighted(
            {
                "Deployment": 6,
                "StatefulSet": 6 if self.with_disks else 2,
                "DaemonSet": 1.3,
                "Job": 0.7,
                "ReplicaSet": 0.5,
            }
        )
        spec = self._pod_spec(app, kind)
        if kind == "DaemonSet":
            strategy = dice.one(None, builders.rolling(1, 0), builders.rolling(0, 2), builders.rolling("50%", 0))
            return builders.daemon_set(app, strategy=strategy, **spec)
        if kind == "Job":
            job = builders.job(app, dice.randint(1, 3), **spec)
            job["spec"]["backoffLimit"] = 100  # An evicted pod counts as a failure.
            return job
        if kind == "ReplicaSet":
            return builders.workload(kind, app, {"replicas": self._replicas()}, **spec)
        if kind == "StatefulSet":
            fields: Json = dice.sometimes(0.4, podManagementPolicy="Parallel")
            fields |= dice.sometimes(0.15, updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 1}})
            if self.with_disks:
                fields["volumeClaimTemplates"] = [
                    {"metadata": {"name": "data"}, "spec": builders.claim_spec(CLASS_NAME)}
                ]
            return builders.stateful_set(app, self._replicas(), fields=fields, **spec)
        replicas = self._replicas()
        if self.with_disks and dice.chance(0.6):
            mode = dice.weighted({"ReadWriteOnce": 4, "ReadWriteMany": 1, "ReadWriteOncePod": 1})
            claim = builders.claim_spec(CLASS_NAME, mode)
            self.claims.append(resource("v1", "PersistentVolumeClaim", app, "default", spec=claim))
            spec["volumes"], replicas = [builders.claim_volume(app)], dice.one(1, 1, 2)
        return builders.deployment(app, replicas, strategy=self._strategy(), **spec)

    def _strategy(self) -> Json | None:
        if self.dice.chance(0.35):
            return None
        surge, unavailable = self.dice.choice(PACES)
        return {"type": "Recreate"} if self.dice.chance(0.15) else builders.rolling(surge, unavailable)

    def _pod_spec(self, app: str, kind: str) -> Json:
        dice = self.dice
        spec: Json = dice.sometimes(0.1, host_port=8080, tolerations=[{"key": "dedicated", "operator": "Exists"}])
        if kind == "DaemonSet":
            spec |= dice.sometimes(0.25, tolerations=[{"operator": "Exists"}])
        if self.tight:
            spec["requests"] = {"cpu": dice.one("500m", "500m", "700m", "1", "1", "1500m")}
        elif self.with_quota or dice.chance(0.6):
            spec["requests"] = {"cpu": dice.one("100m", "250m"), "memory": "256Mi"}
        if self.with_priority:
            spec |= dice.sometimes(0.8, priorityClassName="low" if app == APPS[0] else dice.one("high", "high", "low"))
        spec["affinity"] = self._affinity(app, kind)
        if kind != "DaemonSet" and dice.chance(0.55):
            spec["topologySpreadConstraints"] = [self._spread(app, kind, key) for key in dice.some((ZONE, HOSTNAME))]
        return spec

    def _affinity(self, app: str, kind: str) -> Json:
        dice = self.dice
        affinity: Json = {}
        key = dice.one(HOSTNAME, HOSTNAME, ZONE)
        if dice.chance(0.12):
            affinity |= builders.on_nodes(ZONE, "zone-a", operator=dice.one("In", "NotIn", "NotIn"))
        if dice.chance(0.2):
            affinity |= builders.apart_from(dice.one(app, app, dice.choice(self.apps)), key)
            if kind == "Deployment":
                term = affinity["podAntiAffinity"][builders.REQUIRED][0]
                term |= dice.sometimes(0.25, matchLabelKeys=["pod-template-hash"])
        elif dice.chance(0.12):
            term = {"topologyKey": key, "labelSelector": builders.selector(app)}
            affinity["podAntiAffinity"] = {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}
        if dice.chance(0.13):
            deployed_by_now = self.apps[: self.apps.index(app) + 1]
            affinity |= builders.beside(dice.choice(deployed_by_now), dice.one(HOSTNAME, ZONE))
        return affinity

    def _spread(self, app: str, kind: str, key: str) -> Json:
        dice = self.dice
        hard = dice.chance(0.75)
        fields: Json = dice.sometimes(0.25, nodeTaintsPolicy="Honor")
        if hard:
            fields |= dice.sometimes(0.1, minDomains=3)
        if kind in ("Deployment", "StatefulSet"):
            revision = "pod-template-hash" if kind == "Deployment" else "controller-revision-hash"
            fields |= dice.sometimes(0.3, matchLabelKeys=[revision])
        return builders.spread(app, key, dice.one(1, 1, 1, 2), hard=hard, **fields)

    def _step(self, workloads: list[Json]) -> str:
        dice = self.dice
        workload, node = dice.choice(workloads), dice.choice(self.nodes)["metadata"]
        weights = {"drain": 3.0, "node-down": 1.0, "zone-down": 1.5}
        if workload["kind"] not in ("Job", "ReplicaSet"):
            weights |= {"restart": 5, "apply": 2.5}
        if "replicas" in workload["spec"]:
            weights["scale"] = 2.5
        match verb := dice.weighted(weights):
            case "restart":
                return f"restart {workload_id(workload)}"
            case "scale":
                others = [count for count in range(MOST_REPLICAS + 1) if count != workload["spec"]["replicas"]]
                return f"scale {workload_id(workload)} {dice.choice(others)}"
            case "apply":
                file = f"update-{len(self.files) + 1}.json"
                self.files[file] = self._updated(workload, image=f"registry.example/app:{len(self.files) + 2}")
                return f"apply {file}"
            case "zone-down":
                return f"zone-down {node['labels'][ZONE]}"
        return f"{verb} {node['name']}"

    def _updated(self, workload: Json, image: str) -> Json:
        """The same workload with other placement rules, and sometimes another size."""
        updated: Json = json.loads(json.dumps(workload))
        spec, template = updated["spec"], updated["spec"]["template"]
        kept = {key: value for key, value in template["spec"].items() if key == "volumes"}
        template["spec"] = builders.pod_spec(**self._pod_spec(workload["metadata"]["name"], workload["kind"]), **kept)
        template["spec"]["containers"][0]["image"] = image
        if "replicas" in spec:
            spec |= self.dice.sometimes(0.3, replicas=self._replicas())
        return updated
