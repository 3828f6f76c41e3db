"""Stands in for the kubelets: bound pods become ready, Jobs' pods finish and deleted pods go away, after delays."""

import heapq
import itertools
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from conformance.plane.client import CONNECTION_ERRORS, RETRY_SECONDS, ApiError, Client, Json, object_path

Delay = Callable[[Json], float]
"""Seconds that a pod takes to start or to stop."""


def no_delay(_: Json) -> float:
    return 0.0


def varying_delays(seed: int, longest: float = 0.3) -> Delay:
    """Often none at all, so that both close races and wide gaps occur."""
    rng = random.Random(seed)
    return lambda _: rng.choice((0.0, 0.1, 1.0, 1.0)) * rng.uniform(0, longest)


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Kubelets:
    def __init__(
        self,
        api: Client,
        start_delay: Delay = no_delay,
        stop_delay: Delay = no_delay,
        can_start: Callable[[Json], bool] = lambda _: True,
    ) -> None:
        self.start_delay = start_delay
        self.stop_delay = stop_delay
        self.can_start = can_start
        self.run_time: Callable[[Json], float | None] = lambda _: None
        """Seconds after which a pod finishes by itself, if it does."""
        self.dead_nodes: set[str] = set()
        """No pod starts or stops there."""
        self._api = api
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._terminating: dict[str, bool] = {}
        api.follow("/api/v1/pods", self._notice)
        threading.Thread(target=self._run_due_actions, daemon=True).start()

    def finish(self, pod: Json) -> None:
        if pod["spec"]["nodeName"] not in self.dead_nodes:
            self._report(pod, ready=False, phase="Succeeded")

    def crash(self, pod: Json) -> None:
        """The pod stays unready until it is deleted."""
        waiting = {"ready": False, "restartCount": 9, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
        containers = [{"name": each["name"], "image": each["image"]} | waiting for each in pod["spec"]["containers"]]
        self._report(pod, ready=False, containerStatuses=containers)

    def _notice(self, event: str, pod: Json) -> None:
        uid, terminating = pod["metadata"]["uid"], "deletionTimestamp" in pod["metadata"]
        if event == "DELETED" or not pod["spec"].get("nodeName"):
            self._terminating.pop(uid, None)
            return
        if self._terminating.get(uid) == terminating or pod["spec"]["nodeName"] in self.dead_nodes:
            return
        self._terminating[uid] = terminating
        if terminating:
            self._later(self.stop_delay(pod), partial(self._api.delete, object_path(pod), uid=uid))
        elif pod["status"]["phase"] == "Pending":
            self._later(self.start_delay(pod), partial(self._start, pod))

    def _start(self, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        if self._terminating.get(uid, True) or pod["spec"]["nodeName"] in self.dead_nodes:
            return
        if not self.can_start(pod):
            self._later(RETRY_SECONDS, partial(self._start, pod))
            return
        self._report(pod, ready=True, phase="Running", startTime=timestamp())
        if (seconds := self.run_time(pod)) is not None:
            self._later(seconds, partial(self.finish, pod))

    def _report(self, pod: Json, ready: bool, **fields: object) -> None:
        holds = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
        conditions = [{"type": name, "status": str(holds[name]), "lastTransitionTime": timestamp()} for name in holds]
        uid, status = pod["metadata"]["uid"], {"conditions": conditions, **fields}
        with suppress(ApiError):  # The pod has gone, or another has taken its name.
            self._api.patch(f"{object_path(pod)}/status", {"metadata": {"uid": uid}, "status": status})

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        with self._changed:
            heapq.heappush(self._due, (time.monotonic() + seconds, next(self._order), action))
            self._changed.notify()

    def _run_due_actions(self) -> None:
        while action := self._next_due():
            try:
                action()
            except (ApiError, *CONNECTION_ERRORS):  # The API server is restarting.
                self._later(RETRY_SECONDS, action)

    def _next_due(self) -> Callable[[], None] | None:
        with self._changed:
            while not self._api.closed.is_set():
                remaining = self._due[0][0] - time.monotonic() if self._due else 1.0
                if remaining <= 0:
                    return heapq.heappop(self._due)[2]
                self._changed.wait(remaining)
        return None
