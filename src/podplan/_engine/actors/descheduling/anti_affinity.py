"""RemovePodsViolatingInterPodAntiAffinity."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from podplan._engine.actors.descheduling.choices import Choose, one_of
from podplan._engine.actors.descheduling.sight import Seen, Sight, in_order, is_named_by, repulsions
from podplan._engine.actors.descheduling.tasks import Task, Turn, least_important, without
from podplan._kube.descheduler.policy import Plugin


def start(sight: Sight, plugin: Plugin, choose: Choose) -> Task | None:
    found = {pod: rivals for pod, rivals in conflicts(sight, plugin).items() if sight.may_evict(plugin, pod)}
    involved = set(found).union(*found.values())
    suspects, present = (in_order(pod for pod in sight.pods if pod in some) for some in (found, involved))
    return _Conflicts(suspects, present) if suspects else None


def conflicts(sight: Sight, plugin: Plugin) -> dict[Seen, set[Seen]]:
    """Of the pods that the plugin selects, each that is beside some which it should keep away, with those."""
    places: defaultdict[tuple[str, str | int], list[Seen]] = defaultdict(list)
    pods = [pod for pod in sight.pods if plugin.selects(pod.variant.pod)]
    for key in {term.topology_key for cls in {pod.variant.cls for pod in pods} for term in repulsions(cls)}:
        for pod in pods:
            places[key, _domain(sight, pod, key)].append(pod)
    found = {}
    for pod in pods:
        keys = {term.topology_key for term in repulsions(pod.variant.cls)}
        if rivals := {one for key in keys for one in _rivals(sight, pod, places[key, _domain(sight, pod, key)])}:
            found[pod] = rivals
    return found


@dataclass(frozen=True)
class _Conflicts(Task):
    """It goes node by node through the pods that it listed at the start. One that it has evicted counts no more."""

    suspects: tuple[Seen, ...]
    present: tuple[Seen, ...]
    node: int | None = None

    def turn(self, sight: Sight, plugin: Plugin, choose: Choose) -> Turn:
        if not self.suspects:
            return Turn(None)
        node = one_of((pod.node for pod in self.suspects), choose) if self.node is None else self.node
        pod = least_important((pod for pod in self.suspects if pod.node == node), choose)
        rest = without(self.suspects, pod)
        upcoming = node if any(one.node == node for one in rest) else None
        spared = _Conflicts(rest, self.present, upcoming)
        if not (any(_rivals(sight, pod, self.present)) and sight.passes_node_fit(plugin, pod)):
            return Turn(spared)
        return Turn(spared, pod, _Conflicts(rest, without(self.present, pod), upcoming))


def _rivals(sight: Sight, pod: Seen, among: Sequence[Seen]) -> Iterator[Seen]:
    """The pods that the pod's own terms keep away. `among` includes the pod."""
    cls, others = pod.variant.cls, without(tuple(among), pod)
    for term in repulsions(cls):
        home = _domain(sight, pod, term.topology_key)
        near = (other for other in others if _domain(sight, other, term.topology_key) == home)
        yield from (other for other in near if is_named_by(term, cls, other.variant.cls))


def _domain(sight: Sight, pod: Seen, key: str) -> str | int:
    """A node that lacks the key is a domain of its own."""
    return sight.node(pod.node).metadata.labels.get(key, pod.node)
