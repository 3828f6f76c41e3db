"""Finds the selectors that read a label which a pod gets from its node when it is bound. The model copies none."""

from collections.abc import Iterator

from podplan._engine.state.world import World
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.objects.labels import REGION, ZONE
from podplan._kube.objects.meta import LabelSelector
from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._kube.objects.selectors import matches
from podplan._kube.versions import Behaviour

_COPIED = (ZONE, REGION)
_PREMISE = "The zone and region labels that pods get from their nodes change nothing that {} selects."


class CopiedLabels:
    def __init__(self, world: World) -> None:
        self._are_copied = world.cluster.version.has(Behaviour.PODS_GET_TOPOLOGY_LABELS)
        budgets = world.inventory.of(PodDisruptionBudget) if self._are_copied else ()
        self._budgets = [(one, rest) for one in budgets if (rest := _without_copied(one.spec.selector))]

    def premises_of_rules(self, cls: PodClass, name: str) -> Iterator[str]:
        queries = [one.query for one in cls.terms if one.hard] + [one.query for one in cls.spread if one.hard]
        if self._are_copied and any(_without_copied(one.selector) for one in queries):
            yield _PREMISE.format(f"a placement rule of {name}")

    def premises_of_budgets(self, cls: PodClass) -> Iterator[str]:
        for budget, rest in self._budgets:
            if budget.namespace == cls.namespace and matches(rest, cls.labels):
                yield _PREMISE.format(f"the PodDisruptionBudget {budget.name}")


def _without_copied(selector: LabelSelector | None) -> LabelSelector | None:
    """What the selector asks of the other labels, or None if it reads no copied one."""
    if selector is None:
        return None
    rest = LabelSelector(
        match_labels={key: value for key, value in selector.match_labels.items() if key not in _COPIED},
        match_expressions=tuple(one for one in selector.match_expressions if one.key not in _COPIED),
    )
    return None if rest == selector else rest
