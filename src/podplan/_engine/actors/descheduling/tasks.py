"""What a plugin has still to do. A task is a part of the state's key, so it is immutable, and compared by value."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from podplan._engine.actors.descheduling.choices import Choose, one_of
from podplan._engine.actors.descheduling.sight import Seen, Sight
from podplan._kube.apiserver.defaults import qos_class
from podplan._kube.descheduler.policy import Plugin
from podplan._kube.objects.labels import DESCHEDULER_PREFER_NO_EVICTION

T = TypeVar("T", bound=Hashable)
_QUALITIES = ("BestEffort", "Burstable", "Guaranteed")


class Turn(NamedTuple):
    """One thing that a plugin does. The rest of the cluster may move between any two."""

    then: "Task | None"
    """None if the plugin has finished."""
    victim: Seen | None = None
    if_evicted: "Task | None" = None
    """What takes the place of `then` if no limit or budget stands in the way. None leaves `then` as it is."""


class Task:
    def turn(self, sight: Sight, plugin: Plugin, choose: Choose) -> Turn:
        raise NotImplementedError


@dataclass(frozen=True)
class Batch(Task):
    """Pods that are evicted in any order."""

    victims: tuple[Seen, ...]
    then: Task | None = None
    tests_fit: bool = False

    def turn(self, sight: Sight, plugin: Plugin, choose: Choose) -> Turn:
        victim = one_of(self.victims, choose)
        rest = replace(self, victims=without(self.victims, victim)).or_next()
        return Turn(rest) if self.tests_fit and not sight.passes_node_fit(plugin, victim) else Turn(rest, victim)

    def or_next(self) -> Task | None:
        return self if self.victims else self.then


def without(items: tuple[T, ...], item: T) -> tuple[T, ...]:
    """Without one that equals the item."""
    at = items.index(item)
    return (*items[:at], *items[at + 1 :])


def least_important(pods: Iterable[Seen], choose: Choose) -> Seen:
    ranks = {pod: _importance(pod) for pod in pods}
    lowest = min(ranks.values())
    return one_of((pod for pod, rank in ranks.items() if rank == lowest), choose)


def _importance(pod: Seen) -> tuple[int, int, bool]:
    cls, annotations = pod.variant.cls, pod.variant.pod.metadata.annotations
    return cls.priority, _QUALITIES.index(qos_class(cls.spec)), DESCHEDULER_PREFER_NO_EVICTION in annotations
