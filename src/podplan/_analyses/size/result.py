"""What `size` answers. Encoded as they stand, these types are its JSON output."""

from podplan._results import NotChecked, Record


class Limit(Record, frozen=True, kw_only=True):
    """A finding that stands in a goal's way."""

    workload: str
    rule: str
    message: str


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


class NodeGroup(Record, frozen=True, kw_only=True):
    name: str
    nodes: int
    zones: tuple[str, ...]
    allocatable: dict[str, str]


class Sizing(Record, frozen=True, kw_only=True):
    schema_version: int = 1
    nodes: int
    """The fewest nodes that meet all the goals at once, leaving out what no size meets."""
    groups: tuple[NodeGroup, ...]
    goals: tuple[Goal, ...]
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
