"""Sums up why no node takes a pod: a clause for each rule, with the nodes that it is the first to exclude."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from podplan._analyses.narration import helps
from podplan._engine.state.pods import BOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.status import Unplaced
from podplan._kube.cluster.masks import EVERY_NODE, members
from podplan._kube.cluster.pod_class import Spread, Term
from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.quantity import format_quantity
from podplan._kube.objects.selectors import format_selector, tolerates
from podplan._kube.scheduling import reasons as why
from podplan._kube.scheduling.reasons import Reason
from podplan._wording import counted, listed, natural_order, zone_title

_MOST_NODES_NAMED = 3


class Exclusion(NamedTuple):
    clause: str
    variant: PodVariant
    """Whose spec has the rule."""
    path: FieldPath
    note: str
    involved: tuple[Workload, ...] = ()
    claim: str | None = None
    """The claim whose volume is out of reach, or that can get none."""
    advice: str = ""
    closed: str = ""
    """Whether the nodes are down, cordoned or tainted, if that is what excludes them."""

    @property
    def is_about_labels(self) -> bool:
        return self.path[:1] == ("nodeSelector",) or self.path[:2] == ("affinity", "nodeAffinity")


def reasons_against(state: State, pod: Unplaced) -> dict[int, list[Reason]]:
    nodes = EVERY_NODE if pod.pinned is None else 1 << pod.pinned
    return state.scheduler().reasons(pod.variant.cls, pod.pinned, pod.nominated, nodes)


def exclusions(state: State, pod: Unplaced, against: Mapping[int, list[Reason]]) -> list[Exclusion]:
    """The pod's own rules first. If more room would open no node, the rule behind each lack of room is given too."""
    besides_room = {node: [one for one in reasons if not _is_shortage(one)] for node, reasons in against.items()}
    is_room_no_help = all(besides_room.values())
    groups: dict[Hashable, tuple[Reason, list[int]]] = {}
    for node, reasons in against.items():
        hidden = besides_room[node][:1] if is_room_no_help and _is_shortage(reasons[0]) else []
        for reason in (reasons[0], *hidden):
            facts = reason.facts
            detail = (state.is_down(node), getattr(facts, "resource", None), getattr(facts, "theirs", None))
            path = () if isinstance(facts, why.LabelMismatch) else reason.path
            groups.setdefault((type(facts).__name__, path, detail), (reason, []))[1].append(node)
    wording = _Wording(state, pod.variant)
    found = []
    for reason, nodes in groups.values():
        one = wording.of(reason, nodes)
        found.append(one._replace(advice=helps.FOR_FULL_NODES) if is_room_no_help and _is_shortage(reason) else one)
    return sorted(found, key=lambda one: (not one.path, one.path[:1] != ("topologySpreadConstraints",)))


def _is_shortage(reason: Reason) -> bool:
    return isinstance(reason.facts, why.Shortage)


def domain_noun(key: str) -> str:
    return "node" if key == HOSTNAME else "zone" if key == ZONE else key


def domain_titles(key: str, domains: list[str]) -> list[str]:
    return [zone_title(domain) for domain in domains] if key == ZONE else domains


class _Wording:
    def __init__(self, state: State, variant: PodVariant) -> None:
        self._state = state
        self._variant = variant

    def of(self, reason: Reason, nodes: list[int]) -> Exclusion:
        found = self._worded(reason, nodes)
        return found._replace(advice=found.advice or helps.for_reason(reason))

    def _worded(self, reason: Reason, nodes: list[int]) -> Exclusion:
        variant, facts, path, names = self._variant, reason.facts, reason.path, self._names(nodes)
        verb_is, verb_has = ("is", "has") if len(nodes) == 1 else ("are", "have")
        match facts:
            case why.Skew():
                return self._skew(facts, path, names)
            case why.Repelled():
                others = self._variants_where(lambda other: other.cls in facts.pods)
                near = f"{self._pods(others)} in the same {domain_noun(facts.rule.topology_key)}"
                if facts.rule.topology_key == HOSTNAME:
                    near = f"{self._pods(others)} there"
                owner = others[0] if facts.theirs and others else variant
                whose = (
                    f"the anti-affinity of {owner.workload.name}"
                    if owner.workload is not variant.workload
                    else "anti-affinity"
                )
                return Exclusion(
                    f"{whose} rules out {names}, with {near}",
                    owner,
                    facts.rule.path,
                    f"rules out {names}",
                    _workloads(others),
                    advice=helps.for_repulsion(variant, others),
                )
            case why.NoCompanion():
                others = self._variants_where(lambda other: self._state.world.cluster.selects(facts.rule, other.cls))
                wanted = (
                    f"{listed(one.name for one in _workloads(others))} pod"
                    if others
                    else f"pod with {_selector(facts.rule)}"
                )
                place = (
                    "there"
                    if facts.rule.topology_key == HOSTNAME
                    else f"in the same {domain_noun(facts.rule.topology_key)}"
                )
                clause = f"pod affinity rules out {names}, with no {wanted} {place}"
                return Exclusion(clause, variant, path, f"rules out {names}", _workloads(others))
            case why.Shortage(resource="pods"):
                return Exclusion(f"{names} {verb_is} at the limit of pods", variant, (), "")
            case why.Shortage():
                asked = f"{format_quantity(facts.resource, facts.requested)} {facts.resource}"
                clause = f"{names} {verb_has} no room for its {asked}"
                return Exclusion(clause, variant, path, f"asks for {asked} in all")
            case why.PortTaken():
                others = self._variants_where(lambda other: other.cls in facts.holders)
                clause = f"host port {facts.port.port} is held on {names} by {self._pods(others)}"
                note, advice = "only one pod on a node can have it", helps.for_old_pods(variant, others)
                return Exclusion(clause, variant, path, note, _workloads(others), advice=advice)
            case why.LabelMismatch():
                rule = "nodeSelector" if path[:1] == ("nodeSelector",) else "node affinity"
                return Exclusion(
                    f"its {rule} rules out {names}",
                    variant,
                    path[:1] if rule == "nodeSelector" else path[:3],
                    f"rules out {names}",
                )
            case why.MissingLabel():
                return Exclusion(
                    f"{names} {verb_has} no label {facts.rule.topology_key}", variant, path, f"rules out {names}"
                )
            case why.VolumeOutOfReach():
                name = facts.claim.partition("/")[2]
                if facts.claim.startswith("/"):
                    name = variant.cls.spec.volumes[int(path[1])].name
                clause = f"its disk ({name}) cannot be reached from {names}"
                # If its nodes have been lost or drained since, how the claim was bound is not to blame.
                is_lost = bool(facts.reach) and all(node in self._state.nodes for node in members(facts.reach))
                claim = None if is_lost else facts.claim
                return Exclusion(clause, variant, path, "the disk stays where it was made", claim=claim)
            case why.VolumeInUse():
                others = self._variants_where(lambda other: other.cls in facts.holders)
                clause = f"its volume is in use by {self._pods(others)}, which rules out {names}"
                return Exclusion(clause, variant, path, "cannot be shared", _workloads(others))
            case why.Gated():
                return Exclusion(
                    f"it waits for the scheduling gate {listed(facts.gates)}", variant, path, "nothing here removes it"
                )
            case why.Cordoned() | why.UntoleratedTaint():
                closed = self._closed(nodes[0])
                return Exclusion(f"{names} {verb_is} {closed}", variant, (), "", closed=closed)
            case why.NoVolume():
                clause = f"no volume for the claim {facts.claim} can be had on {names}"
                return Exclusion(clause, variant, path, "has no volume", claim=facts.claim)
            case why.UnusableClaim():
                return Exclusion(reason.message, variant, path, reason.message, claim=facts.claim)
            case why.Unequipped():
                return Exclusion(f"{facts.lacking} is missing on {names}", variant, path, f"needs {facts.lacking}")
            case why.AttachLimit():
                return Exclusion(f"{names} can attach no more volumes", variant, path, "needs one more attachment")
        return Exclusion(reason.message, variant, path, reason.message)

    def _skew(self, facts: why.Skew, path: FieldPath, names: str) -> Exclusion:
        rule, variant = facts.rule, self._variant
        others = self._variants_where(lambda other: rule.counts(other.cls))
        noun = domain_noun(rule.topology_key)
        counts_old = any(
            other.workload is variant.workload and other.revision is not variant.revision for other in others
        )
        subject = f"the spread over {noun}s" if noun in ("node", "zone") else f"the spread over {noun}"
        subject += ", which counts old pods too," if counts_old else ""
        emptiest = list(members(facts.emptiest_nodes))
        domains = listed(domain_titles(rule.topology_key, sorted(facts.emptiest, key=natural_order)), _MOST_NODES_NAMED)
        closed = dict.fromkeys(self._closed(node) for node in emptiest)
        pods = counted(facts.minimum, "pod")
        if not facts.emptiest:
            why_so = f"as minDomains is {rule.source.min_domains} and it finds only {facts.domains}"
            advice = f"Lower minDomains, or add nodes until there are {rule.source.min_domains} domains."
        elif "" not in closed and rule.source.node_taints_policy != "Honor":
            why_so = f"as it still counts {domains} ({listed(closed, joiner='or')}) with {pods}"
            advice = helps.FOR_CLOSED_DOMAINS
        else:
            verb = "has" if len(facts.emptiest) == 1 else "have"
            why_so = f"as {domains} {verb} {f'only {pods}' if facts.minimum else 'none'}"
            place = domains if rule.topology_key == HOSTNAME else f"a node in {domains}"
            advice = f"Let the pod use {place}, or raise the spread's maxSkew."
            if set(closed) != {""} and rule.topology_key == HOSTNAME and rule.source.node_taints_policy != "Honor":
                advice = helps.FOR_CLOSED_DOMAINS
            if counts_old and variant.workload.kind.has_replica_sets:
                label = variant.revision.owner.hash_label
                advice = f"Add matchLabelKeys: [{label}] to the spread, or let an old pod go before a new one comes."
        note = f"rules out {names}: {facts.count} + {facts.own} - {facts.minimum} > maxSkew {rule.max_skew}"
        clause = f"{subject} rules out {names}, {why_so}"
        return Exclusion(clause, variant, path, note, _workloads(others), advice=advice)

    def _closed(self, index: int) -> str:
        """Why the node takes no pod that does not tolerate it; empty if it is open."""
        node = self._state.node(index)
        if node is None or self._state.is_down(index):
            return "down"
        barring = any(
            taint.effect != "PreferNoSchedule" and not tolerates(self._variant.cls.spec.tolerations, taint)
            for taint in node.spec.taints
        )
        return "cordoned" if node.spec.unschedulable else "tainted" if barring else ""

    def _names(self, nodes: list[int]) -> str:
        if len(nodes) > _MOST_NODES_NAMED:
            return counted(len(nodes), "node")
        return listed(sorted((self._state.world.nodes[node].name for node in nodes), key=natural_order))

    def _variants_where(self, wanted: Callable[[PodVariant], bool]) -> list[PodVariant]:
        state = self._state
        groups = (slot for workload in state.world.workloads.values() for slot in state.pods(workload).groups)
        return list(dict.fromkeys(variant for variant, phase in groups if phase in BOUND and wanted(variant)))

    def _pods(self, variants: list[PodVariant]) -> str:
        own = self._variant
        names = dict.fromkeys(
            f"a {variant.workload.name} pod"
            if variant.workload is not own.workload
            else "another replica"
            if variant.revision is own.revision or not own.workload.kind.rolls
            else "an old pod"
            for variant in variants
        )
        return listed(names, joiner="or") or "another pod"


def _workloads(variants: list[PodVariant]) -> tuple[Workload, ...]:
    return tuple(dict.fromkeys(variant.workload for variant in variants))


def _selector(rule: Spread | Term) -> str:
    return format_selector(rule.query.selector)
