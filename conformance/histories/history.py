"""An input, and what a history of it showed."""

import msgspec

from conformance.plane.client import Json
from conformance.scenarios.scenario import workload_id

SCALABLE = ("Deployment", "StatefulSet")
LONG_RUNNING = (*SCALABLE, "DaemonSet")
BATCH = ("Job", "CronJob")
HOOK = "helm.sh/hook"


class Case(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    cluster: list[Json]
    """Nodes, policies, volumes and the cluster's own DaemonSets."""
    earlier: list[Json] = []
    """A release that runs already. If there is one, `check` is given a dump of the cluster."""
    manifests: list[Json] = []
    """The release that `check` is asked about. With none, it is asked about the earlier one."""

    @property
    def release(self) -> list[Json]:
        return self.manifests or self.earlier


class Observation(msgspec.Struct, frozen=True):
    workload: str
    rule: str
    step: int
    """A position in the history's steps."""
    detail: str = ""


class History(msgspec.Struct, frozen=True, kw_only=True):
    kube_version: str
    case: Case
    dump: list[Json] = []
    """What the API server held just before the first step, if an earlier release ran."""
    steps: list[str]
    trials: list[Observation]
    """Each occasion on which a rule could have failed."""
    failures: list[Observation]
    cut_short: str | None = None
    """Why the last step shows nothing either way."""
    events: list[str] = []
    seconds: float = 0


def is_hook(obj: Json) -> bool:
    return HOOK in obj["metadata"].get("annotations", {})


def workloads_of(release: list[Json]) -> dict[str, Json]:
    return {workload_id(obj): obj for obj in release if obj["kind"] in (*LONG_RUNNING, *BATCH)}


def autoscaled_sizes(release: list[Json]) -> dict[str, range]:
    """By workload id."""
    sizes = {}
    for obj in release:
        if obj["kind"] == "HorizontalPodAutoscaler":
            spec, target = obj["spec"], obj["spec"]["scaleTargetRef"]
            workload = f"{target['kind']}/{obj['metadata']['namespace']}/{target['name']}"
            sizes[workload] = range(spec["minReplicas"], spec["maxReplicas"] + 1)
    return sizes
