"""The changes that could remove one of a node's objections. None is trusted until the scheduler has decided again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from podplan._analyses.explain.current_cluster import CurrentCluster
from podplan._analyses.explain.objections import MEBIBYTE, format_taint, is_bytes, pod_names
from podplan._kube.cluster.masks import EVERY_NODE
from podplan._kube.cluster.pod_class import PodClass, Spread, Term
from podplan._kube.controllers.node_lifecycle import uncordoned
from podplan._kube.objects.labels import POD_TEMPLATE_HASH, ROLLOUT_HASH, TAINT_UNSCHEDULABLE
from podplan._kube.objects.meta import LabelSelector, Object, ObjectMeta
from podplan._kube.objects.node import Node, NodeSelector, Taint
from podplan._kube.objects.pod import PREFERRED, Container, Pod, PodSpec, Toleration
from podplan._kube.objects.quantity import amount, format_quantity
from podplan._kube.objects.selectors import format_requirement, format_selector
from podplan._kube.objects.storage import ResourceRequirements
from podplan._kube.scheduling import reasons as why
from podplan._kube.scheduling.reasons import Reason
from podplan._sources.clusters.demands import among, label_choices
from podplan._wording import counted

T = TypeVar("T")

# What a change costs: how much of the author's intent, or of someone else's, it gives up.
KEEPS_INTENT = 1.0
LOOSENS = 2.0
CHANGES_NODE = 3.0
DROPS_RULE = 4.0
DISTURBS_OTHERS = 5.0
LOSES_DATA = 9.0

CONDITION_TAINTS = "node.kubernetes.io/"
"""The prefix of the taints that Kubernetes puts on a sick or cordoned node."""


@dataclass(frozen=True)
class TrialChange:
    kind: str
    """Changes of one kind differ only in their node or their numbers."""
    text: str
    cost: float
    spec: PodSpec | None = field(default=None, compare=False)
    node: Node | None = field(default=None, compare=False)
    added: tuple[Object, ...] = field(default=(), compare=False)
    without: tuple[Pod, ...] = field(default=(), compare=False)


def changes_for(reason: Reason, pod: Pod, node: int, current: CurrentCluster) -> Iterator[TrialChange]:
    spec, here = pod.spec, current.node(node)
    match facts := reason.facts:
        case why.Gated():
            text = "remove the pod's schedulingGates"
            yield TrialChange("gates", text, KEEPS_INTENT, replace(spec, scheduling_gates=()))
        case why.Cordoned():
            yield _uncordon(here)
        case why.UntoleratedTaint():
            yield _past_taint(facts.taint, spec, here)
        case why.NotTried() if PREFERRED in reason.path:
            text = "correct or remove the invalid value in the preferred node affinity"
            yield TrialChange("preference", text, KEEPS_INTENT, with_node_affinity(spec, preferred=()))
        case why.LabelMismatch() if reason.path:
            yield from _past_selector(facts, reason, spec, here)
        case why.PortTaken():
            yield _drop_port(facts, spec)
            yield from _move(current.pods(facts.holders, 1 << node))
        case why.Shortage():
            yield from _past_shortage(facts, spec, here)
        case why.MissingLabel():
            key = facts.rule.topology_key
            text = f"label {here.name} with a {key} of its own"
            yield TrialChange("label", text, CHANGES_NODE, node=_labelled(here, key, here.name))
            yield from _soften(facts.rule, spec)
        case why.Skew():
            yield from _past_skew(facts, pod)
            yield from _soften(facts.rule, spec)
        case why.NoCompanion():
            yield from _companion(current.named.class_of(pod), here)
            yield from _soften(facts.rule, spec)
        case why.Repelled():
            if not facts.theirs:
                yield from _soften(facts.rule, spec)
            yield from _move(current.pods(facts.pods, current.domain(facts.rule.topology_key, facts.domain)))
        case why.VolumeInUse():
            yield from _move(current.pods(facts.holders, EVERY_NODE if facts.claim else 1 << node), verb="stop")
        case why.AttachLimit() if facts.new <= facts.limit:
            holders = sorted(current.pods(facts.holders, 1 << node), key=lambda holder: not holder.is_terminating)
            yield from _move(holders[: facts.attached + facts.new - facts.limit])
        case why.UnusableClaim() | why.NoVolume():
            text = f"have the claim {facts.claim} bound to a volume that the node can reach"
            yield TrialChange("claim", text, LOOSENS, _without_claim(spec, reason))
        case why.VolumeOutOfReach():
            text = f"replace the claim {facts.claim} with a new one, leaving its data behind"
            yield TrialChange("new claim", text, LOSES_DATA, _without_claim(spec, reason))


def with_node_affinity(spec: PodSpec, **fields: object) -> PodSpec:
    node_affinity = replace(spec.affinity.node_affinity, **fields)
    return replace(spec, affinity=replace(spec.affinity, node_affinity=node_affinity))


def _uncordon(node: Node) -> TrialChange:
    return TrialChange("uncordon", f"uncordon {node.name}", LOOSENS, node=uncordoned(node))


def _past_taint(taint: Taint, spec: PodSpec, node: Node) -> TrialChange:
    if taint.key == TAINT_UNSCHEDULABLE:
        return _uncordon(node)
    # On a sick node a toleration would only get the pod bound, not running.
    if taint.key.startswith(CONDITION_TAINTS):
        taints = tuple(other for other in node.spec.taints if other.key != taint.key)
        text = f"repair {node.name}, so that it loses the taint {taint.key}"
        return TrialChange("repair", text, CHANGES_NODE, node=replace(node, spec=replace(node.spec, taints=taints)))
    tolerations = (*spec.tolerations, Toleration(key=taint.key, value=taint.value, effect=taint.effect))
    text = f"tolerate the taint {format_taint(taint)}"
    return TrialChange("tolerate", text, CHANGES_NODE, replace(spec, tolerations=tolerations))


def _labelled(node: Node, key: str, value: str) -> Node:
    return replace(node, metadata=replace(node.metadata, labels=node.metadata.labels | {key: value}))


def _past_selector(facts: why.LabelMismatch, reason: Reason, spec: PodSpec, node: Node) -> Iterator[TrialChange]:
    wanted = facts.requirement
    if wanted and wanted.operator == "In" and facts.actual is None:
        text = f"label {node.name} with {wanted.key}={wanted.values[0]}"
        yield TrialChange("label", text, CHANGES_NODE, node=_labelled(node, wanted.key, wanted.values[0]))
    if wanted and reason.path[0] == "nodeSelector":
        rest = {key: value for key, value in spec.node_selector.items() if key != wanted.key}
        text = f"remove {wanted.key} from nodeSelector"
        yield TrialChange("selector", text, DROPS_RULE, replace(spec, node_selector=rest))
    elif required := spec.affinity.node_affinity.required:
        terms = tuple(
            replace(
                term,
                match_expressions=tuple(one for one in term.match_expressions if one != wanted),
                match_fields=tuple(one for one in term.match_fields if one != wanted),
            )
            for term in required.node_selector_terms
        )
        # Without its last expression a term would match no node, where the author of this change means every node.
        emptied = any(
            new != old and not (new.match_expressions or new.match_fields)
            for new, old in zip(terms, required.node_selector_terms, strict=True)
        )
        selector = None if emptied or wanted is None else NodeSelector(node_selector_terms=terms)
        what = f"{format_requirement(wanted)} from the" if selector and wanted else "the"
        text = f"remove {what} required node affinity"
        yield TrialChange("selector", text, DROPS_RULE, with_node_affinity(spec, required=selector))


def _with_containers(spec: PodSpec, edit: Callable[[Container], Container]) -> PodSpec:
    return replace(
        spec, containers=tuple(map(edit, spec.containers)), init_containers=tuple(map(edit, spec.init_containers))
    )


def _drop_port(facts: why.PortTaken, spec: PodSpec) -> TrialChange:
    number = facts.port.port
    edited = _with_containers(
        spec, lambda one: replace(one, ports=tuple(port for port in one.ports if port.host_port != number))
    )
    return TrialChange("port", f"stop using host port {number}", DROPS_RULE, edited)


def _move(pods: list[Pod], verb: str = "move away") -> Iterator[TrialChange]:
    if pods and all(pod.is_terminating for pod in pods):
        yield TrialChange("wait", f"wait for {pod_names(pods)} to go", KEEPS_INTENT / 2, without=tuple(pods))
    elif pods:
        yield TrialChange("move", f"{verb} {pod_names(pods)}", DISTURBS_OTHERS + len(pods) / 10, without=tuple(pods))


def _companion(cls: PodClass, node: Node) -> Iterator[TrialChange]:
    """Proposes one new pod on the node, since a single pod must match all the required affinity terms."""
    queries = [term.query for term in cls.terms if term.hard and not term.anti]
    selectors = [query.selector for query in queries if query.selector]
    equalities = [among(key, (value,)) for selector in selectors for key, value in selector.match_labels.items()]
    choices = label_choices([*equalities, *(one for selector in selectors for one in selector.match_expressions)])
    labels = {key: values[0] for key, values in choices.items() if values and values[0] is not None}
    namespace = min(queries[0].namespaces, default=cls.namespace)
    # No real pod has a space in its name.
    metadata = ObjectMeta(name="the companion", namespace=namespace, labels=labels)
    pod = Pod(metadata=metadata, spec=PodSpec(node_name=node.name))
    which = f" with {format_selector(LabelSelector(match_labels=labels))}" if labels else ""
    where = f" in the namespace {namespace}" if namespace != cls.namespace else ""
    yield TrialChange("companion", f"first run a pod{which}{where} on {node.name}", CHANGES_NODE, added=(pod,))


def _past_shortage(facts: why.Shortage, spec: PodSpec, node: Node) -> Iterator[TrialChange]:
    resource, free = facts.resource, facts.allocatable - facts.used
    lacking = facts.requested - free
    if is_bytes(resource):
        free, lacking = free - free % MEBIBYTE, lacking + -lacking % MEBIBYTE
    overhead = amount(resource, spec.overhead.get(resource, 0))
    if free > overhead and resource != "pods":

        def shrunk(resources: ResourceRequirements) -> ResourceRequirements:
            if resource not in resources.requests:
                return resources
            share = amount(resource, resources.requests[resource]) * (free - overhead) // (facts.requested - overhead)
            return replace(resources, requests=resources.requests | {resource: format_quantity(resource, share)})

        edited = _with_containers(spec, lambda one: replace(one, resources=shrunk(one.resources)))
        edited = replace(edited, resources=spec.resources and shrunk(spec.resources))
        before, after = format_quantity(resource, facts.requested), format_quantity(resource, free)
        text = f"lower the pod's {resource} request from {before} to {after}"
        yield TrialChange(f"less {resource}", text, KEEPS_INTENT + DROPS_RULE * lacking / facts.requested, edited)
    # To the filters, more to allocate is the same as less in use.
    allocatable = node.status.allocatable | {resource: format_quantity(resource, facts.allocatable + lacking)}
    larger = replace(node, status=replace(node.status, allocatable=allocatable))
    if facts.requested <= facts.allocatable:
        room = f"{format_quantity(resource, lacking)} {resource}"
        text = f"free room for {counted(lacking, 'pod')}" if resource == "pods" else f"free {room}"
        cost = DISTURBS_OTHERS + lacking / facts.requested / 2
        yield TrialChange("free", f"{text} on {node.name}", cost, node=larger)
    else:
        text = f"give {node.name} {allocatable[resource]} {resource} to allocate"
        yield TrialChange("enlarge", text, DISTURBS_OTHERS + KEEPS_INTENT, node=larger)


def _replacing(items: tuple[T, ...], index: int, *new: T) -> tuple[T, ...]:
    return (*items[:index], *new, *items[index + 1 :])


def _respread(rule: Spread, spec: PodSpec, setting: str, cost: float, **fields: object) -> Iterator[TrialChange]:
    """Sets fields of a spread constraint. It yields nothing for a default constraint, which is not in the pod."""
    edited = replace(rule.source, **fields)
    if rule.path and edited != rule.source:
        constraints = _replacing(spec.topology_spread_constraints, int(rule.path[-1]), edited)
        text = f"set {setting} on the spread over {rule.topology_key}"
        yield TrialChange(setting.partition(":")[0], text, cost, replace(spec, topology_spread_constraints=constraints))


def _past_skew(facts: why.Skew, pod: Pod) -> Iterator[TrialChange]:
    source, respread = facts.rule.source, partial(_respread, facts.rule, pod.spec)
    yield from respread("nodeTaintsPolicy: Honor", KEEPS_INTENT, node_taints_policy="Honor")
    if source.node_affinity_policy == "Ignore":
        yield from respread("nodeAffinityPolicy: Honor", KEEPS_INTENT, node_affinity_policy="Honor")
    label = ROLLOUT_HASH if ROLLOUT_HASH in pod.metadata.labels else POD_TEMPLATE_HASH
    if label in pod.metadata.labels and label not in source.match_label_keys:
        keys = (*source.match_label_keys, label)
        yield from respread(f"matchLabelKeys: [{', '.join(keys)}]", KEEPS_INTENT * 1.5, match_label_keys=keys)
    if not facts.emptiest:
        yield from respread(f"minDomains: {facts.domains}", LOOSENS, min_domains=facts.domains)
    skew = facts.count + facts.own - facts.minimum
    yield from respread(f"maxSkew: {skew}", LOOSENS + 1 - source.max_skew / skew, max_skew=skew)


def _soften(rule: Spread | Term, spec: PodSpec) -> Iterator[TrialChange]:
    if isinstance(rule, Spread):
        setting = "whenUnsatisfiable: ScheduleAnyway"
        yield from _respread(rule, spec, setting, DROPS_RULE, when_unsatisfiable="ScheduleAnyway", min_domains=None)
        return
    name = "pod_anti_affinity" if rule.anti else "pod_affinity"
    rules = getattr(spec.affinity, name)
    # A preferred term excludes no node, so for the filters it is as good as gone.
    affinity = replace(spec.affinity, **{name: replace(rules, required=_replacing(rules.required, int(rule.path[-1])))})
    what = f"{'anti-affinity' if rule.anti else 'affinity'} to {format_selector(rule.query.selector)}"
    text = f"make the pod's {what} preferred, not required"
    yield TrialChange(name, text, DROPS_RULE, replace(spec, affinity=affinity))


def _without_claim(spec: PodSpec, reason: Reason) -> PodSpec:
    """A claim whose volume every node can reach excludes no node, so for the filters it is as good as gone."""
    return replace(spec, volumes=_replacing(spec.volumes, int(reason.path[1])))
