"""Finds the lines of the manifests that are behind a clause."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from podplan._analyses.explain.incident.clauses import Said, look_up
from podplan._analyses.explain.incident.glossary import SCHEDULER
from podplan._analyses.narration.evidence import evidence_at
from podplan._kube.cluster.holdings import disk_rivals
from podplan._kube.objects.labels import TAINT_UNSCHEDULABLE
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import PREFERRED, REQUIRED, Pod, PodTemplateSpec, containers_by_path
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import parent_id
from podplan._kube.scheduling import reasons as why
from podplan._results import Evidence
from podplan._sources.manifests.inventory import Inventory

_MOST_NEIGHBOURS = 3
_NARROWED_BY_PATH = ("node-affinity", "spread", "spread-label", "pod-affinity", "anti-affinity")
VOLUME_CAUSES = (
    *("claim-unbound", "claim-missing", "claim-unusable", "claim-in-use", "no-volume", "storage-capacity"),
    *("volume-missing", "volume-reach", "volume-limit", "volume-not-made"),
)
_OWN_RULES = (*_NARROWED_BY_PATH, *VOLUME_CAUSES, "resource", "host-port", "gated")


class _Line(NamedTuple):
    obj: Object
    path: FieldPath
    note: str


class Blame:
    """Without `reasons`, every rule of the clause's sort is shown. With them, only those that some node fails."""

    def __init__(
        self,
        inventory: Inventory,
        objects: Mapping[str, Object],
        written: Pod | Controller,
        reasons: Mapping[str, Sequence[why.Reason]],
    ) -> None:
        self._inventory, self._objects, self._written = inventory, objects, written
        self._template, self._root = _template(written)
        self._by_message: dict[str, list[tuple[str, why.Reason]]] = {}
        for node, found in reasons.items():
            for reason in found:
                self._by_message.setdefault(reason.message, []).append((node, reason))

    def lacks_the_rule(self, clause: Said) -> bool:
        """Whether the clause comes from a rule of the pod's own, and the manifest has none of that sort."""
        return clause.part == "filter" and clause.cause in _OWN_RULES and not any(self._lines(clause, []))

    def evidence(self, clause: Said) -> tuple[Evidence, ...]:
        failures = [
            failure
            for message, found in self._by_message.items()
            if (known := look_up("filter", message, SCHEDULER)) and known[0].cause == clause.cause
            for failure in found
        ]
        lines = list(self._lines(clause, failures))
        if clause.cause in _NARROWED_BY_PATH and clause.part == "filter":
            failing = {(*self._root, *reason.path) for _, reason in failures}
            lines = [one for one in lines if any(path[: len(one.path)] == one.path for path in failing)] or lines
        found = (evidence_at(self._inventory.source(obj), obj.id, path, note) for obj, path, note in lines)
        return tuple({(one.location, one.field): one for one in found if one}.values())

    def _own(self, note: str, *path: str | int) -> _Line:
        return _Line(self._written, (*self._root, *path), note)

    def _lines(self, clause: Said, failures: list[tuple[str, why.Reason]]) -> Iterator[_Line]:
        spec = self._template.spec
        match clause.cause:
            case "resource":
                yield from self._requests([clause.fields["resource"]])
            case "no-instance-type":
                yield from self._requests(["cpu", "memory"])
                yield from self._node_rules()
            case "node-affinity" | "narrowed":
                yield from self._node_rules()
            case "unreadable-preference" if spec.affinity.node_affinity.preferred:
                yield self._own("the preferred terms", "affinity", "nodeAffinity", PREFERRED)
            case "spread" | "spread-label":
                yield from self._spreads()
            case "pod-affinity":
                yield from self._terms("podAffinity", "the pods that it must run beside")
            case "anti-affinity":
                yield from self._terms("podAntiAffinity", "the pods that it avoids")
            case "pool-topology":
                yield from self._spreads()
                yield from self._terms("podAffinity", "the pods that it must run beside")
                yield from self._terms("podAntiAffinity", "the pods that it avoids")
            case "others-anti-affinity":
                yield from list(self._repellers())[:_MOST_NEIGHBOURS]
            case "host-port":
                for path, container in containers_by_path(spec):
                    for i, port in enumerate(container.ports):
                        if port.host_port or spec.host_network:
                            yield self._own("one pod on a node can have this port", *path, "ports", i)
            case "taint":
                if spec.tolerations:
                    yield self._own("none of these matches the taint", "tolerations")
                yield from self._taints(clause, failures if clause.part == "filter" else [])
            case "cordoned":
                for name, _ in failures[:_MOST_NEIGHBOURS]:
                    yield _Line(
                        self._objects[f"{Node.kind}//{name}"], ("spec", "unschedulable"), "the node is cordoned"
                    )
            case "gated" if spec.scheduling_gates:
                yield self._own("the gates", "schedulingGates")
            case "node-name" if spec.node_name:
                yield self._own("the node that it names", "nodeName")
            case "devices" if spec.resource_claims:
                yield self._own("the devices that it claims", "resourceClaims")
            case "disk-in-use":
                for i, volume in enumerate(spec.volumes):
                    if disk_rivals(volume):
                        yield self._own("the inline disk", "volumes", i)
            case cause if cause in VOLUME_CAUSES:
                failing = (getattr(reason.facts, "claim", None) for _, reason in failures)
                named = [clause.fields["claim"]] if "claim" in clause.fields else filter(None, failing)
                yield from self._claims({name.rpartition("/")[2] for name in named})

    def _requests(self, resources: Iterable[str]) -> Iterator[_Line]:
        spec = self._template.spec
        holders = [((), spec.resources), *((path, one.resources) for path, one in containers_by_path(spec))]
        for resource in resources:
            for path, wanted in holders:
                if (
                    wanted
                    and resource in wanted.limits
                    and not self._is_written(*path, "resources", "requests", resource)
                ):
                    yield self._own("with no request, the limit is the request", *path, "resources", "limits", resource)
                elif wanted and resource in wanted.requests:
                    yield self._own(f"the request for {resource}", *path, "resources", "requests", resource)

    def _is_written(self, *path: str | int) -> bool:
        """Whether the field is the user's, and not one that the API server fills in."""
        whole = (*self._root, *path)
        return value_at(self._inventory.source(self._written).holder_of(whole).raw, whole) is not None

    def _node_rules(self) -> Iterator[_Line]:
        spec = self._template.spec
        for key in spec.node_selector:
            yield self._own("a node must have this label", "nodeSelector", key)
        if spec.affinity.node_affinity.required:
            yield self._own("a node must match one of these terms", "affinity", "nodeAffinity", REQUIRED)

    def _spreads(self) -> Iterator[_Line]:
        for i, rule in enumerate(self._template.spec.topology_spread_constraints):
            if rule.is_hard:
                yield self._own(f"the hard spread over {rule.topology_key}", "topologySpreadConstraints", i)

    def _terms(self, field: str, note: str) -> Iterator[_Line]:
        affinity = self._template.spec.affinity
        terms = affinity.pod_affinity if field == "podAffinity" else affinity.pod_anti_affinity
        return (self._own(note, "affinity", field, REQUIRED, i) for i in range(len(terms.required)))

    def _repellers(self) -> Iterator[_Line]:
        for obj in self._objects.values():
            if isinstance(obj, Pod | Controller) and parent_id(obj) not in self._objects:
                template, root = _template(obj)
                for i, term in enumerate(template.spec.affinity.pod_anti_affinity.required):
                    reaches = self._written.namespace in (term.namespaces or (obj.namespace,))
                    if (reaches or term.namespace_selector is not None) and matches(
                        term.label_selector, self._template.metadata.labels
                    ):
                        path = (*root, "affinity", "podAntiAffinity", REQUIRED, i)
                        yield _Line(obj, path, "this selects the pod's labels")

    def _taints(self, clause: Said, failures: list[tuple[str, why.Reason]]) -> Iterator[_Line]:
        """One node for each taint."""
        nodes = {
            reason.facts.taint: name
            for name, reason in reversed(failures)
            if isinstance(reason.facts, why.UntoleratedTaint)
            and clause.fields.get("key") in (None, reason.facts.taint.key)
            and reason.facts.taint.key != TAINT_UNSCHEDULABLE
        }
        for taint, name in list(nodes.items())[:_MOST_NEIGHBOURS]:
            if isinstance(node := self._objects[f"{Node.kind}//{name}"], Node) and taint in node.spec.taints:
                path = ("spec", "taints", node.spec.taints.index(taint))
                yield _Line(node, path, "the pod has no toleration for this")

    def _claims(self, names: set[str]) -> list[_Line]:
        """The volumes with these claims, or if there is none, all that have a claim."""
        lines: dict[str, _Line] = {}
        for i, template in enumerate(self._written.claim_templates):
            line = _Line(self._written, ("spec", "volumeClaimTemplates", i), "the claim's template")
            lines[re.escape(f"{template.metadata.name}-{self._written.name}-") + r"\d+"] = line
        for i, volume in enumerate(self._template.spec.volumes):
            if volume.persistent_volume_claim:
                lines[re.escape(volume.persistent_volume_claim.claim_name)] = self._own("the claim", "volumes", i)
            elif volume.ephemeral:
                lines[f".*-{re.escape(volume.name)}"] = self._own("the claim's template", "volumes", i)
        named = [line for form, line in lines.items() if any(re.fullmatch(form, name) for name in names)]
        return named or list(lines.values())


def _template(obj: Pod | Controller) -> tuple[Pod | PodTemplateSpec, FieldPath]:
    """What holds the pod's labels and spec, and the path to that spec."""
    return (obj, ("spec",)) if isinstance(obj, Pod) else (obj.template, (*obj.template_path, "spec"))
