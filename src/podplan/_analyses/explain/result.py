"""What `explain` answers. Encoded as they stand, these types are its JSON."""

from typing import Literal

from podplan._results import Evidence, NotChecked, Record

Answer = Literal["fits", "pending", "contradicted", "placed"]
Speaker = Literal["scheduler", "cluster-autoscaler", "karpenter", "api-server"]
Part = Literal["filter", "remark", "preemption", "node-groups", "node-pools", "refusal"]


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


class PodEvent(Record, frozen=True, kw_only=True):
    """A message of the real cluster about the pod, from a paste, an Event or the pod's status."""

    source: Speaker
    age: str | None
    message: str
    latest: bool
    """Whether it is the newest from its source. Only those are cut into clauses."""


class Clause(Record, frozen=True, kw_only=True):
    part: Part
    text: str
    count: int | None
    """How many nodes, or node groups, it is about."""
    cause: str | None
    meaning: str | None
    """Like `cause`, it is None for a clause that podplan does not know."""
    notes: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()


class Fetch(Record, frozen=True, kw_only=True):
    """A command that only reads, and what it shows."""

    command: str
    shows: str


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
    answer: Answer = "pending"
    decided: bool = True
    """False if podplan only read what the cluster said, and tried no node. `message` is then the cluster's."""
    other_scheduler: str | None = None
    """The scheduler that the pod names, if podplan does not model it. The decision is then the default one's."""
    placed_on: str | None = None
    contradictions: tuple[str, ...] = ()
    events: tuple[PodEvent, ...] = ()
    clauses: tuple[Clause, ...] = ()
    """Those of the latest `events`, or without events, those of `message`."""
    fetch: tuple[Fetch, ...] = ()
