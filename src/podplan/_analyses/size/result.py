"""What `size` answers. Encoded as they stand, these types are its JSON output."""

from podplan._results import NotChecked, Record


class Limit(Record, frozen=True, kw_only=True):
    """A finding that stands in a goal's way."""

    workload: str
    rule: str
    message: str
    zonal_disk: bool = False
    """Whether the replacements wait for disks in the lost zone, which need not cost the service its availability."""


class Goal(Record, frozen=True, kw_only=True):
    goal: str
    nodes: int | None
    """The fewest nodes that meet the goal, or None if no size does."""
    nodes_for_the_rest: int
    """The fewest nodes that meet the goal for the workloads that are not in `unmet`."""
    set_by: tuple[Limit, ...] = ()
    """What fails with one node fewer. Empty where a node in each zone is enough."""
    unmet: tuple[Limit, ...] = ()
    """What fails on the largest cluster that could make a difference."""
    undecided: tuple[Limit, ...] = ()
    """The checks that no sampled run fails at this size, but that were not proved."""

    @property
    def is_missed(self) -> bool:
        """Whether no size meets it, for some other reason than disks that stay in a lost zone."""
        return any(not one.zonal_disk for one in self.unmet)


class NodeGroup(Record, frozen=True, kw_only=True):
    name: str
    nodes: int
    zones: tuple[str, ...]
    allocatable: dict[str, str]


class Sizing(Record, frozen=True, kw_only=True):
    schema_version: int = 1
    nodes: int
    """The fewest nodes that meet all the goals at once, leaving out what no size meets.

    Unless the answer is `complete`, it is only a lower bound.
    """
    complete: bool = True
    """It is false if the time ran out or the search was interrupted."""
    interrupted: bool = False
    unfinished: tuple[str, ...] = ()
    """The goals that the search did not get through, and that `goals` therefore lacks."""
    groups: tuple[NodeGroup, ...]
    goals: tuple[Goal, ...]
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
