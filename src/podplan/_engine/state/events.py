"""What has happened in a run. Runs that share a beginning share its events."""

from typing import NamedTuple

from podplan._engine.state.pods import Phase
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node

Move = tuple[PodVariant, Phase | None, int, Phase | None, int, int]
"""The variant, its phase and node before and after, and the count. A phase of None means that the pods do not exist."""


class NodeChange(NamedTuple):
    node: int
    before: Node | None
    after: Node | None


class VolumeChange(NamedTuple):
    binding: ClaimBinding
    bound: bool


class ObjectChange(NamedTuple):
    before: Object | None
    after: Object


Change = NodeChange | VolumeChange | ObjectChange


class Event:
    __slots__ = ("action", "changes", "depth", "moves", "parent", "revision", "stage", "step", "text", "workload")

    def __init__(self, parent: "Event | None", action: str, workload: Workload | None, text: str) -> None:
        self.parent = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.stage: str = parent.stage if parent else "deploy"
        self.step = ""
        """The step of `simulate` that begins with this event, if one does."""
        self.action = action
        self.workload = workload
        self.revision: Revision | None = None
        """The revision that this event applies, if any."""
        self.text = text
        """The sentence for the trace. It is empty if one can be made from the moves."""
        self.moves: list[Move] = []
        self.changes: tuple[Change, ...] = ()

    def history(self, since: "Event | None" = None) -> "list[Event]":
        """The events after `since`, or all of them, up to this one."""
        events, event = [], self
        while event.depth and event is not since:
            events.append(event)
            event = event.parent
        return events[::-1]
