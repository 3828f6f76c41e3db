"""What a search may leave out, given the question that it is to answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from podplan._engine.actors.scheduler import Scores, Slack
from podplan._engine.state.workload import Workload


@dataclass(frozen=True, kw_only=True)
class View:
    movers: Sequence[Workload]
    """Every workload of which a pod may be placed, unless preemption moves others."""
    scope: Collection[Workload] | None = None
    """The workloads that are run at all. None is all of them."""
    slack: Slack = 0
    roomy: bool = False
    """It is proved that no node runs out of anything that the movers request."""
    ignores_load: bool = False
    """Nodes are taken for alike whatever their size and load."""
    subject: Workload | None = None
    """Set when only this workload's verdict is wanted, and not where every pod ends up."""
    tracked: Collection[Workload] | None = None
    """The workloads that bear on the subject by more than their load. None is all of them."""
    disturbs: bool = False
    """Whether a drain or an outage is involved."""
    named_nodes: Collection[int] | None = ()
    """Those that the script singles out. None if it changes nodes' labels, so that no two can be taken for alike."""
    named_zones: Collection[str] = ()

    @property
    def sees_load(self) -> bool:
        return not (self.ignores_load or (self.ignores_scores and self.roomy))

    @property
    def ignores_scores(self) -> bool:
        return isinstance(self.slack, Scores)
