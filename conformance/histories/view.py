"""Reads the real cluster: how far each workload has got, and the dump that `check` is given."""

from conformance.histories.history import BATCH
from conformance.histories.placement import is_crashing, is_live
from conformance.plane.client import Client, Json
from conformance.scenarios import disks, progress, retry
from conformance.scenarios.scenario import workload_id

CONTROLLERS = ("/apis/apps/v1/deployments", "/apis/apps/v1/statefulsets", "/apis/apps/v1/daemonsets", progress.JOBS)
DUMPED = (
    progress.NODES,
    "/api/v1/namespaces",
    "/api/v1/limitranges",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/storage.k8s.io/v1/storageclasses",
    disks.VOLUMES,
    disks.CLAIMS,
    *retry.SYNCED,
    "/apis/apps/v1/controllerrevisions",
    "/apis/batch/v1/cronjobs",
    "/apis/autoscaling/v2/horizontalpodautoscalers",
    progress.PODS,
)


def dump(api: Client) -> list[Json]:
    objects = [obj for path in DUMPED for obj in api.items(path)]
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
        obj["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return objects


class View:
    """The workloads and their pods at one moment. A CronJob stands for its Jobs."""

    def __init__(self, api: Client) -> None:
        self._controllers = [obj for path in CONTROLLERS for obj in api.items(path)]
        self.workloads = {workload_id(obj): obj for obj in self._controllers}
        self.all_pods = api.items(progress.PODS)
        self.pods = progress.by_workload(api, [pod for pod in self.all_pods if is_live(pod)])

    def size(self, workload: str) -> int:
        return int(self.workloads[workload]["spec"].get("replicas", 0))

    def hosts(self, workload: str) -> set[str]:
        return {pod["spec"]["nodeName"] for pod in self.pods[workload] if "nodeName" in pod["spec"]}

    def open_jobs(self, workload: str) -> list[Json]:
        jobs = (obj for obj in self._controllers if obj["kind"] == "Job" and progress.owner_id(obj) == workload)
        return [job for job in jobs if "completionTime" not in job["status"]]

    def is_up(self, workload: str) -> bool:
        """Whether it has all its pods, started and of its newest template."""
        own = self.pods[workload]
        if any(pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"] for pod in own):
            return False
        if workload.startswith(BATCH):
            to_go = (job["spec"]["completions"] - job["status"].get("succeeded", 0) for job in self.open_jobs(workload))
            return len(own) == sum(to_go)
        return progress.is_finished(self.workloads[workload], len(own), sum(map(is_crashing, own)))

    def has_old_pods(self, workload: str) -> bool:
        status = self.workloads[workload]["status"]
        return bool(status.get("updatedReplicas", status.get("updatedNumberScheduled", 0)) < len(self.pods[workload]))

    def why_stuck(self, workload: str) -> str:
        own = self.pods[workload]
        conditions = [each for pod in own for each in pod["status"].get("conditions", ())]
        conditions += self.workloads.get(workload, {}).get("status", {}).get("conditions", ())
        reasons = ("Unschedulable", "FailedCreate")
        messages = sorted({each["message"] for each in conditions if each.get("reason") in reasons})
        running = sum(pod["status"]["phase"] == "Running" for pod in own)
        return " ".join([f"{running} of {len(own)} pods run.", *messages])
