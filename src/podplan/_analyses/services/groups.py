"""Sorts the workloads into services: those whose replicas count together when some are lost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from podplan._analyses.services.quorum import needed, quorum_of
from podplan._analyses.services.sharing import backends_of, sharing_the_work
from podplan._engine.setup import Setup
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import wanted_pods
from podplan._kube.objects.operated import OperatedSet, Quorum
from podplan._kube.objects.pod import Pod
from podplan._results import Impact


@dataclass(frozen=True, eq=False)
class ServiceGroup:
    name: str
    """The id of its one workload, of the Service that its workloads are behind, or of their operator's resource."""
    members: tuple[Workload, ...]
    quorums: tuple[Quorum, ...]
    """What its parts ask for. The strictest counts."""

    def replicas(self, state: State) -> int:
        """A bare pod counts even once it is lost, although nothing wants it back."""
        return sum(wanted_pods(state, one) if one.kind.replaces_pods else 1 for one in self.members)

    def quorum(self, replicas: int) -> int | None:
        return max((needed(one, replicas) for one in self.quorums), default=None)

    def impact(self, replicas: int, left: int, recovered: int) -> Impact:
        """Other workloads' replacements may preempt its pods, so fewer may be `recovered` than were `left`."""
        if not (fewest := min(left, recovered)):
            return "down"
        if fewest < (self.quorum(replicas) or 1):
            return "quorum-lost"
        return "degraded" if recovered < replicas else "fine"


def services_of(setup: Setup) -> dict[Workload, ServiceGroup]:
    """The service of each workload that has replicas."""
    configured = setup.loaded.quorums
    workloads = {name: one for name, one in setup.world.workloads.items() if _serves(one)}
    quorums = {one: quorum for name, one in workloads.items() if (quorum := quorum_of(one.owner, name, configured))}
    found: dict[Workload, ServiceGroup] = {}

    def join(name: str, members: Sequence[Workload], shared: Quorum | None = None) -> None:
        own = tuple(dict.fromkeys([shared] if shared else (quorums[one] for one in members if one in quorums)))
        service = ServiceGroup(name if len(members) > 1 else members[0].id, tuple(members), own)
        found.update(dict.fromkeys(members, service))

    families: defaultdict[str, list[Workload]] = defaultdict(list)
    for workload in quorums:
        if isinstance(workload.owner, OperatedSet):
            families[workload.owner.operation.family].append(workload)
    for family, members in families.items():
        join(family, members, configured.get(family))
    owners = {
        name: one.owner
        for name, one in workloads.items()
        if one not in found and (one.replicas or name in setup.autoscalers) and setup.is_scheduled_here(one)
    }
    for service, names in sharing_the_work(owners, setup.objects):
        members = [workloads[name] for name in names]
        shared = quorum_of(service, service.id, configured)
        # Pods that have no vote cannot make up a quorum.
        voters = members if shared else [one for one in members if one in quorums]
        for part in filter(None, (voters, [one for one in members if one not in voters])):
            join(service.id, part, shared)
    alone = _quorums_on_services(setup, {name: one for name, one in workloads.items() if one not in found})
    for name, workload in workloads.items():
        if workload not in found:
            join(name, [workload], None if workload in quorums else alone.get(name))
    return found


def _serves(workload: Workload) -> bool:
    """DaemonSets and static pods belong to their node, and Jobs and some bare pods are meant to end."""
    owner = workload.owner
    ends = workload.kind.finishes or (isinstance(owner, Pod) and owner.spec.restart_policy != "Always")
    return bool(workload.latest) and workload.evictable and not ends


def _quorums_on_services(setup: Setup, workloads: dict[str, Workload]) -> dict[str, Quorum]:
    """By workload, the quorum of a Service that selects it."""
    owners = {name: one.owner for name, one in workloads.items()}
    return {
        name: quorum
        for service, names in backends_of(owners, setup.objects)
        if (quorum := quorum_of(service, service.id, setup.loaded.quorums))
        for name in names
    }
