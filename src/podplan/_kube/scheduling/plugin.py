"""The one interface of all plugins. A plugin is built for one class of pods, and answers for all nodes at once."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from podplan._kube.cluster.masks import EVERY_NODE, Mask, union
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.node import Taint
from podplan._kube.objects.selectors import tolerates
from podplan._kube.scheduling.config import Profile
from podplan._kube.scheduling.levels import Levels
from podplan._kube.scheduling.load_scores import LoadScore
from podplan._kube.scheduling.reasons import Facts
from podplan._kube.scheduling.sampling import NodeSamples
from podplan._kube.scheduling.volumes import Claim, resolve_claims

MAX_SCORE = 100
HARD_EFFECTS = ("NoSchedule", "NoExecute")
Evidence = tuple[FieldPath, Facts]


class Check(NamedTuple):
    """One way in which a node can fail a filter."""

    message: str | Callable[[int], str]
    rejects: Mask | Callable[[], Mask]
    """The nodes that fail. This is a function when they depend on other pods."""
    evidence: Callable[[int], Iterable[Evidence]]
    unresolvable: Mask = EVERY_NODE
    """The nodes on which this failure is UnschedulableAndUnresolvable, so that preemption skips them."""

    def rejected(self) -> Mask:
        return self.rejects if isinstance(self.rejects, int) else self.rejects()

    def message_for(self, node: int) -> str:
        return self.message if isinstance(self.message, str) else self.message(node)


class PreFilterRejection(NamedTuple):
    """A PreFilter plugin's rejection of the pod, before any node is tried."""

    message: str
    path: FieldPath
    facts: Facts


class IncomingPod:
    """The pod to place. Its cached values are valid until the nodes, the storage or the relevant selectors change."""

    def __init__(self, cluster: Cluster, profile: Profile, cls: PodClass, pinned: int | None) -> None:
        self.cluster = cluster
        self.profile = profile
        self.cls = cls
        self.pinned = pinned

    @cached_property
    def selected_nodes(self) -> Mask:
        """The nodes that the pod's `nodeSelector` and required node affinity allow, limited to its pinned node."""
        index, spec = self.cluster.node_index, self.cls.spec
        nodes = index.labelled(spec.node_selector.items()) & index.matching(spec.affinity.node_affinity.required)
        return nodes if self.pinned is None else nodes & 1 << self.pinned

    @cached_property
    def untolerated(self) -> dict[Taint, Mask]:
        tainted = self.cluster.node_index.tainted
        return {taint: nodes for taint, nodes in tainted.items() if not tolerates(self.cls.spec.tolerations, taint)}

    @cached_property
    def barred_by_taints(self) -> Mask:
        return union(nodes for taint, nodes in self.untolerated.items() if taint.effect in HARD_EFFECTS)

    @cached_property
    def claims(self) -> list[Claim]:
        return resolve_claims(self.cluster, self.cls)


class Plugin:
    """Base of the plugins. A subclass has kube-scheduler's name for the plugin, and overrides the steps it has."""

    reports_every_failure = False
    """Whether a node's status lists all the checks that it fails here, or only the first."""

    def __init__(self, incoming: IncomingPod) -> None:
        self.incoming = incoming
        self.cluster = incoming.cluster
        self.index = incoming.cluster.node_index
        self.version = incoming.cluster.version
        self.profile = incoming.profile
        self.cls = incoming.cls

    def refusal(self) -> PreFilterRejection | None:
        return None

    def only_nodes(self) -> set[str] | None:
        """The PreFilter result: the names of the only nodes to try, or None for all nodes."""
        return None

    def checks(self) -> Iterable[Check]:
        return ()

    def skips_filter(self) -> bool:
        """Whether PreFilter returns Skip. The filter then does not run, even with nominated pods added."""
        return False

    def ranks(self) -> bool:
        """False if `raw_scores` can never tell two nodes apart."""
        return False

    def raw_scores(self, nodes: Mask) -> Levels | None:
        """The scores before normalisation, or None if the plugin skips scoring. A node left out scores zero."""
        return None

    def raw_scores_in(self, samples: NodeSamples) -> Sequence[Levels] | None:
        """The raw scores for every possible sample of nodes, or None if there are too many variants to list."""
        return [self.raw_scores(samples.feasible) or {}]

    @staticmethod
    def normalise(raw: int, lowest: int, highest: int) -> int:
        return raw

    def load_score(self) -> LoadScore | None:
        """The plugin's score, if it depends only on each node's own load. Such a score is not normalised."""
        return None
