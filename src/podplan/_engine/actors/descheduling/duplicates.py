"""RemoveDuplicates, which leaves no node more than its share of one owner's pods, whether or not others have room."""

from collections import defaultdict
from collections.abc import Hashable
from math import ceil

from podplan._engine.actors.descheduling.choices import Choose, some_of
from podplan._engine.actors.descheduling.sight import Seen, Sight, bears_taints, in_order
from podplan._engine.actors.descheduling.tasks import Batch, Task
from podplan._engine.state.workload import PodVariant
from podplan._kube.descheduler.policy import Plugin
from podplan._kube.descheduler.schema import Duplicates
from podplan._kube.objects.selectors import allows_node


def start(sight: Sight, plugin: Plugin, choose: Choose) -> Task | None:
    own = plugin.arguments
    assert isinstance(own, Duplicates)
    groups: defaultdict[Hashable, defaultdict[int, list[Seen]]] = defaultdict(lambda: defaultdict(list))
    for pod in sight.pods:
        variant, workload = pod.variant, pod.variant.workload
        if is_counted(own, variant) and sight.may_evict(plugin, pod) and sight.passes_node_fit(plugin, pod):
            images = sorted(one.image for one in variant.cls.spec.containers)
            groups[variant.revision if workload.kind.has_replica_sets else workload, *images][pod.node].append(pod)
    victims: list[Seen] = []
    for by_node in groups.values():
        crowds = [pods for pods in by_node.values() if len(pods) > 1]
        targets: set[int] = set()
        for cls in {pod.variant.cls for pods in crowds for pod in pods}:
            usable = [i for i, node in sight.nodes.items() if bears_taints(cls, node) and allows_node(cls.spec, node)]
            targets.update(usable if len(usable) > 1 else ())
        for pods in crowds if targets else ():
            share = ceil(sum(map(len, by_node.values())) / len(targets))
            victims += some_of(pods, max(0, len(pods) - share), choose)
    return Batch(in_order(victims)).or_next()


def is_counted(own: Duplicates, variant: PodVariant) -> bool:
    owners = variant.pod.metadata.owner_references
    return bool(owners) and not any(owner.kind in own.exclude_owner_kinds for owner in owners)
