"""Finds the pods and claims whose names follow from an ordinal, and that something else has or wants too."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller

_MOST_ORDINALS = 1000


class NameClashes:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._premises: defaultdict[Workload, dict[Workload, str]] = defaultdict(dict)
        users: defaultdict[tuple[str, str], dict[Workload, None]] = defaultdict(dict)
        for workload in setup.world.workloads.values():
            for name in self._names(workload):
                users[workload.namespace, name][workload] = None
        for (_, name), workloads in users.items():
            for one, other in permutations(workloads, 2):
                if not (_adopts(one, other) or _adopts(other, one)):
                    sentence = f"The {name} is left to {one.name}, though {other.id} needs one of that name too."
                    self._premises[one].setdefault(other, sentence)

    def of(self, workload: Workload) -> list[str]:
        return list(self._premises[workload].values())

    def _names(self, workload: Workload) -> Iterator[str]:
        owner = workload.owner
        if isinstance(owner, Pod):
            yield from () if owner.metadata.controller else [f"pod {owner.name}"]
        elif owner.has_ordinals:
            autoscaler = self._setup.autoscalers.get(workload.id)
            most = max(workload.replicas, autoscaler.most if autoscaler else 0)
            for ordinal in owner.ordinals(min(most, _MOST_ORDINALS)):
                yield f"pod {owner.pod_name(ordinal)}"
                yield from (f"claim {owner.claim_name(one, ordinal)}" for one in owner.claim_templates)


def _adopts(controller: Workload, orphan: Workload) -> bool:
    """Whether the orphan is a pod that runs, and that the controller takes for its own."""
    owner, pod = controller.owner, orphan.owner
    is_orphan = isinstance(pod, Pod) and bool(pod.metadata.uid)
    return is_orphan and isinstance(owner, Controller) and matches(owner.selector, pod.metadata.labels)
