"""What each clause of the scheduler, and of the programs around it, means."""

from typing import NamedTuple

from podplan._analyses.explain.incident import lookups as look
from podplan._analyses.explain.incident.lookups import Lookup
from podplan._kube.controllers.disruption import VIOLATION
from podplan._kube.scheduling import messages as says


class Term(NamedTuple):
    cause: str
    """The name in JSON. The wordings of different versions share it."""
    wordings: tuple[str, ...]
    meaning: str
    """It may use the fields that all the wordings have."""
    lookups: tuple[Lookup, ...] = ()


_NO_TOLERATION = "Dedicated and control-plane nodes are tainted on purpose, and a failing or starting node for a while."

SCHEDULER = (
    Term("no-nodes", (says.NO_NODES,), "The cluster has no node at all.", (look.NODES,)),
    Term(
        "gated",
        (says.GATED, "waiting for scheduling gates: {error}"),
        "The scheduler does not try the pod until the controller that set its schedulingGates removes them.",
        (look.POD,),
    ),
    Term(
        "cordoned",
        (says.CORDONED,),
        "These nodes are cordoned, as during a drain or an upgrade. They still count for a spread constraint.",
        (look.NODES,),
    ),
    Term(
        "taint",
        (says.TAINTED,),
        f"These nodes have a taint that the pod does not tolerate. {_NO_TOLERATION}",
        (look.TAINTS,),
    ),
    Term(
        "taint",
        (says.TAINTED_WITH, "node(s) had taint {{{key}: {value}}}, that the pod didn't tolerate"),
        f"The pod does not tolerate these nodes' taint {{key}}. {_NO_TOLERATION}",
        (look.TAINTS,),
    ),
    Term(
        "node-affinity",
        (says.NODE_AFFINITY,),
        "These nodes lack a label that the pod's nodeSelector or required node affinity asks for.",
        (look.LABELS, look.POD),
    ),
    Term(
        "enforced-affinity",
        (says.ENFORCED_AFFINITY,),
        "The scheduler's own profile (addedAffinity) keeps its pods off these nodes.",
        (look.LABELS,),
    ),
    Term(
        "node-name",
        ("node(s) didn't match the requested node name",),
        "The pod's nodeName names another node.",
        (look.POD,),
    ),
    Term(
        "narrowed",
        (says.NARROWED, says.NARROWED_AT_FIRST),
        "These nodes were not tried, as the pod is tied to a node by name: it is a DaemonSet's, or has a local volume. "
        "The other clauses are about that node.",
        (look.POD,),
    ),
    Term(
        "narrowed",
        (says.NARROWED_TO_NONE, says.NARROWED_APART, says.TERMS_CONFLICT),
        "The pod's node affinity or its local volumes tie it to nodes by name, and no name satisfies them all.",
        (look.POD, look.VOLUMES),
    ),
    Term(
        "narrowed",
        (says.NO_SUCH_NODE,),
        "The pod's node affinity or a local volume ties it to the node {node}, which does not exist.",
        (look.NODES, look.VOLUMES),
    ),
    Term(
        "unreadable-preference",
        (says.SCORE_ERROR,),
        "A preferred node affinity term has a value that the scheduler cannot parse, so it gives up on the pod.",
        (look.POD,),
    ),
    Term(
        "node-features",
        (says.FEATURES,),
        "The pod uses a feature that these nodes' kubelets do not declare, as when they are older than the API server.",
        (look.FEATURES, look.POD),
    ),
    Term(
        "host-port",
        (says.PORTS,),
        "Another pod on these nodes holds a hostPort that this one needs. With hostNetwork, every port is one.",
        (look.PORTS,),
    ),
    Term(
        "pod-limit",
        (says.TOO_MANY_PODS,),
        "These nodes already run as many pods as their kubelets allow, however small the pods are.",
        (look.ROOM,),
    ),
    Term(
        "resource",
        (says.INSUFFICIENT,),
        "The pod requests more {resource} than these nodes have left. What counts is the requests of the pods "
        "there, and not what they use.",
        (look.ROOM,),
    ),
    Term(
        "spread",
        (says.SPREAD,),
        "One more pod here would exceed the maxSkew of a DoNotSchedule constraint. The emptiest zone or node sets the "
        "limit, by default even if it is full, tainted or cordoned; with fewer than minDomains, it counts as empty.",
        (look.NODES, look.NEIGHBOURS),
    ),
    Term(
        "spread-label",
        (says.SPREAD_LABEL,),
        "These nodes lack the label that a DoNotSchedule constraint has as its topologyKey. It may be misspelt.",
        (look.LABELS,),
    ),
    Term(
        "pod-affinity",
        (says.POD_AFFINITY,),
        "The pod must run beside certain pods, and none is in these nodes' topology domain, or they lack its label.",
        (look.NEIGHBOURS, look.POD),
    ),
    Term(
        "anti-affinity",
        (says.ANTI_AFFINITY,),
        "The pod's required anti-affinity avoids a pod that is already on these nodes, or in their zone. In a "
        "rollout, that is often the old pod that this one is to replace.",
        (look.NEIGHBOURS, look.POD),
    ),
    Term(
        "others-anti-affinity",
        (says.EXISTING_ANTI_AFFINITY,),
        "Another pod's required anti-affinity selects this pod's labels, and keeps it off these nodes.",
        (look.ANTI_AFFINITY,),
    ),
    Term(
        "claim-unbound",
        (says.UNBOUND_IMMEDIATE,),
        "A claim must get its volume before the pod is placed, and has none. Its StorageClass is missing, or its "
        "provisioner is slow or failing. No node was tried.",
        (look.CLAIMS, look.CLASSES),
    ),
    Term(
        "claim-missing",
        (says.NO_SUCH_CLAIM,),
        "The pod's namespace has no claim {claim}. No node was tried.",
        (look.CLAIMS,),
    ),
    Term(
        "claim-missing",
        (says.CLAIM_NOT_MADE_YET,),
        "The claim {claim} of an ephemeral volume is not made yet. If this lasts, a quota may be refusing it.",
        (look.CLAIMS, look.QUOTAS),
    ),
    Term(
        "claim-unusable",
        (says.CLAIM_DELETED,),
        "The claim {claim} is being deleted, so no new pod may use it. It stays while any pod has it.",
        (look.CLAIMS,),
    ),
    Term(
        "claim-unusable",
        (says.CLAIM_OF_ANOTHER,),
        "The claim {claim} has the name that the pod's ephemeral volume needs, and belongs to something else.",
        (look.CLAIMS,),
    ),
    Term(
        "volume-missing",
        (says.CLAIM_LOST, says.NO_SUCH_VOLUME, says.VOLUME_GONE),
        "A claim is bound to a PersistentVolume that no longer exists.",
        (look.CLAIMS, look.VOLUMES),
    ),
    Term(
        "volume-reach",
        (says.VOLUME_AFFINITY, says.VOLUME_AFFINITY_AT_FIRST, says.VOLUME_ZONE),
        "The pod's disk is in another zone, or on another node. The other clauses say why the nodes that reach it "
        "do not take the pod, if there are any.",
        (look.VOLUMES, look.NODES),
    ),
    Term(
        "no-volume",
        (says.NO_VOLUME_TO_BIND,),
        "No free volume within these nodes' reach suits a claim, and its StorageClass cannot make one there.",
        (look.CLAIMS, look.CLASSES, look.VOLUMES),
    ),
    Term(
        "storage-capacity",
        ("node(s) did not have enough free storage",),
        "The CSI driver reports too little free capacity there for a claim's new volume.",
        (look.CLAIMS, look.CAPACITY),
    ),
    Term(
        "volume-limit",
        (says.VOLUME_LIMIT,),
        "These nodes cannot attach as many more disks as the pod needs.",
        (look.ATTACH_LIMITS,),
    ),
    Term(
        "missing-driver",
        (says.NO_DRIVER,),
        "The CSI driver {driver} has not registered on these nodes, and its CSIDriver keeps pods from such nodes.",
        (look.ATTACH_LIMITS,),
    ),
    Term(
        "disk-in-use",
        (says.DISK_IN_USE,),
        "A pod on these nodes has mounted a disk that this pod names inline, and the two cannot share it.",
        (look.POD, look.NEIGHBOURS),
    ),
    Term(
        "claim-in-use",
        (says.CLAIM_IN_USE, says.CLAIM_IN_USE_AT_FIRST),
        "Another pod has a ReadWriteOncePod claim that this pod needs. In a rollout, it is the old pod.",
        (look.CLAIMS,),
    ),
    Term(
        "volume-not-made",
        ('running PreBind plugin "VolumeBinding": {error}',),
        "A node was chosen, and then a claim did not get its volume there.",
        (look.CLAIMS,),
    ),
    Term(
        "devices",
        ("cannot allocate all claims", "resourceclaim not available on the node"),
        "These nodes cannot supply the devices that the pod's ResourceClaims ask for, or already hold elsewhere.",
        (look.DEVICES,),
    ),
    Term("deleted", ("skip schedule deleting pod: {pod}",), "The pod is being deleted, and needs no node."),
)

REMARKS = (
    Term(
        "no-devices-to-free",
        (says.NOTHING_TO_DEALLOCATE, "still not schedulable", says.NO_CYCLE_STATE),
        "This is no cause. The plugin for devices adds it, even for a pod that uses none.",
    ),
)

PREEMPTION = (
    Term(
        "preemption-no-help",
        (says.PREEMPTION_NO_HELP,),
        "Evicting pods cannot cure what rules these nodes out, such as a taint, a label or a disk's zone.",
    ),
    Term(
        "no-victims",
        (says.NO_VICTIMS,),
        "No pod on these nodes has a lower priority, so none may be evicted. That is usual, and is not the cause.",
    ),
    Term("never-preempts", (says.NEVER_PREEMPTS.rstrip("."),), "The pod's priority class lets it evict nothing."),
    Term(
        "victims-stopping",
        (says.VICTIM_TERMINATING.rstrip("."),),
        "The pod has already evicted others, and waits for them to stop.",
        (look.NEIGHBOURS,),
    ),
)

SCALE_UP = "pod triggered scale-up: {error}"
NO_SCALE_UP = "pod didn't trigger scale-up"
NODE_GROUPS = (
    Term(
        "node-coming",
        (SCALE_UP,),
        "A node has been asked for. If none joins within minutes, the autoscaler's status says why.",
        (look.AUTOSCALER, look.NODES),
    ),
    Term(
        "no-node-group",
        (NO_SCALE_UP,),
        "No node group's new node would take the pod, and the event gives no reason.",
        (look.AUTOSCALER,),
    ),
    Term(
        "group-at-maximum",
        ("max node group size reached", "max limit reached"),
        "These groups are at their largest size. The pod was not tried on their nodes.",
        (look.AUTOSCALER,),
    ),
    Term(
        "cluster-at-maximum",
        ("max cluster {error}", "max total nodes in cluster reached"),
        "A new node would exceed the autoscaler's limit for the whole cluster.",
        (look.AUTOSCALER,),
    ),
    Term(
        "group-failing",
        ("in backoff after failed scale-up", "not ready for scale-up"),
        "These groups' new nodes have failed or are not ready, as when the cloud has no quota or no such machines.",
        (look.AUTOSCALER,),
    ),
)

NOMINATED = "Pod should schedule on{error}"
NO_PURCHASE = ("Failed to schedule pod,", "Could not schedule pod,")
NODE_POOLS = (
    Term("node-coming", (NOMINATED,), "Karpenter has a node for the pod, which may still be starting.", (look.BOUGHT,)),
    Term(
        "pool-at-limit",
        ("exceed limits for nodepool", "node limits have been exhausted"),
        "Any node that would suit the pod would take the NodePool past its limits.",
        (look.POOLS,),
    ),
    Term("taint", ("did not tolerate",), "The pod does not tolerate a taint of the NodePool.", (look.POOLS,)),
    Term(
        "node-affinity",
        ("incompatible requirements",),
        "The pod, or its disk, asks for a node label that the NodePool does not offer.",
        (look.POOLS, look.POD),
    ),
    Term(
        "pool-topology",
        ("unsatisfiable topology constraint",),
        "The pod's spread or affinity needs a zone or a node that the NodePool cannot give.",
        (look.POOLS, look.NEIGHBOURS),
    ),
    Term(
        "no-instance-type",
        ("no instance type",),
        "No machine that the NodePool allows is on offer, has the pod's labels, and holds it beside the DaemonSets.",
        (look.POOLS, look.POD),
    ),
    Term("no-pools", ("no nodepools found",), "Karpenter has no NodePool that is ready.", (look.POOLS,)),
)

OVER_QUOTA = 'pods "{name}" is forbidden: exceeded quota: {error}'
NO_EVICTION = VIOLATION.rstrip(".")
REFUSALS = (
    Term(
        "quota",
        (OVER_QUOTA,),
        "The pod was never created, as it would exceed a ResourceQuota. The scheduler has no part in this.",
        (look.QUOTAS,),
    ),
    Term(
        "disruption-budget",
        (NO_EVICTION,),
        "A PodDisruptionBudget allows no eviction now. It is too strict, or another of its pods is not ready.",
        (look.BUDGETS, look.WAITING),
    ),
)
