"""Reads decisions from kube-scheduler's log, the only place where it gives its scores."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from conformance.decisions.case import Answer
from conformance.plane.client import wait_for
from conformance.plane.control_plane import ControlPlane

VERBOSITY = "--vmodule=schedule_one=10,default_preemption=5,preemption=2,eventhandlers=3,default_binder=3,binder=4"

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LINE = re.compile(rf"\w\d+ \S+ +\d+ \S+\] ({_QUOTED})(.*)")
_FIELD = re.compile(rf" (\w+)=({_QUOTED}|\S+)")
_PLACED = ("AssumePodVolumes", "Attempting to bind pod to node")
_NOT_PLACED = ("Unable to schedule pod", "Error scheduling pod")
_NO_NODES = "no nodes available to schedule pods"
"""What the pod's status says; the log does not."""


class Entry(NamedTuple):
    text: str
    fields: dict[str, str]


def _parse(line: str) -> Entry | None:
    if not (found := _LINE.match(line)):
        return None
    fields = {key: json.loads(value) if value[0] == '"' else value for key, value in _FIELD.findall(found[2])}
    return Entry(found[1][1:-1], fields)


class SchedulerLog:
    """Follows the log of the scheduler that runs now."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._offset = 0
        self._entries: list[Entry] = []

    def first_attempt(self, pod: str) -> Answer:
        start = self.wait_until(pod, "Attempting to schedule pod")
        end = self.wait_until(pod, *_PLACED, *_NOT_PLACED)
        attempt, last = self._entries[start:end], self._entries[end]
        if last.text.startswith(_PLACED):
            return _placement(attempt, last.fields["node"])
        victims = [each.fields for each in attempt if each.text.startswith("Pod is a potential preemption victim")]
        if not victims:
            return Answer(message=last.fields.get("err", _NO_NODES))
        node = self._preempted_node(pod)
        on_node = sorted(victim["pod"] for victim in victims if victim["node"] == node)
        return Answer(message=last.fields["err"], nominated=node, victims=on_node)

    def wait_until(self, pod: str, *beginnings: str) -> int:
        """The position of the first entry about `pod` that begins in one of these ways."""
        return self._find(lambda entry: entry.fields.get("pod") == pod and entry.text.startswith(beginnings))

    def _preempted_node(self, pod: str) -> str:
        def names_it(entry: Entry) -> bool:
            if entry.text.startswith("the target node for the preemption"):
                return entry.fields["pod"] == pod
            return entry.fields.get("preemptor") == pod and "node" in entry.fields

        return self._entries[self._find(names_it)].fields["node"]

    def _find(self, wanted: Callable[[Entry], bool]) -> int:
        def positions() -> list[int]:
            self._read_on()
            return [position for position, entry in enumerate(self._entries) if wanted(entry)]

        return wait_for(positions, "a line in the scheduler's log")[0]

    def _read_on(self) -> None:
        self._plane.check_running()
        with self._plane.log("kube-scheduler").open("rb") as log:
            log.seek(self._offset)
            whole_lines, newline, _ = log.read().rpartition(b"\n")
        self._offset += len(whole_lines + newline)
        self._entries += filter(None, map(_parse, whole_lines.decode().splitlines()))


def _placement(attempt: Iterable[Entry], chosen: str) -> Answer:
    scores: dict[str, dict[str, int]] = defaultdict(dict)
    totals = {}
    for text, fields in attempt:
        if text == "Plugin scored node for pod":
            scores[fields["plugin"]][fields["node"]] = int(fields["score"])
        elif text == "Calculated node's final score for pod":
            totals[fields["node"]] = int(fields["score"])
    return Answer(feasible=sorted(totals) or [chosen], scores=dict(scores), totals=totals, chosen=chosen)
