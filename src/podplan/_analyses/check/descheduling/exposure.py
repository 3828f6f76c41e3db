"""Whose pods the descheduler may evict in some history, as far as the hard rules and the policy tell."""

from collections.abc import Mapping
from enum import IntEnum
from functools import cached_property, lru_cache

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.filters import has_usual_filters
from podplan._engine.actors.actor import TAINTS_AND_NEW_NODES
from podplan._engine.actors.descheduling import anti_affinity, duplicates, misplaced, spread, utilisation
from podplan._engine.actors.descheduling.sight import Sight, is_named_by, is_out_of_reach, repulsions
from podplan._engine.actors.registry import is_accounted_for
from podplan._engine.state.pods import BOUND
from podplan._engine.state.workload import PodVariant, Workload
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.descheduler import schema
from podplan._kube.descheduler.policy import Plugin
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import PREFERRED, REQUIRED
from podplan._kube.objects.selectors import allows_node


class Exposure(IntEnum):
    NONE = 0
    ONCE = 1
    """A pod that runs breaks a hard rule, which its replacement cannot."""
    AGAIN = 2


@lru_cache(maxsize=8)
def exposures(proofs: ProofContext) -> Mapping[Workload, Mapping[Plugin, Exposure]]:
    """The workloads that some plugin may evict, with those plugins."""
    world = proofs.context.world
    judge, plugins = _Judge(proofs), world.descheduler.plugins if world.descheduler else ()
    each = {one: {plugin: judge.of(one, plugin) for plugin in plugins} for one in world.workloads.values()}
    return {one: found for one, some in each.items() if (found := {key: how for key, how in some.items() if how})}


class _Judge:
    def __init__(self, proofs: ProofContext) -> None:
        self._proofs, self._world, self._start = proofs, proofs.context.world, proofs.context.start
        self._nodes_are_known = is_accounted_for(self._world, TAINTS_AND_NEW_NODES)
        self._is_filtered = has_usual_filters(self._world)
        self._conflicts: dict[Plugin, set[PodVariant]] = {}
        self._spreads: dict[tuple[Plugin, str], list[Spread]] = {}

    def of(self, workload: Workload, plugin: Plugin) -> Exposure:
        # Pods of one class may differ in their annotations.
        running = (variant for revision in workload.revisions for variant in revision.running)
        made = (one for revision in workload.revisions for one in self._world.variants.examples(revision))
        variants = [one for one in dict.fromkeys((*made, *running)) if not is_out_of_reach(self._start, plugin, one)]
        if any(self._may_recur(plugin, variant) for variant in variants):
            return Exposure.AGAIN
        bound = self._start.pods(workload).each(BOUND)
        is_wrong = any(self._is_wrong(plugin, one, self._world.nodes[i]) for one, _, i, _ in bound if one in variants)
        return Exposure.ONCE if is_wrong else Exposure.NONE

    def _may_recur(self, plugin: Plugin, variant: PodVariant) -> bool:
        """Whether the scheduler may put a pod where the plugin evicts it."""
        cls, nodes, affinity = variant.cls, self._world.nodes, variant.cls.spec.affinity.node_affinity
        skips_filters = bool(variant.node_name) or not self._is_filtered
        match own := plugin.arguments:
            case schema.NodeTaints():
                taints = (taint for node in nodes for taint in misplaced.offending_taints(own, cls, node))
                is_open = (own.include_prefer_no_schedule or not self._is_filtered) and not self._nodes_are_known
                return is_open or any(skips_filters or taint.effect == "PreferNoSchedule" for taint in taints)
            case schema.NodeAffinity():
                if REQUIRED in own.node_affinity_type and affinity.required and skips_filters:
                    return True
                if not (PREFERRED in own.node_affinity_type and affinity.preferred):
                    return False
                return not self._nodes_are_known or len({misplaced.preference(cls, node) for node in nodes}) > 1
            case schema.AntiAffinity():
                is_bypassed = self._has_pods_that_name_nodes
                return any(is_bypassed or not self._is_enforced(cls, term.path[-1]) for term in repulsions(cls))
            case schema.Duplicates():
                return duplicates.is_counted(own, variant) and self._may_share_a_node(variant)
            case schema.TopologySpread():
                return any(one.selects(cls) for one in self._spreads_in(plugin, own, cls.namespace))
            case schema.Utilisation():
                return utilisation.is_counted(own, variant)
        return True

    def _is_wrong(self, plugin: Plugin, variant: PodVariant, node: Node) -> bool:
        spec = variant.cls.spec
        match own := plugin.arguments:
            case schema.NodeTaints():
                return any(misplaced.offending_taints(own, variant.cls, node))
            case schema.NodeAffinity() if REQUIRED in own.node_affinity_type:
                return spec.affinity.node_affinity.required is not None and not allows_node(spec, node)
            case schema.AntiAffinity():
                if plugin not in self._conflicts:
                    found = anti_affinity.conflicts(Sight(self._start), plugin)
                    self._conflicts[plugin] = {pod.variant for pod in found}
                return variant in self._conflicts[plugin]
        return False

    def _is_enforced(self, cls: PodClass, index: int | str) -> bool:
        """Whether the scheduler keeps apart all the pods that the descheduler takes that term to be about."""
        term = cls.spec.affinity.pod_anti_affinity.required[int(index)]
        is_labelled = self._nodes_are_known and all(term.topology_key in n.metadata.labels for n in self._world.nodes)
        return self._is_filtered and is_labelled and term.namespace_selector is None

    def _may_share_a_node(self, variant: PodVariant) -> bool:
        workload, cls = variant.workload, variant.cls
        most = max(self._proofs.life(workload).sizes[-1], self._proofs.most_pods([workload])[workload])
        if workload.kind.per_node or most < 2:
            return False
        siblings = [one.cls for one in self._world.variants.of(workload)]
        enforced = (term for term in repulsions(cls) if self._is_enforced(cls, term.path[-1]))
        is_alone = any(all(is_named_by(term, cls, other) for other in siblings) for term in enforced)
        is_shared = max(self._start.pods(workload).by_node(BOUND).values(), default=0) > 1
        return is_shared or not is_alone or bool(variant.node_name)

    def _spreads_in(self, plugin: Plugin, own: schema.TopologySpread, namespace: str) -> list[Spread]:
        if (plugin, namespace) not in self._spreads:
            variants = (one for each in self._world.in_namespace[namespace] for one in self._world.variants.of(each))
            self._spreads[plugin, namespace] = [rule for one in variants for rule in spread.heeded(own, one.cls)]
        return self._spreads[plugin, namespace]

    @cached_property
    def _has_pods_that_name_nodes(self) -> bool:
        world = self._world
        return any(one.node_name for each in world.workloads.values() for one in world.variants.of(each))
