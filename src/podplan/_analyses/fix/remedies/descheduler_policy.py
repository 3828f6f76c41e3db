"""Edits to the descheduler's policy that may end a loop."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.fix.edit import Edit, Loss, changed
from podplan._analyses.fix.target import Target
from podplan._analyses.fix.writing.splice import CannotSplice, with_document
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.pod import PREFERRED, REQUIRED
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.loose import list_at

if TYPE_CHECKING:
    from podplan._kube.descheduler.policy import Evictor, Plugin
    from podplan._sources.descheduler.written import WrittenPolicy

Changes = dict[FieldPath, Any]
Proposal = tuple[str, Loss, Changes, str]
"""The summary, the loss, the changes to the policy, and the cost."""


def propose(target: Target) -> Iterator[Edit]:
    written = target.context.setup.loaded.descheduler
    if not (written and target.question.about_descheduler):
        return
    from podplan._analyses.check.descheduling.exposure import Exposure, exposures

    exposed = exposures(ProofContext(target.context)).get(target.workload, {})
    plugins = [plugin for plugin, how in exposed.items() if how is Exposure.AGAIN]
    evictors = list(dict.fromkeys(plugin.evictor for plugin in plugins))
    narrower = (one for plugin in plugins for one in _narrower(plugin))
    for summary, loss, changes, cost in (*_node_fit(written, evictors), *narrower, *_spared(target, written, evictors)):
        with suppress(CannotSplice):
            edit = edit_of(written, changes)
            yield Edit(target=written.object.id, changes=edit, summary=summary, loss=loss, cost=cost, is_policy=True)


def edit_of(written: "WrittenPolicy", changes: Mapping[FieldPath, Any]) -> Changes:
    """The changes to the policy, as changes to the document that holds it. Raises CannotSplice."""
    if written.key is None:
        return dict(changes)
    raw, path = written.source.raw, ("data", written.key)
    for field, value in changes.items():
        raw = changed(raw, field, value)
    return {path: with_document(value_at(written.holder.raw, path), raw)}


def _node_fit(written: "WrittenPolicy", evictors: "list[Evictor]") -> Iterator[Proposal]:
    if blind := [one for one in evictors if not one.arguments.node_fit]:
        changes = {key: value for one in blind for key, value in _setting(written, one, ("nodeFit",), True).items()}
        summary = "Let the descheduler evict only the pods that fit on another node, with nodeFit: true."
        yield summary, Loss.NOTHING, changes, "A pod that fits on no other node stays where it is."


def _narrower(plugin: "Plugin") -> Iterator[Proposal]:
    from podplan._kube.descheduler import schema

    own, path, name = plugin.arguments, (*plugin.path, "args"), plugin.name
    if isinstance(own, schema.TopologySpread) and not own.topology_balance_node_fit:
        summary = f"Let {name} evict only the pods that fit in an emptier domain, with topologyBalanceNodeFit: true."
        cost = "A skew stays while the emptier domains are full."
        yield summary, Loss.NOTHING, {(*path, "topologyBalanceNodeFit"): True}, cost
    if isinstance(own, schema.TopologySpread) and "ScheduleAnyway" in own.modes:
        summary, cost = f"Let {name} act only on DoNotSchedule constraints.", "No soft spread is evened out any more."
        yield summary, Loss.A_DETAIL, {(*path, "constraints"): ["DoNotSchedule"]}, cost
    if isinstance(own, schema.NodeAffinity) and PREFERRED in own.node_affinity_type:
        summary, cost = f"Let {name} act only on required affinity.", "No pod is moved to a node that it only prefers."
        yield summary, Loss.A_DETAIL, {(*path, "nodeAffinityType"): [REQUIRED]}, cost
    if isinstance(own, schema.NodeTaints) and own.include_prefer_no_schedule:
        summary, cost = f"Let {name} act only on NoSchedule taints.", "Pods stay on nodes that prefer to have none."
        yield summary, Loss.A_DETAIL, {(*path, "includePreferNoSchedule"): False}, cost


def _spared(target: Target, written: "WrittenPolicy", evictors: "list[Evictor]") -> Iterator[Proposal]:
    """Leaves the workload out, by the label of its selector that the fewest other workloads have."""
    labels: dict[str, str] = (target.own_selector or {}).get("matchLabels", {})
    workloads, variants = target.context.world.workloads.values(), target.context.world.variants
    if not (labels and evictors):
        return

    def sharing(key: str) -> int:
        return sum(any(one.cls.labels.get(key) == labels[key] for one in variants.of(each)) for each in workloads)

    key, field, changes = min(labels, key=sharing), ("labelSelector", "matchExpressions"), Changes()
    for evictor in evictors:
        earlier = list_at(value_at(written.source.raw, (*evictor.path, "args")), *field)
        excluding = {"key": key, "operator": "NotIn", "values": [labels[key]]}
        changes |= _setting(written, evictor, field, [*earlier, excluding])
    summary = f"Keep the descheduler away from the pods labelled {key}={labels[key]}."
    yield summary, Loss.PACE, changes, "It no longer moves them for any reason."


def _setting(written: "WrittenPolicy", evictor: "Evictor", field: FieldPath, value: Any) -> Changes:
    if value_at(written.source.raw, evictor.path):
        return {(*evictor.path, "args", *field): value}
    return {evictor.path: {"name": "DefaultEvictor", "args": changed(None, field, value)}}
