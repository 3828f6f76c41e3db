"""What `explain` answers. Encoded as they stand, these types are its JSON."""

from podplan._results import NotChecked, Record


class Objection(Record, frozen=True, kw_only=True):
    """One reason that a node cannot take the pod."""

    plugin: str
    text: str
    """The rule and its numbers, in plain words."""


class NodeDecision(Record, frozen=True, kw_only=True):
    name: str
    zone: str | None
    objections: tuple[Objection, ...] = ()
    """Every objection, although kube-scheduler stops at the first. A feasible node has none."""


class Remedy(Record, frozen=True, kw_only=True):
    """Changes that, made together, were seen to let the pod onto `nodes`."""

    changes: tuple[str, ...]
    nodes: tuple[str, ...]


class Explanation(Record, frozen=True, kw_only=True):
    """One scheduling decision. Plugin names, weighted scores and `message` are kube-scheduler's own."""

    schema_version: int = 1
    pod: str
    feasible: tuple[str, ...]
    scores: dict[str, dict[str, int]]
    """By plugin and node. Empty with fewer than two feasible nodes, as kube-scheduler then scores none."""
    totals: dict[str, int]
    best: tuple[str, ...]
    message: str | None
    nominated: str | None
    victims: tuple[str, ...]
    nodes: tuple[NodeDecision, ...]
    remedies: tuple[Remedy, ...] = ()
    """The remedies for a pod that fits nowhere, the smallest first."""
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
