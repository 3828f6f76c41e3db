"""Why a node does not take the pod, in plain words and with the numbers."""

from collections.abc import Mapping, Sequence

from podplan._analyses.explain.current_cluster import CurrentCluster
from podplan._analyses.explain.result import Objection
from podplan._kube.cluster.masks import EVERY_NODE, members
from podplan._kube.cluster.pod_class import PodClass, Spread, Term
from podplan._kube.objects.labels import HOSTNAME, TAINT_UNSCHEDULABLE, ZONE
from podplan._kube.objects.node import Taint
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.quantity import format_quantity
from podplan._kube.objects.selectors import format_requirement, format_selector, is_readable
from podplan._kube.scheduling import reasons as why
from podplan._kube.scheduling.reasons import Reason
from podplan._wording import counted, listed, zone_title

MEBIBYTE = 2**20


class Objections:
    """Words each node's objections. They never name the node, so that alike nodes get the same words."""

    def __init__(self, current: CurrentCluster, reasons: Mapping[int, Sequence[Reason]]) -> None:
        self._current = current
        self._reasons = reasons
        self._minimums: dict[Spread, str] = {}

    def of(self, node: int) -> tuple[Objection, ...]:
        reasons = self._reasons.get(node, ())
        if any(isinstance(reason.facts, why.Cordoned) for reason in reasons):
            reasons = [reason for reason in reasons if not _is_cordons_taint(reason)]
        return tuple(Objection(plugin=reason.plugin, text=self._text(reason, node)) for reason in reasons)

    def _text(self, reason: Reason, node: int) -> str:
        text = self._facts(reason, node)
        return f"{text}, counting the pods that are nominated for the node" if reason.nominees else text

    def _facts(self, reason: Reason, node: int) -> str:
        match facts := reason.facts:
            case why.Gated():
                return f"the pod has the scheduling gate {listed(facts.gates)}, so the scheduler does not try it"
            case why.Cordoned():
                return "the node is cordoned"
            case why.UntoleratedTaint():
                return f"the pod does not tolerate the taint {format_taint(facts.taint)}"
            case why.PinnedElsewhere():
                return f"its DaemonSet made the pod for {facts.node}"
            case why.NotTried():
                return f"the scheduler does not try the node: {reason.message}"
            case why.LabelMismatch():
                return _label_mismatch(facts, reason)
            case why.PortTaken():
                return f"host port {facts.port.port}/{facts.port.protocol} is taken{self._by(facts.holders, 1 << node)}"
            case why.Shortage():
                return _shortage(facts)
            case why.MissingLabel():
                rule = "a spread constraint" if isinstance(facts.rule, Spread) else "the pod's affinity"
                return f"the node has no label {facts.rule.topology_key}, the topologyKey of {rule}"
            case why.Skew():
                return self._skew(facts)
            case why.NoCompanion():
                elsewhere = f"{facts.elsewhere:,} elsewhere" if facts.elsewhere else "none anywhere"
                place = _place(facts.rule.topology_key, facts.domain)
                return f"the pod must run beside {_wanted(facts.rule)}, and {place} has no such pod ({elsewhere})"
            case why.Repelled():
                return self._repelled(facts)
            case why.UnusableClaim():
                return f"the claim {facts.claim} {self._claim_fault(facts.claim, reason.message)}"
            case why.VolumeOutOfReach():
                reach = self._current.names(facts.reach)
                where = f"only {listed(reach, 3)} can reach" if reach else "no node can reach"
                volume = f"the volume {facts.volume}" if facts.volume else "a disk"
                return f"the claim {facts.claim} is bound to {volume}, which {where}"
            case why.NoVolume():
                maker = f", and the class {facts.storage_class} cannot make one here" if facts.storage_class else ""
                return f"no free volume within the node's reach suits the claim {facts.claim}{maker}"
            case why.VolumeInUse() if facts.claim:
                users = self._by(facts.holders, EVERY_NODE)
                return f"the claim {facts.claim} is ReadWriteOncePod, and is in use{users}"
            case why.VolumeInUse():
                return f"one of the pod's disks is already mounted here{self._by(facts.holders, 1 << node)}"
            case why.Unequipped():
                return f"the node lacks {facts.lacking}"
            case why.AttachLimit():
                limit = f"the limit of {facts.limit} {facts.driver} volumes"
                return f"{facts.attached} attached + {facts.new} new > {limit}"

    def _claim_fault(self, key: str, message: str) -> str:
        storage = self._current.named.cluster.storage
        claim = storage.claims.get(key)
        if claim is None:
            return "does not exist"
        if "unbound immediate" not in message or claim.spec.volume_name:
            return f"cannot be used: {message}"
        name = storage.class_name(claim)
        if name in storage.classes:
            return (
                f"has no volume yet, and its class {name} binds before pods are placed (volumeBindingMode: Immediate)"
            )
        return f"has no volume, and {f'its class {name} does not exist' if name else 'no class to make one'}"

    def _by(self, holders: tuple[PodClass, ...], nodes: int) -> str:
        pods = self._current.pods(holders, nodes)
        return f" by {pod_names(pods)}" if pods else ""

    def _repelled(self, facts: why.Repelled) -> str:
        key = facts.rule.topology_key
        pods = self._current.pods(facts.pods, self._current.domain(key, facts.domain))
        there = f"{_place(key, facts.domain)} has {pod_names(pods) or counted(facts.count, 'pod')}"
        if facts.theirs:
            return f"{there}, whose anti-affinity keeps out {_wanted(facts.rule)}"
        return f"{there}, and the pod's anti-affinity avoids {_wanted(facts.rule)}"

    def _skew(self, facts: why.Skew) -> str:
        rule = facts.rule
        if rule not in self._minimums:
            self._minimums[rule] = self._minimum(facts)
        return (
            f"{_place(rule.topology_key, facts.domain)} has {counted(facts.count, 'matching pod')}; "
            f"{facts.count} + {facts.own} - {facts.minimum} > maxSkew {rule.max_skew}; {self._minimums[rule]}"
        )

    def _minimum(self, facts: why.Skew) -> str:
        source = facts.rule.source
        if not facts.emptiest:
            return f"the minimum counts as 0, as minDomains is {source.min_domains} and only {facts.domains} exist"
        text = f"the minimum is {listed(sorted(facts.emptiest), 3)}"
        obstacles = [self._obstacle(node, facts.rule) for node in members(facts.emptiest_nodes)]
        if not obstacles or not all(obstacles):
            return text
        if source.topology_key == HOSTNAME:
            lead_in = "which is" if len(obstacles) == 1 else "which are"
        else:
            lead_in = "whose only node is" if len(obstacles) == 1 else "whose nodes are all"
        kinds = list(dict.fromkeys(obstacles))
        text += f", {lead_in} {listed(kinds, joiner='or')}"
        if {"tainted", "cordoned"} & set(kinds) and source.node_taints_policy != "Honor":
            policy = source.node_taints_policy or "unset, which means Ignore"
            return f"{text} (nodeTaintsPolicy is {policy})"
        if _UNSELECTED in kinds and source.node_affinity_policy == "Ignore":
            return f"{text} (nodeAffinityPolicy is Ignore)"
        return text

    def _obstacle(self, node: int, rule: Spread) -> str:
        """What else keeps the pod off a node of the emptiest domain; empty if nothing does."""
        for reason in self._reasons.get(node, ()):
            if _is_cordons_taint(reason):
                return "cordoned"
            if not (isinstance(reason.facts, why.Skew) and reason.facts.rule is rule):
                return _OBSTACLES.get(type(reason.facts), "ruled out by the pod's other rules")
        return ""


_UNSELECTED = "outside the pod's node affinity"
_OBSTACLES: dict[type, str] = {
    why.Cordoned: "cordoned",
    why.UntoleratedTaint: "tainted",
    why.LabelMismatch: _UNSELECTED,
    why.Shortage: "too full",
    why.NoCompanion: "ruled out by pod affinity",
    why.Repelled: "ruled out by anti-affinity",
    why.VolumeOutOfReach: "out of its volume's reach",
}


def _is_cordons_taint(reason: Reason) -> bool:
    return isinstance(reason.facts, why.UntoleratedTaint) and reason.facts.taint.key == TAINT_UNSCHEDULABLE


def format_taint(taint: Taint) -> str:
    """The taint in the form that `kubectl taint` takes."""
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"


def pod_names(pods: Sequence[Pod]) -> str:
    return listed((f"{pod.namespace}/{pod.name}{' (terminating)' if pod.is_terminating else ''}" for pod in pods), 3)


def _place(key: str, domain: str) -> str:
    if key == HOSTNAME:
        return "the node"
    return zone_title(domain) if key == ZONE else f"{key.rpartition('/')[2]} {domain}"


def _wanted(term: Term) -> str:
    selector = term.query.selector
    if selector is None:
        return "pods that an unset labelSelector selects, which is none"
    return "any pod" if selector.is_empty else f"pods with {format_selector(selector)}"


def _label_mismatch(facts: why.LabelMismatch, reason: Reason) -> str:
    terms = [part for part in reason.path if isinstance(part, int)]
    rule = "nodeSelector" if reason.path[:1] == ("nodeSelector",) else "node affinity"
    if terms and terms[0]:
        rule += f"'s alternative {terms[0] + 1}"
    if facts.requirement is None:
        return f"{rule} has an empty term, which matches no node"
    key, values = facts.requirement.key, facts.requirement.values
    is_equality = facts.requirement.operator == "In" and len(values) == 1
    wanted = f"{key}={values[0]}" if is_equality else format_requirement(facts.requirement)
    if key != "metadata.name" and not is_readable(facts.requirement):
        return f"{rule} wants {wanted}, which has a value that the scheduler cannot parse, so it matches no node"
    if key in (HOSTNAME, "metadata.name"):
        return f"{rule} wants {wanted}"
    has = "no such label" if facts.actual is None else f"{key}={facts.actual}"
    return f"{rule} wants {wanted}, and the node has {has}"


def _shortage(facts: why.Shortage) -> str:
    resource = facts.resource
    if resource == "pods":
        return f"the node runs {counted(facts.used, 'pod')}, and its limit is {facts.allocatable:,}"
    values = (facts.requested, max(facts.allocatable - facts.used, 0), facts.allocatable)
    asked, free, total = (_readable(resource, value) for value in values)
    if asked == free:
        asked, free, total = (format_quantity(resource, value) for value in values)
    has = "none" if not facts.allocatable else f"{free} of {total} free" if facts.used else f"only {total}"
    return f"the pod requests {asked} {resource}, and the node has {has}"


def _readable(resource: str, value: int) -> str:
    """Bytes that are no round number, such as a real node's 15896320Ki, are given to the nearest Mi."""
    exact = format_quantity(resource, value)
    if is_bytes(resource) and value > MEBIBYTE and len(exact) > len("1234Mi"):
        return format_quantity(resource, round(value / MEBIBYTE) * MEBIBYTE)
    return exact


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage")
