"""The pods that wait for a node, and when each is tried next."""

import heapq
import itertools
import time
from dataclasses import dataclass

from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.objects.pod import Pod
from podplan._servers.notices import Json

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 5.0
_REMINDER_SECONDS = 300
"""Events expire, so a pod is tried and reported this often even if nothing changes."""


@dataclass(eq=False)
class Waiting:
    id: str
    priority: int
    backoff: float = _FIRST_BACKOFF
    not_before: float = 0.0
    ticket: int = 0
    """Identifies the pod's current heap entry. Entries with another ticket are stale."""
    event: Json | None = None
    """The last FailedScheduling event."""
    volumes: tuple[ClaimBinding, ...] = ()
    """The volume bindings that were requested for the pod. It waits for them until `volumes_due`."""
    volumes_due: float = 0.0


class PodQueue:
    """The scheduling queue. Pods come out by priority, and then in the order in which they were queued."""

    def __init__(self) -> None:
        self._waiting: dict[str, Waiting] = {}
        self._tickets = itertools.count(1)
        self._due: list[tuple[int, int, str]] = []
        self._later: list[tuple[float, int, str]] = []
        self._parked: dict[str, Waiting] = {}
        self._next_reminder = time.monotonic() + _REMINDER_SECONDS

    def add(self, pod: Pod) -> None:
        if pod.id not in self._waiting:
            self._waiting[pod.id] = Waiting(pod.id, pod.spec.priority or 0)
            self._plan(self._waiting[pod.id])

    def remove(self, pod_id: str) -> None:
        self._waiting.pop(pod_id, None)
        self._parked.pop(pod_id, None)

    def pop(self) -> Waiting | None:
        """The next pod that is due. It is tried again only after `retry` or `park`."""
        now = time.monotonic()
        if now > self._next_reminder:
            self._next_reminder = now + _REMINDER_SECONDS
            self.wake()
        while self._later and self._later[0][0] <= now:
            _, ticket, pod_id = heapq.heappop(self._later)
            if waiting := self._holder(ticket, pod_id):
                heapq.heappush(self._due, (-waiting.priority, ticket, pod_id))
        while self._due:
            _, ticket, pod_id = heapq.heappop(self._due)
            if waiting := self._holder(ticket, pod_id):
                return waiting
        return None

    def retry(self, waiting: Waiting) -> None:
        """Requeues the pod after its backoff."""
        self._back_off(waiting)
        self._plan(waiting)

    def park(self, waiting: Waiting) -> None:
        """Sets the pod aside until the cluster changes."""
        self._back_off(waiting)
        if self._waiting.get(waiting.id) is waiting:
            self._parked[waiting.id] = waiting

    def wake(self) -> None:
        for waiting in self._parked.values():
            self._plan(waiting)
        self._parked.clear()

    def _back_off(self, waiting: Waiting) -> None:
        waiting.not_before = time.monotonic() + waiting.backoff
        waiting.backoff = min(2 * waiting.backoff, _LONGEST_BACKOFF)

    def _plan(self, waiting: Waiting) -> None:
        waiting.ticket = next(self._tickets)
        heapq.heappush(self._later, (waiting.not_before, waiting.ticket, waiting.id))

    def _holder(self, ticket: int, pod_id: str) -> Waiting | None:
        waiting = self._waiting.get(pod_id)
        return waiting if waiting and waiting.ticket == ticket else None
