"""kube-scheduler's decisions for a class of pods on a cluster as it stands."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random

from podplan._kube.cluster.cache import Cache
from podplan._kube.cluster.masks import EVERY_NODE, Mask, members, random_member, union
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling.config import Profile, SchedulerConfig
from podplan._kube.scheduling.diagnosis import every_reason, failure_message
from podplan._kube.scheduling.framework import Cycle, Framework
from podplan._kube.scheduling.kubelet import kubelet_refusal
from podplan._kube.scheduling.plugin import IncomingPod
from podplan._kube.scheduling.plugins.node_affinity import NodeAffinity
from podplan._kube.scheduling.plugins.pod_topology_spread import PodTopologySpread, SpreadCounts
from podplan._kube.scheduling.plugins.taint_toleration import TaintToleration
from podplan._kube.scheduling.plugins.volume_binding import Bindings, VolumeBinding
from podplan._kube.scheduling.preemption import Preemption, Preemptor, Residents
from podplan._kube.scheduling.reasons import Reason
from podplan._kube.scheduling.sampling import NodeSamples, Sampler
from podplan._kube.scheduling.victims import Resident, TooManyChoices
from podplan._kube.versions import Behaviour

_FRAMEWORKS_KEPT = 8192
_DEFAULT_PROFILE = Profile()


@dataclass(frozen=True)
class Decision:
    """One scheduling cycle with every feasible node scored. A pod that fits its nominated node tries no other."""

    feasible: Mask
    best: Mask
    scores: dict[str, dict[int, int]] = field(default_factory=dict)
    """The weighted scores, by plugin and node. This is empty with fewer than two feasible nodes."""
    totals: dict[int, int] = field(default_factory=dict)
    message: str | None = None
    preemptions: list[Preemption] = field(default_factory=list)


class Scheduler:
    """Answers scheduling questions without changing the cluster. Nodes are given by index.

    `pinned` is the node that a DaemonSet made the pod for, and `nominated` is the pod's nominated node.
    """

    def __init__(
        self, cluster: Cluster, config: SchedulerConfig | None = None, residents: Residents | None = None
    ) -> None:
        """`residents` gives the Pod objects on a node, so that preemption knows their start times."""
        self.cluster = cluster
        self.config = config or SchedulerConfig.default()
        self._residents = residents or self._nameless_residents
        self._frameworks = Cache(_FRAMEWORKS_KEPT)
        self._sampler = Sampler(cluster.node_index)
        self._first_wins_ties = False

    def handles(self, cls: PodClass) -> bool:
        """Whether a profile has the pod's `schedulerName`. The other methods use the default profile if not."""
        return cls.spec.scheduler_name in self.config.profiles

    def eligible(self, cls: PodClass, pinned: int | None = None) -> Mask:
        """The nodes that pass the filters which do not depend on other pods."""
        framework, allowed = self._framework_and_mask(cls, pinned)
        return framework.eligible & allowed

    def matching(self, cls: PodClass) -> Mask:
        """The nodes whose labels and taints let the pod in, whatever becomes of its volumes."""
        return ~union(
            check.rejects
            for plugin, checks in self._framework(cls, None).filters
            for check in checks
            if isinstance(plugin, NodeAffinity | TaintToleration) and isinstance(check.rejects, int)
        )

    def feasible(self, cls: PodClass, pinned: int | None = None, nominated: int | None = None) -> Mask:
        return self._feasible(cls, pinned, nominated)[1]

    def passing(self, cls: PodClass, pinned: int | None = None, without: Collection[str] = ()) -> Mask:
        """The nodes that would be feasible without the named filters."""
        framework, allowed = self._framework_and_mask(cls, pinned)
        filters = [entry for entry in framework.filters if type(entry[0]).__name__ not in without]
        nodes, pod_dependent = framework.split(filters)
        for rejects in pod_dependent:
            nodes &= ~rejects()
        return framework.choosable(Cycle(framework, None).without_reserved(nodes & allowed, filters), None)

    def pick(self, cls: PodClass, rng: Random, pinned: int | None = None, nominated: int | None = None) -> int | None:
        """One decision as kube-scheduler makes it, or None if no node is feasible."""
        framework, nodes = self._contenders(cls, pinned, nominated)
        if nodes & nodes - 1:
            start = self._sampler.start
            nodes = framework.ranking.best(self._sampler.take(nodes, framework.sample_size))
            if self._first_wins_ties:
                return self._sampler.first(nodes, start)
        return random_member(nodes, rng)

    @contextmanager
    def one_run(self, rng: Random, nodes: int, history: str) -> Iterator[None]:
        """Moves the start of node sampling to any of that many nodes, so that picks do not depend on earlier ones.

        From 1.35 the order of the nodes settles a tie, and only the filters' threads upset that order. So for half of
        all seeds `history`, the first node wins every tie, and runs with the same seed start from the same node.
        """
        self._sampler.start_anywhere(rng, nodes)
        if (
            self.cluster.version.has(Behaviour.TIES_GO_BY_NODE_ORDER)
            and (habit := Random(f"{history} ties")).random() < 0.5
        ):
            self._sampler.start_anywhere(habit, nodes)
            self._first_wins_ties = True
        try:
            yield
        finally:
            self._first_wins_ties = False

    def candidates(
        self, cls: PodClass, pinned: int | None = None, nominated: int | None = None, slack: int = 0
    ) -> Mask:
        """Every node that the scheduler may choose; with `slack`, also those up to that many points behind."""
        framework, nodes = self._contenders(cls, pinned, nominated)
        count = nodes.bit_count()
        if count < 2:
            return nodes
        if count <= framework.sample_size:
            return framework.ranking.best(nodes, slack)
        samples = NodeSamples(self.cluster.node_index, nodes, framework.sample_size, in_turn=not framework.shortlists)
        return framework.ranking.best_of_any_sample(samples, slack)

    def decide(self, cls: PodClass, pinned: int | None = None, nominated: int | None = None) -> Decision:
        framework, nodes = self._contenders(cls, pinned, nominated)
        if not nodes:
            preemptor = self._preemptor(cls, pinned, nominated)
            try:
                choices = preemptor.every()
            except TooManyChoices:
                choices = [choice] if (choice := preemptor.one(Random(0))) else []
            return Decision(0, 0, message=failure_message(preemptor), preemptions=choices)
        if nodes.bit_count() == 1:
            return Decision(nodes, nodes)
        scores = framework.ranking.scores(nodes)
        totals = {node: sum(by_node[node] for by_node in scores.values()) for node in members(nodes)}
        return Decision(nodes, framework.ranking.best(nodes), scores, totals)

    def message(self, cls: PodClass, pinned: int | None = None, nominated: int | None = None) -> str:
        """kube-scheduler's message for a pod that no node takes."""
        return failure_message(self._preemptor(cls, pinned, nominated))

    def reasons(
        self, cls: PodClass, pinned: int | None = None, nominated: int | None = None, nodes: Mask = EVERY_NODE
    ) -> dict[int, list[Reason]]:
        """For each of the nodes that is not feasible, every rule that it fails."""
        return every_reason(Cycle(self._framework(cls, pinned), nominated), nodes)

    def preemptions(self, cls: PodClass, pinned: int | None = None, nominated: int | None = None) -> list[Preemption]:
        """Every choice that the scheduler may make for a pod that no node takes. Raises TooManyChoices."""
        return self._preemptor(cls, pinned, nominated).every()

    def preempt(
        self, cls: PodClass, rng: Random, pinned: int | None = None, nominated: int | None = None
    ) -> Preemption | None:
        """One of the choices from `preemptions`, made at random as kube-scheduler makes it."""
        return self._preemptor(cls, pinned, nominated).one(rng)

    def preempts(self, cls: PodClass) -> bool:
        """Whether the pod's profile has preemption switched on."""
        return "DefaultPreemption" in self._profile(cls).post_filters

    def keeps_nomination(self, cls: PodClass, pinned: int | None, nominated: int) -> bool:
        """Whether a pod that no node takes, and that preempts nothing now, goes on waiting for its nominated node."""
        preemptor = self._preemptor(cls, pinned, nominated)
        return not self.preempts(cls) or preemptor.ineligibility() is not None

    def volume_bindings(self, cls: PodClass, node: int) -> list[Bindings]:
        """The alternative volume bindings if the pod is placed on this feasible node."""
        return self._framework(cls, None).plugin(VolumeBinding).bindings(node) if cls.claims else [()]

    def kubelet_refusal(self, cls: PodClass, node: int) -> str | None:
        """The kubelet's message if it would reject a pod that names this node in `spec.nodeName`."""
        refusal = kubelet_refusal(self.cluster, cls, node)
        return refusal.message if refusal else None

    def spread_of(self, cls: PodClass) -> tuple[Spread, ...]:
        """The pod's own constraints, or else the defaults that apply to it."""
        return self._framework(cls, None).plugin(PodTopologySpread).constraints

    def counted_nodes(self, cls: PodClass, spread: Spread) -> Mask:
        """The nodes whose domains and pods the constraint counts."""
        return self._framework(cls, None).plugin(PodTopologySpread).counted_nodes(spread)

    def spread_counts(self, cls: PodClass) -> list[SpreadCounts]:
        return list(map(self._framework(cls, None).plugin(PodTopologySpread).counts, cls.spread))

    def samples_nodes(self, cls: PodClass) -> bool:
        """Whether the scheduler may leave feasible nodes unscored."""
        framework = self._framework(cls, None)
        return framework.eligible.bit_count() > framework.sample_size

    def _profile(self, cls: PodClass) -> Profile:
        return self.config.profiles.get(cls.spec.scheduler_name, _DEFAULT_PROFILE)

    def _framework(self, cls: PodClass, pinned: int | None) -> Framework:
        cluster = self.cluster
        revision = cluster.record(cls).revision
        storage = cluster.storage.fingerprint(cls.claims) if cls.spec.volumes else None
        nodes = cluster.node_index.stamp or cluster.node_index.take_stamp()
        return self._frameworks.get(
            (cls, pinned, revision, cluster.epoch, nodes, storage),
            lambda: Framework(IncomingPod(cluster, self._profile(cls), cls, pinned)),
        )

    def _framework_and_mask(self, cls: PodClass, pinned: int | None) -> tuple[Framework, Mask]:
        """The pod's framework, and a mask to apply to its results.

        A DaemonSet's pods share one framework and differ in the mask, unless spread constraints apply. Then the pinned
        node changes which nodes are counted, so each pod needs its own framework.
        """
        if pinned is None or cls.spread or self._profile(cls).default_constraints:
            return self._framework(cls, pinned), EVERY_NODE
        return self._framework(cls, None), 1 << pinned

    def _feasible(self, cls: PodClass, pinned: int | None, nominated: int | None) -> tuple[Framework, Mask]:
        framework, allowed = self._framework_and_mask(cls, pinned)
        nodes = framework.passing() if pinned is None else framework.passing() & allowed
        if self.cluster.nominated:
            nodes = Cycle(framework, nominated).without_reserved(nodes)
        return framework, framework.choosable(nodes, nominated)

    def _contenders(self, cls: PodClass, pinned: int | None, nominated: int | None) -> tuple[Framework, Mask]:
        framework, nodes = self._feasible(cls, pinned, nominated)
        return framework, 1 << nominated if nominated is not None and nodes >> nominated & 1 else nodes

    def _preemptor(self, cls: PodClass, pinned: int | None, nominated: int | None) -> Preemptor:
        return Preemptor(Cycle(self._framework(cls, pinned), nominated), self._residents)

    def _nameless_residents(self, node: int) -> Iterator[Resident]:
        for (cls, terminating), count in self.cluster.pods_on[node].items():
            yield from [Resident(cls, terminating)] * count
