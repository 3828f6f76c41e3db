"""The workload that remedies are proposed for."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.narration.causes import spec_path
from podplan._engine.state.workload import Workload
from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._kube.objects.meta import FieldPath, LabelSelector
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import REQUIRED, Pod, PodAffinityTerm, TopologySpreadConstraint
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.encoding import plain
from podplan._sources.manifests.units import Release
from podplan._wording import listed

Spreads = Mapping[FieldPath, TopologySpreadConstraint]


class Target:
    def __init__(
        self, draft: Draft, context: CheckContext, workload: str, rule: str, lacks: tuple[str, ...] = ()
    ) -> None:
        """`context` must be made from `draft`. `lacks` are the resources that the finding says the nodes lack."""
        self.lacks = lacks
        self.draft = draft
        self.context = context
        self.question = QUESTIONS[rule]
        self.workload = context.world.workloads[workload]
        self.owner = self.workload.owner
        self.version = context.setup.loaded.version
        template = self.owner if isinstance(self.owner, Pod) else self.owner.template
        self.spec, self.labels = template.spec, template.metadata.labels

    @property
    def is_editable(self) -> bool:
        """Whether an edit would last. A controller undoes edits to the objects that it makes."""
        return self.workload.id in self.draft.originals.objects and not self.owner.metadata.controller

    def beside(self, other: Workload) -> "Target":
        """Another workload of the same draft, whose edit may cure this one's finding."""
        return Target(self.draft, self.context, other.id, self.question.rule.name)

    def is_from_a_chart(self, target: str) -> bool:
        """A chart may offer only some forms of an edit, so a remedy proposes the lesser ones too."""
        return isinstance(self.draft.originals.source(target).unit, Release)

    @property
    def nodes(self) -> list[Node]:
        world = self.context.world
        return [*world.nodes, *(world.fleet.market.example_nodes() if world.fleet else ())]

    @cached_property
    def spreads(self) -> Spreads:
        constraints = enumerate(self.spec.topology_spread_constraints)
        return {self.path("topologySpreadConstraints", index): one for index, one in constraints}

    @cached_property
    def hard_spreads(self) -> Spreads:
        return {path: one for path, one in self.spreads.items() if one.is_hard}

    @cached_property
    def repulsions(self) -> dict[FieldPath, PodAffinityTerm]:
        """The terms of required anti-affinity."""
        terms = enumerate(self.spec.affinity.pod_anti_affinity.required)
        return {self.path("affinity", "podAntiAffinity", REQUIRED, index): term for index, term in terms}

    @property
    def own_selector(self) -> dict[str, Any] | None:
        """A label selector for the workload's own pods, as a manifest would have it."""
        selector = self.owner.selector if isinstance(self.owner, Controller) else None
        return plain(selector or LabelSelector(match_labels=self.labels)) or None

    def path(self, *path: str | int) -> FieldPath:
        """The path, from the workload's object, to a field of the pod's spec."""
        return spec_path(self.owner, *path)

    def written(self, path: FieldPath) -> Any:
        return value_at(self.draft.raw(self._holder_of(path)), path)

    def selects_itself(self, selector: LabelSelector | None) -> bool:
        return matches(selector, self.labels)

    def neighbours(self, selector: LabelSelector | None) -> Iterator[Mapping[str, str]]:
        """The pod labels of the other workloads that the selector takes in."""
        world = self.context.world
        for other in world.in_namespace[self.workload.namespace]:
            if other is not self.workload and other.id != self.owner.template_lender:
                labels = (variant.pod.metadata.labels for variant in world.variants.of(other))
                yield from (one for one in labels if matches(selector, one))

    def new_spread(self, key: str, selector: dict[str, Any], *, hard: bool = True) -> dict[str, Any]:
        """A spread constraint that counts neither old pods nor nodes that the pods cannot use."""
        return {
            "maxSkew": 1,
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            **({"nodeTaintsPolicy": "Honor"} if hard else {}),
            "labelSelector": selector,
            **({"matchLabelKeys": [self.owner.hash_label]} if self.owner.has_replica_sets else {}),
        }

    def adding_spreads(self, constraints: list[dict[str, Any]]) -> dict[FieldPath, Any]:
        numbered = enumerate(constraints, len(self.spreads))
        return {self.path("topologySpreadConstraints", index): one for index, one in numbered}

    def edit(self, summary: str, loss: Loss, changes: Mapping[FieldPath, Any], cost: str | None = None) -> Edit:
        holder = self._holder_of(next(iter(changes), ()))
        return Edit(target=holder, changes=changes, summary=summary, loss=loss, cost=cost)

    def _holder_of(self, path: FieldPath) -> str:
        """The id of the object in which the field is written."""
        lender = self.owner.template_lender
        return lender if lender and path[:2] == Controller.template_path else self.workload.id


def domain_of(key: str) -> str:
    return {HOSTNAME: "node", ZONE: "zone"}.get(key, f"{key} domain")


def spread_named(spreads: Spreads) -> str:
    """Names the constraints in words, such as "the spread over zones and nodes"."""
    return f"the spread over {listed(dict.fromkeys(f'{domain_of(one.topology_key)}s' for one in spreads.values()))}"
