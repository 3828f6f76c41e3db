"""A random small cluster and a release for it. Most are sound, or one slip away from it."""

import copy
import json

from conformance import builders
from conformance.builders import HOSTNAME, REQUIRED, ZONE, resource
from conformance.dice import Dice, seed_name
from conformance.histories.history import HOOK, LONG_RUNNING, SCALABLE, Case
from conformance.plane.client import Json
from conformance.scenarios.disks import STORAGE_CLASS
from conformance.scenarios.random_scenario import APPS, PACES, PRIORITIES
from conformance.scenarios.steps import UNREACHABLE

STORAGE_CLASSES = {
    "zonal": STORAGE_CLASS,
    "at-once": STORAGE_CLASS | {"metadata": {"name": "at-once"}, "volumeBindingMode": "Immediate"},
    "local": STORAGE_CLASS | {"metadata": {"name": "local"}, "provisioner": "kubernetes.io/no-provisioner"},
}
TOLERATIONS: list[Json] = [
    {"key": "dedicated", "operator": "Exists"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
    {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"},
    {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30},
    {"operator": "Exists"},
]
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
HOOK_PHASES = ("pre-install", "post-install", "pre-upgrade", "post-upgrade")
DELETE_POLICIES = ("before-hook-creation", "hook-succeeded", "before-hook-creation,hook-succeeded")
SHARED = {"part": "shop"}
"""A label that the pods of several workloads have."""


def random_case(seed: int) -> Case:
    return _Generator(seed).case()


def _unshared(objects: list[Json]) -> list[Json]:
    copied: list[Json] = json.loads(json.dumps(objects))
    return copied


class _Generator:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.dice = dice = Dice(seed)
        self.apps = APPS[: dice.one(1, 2, 2, 2, 3)]
        self.namespaces = ["default", "shop"][: dice.one(1, 1, 2)]
        self.with_priority = len(self.apps) > 1 and dice.chance(0.25)
        self.tight = dice.chance(0.7 if self.with_priority else 0.2)
        self.with_quota = dice.chance(0.22)
        self.with_limits = dice.chance(0.15)
        self.security = dice.weighted({None: 8, "baseline": 1, "restricted": 1})
        self.storage = dice.weighted({None: 12, "zonal": 2, "at-once": 1.5, "local": 1.5})
        self.nodes = builders.nodes(dice.one(2, 3, 3, 4, 4, 5, 6, 6), zones=dice.one(2, 3, 3))
        self.release: list[Json] = []
        self.most_pods = dict.fromkeys(self.namespaces, 0)
        self.most_claims = 0

    def case(self) -> Case:
        dice = self.dice
        for app in self.apps:
            self._add_workload(app)
        if dice.chance(0.3):
            self._add_batch()
        if dice.chance(0.2):
            for name in ("migrate", "notify")[: dice.one(1, 1, 2)]:
                self._add_hook(name)
        cluster, release, name = _unshared(self._cluster()), _unshared(self.release), seed_name(self.seed)
        match dice.weighted({"new": 5, "update": 3, "unchanged": 0.7, "running": 1.3}):
            case "new":
                return Case(name=name, cluster=cluster, manifests=release)
            case "update":
                return Case(name=name, cluster=cluster, earlier=release, manifests=self._updated(release))
            case "unchanged":
                return Case(name=name, cluster=cluster, earlier=release, manifests=release)
        return Case(name=name, cluster=cluster, earlier=release)

    def _cluster(self) -> list[Json]:
        dice = self.dice
        for node in self.nodes:
            cpu = dice.one(2, 2, 3) if self.tight else dice.one(8, 8, 8, 16)
            node["status"]["capacity"]["cpu"] = node["status"]["allocatable"]["cpu"] = str(cpu)
        if dice.chance(0.1):
            dice.choice(self.nodes)["spec"]["taints"] = [builders.taint("dedicated", "batch")]
        cluster = [resource("v1", "Namespace", name) for name in self.namespaces]
        if self.security:
            cluster[-1]["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": self.security}
        cluster += self.nodes
        if self.with_priority:
            cluster += [builders.priority_class(name, value) for name, value in PRIORITIES.items()]
        if self.storage:
            cluster += self._storage(self.storage)
        if self.with_limits:
            cluster.append(self._limit_range())
        if self.with_quota:
            cluster.append(self._quota())
        if dice.chance(0.15):
            agent = builders.daemon_set("agent", namespace="monitoring", requests={"cpu": dice.one("100m", "500m")})
            cluster += [resource("v1", "Namespace", "monitoring"), agent]
        return cluster

    def _storage(self, name: str) -> list[Json]:
        if name != "local":
            return [STORAGE_CLASSES[name]]
        dice = self.dice
        objects = [STORAGE_CLASSES[name] | dice.sometimes(0.3, volumeBindingMode="Immediate")]
        for index in range(max(1, self.most_claims + dice.one(-1, 0, 1, 3, 8))):
            node = self.nodes[index % len(self.nodes)]["metadata"]["name"]
            spec = {
                "storageClassName": name,
                "capacity": {"storage": "1Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": f"/disks/{index}"},
                "nodeAffinity": {"required": builders.node_terms(HOSTNAME, node)},
            }
            objects.append(resource("v1", "PersistentVolume", f"local-{index}", spec=spec))
        return objects

    def _limit_range(self) -> Json:
        dice = self.dice
        container: Json = {"type": "Container", "defaultRequest": {"cpu": "100m"}}
        container |= dice.sometimes(0.5, max={"cpu": dice.one("500m", "1", "2", "2")})
        claim = {"type": "PersistentVolumeClaim", "max": {"storage": dice.one("500Mi", "1Gi", "5Gi", "5Gi")}}
        limits = [container, claim] if self.storage else [container]
        return resource("v1", "LimitRange", "limits", dice.choice(self.namespaces), spec={"limits": limits})

    def _quota(self) -> Json:
        dice = self.dice
        namespace = dice.choice(self.namespaces)
        pods = max(1, self.most_pods[namespace] + dice.one(-1, 0, 1, 1, 2, 4, 8))
        cpu = f"{pods * (700 if self.tight else 250)}m"
        hard = dice.one({"pods": str(pods)}, {"count/pods": str(pods)}, {"requests.cpu": cpu}, {"cpu": cpu})
        if self.storage and dice.chance(0.7):
            claims = max(0, self.most_claims + dice.one(-1, 0, 1, 4))
            of_the_class = f"{self.storage}.storageclass.storage.k8s.io/requests.storage"
            key = dice.one("persistentvolumeclaims", "requests.storage", of_the_class)
            hard = {key: f"{claims}Gi" if key.endswith("storage") else str(claims)}
        return resource("v1", "ResourceQuota", "quota", namespace, spec={"hard": hard})

    def _add_workload(self, app: str) -> None:
        dice = self.dice
        kind = dice.weighted({"Deployment": 7, "StatefulSet": 6 if self.storage else 2, "DaemonSet": 0.8})
        namespace = dice.choice(self.namespaces)
        most = replicas = dice.one(1, 2, 2, 2, 3, 3, 4)
        fields: Json = {"replicas": replicas}
        if kind == "DaemonSet":
            most, fields = len(self.nodes), dice.sometimes(0.4, updateStrategy=builders.rolling(1, 0))
        elif kind == "StatefulSet":
            fields |= {"serviceName": app} | dice.sometimes(0.4, podManagementPolicy="Parallel")
        elif dice.chance(0.6):
            fields["strategy"] = {"type": "Recreate"} if dice.chance(0.12) else builders.rolling(*dice.choice(PACES))
        if kind in SCALABLE and dice.chance(0.4):
            fewest, most = max(1, replicas + dice.one(-2, -1, -1, 0, 0, 0, 0, 1)), replicas + dice.one(1, 1, 2, 3)
            target = {"apiVersion": "apps/v1", "kind": kind, "name": app}
            scaling = {"scaleTargetRef": target, "minReplicas": fewest, "maxReplicas": most}
            self.release.append(resource("autoscaling/v2", "HorizontalPodAutoscaler", app, namespace, spec=scaling))
            fields["replicas"] = dice.one(replicas, None)
        spec = self._pod_spec(app, kind)
        if self.storage and kind in SCALABLE and dice.chance(0.75):
            self._add_claims(app, kind, namespace, most, fields, spec)
        if kind in SCALABLE and dice.chance(0.5):
            self._add_budget(app, namespace, replicas)
        self.release.append(self._built(kind, app, namespace, fields, spec))
        self.most_pods[namespace] += most

    def _built(self, kind: str, name: str, namespace: str, fields: Json, spec: Json) -> Json:
        labels = SHARED if self.dice.chance(0.6) else None
        built = builders.workload(kind, name, fields, namespace=namespace, labels=labels, **spec)
        if self.security and self.dice.chance(0.9):
            context = RESTRICTED if self.dice.chance(0.93) else {"privileged": True}
            built["spec"]["template"]["spec"]["containers"][0]["securityContext"] = context
        return built

    def _add_claims(self, app: str, kind: str, namespace: str, most: int, fields: Json, spec: Json) -> None:
        assert self.storage
        dice, claim = self.dice, builders.claim_spec(self.storage)
        if kind == "StatefulSet" and dice.chance(0.85):
            names = ("data", "log")[: dice.one(1, 1, 1, 2)]
            fields["volumeClaimTemplates"] = [{"metadata": {"name": name}, "spec": claim} for name in names]
            self.most_claims += most * len(names)
        elif most > 2 or dice.chance(0.4):
            spec["volumes"] = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}]
            self.most_claims += most
        else:
            if self.storage != "local" and dice.chance(0.4):
                claim["accessModes"] = ["ReadWriteMany"]
            self.release.append(resource("v1", "PersistentVolumeClaim", app, namespace, spec=claim))
            spec["volumes"] = [builders.claim_volume(app)]
            self.most_claims += 1

    def _add_budget(self, app: str, namespace: str, replicas: int) -> None:
        dice = self.dice
        spec: Json = dice.one(
            {"maxUnavailable": dice.one(1, 1, 2)},
            {"maxUnavailable": dice.one("10%", "34%", "50%")},
            {"minAvailable": dice.one(1, replicas - 1, "34%", "50%", "67%")},
        )
        spec |= dice.sometimes(0.15, unhealthyPodEvictionPolicy="AlwaysAllow", selector={"matchLabels": SHARED})
        self.release.append(builders.disruption_budget(app, namespace=namespace, **spec))

    def _pod_spec(self, app: str, kind: str) -> Json:
        dice = self.dice
        if kind == "Deployment" and dice.chance(0.04):
            # No stand-in refuses a pod that does not fit its node, so this one asks for next to nothing.
            return {"nodeName": dice.choice(self.nodes)["metadata"]["name"], "requests": {"cpu": "1m"}}
        spec: Json = dice.sometimes(0.04, host_port=8080) | dice.sometimes(0.2, tolerations=dice.some(TOLERATIONS))
        if self.tight:
            spec["requests"] = {"cpu": dice.one("250m", "500m", "500m", "700m", "1")}
        elif dice.chance(0.95 if self.with_quota else 0.7):
            spec["requests"] = {"cpu": dice.one("100m", "250m"), "memory": "256Mi"}
        if self.with_priority:
            spec |= dice.sometimes(0.8, priorityClassName="low" if app == APPS[0] else dice.one("high", "high", "low"))
        if affinity := self._affinity(app, kind):
            spec["affinity"] = affinity
        if kind in SCALABLE and dice.chance(0.65):
            keys = dice.one([ZONE], [ZONE], [ZONE], [HOSTNAME], [ZONE, HOSTNAME])
            spec["topologySpreadConstraints"] = [self._spread(app, kind, key) for key in keys]
        return spec

    def _affinity(self, app: str, kind: str) -> Json:
        dice = self.dice
        affinity: Json = {}
        if dice.chance(0.06):
            affinity |= builders.on_nodes(ZONE, "zone-a", operator=dice.one("In", "NotIn", "NotIn"))
        if dice.chance(0.15):
            other = dice.one(app, app, dice.choice(self.apps)) if kind in LONG_RUNNING else dice.choice(self.apps)
            affinity |= builders.apart_from(other, dice.one(HOSTNAME, HOSTNAME, HOSTNAME, ZONE))
            term = affinity["podAntiAffinity"][REQUIRED][0]
            term |= dice.sometimes(0.3, namespaceSelector={})
            if kind == "Deployment" and other == app:
                term |= dice.sometimes(0.4, matchLabelKeys=["pod-template-hash"])
        elif kind in LONG_RUNNING and dice.chance(0.07):
            affinity |= builders.beside(dice.choice(self.apps), dice.one(HOSTNAME, ZONE))
            affinity["podAffinity"][REQUIRED][0]["namespaces"] = self.namespaces
        return affinity

    def _spread(self, app: str, kind: str, key: str) -> Json:
        dice = self.dice
        fields: Json = dice.sometimes(0.6, nodeTaintsPolicy="Honor")
        fields |= dice.sometimes(0.08, labelSelector={"matchLabels": SHARED})
        if kind == "Deployment":
            fields |= dice.sometimes(0.7, matchLabelKeys=["pod-template-hash"])
        return builders.spread(app, key, dice.one(1, 1, 1, 1, 2), hard=dice.chance(0.88), **fields)

    def _job(self, name: str) -> Json:
        namespace, pods = self.dice.choice(self.namespaces), self.dice.one(1, 1, 2)
        self.most_pods[namespace] += self.dice.one(0, pods)
        # An evicted pod counts as a failure.
        fields = {"parallelism": pods, "completions": pods, "backoffLimit": 100}
        return self._built("Job", name, namespace, fields, self._pod_spec(name, "Job") | {"restartPolicy": "Never"})

    def _add_batch(self) -> None:
        job = self._job("report")
        if self.dice.chance(0.6):
            spec = {"schedule": "0 3 * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job["spec"]}}
            job |= {"kind": "CronJob", "spec": spec}
        self.release.append(job)

    def _add_hook(self, name: str) -> None:
        dice, job = self.dice, self._job(name)
        notes = {HOOK: ",".join(dice.some(HOOK_PHASES, 1, 3))}
        if dice.chance(0.5):
            notes[f"{HOOK}-weight"] = str(dice.randint(-2, 2))
        if dice.chance(0.7):
            notes[f"{HOOK}-delete-policy"] = dice.choice(DELETE_POLICIES)
        job["metadata"]["annotations"] = notes
        self.release.append(job)

    def _updated(self, release: list[Json]) -> list[Json]:
        """One workload gets a new image, and often other requests, rules or replicas."""
        dice, updated = self.dice, copy.deepcopy(release)
        workload = dice.choice([obj for obj in updated if obj["kind"] in LONG_RUNNING])
        template, name = workload["spec"]["template"], workload["metadata"]["name"]
        container = template["spec"]["containers"][0]
        container["image"] = "registry.example/app:2"
        match dice.one("image", "requests", "rules", "replicas"):
            case "requests" if "nodeName" not in template["spec"]:
                container["resources"] = {"requests": {"cpu": dice.one("250m", "700m", "1", "1500m")}}
            case "rules":
                kept = {key: value for key, value in template["spec"].items() if key == "volumes"}
                template["spec"] = builders.pod_spec(**self._pod_spec(name, workload["kind"]), **kept)
                security = {key: value for key, value in container.items() if key in ("image", "securityContext")}
                template["spec"]["containers"][0] |= security
            case "replicas" if "replicas" in workload["spec"]:
                workload["spec"]["replicas"] = max(1, workload["spec"]["replicas"] + dice.one(-1, 1))
        return _unshared(updated)
