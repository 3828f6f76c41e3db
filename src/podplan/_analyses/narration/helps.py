"""General advice for each reason that keeps a pod off a node. Unlike a fix, it is not verified."""

from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._engine.status import Churning, Crashing, Obstacle, Stranded, Unattached, Uncreated, Unmounted, Unplaced
from podplan._kube.cluster.masks import members
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.scheduling import reasons as why

FOR_A_LOST_DISK = (
    "A disk in one zone is lost with that zone. Use storage that spans zones, or waive the rule if the "
    "application bears the loss of those replicas."
)
FOR_A_SCALE_DOWN = (
    "Scaling down ignores zones and spread rules. Restart the workload afterwards, or run the descheduler."
)
FOR_A_SERVICE = "Give each of these workloads a strict spread whose selector takes in the pods of them all."
FOR_CLOSED_DOMAINS = "Set nodeTaintsPolicy: Honor on the spread, to leave out cordoned, lost or tainted nodes."
FOR_EARLY_BINDING = "Let the claims bind only once their pod is placed. A volume that exists has to be made again."
FOR_RETAINED_VOLUMES = "Free the volumes that are Released, or use a StorageClass that makes and deletes them."
FOR_FULL_NODES = "Where the nodes are full as well, add some or request less."
FOR_FEW_ZONES = "Let the pods use nodes in more zones."
FOR_A_DEAD_NODE = "Bring the node back, delete it, or force-delete its pods."

_MOST_PIECES = 2
_BY_REASON: dict[type, str] = {
    why.NoCompanion: "Deploy the pods that the affinity asks for, leave room beside them, or make it a preference.",
    why.PortTaken: "Drop the host port, or have a node without it for each pod.",
    why.LabelMismatch: "Add nodes with the labels that the pod selects, or select other nodes.",
    why.MissingLabel: "Label the nodes, or correct the topologyKey.",
    why.VolumeOutOfReach: "Keep a node for the pod within reach of its disk, or use storage that all nodes can reach.",
    why.VolumeInUse: "Give each pod a volume of its own, or let the pod that holds it go first.",
    why.Gated: "Remove the scheduling gate, unless a controller that is not in the input does so.",
    why.NoVolume: "Provide a volume for the claim, or a StorageClass that can make one on these nodes.",
    why.UnusableClaim: "Create the claim, with a StorageClass or a volume to which it can bind.",
    why.AttachLimit: "Add nodes, or use nodes that can attach more volumes.",
}


def for_reason(reason: why.Reason) -> str:
    """It is empty where the advice depends on more than the kind of reason."""
    return _BY_REASON.get(type(reason.facts), "")


def for_obstacle(obstacle: Obstacle) -> str:
    """For a pod that does not wait for the scheduler."""
    match obstacle:
        case Unplaced():
            return "Name a node that takes the pod, or use a nodeSelector in place of nodeName."
        case Uncreated(denial=denial) if denial.quota and denial.claim:
            return "Raise the quota, or use fewer or smaller claims."
        case Uncreated(denial=denial) if denial.quota and "exceeded quota" in denial.message:
            return "Raise the quota, or ask for less. A rollout's extra pods count against it too."
        case Uncreated(denial=denial) if denial.quota:
            return "Set the requests and limits that the quota demands, or give them defaults in a LimitRange."
        case Uncreated():
            return "Change the field that is refused, or the policy that refuses it."
        case Unattached():
            return "Keep the disk's pods on one node with pod affinity, or use ReadWriteMany storage."
        case Unmounted():
            return "Leave the choice of the node to the scheduler, with a nodeSelector in place of nodeName."
        case Stranded(phase="terminating"):
            return FOR_A_DEAD_NODE
        case Stranded():
            return "Tolerate only the taints that the pod needs, and not node.kubernetes.io/unreachable for ever."
        case Crashing():
            return (
                "Mend the crash. A budget with unhealthyPodEvictionPolicy: AlwaysAllow lets a drain evict such a pod."
            )
        case Churning():
            return "Keep the pod off the nodes from which it is evicted, or out of the reach of what evicts it."


def for_repulsion(variant: PodVariant, others: list[PodVariant]) -> str:
    if any(other.workload is not variant.workload for other in others):
        return "Add nodes or zones without those pods, narrow the anti-affinity, or make it a preference."
    between_replicas = "Have a node or zone for each replica and one to spare, or turn the anti-affinity into a spread."
    return for_old_pods(variant, others) or between_replicas


def for_old_pods(variant: PodVariant, holders: list[PodVariant]) -> str:
    """It is empty unless a pod of the workload's earlier revision is in the way."""
    old = (one.workload is variant.workload and one.revision is not variant.revision for one in holders)
    return "Let an old pod go before a new one comes." if variant.workload.kind.rolls and any(old) else ""


def for_crowding(variant: PodVariant, keys: tuple[str, ...]) -> str:
    """`keys` are the labels of the zones. With none, the pods crowd on a node."""
    if variant.shared_disks or variant.cls.spec.affinity.pod_affinity.required:
        tie = "A ReadWriteOnce disk" if variant.shared_disks else "Required pod affinity"
        return f"{tie} ties the pods to other pods, and has to go before a spread can part them."
    rule = next((one for one in variant.cls.spread if not keys or one.topology_key in keys), None)
    if rule is None:
        return f"Add a spread over {keys[0] if keys else HOSTNAME} with DoNotSchedule."
    if not rule.counts(variant.cls):
        return "Let the spread select the workload's own pods."
    if not rule.hard or rule.max_skew > 1:
        return "Make the spread strict: DoNotSchedule, with maxSkew: 1."
    return for_a_strict_spread(variant)


def for_a_strict_spread(variant: PodVariant) -> str:
    """For pods that are uneven in spite of it."""
    label, written = variant.revision.owner.hash_label, variant.cls.spec.topology_spread_constraints
    if variant.workload.kind.has_replica_sets and any(
        one.is_hard and label not in one.match_label_keys for one in written
    ):
        return f"Add matchLabelKeys: [{label}] to the spread, so that old pods do not count."
    return "A spread moves no pod once it is placed. Restart the workload, or run the descheduler."


def joined(advice: list[str], closed: set[str]) -> str:
    """The first few pieces of advice. With none, all nodes are closed, and `closed` has the words for how."""
    if some := list(dict.fromkeys(filter(None, advice))):
        return " ".join(some[:_MOST_PIECES])
    return "Tolerate the taint, or add nodes without it." if "tainted" in closed else "Add nodes for the pod to go to."


def has_lost_its_disk(state: State, reasons: list[why.Reason]) -> bool:
    """Whether all the nodes that reach one of the pod's disks have gone down."""
    reaches = (list(members(one.facts.reach)) for one in reasons if isinstance(one.facts, why.VolumeOutOfReach))
    return any(all(map(state.is_down, nodes)) and any(node in state.nodes for node in nodes) for nodes in reaches)
