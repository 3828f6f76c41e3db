"""What a cluster has said about one pod."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from podplan._analyses.explain.incident.clauses import Parsed, parse
from podplan._analyses.explain.result import Speaker


@dataclass(frozen=True)
class Statement:
    """An event, or the message in a pod's status."""

    speaker: Speaker
    text: str
    age: str | None = None
    time: float | None = None
    """Seconds from any fixed moment. Only the order matters."""
    node: str = ""
    """Where the pod went, if this is the event of its binding."""

    @cached_property
    def parsed(self) -> Parsed:
        return parse(self.speaker, self.text)


@dataclass
class Account:
    namespace: str = ""
    name: str = ""
    """Like the namespace, it is empty if the paste does not give it."""
    statements: list[Statement] = field(default_factory=list)
    described: Mapping[str, list[str]] = field(default_factory=dict)
    """The values in `kubectl describe pod`, by their heading."""

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace and self.name else self.name

    @property
    def newest_first(self) -> list[Statement]:
        """Unless all have a time, the later in the text is taken to be the newer, as kubectl prints them."""
        backwards = self.statements[::-1]
        is_timed = all(one.time is not None for one in backwards)
        return sorted(backwards, key=lambda one: -(one.time or 0)) if is_timed else backwards

    @property
    def node(self) -> str:
        """The pod's node, or empty if it has none."""
        if "Node" in self.described:
            return "".join(self.described["Node"][:1]).partition("/")[0]
        return next((one.node for one in self.newest_first if one.speaker == "scheduler"), "")

    @property
    def latest(self) -> list[Statement]:
        """Each program's newest complaint, with the scheduler's first."""
        newest = {one.speaker: one for one in reversed(self.newest_first) if not one.node}
        return sorted(newest.values(), key=lambda one: one.speaker != "scheduler")
