"""What a search may leave out, given the question that it is to answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from podplan._engine.actors.scheduler import Scores, Slack
from podplan._engine.state.workload import Workload


@dataclass(frozen=True, kw_only=True)
class View:
    movers: Sequence[Workload]
    """The workloads whose pods may be placed. Preemption can move others too."""
    scope: Collection[Workload] | None = None
    """The workloads that are run at all. None is all of them."""
    slack: Slack = 0
    roomy: bool = False
    """Whether it is proved that no node runs out of anything that the movers request."""
    ignores_load: bool = False
    """Whether nodes count as alike whatever their size and load."""
    subject: Workload | None = None
    """The one workload whose verdict is wanted. None asks where every pod ends up."""
    tracked: Collection[Workload] | None = None
    """The workloads that bear on the subject by more than their load. None is all of them."""
    disturbs: bool = False
    """Whether a drain or an outage is involved."""
    named_nodes: Collection[int] | None = ()
    """The nodes that the script names. None if it changes labels, since then no two nodes count as alike."""
    named_zones: Collection[str] = ()

    @property
    def sees_load(self) -> bool:
        return not (self.ignores_load or (self.ignores_scores and self.roomy))

    @property
    def ignores_scores(self) -> bool:
        return isinstance(self.slack, Scores)
