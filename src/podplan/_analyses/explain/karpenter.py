"""What Karpenter does for a pod that no node takes."""

from collections.abc import Iterable

from podplan._analyses.narration.karpenter import why_none_is_bought
from podplan._kube.cluster.masks import EVERY_NODE
from podplan._kube.controllers.karpenter.pools import Market
from podplan._kube.controllers.karpenter.provisioning import Outlook, Round
from podplan._kube.controllers.templates import pod_from
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._kube.scheduling.named import NamedCluster


def what_karpenter_does(market: Market, named: NamedCluster, pod: Pod, objects: Iterable[Object]) -> str:
    daemons = [named.class_of(pod_from(one, "", 0)) for one in objects if isinstance(one, Controller) and one.per_node]
    outlook, cls = Outlook(market, daemons, 0, {}, lambda _: EVERY_NODE, frozenset()), named.class_of(pod)
    for claim in Round(named.cluster, outlook, {cls: 1}, lambda options: options[0]).plan().claims:
        machine = claim.pool.cheapest(claim.offerings)[0].type
        return f"For this pod alone, Karpenter adds a node of the type {machine} to the NodePool {claim.pool.name}."
    return why_none_is_bought(named.cluster, outlook, cls)
