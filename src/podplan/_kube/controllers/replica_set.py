"""The ReplicaSet controller: which pods go first."""

from podplan._kube.objects.labels import POD_DELETION_COST
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.selectors import parse_int64

DeletionRank = tuple[bool, bool, int, int]


def deletion_cost(metadata: ObjectMeta) -> int:
    return parse_int64(metadata.annotations.get(POD_DELETION_COST, "0")) or 0


def deletion_rank(*, bound: bool, ready: bool, cost: int, relatives_on_node: int) -> DeletionRank:
    """The lowest goes first. Age and restarts break ties, so a tie is open unless the caller knows them.

    `relatives_on_node` counts the pods there that are not terminating, over all ReplicaSets of the same Deployment.
    It is counted once for a whole batch of deletions, and is zero for a ReplicaSet without an owner.
    """
    return bound, ready, cost, -relatives_on_node
