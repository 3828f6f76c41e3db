"""NodePorts: two pods on a node cannot share a host port."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from podplan._kube.cluster.holdings import port_holdings, port_rivals
from podplan._kube.cluster.load import host_ports
from podplan._kube.cluster.pod_class import HostPort, PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Check, Evidence, Plugin
from podplan._kube.scheduling.reasons import PortTaken


class NodePorts(Plugin):
    def checks(self) -> Iterator[Check]:
        for port in host_ports(self.cls, self.version):
            taken = self.cluster.pod_index.nodes_holding(port_rivals(port))
            yield Check(messages.PORTS, taken, partial(self._holders, port), unresolvable=0)

    def _holders(self, port: HostPort, node: int) -> list[Evidence]:
        return [(port.path, PortTaken(port, self.cluster.classes_holding(port_rivals(port), 1 << node)))]


@contextmanager
def ports_freed_by(cluster: Cluster, node: int, gone: Iterable[PodClass]) -> Iterator[None]:
    """Frees the ports of pods that a dry run removes.

    kube-scheduler keeps a node's ports as a set, so removing a pod frees its port even if another pod uses it too.
    """
    holders, freed = cluster.pod_index.holders, []
    for cls in gone:
        for holdings in map(port_holdings, host_ports(cls, cluster.version)):
            if others := holders(holdings[1]).by_node.get(node):
                for counts in map(holders, holdings):
                    counts.change(node, -others)
                    freed.append((counts, others))
    try:
        yield
    finally:
        for counts, others in freed:
            counts.change(node, others)
