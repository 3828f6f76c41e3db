"""A question for the scheduler, and its answer."""

import msgspec

from conformance.plane.client import Json


class Case(msgspec.Struct, frozen=True, kw_only=True):
    """A cluster as a user would write it, and pods that are each scheduled on it alone."""

    name: str
    objects: list[Json]
    probes: list[Json]
    config: Json | None = None
    """A KubeSchedulerConfiguration."""


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    feasible: list[str] = []
    scores: dict[str, dict[str, int]] = {}
    totals: dict[str, int] = {}
    chosen: str | None = None
    """The real scheduler's pick."""
    best: list[str] = []
    """The nodes that podplan says it may pick."""
    message: str | None = None
    nominated: str | None = None
    victims: list[str] = []
    refused: str | None = None
    """Why the API server would not create the pod."""

    @property
    def kind(self) -> str:
        return "refused" if self.refused else "preempting" if self.victims else "placed" if self.chosen else "pending"


class Recording(msgspec.Struct, frozen=True, kw_only=True):
    kube_version: str
    case: Case
    """Without the objects that the API server refused."""
    stored: Case
    """The same, as the API server gives it back. A refused probe stays as it was written."""
    answers: list[Answer]


def pod_id(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
