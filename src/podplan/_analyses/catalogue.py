"""The name, level and meaning of every rule and verdict."""

from typing import Literal, NamedTuple

from podplan._results import Level, Verdict


class Rule(NamedTuple):
    name: str
    command: Literal["check", "audit"]
    level: Level
    summary: str
    explanation: str
    remedy: str


VERDICTS: dict[Verdict, str] = {
    "always": "in every run",
    "possible": "in some run on this cluster",
    "unguarded": "in no run on this cluster as it is, but only scores prevent it, so other load can bring it about",
    "never": "proved: the hard rules exclude it",
    "unknown": "the budget ran out first",
}

_RULES = (
    Rule(
        "unschedulable",
        "check",
        "error",
        "After deploying, a replica stays Pending or is never created",
        "No node passes the pod's hard rules, or a quota or another admission rule refuses the pod. A spread "
        "constraint counts tainted and cordoned nodes by default, so a zone that the pod cannot use holds the "
        "minimum at zero and blocks the others.",
        "Loosen the rule that the finding points at, set nodeTaintsPolicy: Honor, or add nodes that fit.",
    ),
    Rule(
        "rollout-deadlock",
        "check",
        "error",
        "A rolling update never finishes",
        "The new pod waits for something that an old pod holds (a place in the spread, a node, a host port, a "
        "ReadWriteOnce volume, quota), and the old pod goes only once the new one is ready. The default "
        "maxUnavailable of 25% rounds down to zero at one to three replicas.",
        "Count each revision apart with matchLabelKeys: [pod-template-hash], or allow maxUnavailable: 1.",
    ),
    Rule(
        "rollout-skew",
        "check",
        "warning",
        "A rolling update finishes with a DoNotSchedule constraint's skew above its maxSkew",
        "New pods are placed while old pods still count, and nothing moves a pod once it is bound. When the old "
        "pods have gone, the new ones can be left uneven.",
        "Add matchLabelKeys: [pod-template-hash] to the constraint.",
    ),
    Rule(
        "scale-up-blocked",
        "check",
        "warning",
        "Replicas stay Pending on the way to the HPA's maximum",
        "The workload fits at its present size, but its hard rules, its quota or the nodes' capacity stop it "
        "short of the size that its HorizontalPodAutoscaler may ask for.",
        "Turn required anti-affinity into spread, raise the quota, or let the node pool grow.",
    ),
    Rule(
        "scale-down-skew",
        "check",
        "warning",
        "Scaling down leaves a DoNotSchedule constraint's skew above its maxSkew",
        "A ReplicaSet ranks the pods to delete by node, readiness and age, and knows nothing of zones. Spread "
        "constraints apply only when a pod is placed.",
        "Restart the workload after scaling in, or run the descheduler. No field of the workload prevents it.",
    ),
    Rule(
        "zone-outage",
        "check",
        "warning",
        "One zone holds more than its even share of the replicas",
        "After deploying or after a rollout, one zone holds more than replicas / zones, rounded up, so losing it "
        "costs more than it has to. Soft rules are scores, and free capacity can outweigh them. A single "
        "replica is not reported.",
        "Spread over topology.kubernetes.io/zone with DoNotSchedule and matchLabelKeys: [pod-template-hash].",
    ),
    Rule(
        "node-outage",
        "check",
        "warning",
        "One node holds all the replicas",
        "After deploying or after a rollout, all of two or more replicas share a node, so the workload is down "
        "when that node is.",
        "Spread over zones or over kubernetes.io/hostname.",
    ),
    Rule(
        "zone-recovery",
        "check",
        "warning",
        "After a zone is lost, replacements stay Pending",
        "A lost zone's nodes stay in the cluster, tainted, and strict spread still counts the zone with zero pods. "
        "Zonal disks and a lack of room in the other zones also strand replacements.",
        "Set nodeTaintsPolicy: Honor, and keep room for a zone's pods in the other zones.",
    ),
    Rule(
        "drain-blocked",
        "check",
        "error",
        "Draining some node never finishes",
        "A PodDisruptionBudget allows no eviction, either as written or because the replacement of an evicted pod "
        "cannot be placed, so the budget never recovers.",
        "Let the budget allow one eviction, and leave the replacement somewhere to go.",
    ),
    Rule(
        "no-spread",
        "audit",
        "warning",
        "Replicas have no rule that keeps them apart",
        "A workload that runs two or more replicas, or bare pods that are replicas of each other, have no spread "
        "constraint and no anti-affinity to their own kind. The scheduler's default spread is only a score.",
        "Add topologySpreadConstraints: strict over zones, soft over hosts.",
    ),
    Rule(
        "missing-topology-label",
        "audit",
        "warning",
        "A node lacks its zone or region label, or no node has a topologyKey",
        "A hard spread constraint rules out every node that lacks its topologyKey. A soft constraint or an "
        "anti-affinity term on a key that no node has does nothing, and says nothing.",
        "Label the node, or correct the key.",
    ),
    Rule(
        "selector-misses-own-pods",
        "audit",
        "warning",
        "A selector does not select the pods that it is meant to spread",
        "A spread constraint counts only the pods that its labelSelector selects. If that leaves out the "
        "workload's own pods, they can all land in one place while the constraint holds.",
        "Select the labels of the pod template.",
    ),
    Rule(
        "selector-too-wide",
        "audit",
        "warning",
        "A selector also selects another workload's pods",
        "The constraint balances the sum of the workloads, so each of them alone can sit in one zone. With "
        "required anti-affinity, the other workload's pods use up the nodes.",
        "Add a label that only this workload's pods have to the selector.",
    ),
    Rule(
        "unknown-field",
        "audit",
        "warning",
        "A placement field is misspelt or in the wrong place",
        "kubectl refuses an unknown field by default, but a client that does not ask for strict validation has "
        "the API server drop it. The pods then run without the rule.",
        "Rename or move the field as the finding says.",
    ),
    Rule(
        "current-skew",
        "audit",
        "warning",
        "Running pods are more uneven than a constraint's maxSkew",
        "Spread constraints apply only when a pod is placed. Rollouts, scaling in, outages and new nodes leave "
        "pods uneven, and nothing moves them back.",
        "Restart the workload with matchLabelKeys: [pod-template-hash] on the constraint, or run the descheduler.",
    ),
    Rule(
        "one-zone",
        "audit",
        "warning",
        "All running replicas are in one zone",
        "Two or more replicas run in a cluster with several zones, and one zone holds them all, so the workload "
        "is down when that zone is. A Service whose pods come from several workloads is judged as a whole too.",
        "Spread over topology.kubernetes.io/zone, then restart the workload.",
    ),
)

RULES: dict[str, Rule] = {rule.name: rule for rule in _RULES}
CHECK_RULES: tuple[str, ...] = tuple(rule.name for rule in _RULES if rule.command == "check")
AUDIT_RULES: tuple[str, ...] = tuple(rule.name for rule in _RULES if rule.command == "audit")
