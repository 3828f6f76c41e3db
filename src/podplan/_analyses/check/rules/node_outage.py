"""At some point of a workload's life, one node holds all the replicas."""

from podplan._analyses.check.proofs.shares import most_on_a_node
from podplan._analyses.check.rules.outage import OutageQuestion
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State


class NodeOutage(OutageQuestion):
    rule = Rule(
        "node-outage",
        "warning",
        "One node holds all the replicas",
        "After deploying, a rollout or scaling, all of two or more replicas share a node, so the workload is down "
        "when that node is.",
        "Spread over zones or over kubernetes.io/hostname.",
    )
    if_safe = "No node holds all the replicas"
    topology_key = None
    precedence = 6

    def domain_of(self, node: int) -> str | None:
        return self.world.nodes[node].name

    def most_in_a_domain(self) -> int:
        return most_on_a_node(self.proofs, self.service.members)

    def allowed(self, replicas: int) -> int:
        return replicas - 1

    def cause(self, end: End[State]) -> Cause:
        node, count = self.fullest(end.state)
        everything = "both replicas" if count == 2 else f"all {count:,} replicas"
        return Cause(
            f"{self.when(end)}, losing {node} takes {everything}{self.whose()}.",
            blame=self.blame("no rule keeps these apart"),
            bystanders=tuple(self.peers),
        )
