"""NodePorts: two pods on a node cannot share a host port."""

from collections.abc import Iterator
from functools import partial

from podplan._cluster.holdings import port_rivals
from podplan._cluster.load import host_ports
from podplan._cluster.pod_class import HostPort
from podplan._scheduling.plugin import Check, Evidence, Plugin
from podplan._scheduling.reasons import PortTaken

TAKEN = "node(s) didn't have free ports for the requested pod ports"


class NodePorts(Plugin):
    def checks(self) -> Iterator[Check]:
        for port in host_ports(self.cls, self.version):
            taken = self.cluster.pod_index.nodes_holding(port_rivals(port))
            yield Check(TAKEN, taken, partial(self._holders, port), unresolvable=0)

    def _holders(self, port: HostPort, node: int) -> list[Evidence]:
        return [(port.path, PortTaken(port, self.cluster.classes_holding(port_rivals(port), 1 << node)))]
