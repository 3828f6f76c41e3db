"""Why a node does not take a pod: the rule, and the numbers behind it."""

import msgspec

from podplan._kube.cluster.masks import Mask
from podplan._kube.cluster.pod_class import HostPort, PodClass, Spread, Term
from podplan._kube.objects.meta import FieldPath, Requirement
from podplan._kube.objects.node import Taint


class Gated(msgspec.Struct, frozen=True):
    gates: tuple[str, ...]


class Cordoned(msgspec.Struct, frozen=True):
    pass


class UntoleratedTaint(msgspec.Struct, frozen=True):
    taint: Taint


class PinnedElsewhere(msgspec.Struct, frozen=True):
    """A DaemonSet made the pod for another node."""

    node: str


class NotTried(msgspec.Struct, frozen=True):
    """The scheduler never evaluates this node. The reason's message says why."""


class LabelMismatch(msgspec.Struct, frozen=True):
    """The node fails a `nodeSelector` entry (given here as `In`), or an expression of a node affinity term."""

    requirement: Requirement | None
    """None for an empty term, which matches no node."""
    actual: str | None


class PortTaken(msgspec.Struct, frozen=True):
    port: HostPort
    holders: tuple[PodClass, ...]


class Shortage(msgspec.Struct, frozen=True):
    """The node lacks room. Amounts are in the units of `format_quantity`, and `pods` is the node's pod limit."""

    resource: str
    requested: int
    used: int
    allocatable: int


class MissingLabel(msgspec.Struct, frozen=True):
    """The node lacks the rule's topology key."""

    rule: Spread | Term


class Skew(msgspec.Struct, frozen=True):
    """`count + own - minimum` is above the constraint's `maxSkew`."""

    rule: Spread
    domain: str
    count: int
    own: int
    """1 if the constraint selects the pod itself, else 0."""
    minimum: int
    emptiest: tuple[str, ...]
    """The domains that have the minimum. This is empty if `minDomains` is what makes the minimum zero."""
    emptiest_nodes: Mask
    """The counted nodes of those domains."""
    domains: int


class NoCompanion(msgspec.Struct, frozen=True):
    """The node's domain has no pod that matches all of the pod's required affinity terms."""

    rule: Term
    domain: str
    elsewhere: int
    """How many such pods the other domains have."""


class Repelled(msgspec.Struct, frozen=True):
    """Required anti-affinity fails. The term is the incoming pod's, or with `theirs` it belongs to `pods`."""

    rule: Term
    domain: str
    count: int
    pods: tuple[PodClass, ...]
    theirs: bool
    """When this is true, the rule's path is within the spec of `pods[0]`."""


class UnusableClaim(msgspec.Struct, frozen=True):
    """The claim is missing, being deleted or not yet bound, as the message says. No node can help."""

    claim: str


class VolumeOutOfReach(msgspec.Struct, frozen=True):
    claim: str
    volume: str | None
    """The volume's name, or None for one that was provisioned for the claim's first pod."""
    reach: Mask
    """The nodes that can use it."""


class NoVolume(msgspec.Struct, frozen=True):
    """No free volume within the node's reach suits the claim, and its class cannot make one there."""

    claim: str
    storage_class: str


class VolumeInUse(msgspec.Struct, frozen=True):
    """An inline disk that a pod on the node has mounted, or a ReadWriteOncePod claim that any pod has."""

    claim: str | None
    holders: tuple[PodClass, ...]


class AttachLimit(msgspec.Struct, frozen=True):
    driver: str
    attached: int
    new: int
    limit: int
    holders: tuple[PodClass, ...]
    """The pods that have the attached volumes."""


class Unequipped(msgspec.Struct, frozen=True):
    """The node lacks some software that the pod needs."""

    lacking: str
    """Such as `the CSI driver ebs.csi.aws.com`."""


Facts = (
    Gated
    | Cordoned
    | UntoleratedTaint
    | PinnedElsewhere
    | NotTried
    | LabelMismatch
    | PortTaken
    | Shortage
    | MissingLabel
    | Skew
    | NoCompanion
    | Repelled
    | UnusableClaim
    | VolumeOutOfReach
    | NoVolume
    | VolumeInUse
    | AttachLimit
    | Unequipped
)


class Reason(msgspec.Struct, frozen=True):
    plugin: str
    message: str
    """kube-scheduler's message for this failure."""
    path: FieldPath
    """The path of the failing rule in the pod's spec. It is empty if no field is at fault, as with a taint."""
    facts: Facts
    nominees: tuple[PodClass, ...] = ()
    """The pods nominated to this node, if the rule fails only because room is reserved for them."""
