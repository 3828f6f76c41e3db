"""A random cluster, and random pods to schedule on it."""

import json

from conformance import builders
from conformance.builders import resource
from conformance.decisions import random_rules, vocabulary
from conformance.decisions.case import Case
from conformance.decisions.random_config import scheduler_config
from conformance.decisions.random_containers import containers, resize_status
from conformance.decisions.random_storage import inline_volume, storage
from conformance.decisions.vocabulary import NODE_LABELS, POD_LABELS, POLITE_PRIORITIES, PRIORITIES, random_labels
from conformance.dice import Dice, seed_name
from conformance.plane.client import Json
from conformance.plane.kubelets import timestamp

PROBES_PER_CASE = 12
FEATURE_CHANCES = {
    "admission": 0.3,
    "config": 0.25,
    "extended": 0.25,
    "images": 0.25,
    "init": 0.35,
    "inline-volumes": 0.12,
    "node-affinity": 0.45,
    "owners": 0.35,
    "pod-affinity": 0.5,
    "pod-level": 0.25,
    "ports": 0.25,
    "priority": 0.35,
    "resized": 0.12,
    "spread": 0.55,
    "taints": 0.45,
    "volumes": 0.3,
}
LARGE_CLUSTER_CHANCE = 0.03
FIRST_START_TIME = 1_735_689_600
MINUTES = 60


def random_case(seed: int) -> Case:
    return _Generator(seed).case()


class _Generator:
    """Each case uses only some of the features: with all of them at once, hardly a pod would fit."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.dice = dice = Dice(seed)
        self.features = frozenset(name for name, probability in FEATURE_CHANCES.items() if dice.chance(probability))
        self.tight = dice.chance(0.8 if "priority" in self.features else 0.12)
        self.node_names = [f"node-{i}" for i in dice.times(2 if self.tight else 3, 5 if self.tight else 9)]
        # Preemption looks at a random part of a large cluster, so its answer could not be compared.
        self.large = "priority" not in self.features and dice.chance(LARGE_CLUSTER_CHANCE)
        if self.large:
            self.node_names = [f"node-{i}" for i in dice.times(101, 150)]
        self.namespaces = ["default", "other"]
        if "admission" in self.features:
            # The API server remembers a namespace's LimitRanges for a while, so each case has its own.
            self.namespaces.append(f"limited-{seed}")
        self.storage = storage(dice, self.node_names) if "volumes" in self.features else []
        self.config = scheduler_config(dice, self.node_names) if "config" in self.features else None
        if self.large and self.config:
            self.config |= dice.sometimes(0.7, percentageOfNodesToScore=dice.one(10, 90, 100))
        self.owners = self._owners() if "owners" in self.features else []

    def case(self) -> Case:
        dice = self.dice
        objects = [self._namespace(name) for name in self.namespaces]
        if "priority" in self.features:
            objects += self._priority_policy()
        if "admission" in self.features:
            objects += self._admission_policy()
        objects += [*map(self._node, self.node_names), *self.storage, *self.owners]
        per_node = dice.uniform(2, 4) if self.tight and "priority" in self.features else dice.uniform(0, 3)
        count = min(MINUTES, round(per_node * len(self.node_names)))
        objects += [self._bound_pod(f"pod-{i}", minute) for i, minute in enumerate(dice.sample(range(MINUTES), count))]
        if "priority" in self.features and dice.chance(0.4):
            objects += [self._nominated_pod(f"nominee-{i}") for i in dice.times(1, 3)]
        probes = [self._probe(f"probe-{i}") for i in range(PROBES_PER_CASE)]
        # The round trip leaves no part shared between two objects.
        objects, probes = json.loads(json.dumps([objects, probes]))
        return Case(name=seed_name(self.seed), objects=objects, probes=probes, config=self.config)

    def _uses(self, feature: str, probability: float) -> bool:
        return feature in self.features and self.dice.chance(probability)

    def _namespace(self, name: str) -> Json:
        namespace = resource("v1", "Namespace", name)
        namespace["metadata"]["labels"] = random_labels(self.dice, vocabulary.NAMESPACE_LABELS, 0.7)
        return namespace

    def _node(self, name: str) -> Json:
        dice = self.dice
        node = builders.node(
            name,
            labels=random_labels(dice, NODE_LABELS),
            cpu=dice.one("2", "2", "2900m", "4") if self.tight else dice.one("3920m", "8", "16", "64"),
            memory=dice.one("4Gi", "5G", "8Gi") if self.tight else dice.one("15842132Ki", "32G", "64Gi"),
            pods=dice.one(3, 5, 110, 110, 110) if self.tight else 110,
        )
        if "extended" in self.features:
            extended = {vocabulary.GPU: dice.one("0", "2", "4", "8"), vocabulary.HUGE_PAGES: "1Gi"}
            for room in dice.sometimes(0.8, **extended), {"ephemeral-storage": dice.one("20Gi", "47266578354")}:
                node["status"]["capacity"] |= room
                node["status"]["allocatable"] |= room
        if self._uses("taints", 0.5):
            taints = {(taint["key"], taint["effect"]): taint for taint in dice.some(vocabulary.TAINTS)}
            node["spec"]["taints"] = list(taints.values())
        if self._uses("taints", 0.12):
            node["spec"]["unschedulable"] = True
        if "images" in self.features:
            node["status"]["images"] = [
                {"names": [image], "sizeBytes": megabytes * 1_000_000}
                for image, megabytes in dice.some(list(vocabulary.IMAGE_MEGABYTES.items()), 0, 3)
            ]
        return node

    def _priority_policy(self) -> list[Json]:
        dice = self.dice
        objects = [builders.priority_class(name, value) for name, value in PRIORITIES.items()]
        if dice.chance(0.25):
            dice.choice(objects)["globalDefault"] = True
        objects += [builders.priority_class(*each, preemptionPolicy="Never") for each in POLITE_PRIORITIES.items()]
        for app in dice.some(POD_LABELS["app"], 0, 3):
            allowed = dice.one(0, 0, 1, 2)
            budget = builders.disruption_budget(app, maxUnavailable=allowed)
            budget["spec"] |= dice.sometimes(0.25, selector=vocabulary.random_selector(dice, POD_LABELS))
            objects.append(budget | {"status": {"observedGeneration": 1, "disruptionsAllowed": allowed}})
        return objects

    def _admission_policy(self) -> list[Json]:
        dice = self.dice
        bounds = {
            "min": dice.sometimes(0.5, cpu="10m", memory="1Mi"),
            "defaultRequest": dice.sometimes(0.7, cpu="300m", memory="700Mi"),
            "default": dice.sometimes(0.7, cpu="1500m", memory="2Gi"),
            "max": dice.sometimes(0.7, cpu="2", memory="3Gi"),
        }
        limits = [{"type": "Container", **dice.sometimes(0.55, **bounds)}]
        if dice.chance(0.1):
            limits.append({"type": "Pod", "max": {"cpu": "3"}})
        scheduling = dice.sometimes(0.5, nodeSelector={"disk": "ssd"}, tolerations=[random_rules.toleration(dice)])
        overhead = {"podFixed": {"cpu": dice.one("250m", "1"), **dice.sometimes(0.7, memory="120Mi")}}
        runtime: Json = dice.sometimes(0.8, overhead=overhead, scheduling=scheduling)
        return [
            resource("v1", "LimitRange", "limits", self.namespaces[-1], spec={"limits": limits}),
            resource("node.k8s.io/v1", "RuntimeClass", f"sandbox-{self.seed}", handler="sandbox", **runtime),
        ]

    def _owners(self) -> list[Json]:
        """What gives a pod the default spread constraints."""
        dice = self.dice
        services = [
            {"clusterIP": "None", "ports": [{"port": 80}], "selector": random_labels(dice, POD_LABELS, 0.4)}
            for _ in dice.times(0, 3)
        ]
        legacy = builders.workload("ReplicationController", "cache", {"selector": {"app": "cache"}})
        return [
            *(resource("v1", "Service", f"service-{i}", "default", spec=spec) for i, spec in enumerate(services)),
            builders.workload("ReplicaSet", "web", {}),
            builders.stateful_set("db"),
            legacy | {"apiVersion": "v1"},
        ]

    def _pod(self, name: str, rule_chance: float) -> Json:
        dice = self.dice
        labels = random_labels(dice, POD_LABELS)
        namespace = dice.choices(self.namespaces, (5, 1, 3)[: len(self.namespaces)])[0]
        pod = builders.pod(name, labels, namespace=namespace, **containers(dice, self.features))
        spec = pod["spec"]
        for side in ("podAffinity", "podAntiAffinity"):
            if self._uses("pod-affinity", rule_chance):
                spec.setdefault("affinity", {})[side] = random_rules.pod_affinity(dice, self.namespaces, required=0.4)
        if self._uses("admission", 0.3):
            spec["runtimeClassName"] = f"sandbox-{self.seed}"
        claims = [each["metadata"]["name"] for each in self.storage if each["kind"] == "PersistentVolumeClaim"]
        if (namespace == "default" or dice.chance(0.1)) and self._uses("volumes", 1.6 * rule_chance):
            spec["volumes"] = [builders.claim_volume(claim) for claim in dice.sample(claims, dice.one(1, 1, 1, 2, 3))]
        if self._uses("inline-volumes", 0.6):
            spec.setdefault("volumes", []).append(inline_volume(dice))
        return pod

    def _bound_pod(self, name: str, minute: int) -> Json:
        dice = self.dice
        pod = self._pod(name, rule_chance=0.2)
        pod["spec"]["nodeName"] = dice.choice(self.node_names) if dice.chance(0.98) else "no-such-node"
        if "priority" in self.features:
            pod["spec"] |= dice.sometimes(0.75, priorityClassName=dice.one("scavenger", "low", "low", "medium", "high"))
            # No two pods start together, which leaves preemption no tie to break by chance.
            pod["status"] = {"phase": "Running", "startTime": timestamp(FIRST_START_TIME + 60 * minute)}
        if self._uses("resized", 0.5):
            pod["status"] = pod.get("status", {"phase": "Running"}) | resize_status(dice, pod["spec"])
        if dice.chance(0.04):
            pod["status"] = {"phase": dice.one("Succeeded", "Failed")}
        elif dice.chance(0.08):
            pod["metadata"]["deletionTimestamp"] = timestamp(FIRST_START_TIME + 7200)
            if self._uses("priority", 0.6):
                preempted = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
                pod["status"]["conditions"] = [preempted]
        return pod

    def _nominated_pod(self, name: str) -> Json:
        """It fits nowhere and may not preempt, so the scheduler leaves its nomination alone."""
        pod = self._pod(name, rule_chance=0.3)
        pod["spec"]["priorityClassName"] = self.dice.choice(list(POLITE_PRIORITIES))
        # Two reasons, since a scheduler configuration may disable either plugin.
        pod["spec"]["nodeSelector"] = {"no-such": "label"}
        pod["spec"]["topologySpreadConstraints"] = [builders.spread("nominee", "no-such-key")]
        return pod | {"status": {"nominatedNodeName": self.dice.choice(self.node_names)}}

    def _probe(self, name: str) -> Json:
        dice = self.dice
        pod = self._pod(name, rule_chance=0.4)
        spec, labels = pod["spec"], pod["metadata"]["labels"]
        if self._uses("node-affinity", 0.6):
            spec.setdefault("affinity", {})["nodeAffinity"] = random_rules.node_affinity(dice, self.node_names)
        if self._uses("node-affinity", 0.25):
            spec["nodeSelector"] = random_labels(dice, NODE_LABELS, 0.2)
        if self._uses("taints", 0.6):
            spec["tolerations"] = [random_rules.toleration(dice) for _ in dice.times(1, 3)]
        if self._uses("spread", 0.7):
            spec["topologySpreadConstraints"] = random_rules.spread_constraints(dice, labels)
        if self._uses("priority", 0.85):
            classes = ("low", "medium", "high", "system-node-critical", "polite-high", "no-such-class")
            spec["priorityClassName"] = dice.choices(classes, (8, 12, 16, 2, 2, 0.5))[0]
        if self._uses("priority", 0.08):
            pod["status"] = {"nominatedNodeName": dice.choice(self.node_names)}
        elif dice.chance(0.005):
            spec["schedulingGates"] = [{"name": "example.com/wait"}]
        if self.config:
            spec["schedulerName"] = dice.choice(self.config["profiles"])["schedulerName"]
        owner = next((each for each in self.owners if each["metadata"]["name"] == labels.get("app")), None)
        if owner and dice.chance(0.7):
            reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": labels["app"]}
            pod["metadata"]["ownerReferences"] = [reference | {"uid": "owner", "controller": dice.chance(0.9)}]
        return pod
