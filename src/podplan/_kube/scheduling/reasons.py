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
    """The scheduler does not get as far as this node, as the message says."""


@dataclass(frozen=True)
class LabelMismatch:
    """An entry of `nodeSelector`, given as `In`, or an expression of one of the node affinity's alternative terms."""

    requirement: Requirement | None
    """None for an empty term, which matches no node."""
    actual: str | None


@dataclass(frozen=True)
class PortTaken:
    port: HostPort
    holders: tuple[PodClass, ...]


@dataclass(frozen=True)
class Shortage:
    """In the units of `format_quantity`. The resource `pods` is the node's limit on their number."""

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
    """The domains that hold the minimum; none if it is zero only because there are fewer than `minDomains`."""
    emptiest_nodes: Mask
    """The nodes that make those domains count."""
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
    """Required anti-affinity: the pod's own to `pods`, or if `theirs`, that of `pods` to it."""

    rule: Term
    domain: str
    count: int
    pods: tuple[PodClass, ...]
    theirs: bool
    """If so, the rule's path is within the spec of `pods[0]`."""


@dataclass(frozen=True)
class UnusableClaim:
    """The claim is missing, being deleted or not yet bound, as the message says. No node can help."""

    claim: str


@dataclass(frozen=True)
class VolumeOutOfReach:
    claim: str
    volume: str | None
    """None for a disk that was made for the claim's first pod."""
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
    """kube-scheduler's words for it."""
    path: FieldPath
    """The pod's rule, from its spec. Empty where the pod has no line to blame, as for a cordon or a taint."""
    facts: Facts
    nominees: tuple[PodClass, ...] = ()
    """Pods that wait for this node, if the rule fails only because room is kept for them."""
