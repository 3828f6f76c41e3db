"""podplan's result types. The JSON output is these types, encoded directly."""

from typing import Any, Literal

import msgspec

Verdict = Literal["always", "possible", "unguarded", "never", "unknown"]
Level = Literal["error", "warning"]
Capacity = Literal["fits", "fits-after-growth", "never-fits"]
PodPhase = Literal["pending", "bound", "ready", "terminating"]
NodeStatus = Literal["ready", "cordoned", "down", "absent"]
Action = Literal["add", "change", "remove"]
Status = Literal["new", "fixed", "same"]
Impact = Literal["fine", "degraded", "quorum-lost", "down"]

IMPACTS: tuple[Impact, ...] = ("fine", "degraded", "quorum-lost", "down")
"""From the mildest to the worst."""

FAILING = ("always", "possible")
"""The verdicts that come with a failing run."""

ONLY_SCORES = "Scores and the order of events keep the pods out of the bad state that the hard rules allow."
"""The premise of an `unguarded` result whose bad state no run reaches."""

LARGEST_MAP = 500
"""The most nodes for which a report says where the pods are."""


def is_casualty(impact: Impact, replicas: int) -> bool:
    """Whether a service stops working although it has replicas to spare."""
    return replicas > 1 and impact in ("quorum-lost", "down")


class Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Base of every result type."""


class Location(Record, frozen=True, kw_only=True):
    file: str
    line: int


class NotChecked(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Something in the input that bears on placement and that podplan does not model."""

    object: str
    why: str
    environment: str | None = None


class Evidence(Record, frozen=True, kw_only=True):
    """Lines of a manifest that take part in a finding. `lines` starts at `location.line`."""

    workload: str
    field: str
    location: Location
    lines: tuple[str, ...]
    note: str


class PodGroup(Record, frozen=True, kw_only=True):
    """A group of alike pods. `node` is None while they are pending. In a step's `pods`, `count` is the change."""

    workload: str
    revision: int
    node: str | None
    phase: PodPhase
    count: int


class NodeView(Record, frozen=True, kw_only=True):
    name: str
    zone: str | None
    status: NodeStatus


class Picture(Record, frozen=True, kw_only=True):
    """Where the pods that matter to a finding are at one moment."""

    nodes: tuple[NodeView, ...]
    pods: tuple[PodGroup, ...]


class TraceStep(Record, frozen=True, kw_only=True):
    """One event of a run. Applying `pods` and `nodes` to the picture before it gives the picture after it."""

    stage: str
    """`deploy`, or the step that was taken afterwards, such as `drain node-1`."""
    action: str
    text: str
    workload: str | None = None
    node: str | None = None
    pods: tuple[PodGroup, ...] = ()
    nodes: tuple[NodeView, ...] = ()


class Replacement(Record, frozen=True, kw_only=True):
    """Replaces `delete_lines` whole lines of a file, from `line` on, with `text`."""

    file: str
    line: int
    delete_lines: int
    text: str


class Fix(Record, frozen=True, kw_only=True):
    """An edit after which `check` no longer shows the finding."""

    summary: str
    cost: str | None = None
    trade_offs: tuple[str, ...] = ()
    manual_step: str | None = None
    diff: str = ""
    replacements: tuple[Replacement, ...] = ()
    edit_in: str | None = None
    """Where to make the edit, if the manifest is not a file that podplan can change."""
    patch: str | None = None
    """The kubectl command that makes the edit on a cluster. It is set only with `edit_in`."""
    values: dict[str, Any] | None = None
    """The chart's values that bring the edit about."""
    helm_flags: str | None = None
    """`values`, as flags for helm."""
    set_in: tuple[str, ...] = ()
    """For a rendered object, the files in which the diff sets the values or the patch."""


class Result(Record, frozen=True, kw_only=True):
    """One rule's answer for one workload."""

    workload: str
    rule: str
    level: Level
    verdict: Verdict
    message: str
    scheduler_message: str | None = None
    location: Location | None = None
    likelihood: float | None = None
    premises: tuple[str, ...] = ()
    """For `unguarded`, what has to hold for the rule not to fail, and is not proved."""
    exhaustive: bool = False
    """For `unguarded`, whether every run was tried."""
    runs: int | None = None
    """For `unguarded` that is not `exhaustive`, how many runs were tried."""
    out_of_time: bool = False
    """For `unknown`, whether a time limit or Ctrl-C left it with less work than the default budget gives."""
    evidence: tuple[Evidence, ...] = ()
    replay: tuple[str, ...] = ()
    """The arguments with which `podplan simulate`, on the same input, finds the run of `trace` among its outcomes."""
    start: Picture | None = None
    """Where the pods are before the first step of `trace`."""
    trace: tuple[TraceStep, ...] = ()
    end: Picture | None = None
    """Where the pods are after the last step of `trace`. For `unguarded`, a bad state that the hard rules allow."""
    fixes: tuple[Fix, ...] = ()
    capacity: Capacity | None = None
    nodes_added: int = 0
    gone_from_nodes: int | None = None
    """On an assumed cluster, the number of nodes from which the finding goes away."""
    impact: Impact | None = None
    """For a finding about a lost zone or node, the worst that such a loss was seen to do to the workload's service."""
    service: str | None = None
    """The Service or the operator's resource, if the rule counts the pods of several workloads together."""
    advice: str | None = None
    """What usually helps against this finding's cause. Unlike a fix, it is not verified."""
    lacks: tuple[str, ...] = ()
    """The resources, such as `cpu`, of which some node would need more to take the pod that waits."""
    inherent: bool = False
    """No placement rule and no added node removes the cause: a disk is lost with its zone, or pods were scaled down."""
    related_to: str | None = None
    """The rule whose finding for this workload seems to have the same cause."""
    same_cause_as: str | None = None
    """It is `related_to`, if that finding's fix is verified to cure this one too. That one is then shown for both."""
    suppressed: str | None = None
    """Why a waiver or the baseline keeps this finding from failing the command."""
    environment: str | None = None
    """The path of the folder or overlay that was checked on its own, if the input has several."""


class ZoneCounts(Record, frozen=True, kw_only=True, omit_defaults=True):
    workload: str
    replicas: dict[str, int]
    environment: str | None = None


Doubt = Literal["crowding", "deploy", "preemption", "room", "premises", "steps", "unread", "time"]
"""Why a worse outage is not excluded. docs/outage.md explains each."""


class ServiceOutage(Record, frozen=True, kw_only=True):
    """The worst run that was found for one service and one loss."""

    name: str
    workloads: tuple[str, ...]
    replicas: int
    left: int
    """The replicas that are ready at the moment of the loss."""
    recovered: int
    """The replicas that are ready once replacements have settled."""
    impact: Impact
    quorum: int | None = None
    proved: bool = False
    """Whether no run has a worse impact, or fails the command where this one does not."""
    bound: Impact = "down"
    """The worst impact that is not excluded."""
    doubt: Doubt | None = None
    """Unless it is proved, why `bound` is not excluded."""
    node: str | None = None
    """For the loss of a node, the one that is the worst for this service."""

    @property
    def is_casualty(self) -> bool:
        return is_casualty(self.impact, self.replicas)

    @property
    def badness(self) -> tuple[int, bool]:
        return IMPACTS.index(self.impact), self.is_casualty


class Outage(Record, frozen=True, kw_only=True):
    """The loss of one zone, or of each service's worst node. `lost` is then the worst of those nodes."""

    lost: str
    kind: Literal["zone", "node"]
    services: tuple[ServiceOutage, ...]
    environment: str | None = None


class OutageReport(Record, frozen=True, kw_only=True):
    """The answer of `outage`. The worst outages come first, and so do the worst services in each."""

    schema_version: int = 1
    complete: bool = True
    """It is false if the time ran out, so that fewer runs were tried, or none."""
    outages: tuple[Outage, ...] = ()
    failed_steps: tuple[Result, ...] = ()
    """With steps, `check`'s findings of a drain that hangs and of pods that are left Pending."""
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    environments: tuple[str, ...] = ()

    @property
    def casualties(self) -> tuple[str, ...]:
        """The services of two or more replicas that can go down or lose their quorum."""
        return tuple(dict.fromkeys(one.name for each in self.outages for one in each.services if one.is_casualty))


class Report(Record, frozen=True, kw_only=True):
    """The answer of `check` and `audit`."""

    schema_version: int = 1
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    results: tuple[Result, ...] = ()
    zones: tuple[ZoneCounts, ...] = ()
    outages: tuple[Outage, ...] | None = None
    """The table of `outage`, which `check` works out only for its HTML report."""
    deployed: Picture | None = None
    """Where one seeded run puts the pods. Left out for a large cluster."""
    interrupted: bool = False
    environments: tuple[str, ...] = ()
    """The environments that were checked. An entry that names none holds in all of them."""


class Change(Record, frozen=True, kw_only=True):
    """A workload that a plan adds, changes or removes."""

    workload: str
    action: Action
    environment: str | None = None
    details: tuple[str, ...] = ()
    """What differs, in placement terms, such as `requests.cpu 500m → 2500m`."""


class OtherChange(Record, frozen=True, kw_only=True):
    """A change to what is no workload: a budget, a quota, the nodes, or a release that could not be rendered."""

    object: str
    action: Action
    environment: str | None = None
    details: tuple[str, ...] = ()


class PlanResult(Result, frozen=True, kw_only=True):
    before: Verdict | None = None
    """The base's verdict, or None if the base lacks the workload or the rule did not apply to it."""
    status: Status = "same"


class PlanNotChecked(NotChecked, frozen=True, kw_only=True):
    status: Literal["new", "same"]
    """It is `new` if the change adds or alters what is not checked."""


class Plan(Report, frozen=True, kw_only=True):
    """The answer of `plan`. It has results only for the workloads that the change can affect."""

    not_checked: tuple[PlanNotChecked, ...] = ()
    results: tuple[PlanResult, ...] = ()
    base: str = ""
    changes: tuple[Change, ...] = ()
    other_changes: tuple[OtherChange, ...] = ()


class PendingPods(Record, frozen=True, kw_only=True):
    """Pods that wait for a node."""

    workload: str
    count: int
    message: str


class PoolNode(Record, frozen=True, kw_only=True, omit_defaults=True):
    pool: str | None
    type: str | None
    zone: str | None
    price: float | None = None
    """Given only for a node that a consolidation removes or adds."""


class KeptNode(Record, frozen=True, kw_only=True):
    workload: str | None
    """The workload whose pod holds the node, if one does."""
    reason: str


class ConsolidationReport(Record, frozen=True, kw_only=True):
    """What `consolidate` did. Each mapping is by the node's name."""

    removed: dict[str, PoolNode]
    added: dict[str, PoolNode]
    saving: float | None
    """In the unit of the prices. It is None if a node that came or went has no price."""
    kept: dict[str, KeptNode]
    churns: bool = False
    """Nodes would be removed and added again for ever."""


class Outcome(Record, frozen=True, kw_only=True):
    placement: dict[str, dict[str, int]]
    stuck: bool
    pending: tuple[PendingPods, ...] = ()
    message: str | None = None
    """Why the outcome is stuck."""
    endless: bool = False
    """Pods are evicted and placed again for ever; `placement` is one moment of that."""
    nodes_added: int = 0
    nodes: dict[str, PoolNode] | None = None
    """The nodes at the end, if the cluster has node pools."""
    consolidation: ConsolidationReport | None = None
    evicted: dict[str, dict[str, int]] | None = None
    """After `deschedule`, the pods that the last cycle evicted, shaped like `placement`."""
    mirrored: bool = False
    """This outcome equals an earlier one with interchangeable nodes swapped."""


class Simulation(Record, frozen=True, kw_only=True):
    """The answer of `simulate`. `complete` is false when the budget ran out before every outcome was found."""

    schema_version: int = 1
    complete: bool = True
    outcomes: tuple[Outcome, ...] = ()
    nodes: tuple[NodeView, ...] = ()
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
