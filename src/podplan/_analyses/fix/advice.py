"""What helps where no edit does. More nodes and more quota are tried before they are named."""

from dataclasses import replace

from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.scale_down_skew import ScaleDownSkew
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.fix.edit import Edit
from podplan._analyses.fix.remedies import proposals
from podplan._analyses.fix.target import Target
from podplan._analyses.fix.verifier import Finding, Verifier
from podplan._kube.objects.node import Node
from podplan._kube.objects.policy import ResourceQuota
from podplan._results import Result
from podplan._sources.clusters.nodes import copy_of
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.limits import MAX_NODES

_NO_EDIT = "No edit that podplan knows removes it."


def advice(verifier: Verifier, result: Result) -> str:
    """What to tell the user about a finding that no edit removes. Raises OutOfBudget."""
    question = QUESTIONS[result.rule]
    if question.advice:
        return f"{_NO_EDIT} {question.advice}"
    if trap := _trap(verifier, Finding(result.workload, result.rule)):
        return f'{_NO_EDIT} After "{trap.summary.removesuffix(".")}", replicas would stay Pending.'
    if result.gone_from_nodes:
        return f"{_NO_EDIT} More capacity does: it is gone from {result.gone_from_nodes:,} nodes."
    if cure := _curing_capacity(verifier, result):
        return f"{_NO_EDIT} Only more {cure[0]} helps: it is gone {cure[1]}."
    return f"{_NO_EDIT} More nodes like these are not shown to help either. {result.advice}"


def what_capacity_does(verifier: Verifier, result: Result) -> str | None:
    """The alternative to a last resort. Raises OutOfBudget."""
    cure = _curing_capacity(verifier, result)
    return f"More {cure[0]} helps: it is gone {cure[1]}." if cure else result.advice


def _curing_capacity(verifier: Verifier, result: Result) -> tuple[str, str] | None:
    """What there has to be more of, and the trial that shows it, both in words."""
    loaded = verifier.before.loaded
    copies = min(
        verifier.before.context.world.workloads[result.workload].replicas + 1,
        MAX_NODES // max(1, len(_nodes(loaded))) - 1,
    )
    larger = _with_copied_nodes(loaded, copies)
    trials = [("capacity", "with more nodes like these", larger)]
    if any(inventory.of(ResourceQuota) for inventory in (loaded.cluster, loaded.manifests)):
        trials += [
            ("quota", "without the limits of the ResourceQuota", _without_quotas(loaded)),
            ("capacity and quota", "with more nodes and without the ResourceQuota", _without_quotas(larger)),
        ]
    for what, how, trial in trials:
        if verifier.examine(trial).is_safe(result.workload, result.rule):
            return what, how
    return None


def advice_on_scaling(result: Result) -> str:
    if result.related_to == ScaleDownSkew.rule.name:
        return f"It follows from the skew that scaling down leaves ({result.related_to}). {ScaleDownSkew.advice}"
    return (
        f"It needs more replicas than there is room for ({result.related_to}). "
        "Make room for the autoscaler's maximum and a rollout's new pods, or lower it."
    )


def _trap(verifier: Verifier, finding: Finding) -> Edit | None:
    """An edit that is proposed against an outage, but would keep the workload from deploying at all."""
    target = Target(verifier.start, verifier.before.context, *finding)
    for edit in proposals(target) if target.question.about_crowding else ():
        draft = verifier.start.after(edit)
        if draft and verifier.verdicts(draft).always_fails(finding.workload, Unschedulable.rule.name):
            return edit
    return None


def _nodes(loaded: Loaded) -> list[Node]:
    return [*loaded.cluster.of(Node), *loaded.manifests.of(Node)]


def _with_copied_nodes(loaded: Loaded, copies: int) -> Loaded:
    added = [copy_of(node, number) for number in range(1, copies + 1) for node in _nodes(loaded)]
    return replace(loaded, cluster=loaded.cluster + Inventory.from_objects(added, "the added nodes"))


def _without_quotas(loaded: Loaded) -> Loaded:
    cluster, manifests = (
        replace(inventory, objects=tuple(obj for obj in inventory.objects if not isinstance(obj, ResourceQuota)))
        for inventory in (loaded.cluster, loaded.manifests)
    )
    return replace(loaded, cluster=cluster, manifests=manifests)
