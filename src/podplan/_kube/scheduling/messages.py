"""kube-scheduler's words for why a pod is unschedulable. The plugins write them, and `explain` reads them back."""

UNAVAILABLE = "0/{total} nodes are available:"
NO_NODES = "no nodes available to schedule pods"
GATED = "Scheduling is blocked due to non-empty scheduling gates"

CORDONED = "node(s) were unschedulable"
TAINTED = "node(s) had untolerated taint(s)"
TAINTED_WITH = "node(s) had untolerated taint {{{key}: {value}}}"
NODE_AFFINITY = "node(s) didn't match Pod's node affinity/selector"
ENFORCED_AFFINITY = "node(s) didn't match scheduler-enforced node affinity"
TERMS_CONFLICT = "pod affinity terms conflict"
PORTS = "node(s) didn't have free ports for the requested pod ports"
FEATURES = "node(s) didn't match Pod's required features"
TOO_MANY_PODS = "Too many pods"
INSUFFICIENT = "Insufficient {resource}"
SPREAD = "node(s) didn't match pod topology spread constraints"
SPREAD_LABEL = f"{SPREAD} (missing required label)"
POD_AFFINITY = "node(s) didn't match pod affinity rules"
ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
EXISTING_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"

NARROWED = "node(s) didn't satisfy plugin(s) [{plugins}]"
NARROWED_AT_FIRST = "node is filtered out by the prefilter result"
NARROWED_TO_NONE = "node(s) didn't satisfy plugin {plugins}"
NARROWED_APART = f"{NARROWED} simultaneously"
NO_SUCH_NODE = 'nodeinfo not found for node name "{node}"'
SCORE_ERROR = 'running PreScore plugin "NodeAffinity": {error}'

UNBOUND_IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"
NO_SUCH_CLAIM = 'persistentvolumeclaim "{claim}" not found'
CLAIM_NOT_MADE_YET = 'waiting for ephemeral volume controller to create the persistentvolumeclaim "{claim}"'
CLAIM_LOST = 'persistentvolumeclaim "{claim}" bound to non-existent persistentvolume "{volume}"'
CLAIM_DELETED = 'persistentvolumeclaim "{claim}" is being deleted'
CLAIM_OF_ANOTHER = "PVC {claim} was not created for pod {pod} (pod is not owner)"
NO_SUCH_VOLUME = 'persistentvolume "{volume}" not found'
VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
VOLUME_AFFINITY = "node(s) didn't match PersistentVolume's node affinity"
VOLUME_AFFINITY_AT_FIRST = "node(s) had volume node affinity conflict"
VOLUME_ZONE = "node(s) had no available volume zone"
NO_VOLUME_TO_BIND = "node(s) didn't find available persistent volumes to bind"
VOLUME_LIMIT = "node(s) exceed max volume count"
NO_DRIVER = "{driver} CSI driver is not installed on the node"
DISK_IN_USE = "node(s) had no available disk"
CLAIM_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
CLAIM_IN_USE_AT_FIRST = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"

NOTHING_TO_DEALLOCATE = "no new claims to deallocate"
NO_CYCLE_STATE = "not found"
PREEMPTION = "preemption:"
NO_VICTIMS = "No preemption victims found for incoming pod"
PREEMPTION_NO_HELP = "Preemption is not helpful for scheduling"
NEVER_PREEMPTS = "not eligible due to preemptionPolicy=Never."
VICTIM_TERMINATING = "not eligible due to a terminating pod on the nominated node."
