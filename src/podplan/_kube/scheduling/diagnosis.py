"""Explains why a pod is unschedulable, both as kube-scheduler's message and as every rule that each node fails."""

from collections import Counter
from collections.abc import Iterable, Iterator

from podplan._kube.cluster.masks import Mask, members
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.objects.pod import PREFERRED
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.framework import Cycle, Filter, FilterFailure, supposing
from podplan._kube.scheduling.preemption import Preemptor
from podplan._kube.scheduling.reasons import NotTried, Reason
from podplan._kube.versions import Behaviour


def failure_message(preemptor: Preemptor) -> str:
    """The message of the FailedScheduling event. Call this only when no node is feasible."""
    cycle = preemptor.cycle
    framework, version = cycle.framework, cycle.cluster.version
    total = cycle.cluster.node_index.present.bit_count()
    if framework.refusals and framework.refusals[0][0] == "SchedulingGates":
        return framework.refusals[0][1].message
    if not total:
        return messages.NO_NODES
    if framework.error:
        return framework.error
    refusal = _refusal(cycle)
    causes = _count(preemptor.failures)
    causes[_shortlist_message(preemptor)] += total - preemptor.examined.bit_count()
    headline = f"{messages.UNAVAILABLE.format(total=total)} {refusal}." if refusal else _summary(total, causes)
    remarks = []
    if "DynamicResources" in framework.profile.post_filters and version.has(Behaviour.DYNAMIC_RESOURCES_IN_MESSAGE):
        if refusal:
            # DynamicResources fails here, because its PreFilter never ran and so wrote no cycle state.
            return f"{headline} {messages.NO_CYCLE_STATE}"
        remarks.append(messages.NOTHING_TO_DEALLOCATE)
    if "DefaultPreemption" in framework.profile.post_filters:
        if preemptor.can_make_room():
            return headline
        remarks.append(f"{messages.PREEMPTION} {preemptor.ineligibility() or _preemption_summary(preemptor, total)}")
    return f"{headline} {', '.join(remarks)}".rstrip()


def _refusal(cycle: Cycle) -> str | None:
    """The message of the first PreFilter plugin that rejects the pod or leaves no node to try."""
    refusals, shortlists = dict(cycle.framework.refusals), cycle.framework.shortlists
    so_far: list[str] = []
    for name in cycle.framework.profile.pre_filters:
        if name in refusals:
            return refusals[name].message
        if name in shortlists:
            so_far.append(name)
            if not set.intersection(*(shortlists[plugin] for plugin in so_far)):
                message = messages.NARROWED_APART if len(so_far) > 1 else messages.NARROWED_TO_NONE
                return message.format(plugins=" ".join(so_far))
    return None


def _shortlist_message(preemptor: Preemptor) -> str:
    """The reason given for nodes that PreFilter ruled out. It is empty in the versions that give none."""
    cycle = preemptor.cycle
    if cycle.cluster.version.has(Behaviour.NARROWED_NODES_NAME_THE_PLUGIN):
        # kube-scheduler also lists the plugin that rejected the pod's nominated node.
        own_node = 0 if cycle.nominated is None else 1 << cycle.nominated
        failed = [check for check, nodes in preemptor.failures if nodes & own_node]
        objectors = {
            type(plugin).__name__
            for plugin, checks in cycle.framework.filters
            if any(check in checks for check in failed)
        }
        return messages.NARROWED.format(plugins=" ".join(sorted({*cycle.framework.shortlists, *objectors})))
    if cycle.cluster.version.has(Behaviour.NARROWED_NODES_CALLED_FILTERED_OUT):
        return messages.NARROWED_AT_FIRST
    return ""


def _preemption_summary(preemptor: Preemptor, total: int) -> str:
    causes = _count(preemptor.obstacles())
    causes[messages.NO_VICTIMS] += (preemptor.promising ^ preemptor.with_victims).bit_count()
    causes[messages.PREEMPTION_NO_HELP] += total - preemptor.promising.bit_count()
    return _summary(total, causes)


def _count(failures: Iterable[FilterFailure]) -> Counter[str]:
    causes: Counter[str] = Counter()
    for check, nodes in failures:
        if isinstance(check.message, str):
            causes[check.message] += nodes.bit_count()
        else:
            causes.update(map(check.message, members(nodes)))
    return causes


def _summary(total: int, causes: Counter[str]) -> str:
    listed = ", ".join(sorted(f"{count} {cause}" for cause, count in causes.items() if cause and count))
    return messages.UNAVAILABLE.format(total=total) + (f" {listed}." if listed else "")


def every_reason(cycle: Cycle, nodes: Mask) -> dict[int, list[Reason]]:
    """Every reason why each node is infeasible. kube-scheduler itself stops at the first failing plugin."""
    framework, cluster = cycle.framework, cycle.cluster
    nodes &= cluster.node_index.present
    everywhere = [Reason(name, *refusal) for name, refusal in framework.refusals]
    everywhere = list({reason.message: reason for reason in reversed(everywhere)}.values())[::-1]
    reasons = {node: everywhere.copy() for node in members(nodes)}
    for node, reason in _objections(framework.filters, nodes):
        reasons[node].append(reason)
    for node in members(nodes):
        if nominees := cycle.nominees(node):
            filters, known = cycle.active_filters, {(reason.message, reason.path) for reason in reasons[node]}
            with supposing(cluster, node, nominees):
                found = _objections(filters, 1 << node, tuple(cls for cls, _ in nominees))
                reasons[node] += [reason for _, reason in found if (reason.message, reason.path) not in known]
    for name, names in framework.shortlists.items():
        for node in members(nodes & ~cluster.node_index.named(names)):
            if not reasons[node]:
                reasons[node].append(Reason(name, messages.NARROWED.format(plugins=name), (), NotTried()))
    if error := framework.error:
        path = ("affinity", "nodeAffinity", PREFERRED) if error == framework.score_error else ()
        for node in members(nodes):
            reasons[node] = reasons[node] or [Reason("NodeAffinity", error, path, NotTried())]
    return {node: found for node, found in reasons.items() if found}


def _objections(
    filters: list[Filter], nodes: Mask, nominees: tuple[PodClass, ...] = ()
) -> Iterator[tuple[int, Reason]]:
    for plugin, checks in filters:
        for check in checks:
            for node in members(nodes & check.rejected()):
                for path, facts in check.evidence(node):
                    yield node, Reason(type(plugin).__name__, check.message_for(node), path, facts, nominees)
