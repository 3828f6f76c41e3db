"""Why a node does not take a pod: the rule, and the numbers behind it."""

from dataclasses import dataclass

from podplan._kube.cluster.masks import Mask
from podplan._kube.cluster.pod_class import HostPort, PodClass, Spread, Term
from podplan._kube.objects.meta import FieldPath, Requirement
from podplan._kube.objects.node import Taint


@dataclass(frozen=True)
class Gated:
    gates: tuple[str, ...]


@dataclass(frozen=True)
class Cordoned:
    pass


@dataclass(frozen=True)
class UntoleratedTaint:
    taint: Taint


@dataclass(frozen=True)
class PinnedElsewhere:
    """A DaemonSet made the pod for another node."""

    node: str


@dataclass(frozen=True)
class NotTried:
    """The scheduler never evaluates this node. The reason's message says why."""


@dataclass(frozen=True)
class LabelMismatch:
    """The node fails a `nodeSelector` entry (given here as `In`), or an expression of a node affinity term."""

    requirement: Requirement | None
    """None for an empty term, which matches no node."""
    actual: str | None


@dataclass(frozen=True)
class PortTaken:
    port: HostPort
    holders: tuple[PodClass, ...]


@dataclass(frozen=True)
class Shortage:
    """The node lacks room. Amounts are in the units of `format_quantity`, and `pods` is the node's pod limit."""

    resource: str
    requested: int
    used: int
    allocatable: int


@dataclass(frozen=True)
class MissingLabel:
    """The node lacks the rule's topology key."""

    rule: Spread | Term


@dataclass(frozen=True)
class Skew:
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


@dataclass(frozen=True)
class NoCompanion:
    """The node's domain has no pod that matches all of the pod's required affinity terms."""

    rule: Term
    domain: str
    elsewhere: int
    """How many such pods the other domains have."""


@dataclass(frozen=True)
class Repelled:
    """Required anti-affinity fails. The term is the incoming pod's, or with `theirs` it belongs to `pods`."""

    rule: Term
    domain: str
    count: int
    pods: tuple[PodClass, ...]
    theirs: bool
    """When this is true, the rule's path is within the spec of `pods[0]`."""


@dataclass(frozen=True)
class UnusableClaim:
    """The claim is missing, being deleted or not yet bound, as the message says. No node can help."""

    claim: str


@dataclass(frozen=True)
class VolumeOutOfReach:
    claim: str
    volume: str | None
    """The volume's name, or None for one that was provisioned for the claim's first pod."""
    reach: Mask
    """The nodes that can use it."""


@dataclass(frozen=True)
class NoVolume:
    """No free volume within the node's reach suits the claim, and its class cannot make one there."""

    claim: str
    storage_class: str


@dataclass(frozen=True)
class VolumeInUse:
    """An inline disk that a pod on the node has mounted, or a ReadWriteOncePod claim that any pod has."""

    claim: str | None
    holders: tuple[PodClass, ...]


@dataclass(frozen=True)
class AttachLimit:
    driver: str
    attached: int
    new: int
    limit: int
    holders: tuple[PodClass, ...]
    """The pods that have the attached volumes."""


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
)


@dataclass(frozen=True)
class Reason:
    plugin: str
    message: str
    """kube-scheduler's message for this failure."""
    path: FieldPath
    """The path of the failing rule in the pod's spec. It is empty if no field is at fault, as with a taint."""
    facts: Facts
    nominees: tuple[PodClass, ...] = ()
    """The pods nominated to this node, if the rule fails only because room is reserved for them."""
