"""Small builders of Kubernetes objects, as plain dicts. Keywords in camelCase go into the pod spec as they are."""

from typing import Any

from conformance.plane.client import Json

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

Labels = dict[str, str]


def resource(api_version: str, kind: str, name: str, namespace: str | None = None, **fields: Any) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def node(
    name: str,
    zone: str | None = None,
    *,
    labels: Labels | None = None,
    cpu: str = "4",
    memory: str = "16Gi",
    pods: int = 110,
    extended: dict[str, str] | None = None,
    **spec: Any,
) -> Json:
    room = {"cpu": cpu, "memory": memory, "pods": str(pods), "ephemeral-storage": "100Gi"} | (extended or {})
    status = {"capacity": room, "allocatable": dict(room), "conditions": [{"type": "Ready", "status": "True"}]}
    built = resource("v1", "Node", name, spec=spec, status=status)
    well_known = {HOSTNAME: name, "kubernetes.io/os": "linux"} | ({ZONE: zone} if zone else {})
    built["metadata"]["labels"] = well_known | (labels or {})
    return built


def nodes(count: int, zones: int = 3, **options: Any) -> list[Json]:
    """node-1, node-2, … dealt in turn to zone-a, zone-b, …"""
    return [node(f"node-{i + 1}", f"zone-{chr(ord('a') + i % zones)}", **options) for i in range(count)]


def pod_spec(*, requests: dict[str, str] | None = None, host_port: int | None = None, **spec: Any) -> Json:
    container: Json = {"name": "main", "image": "registry.example/app:1"}
    if requests:
        container["resources"] = {"requests": requests}
        # The API server wants a limit for every extended resource.
        if extended := {name: amount for name, amount in requests.items() if "/" in name}:
            container["resources"]["limits"] = extended
    if host_port:
        container["ports"] = [{"containerPort": host_port, "hostPort": host_port}]
    return {"containers": [container], **spec}


def pod(name: str, labels: Labels | None = None, *, namespace: str = "default", **spec: Any) -> Json:
    built = resource("v1", "Pod", name, namespace, spec=pod_spec(**spec))
    built["metadata"]["labels"] = {"app": name} if labels is None else labels
    return built


def workload(
    kind: str,
    name: str,
    fields: Json,
    *,
    labels: Labels | None = None,
    namespace: str = "default",
    **spec: Any,
) -> Json:
    """Its pods are labelled `app: NAME`. `fields` go into the workload's own spec, unless they are None."""
    template = {"metadata": {"labels": {"app": name} | (labels or {})}, "spec": pod_spec(**spec)}
    own = {key: value for key, value in fields.items() if value is not None} | {"template": template}
    if kind == "Job":
        return resource("batch/v1", kind, name, namespace, spec=own)
    return resource("apps/v1", kind, name, namespace, spec={"selector": selector(name)} | own)


def deployment(name: str, replicas: int = 1, *, strategy: Json | None = None, **spec: Any) -> Json:
    return workload("Deployment", name, {"replicas": replicas, "strategy": strategy}, **spec)


def rollout(name: str, replicas: int, strategy: Json, **spec: Any) -> Json:
    built = workload("Rollout", name, {"replicas": replicas, "strategy": strategy}, **spec)
    return built | {"apiVersion": "argoproj.io/v1alpha1"}


def canary(*steps: int | Json, **fields: Any) -> Json:
    """A Rollout's strategy. A number stands for a `setWeight` step."""
    return {"canary": {"steps": [{"setWeight": one} if isinstance(one, int) else one for one in steps], **fields}}


def blue_green(**fields: Any) -> Json:
    return {"blueGreen": {"activeService": "active", **fields}}


def stateful_set(name: str, replicas: int = 1, *, fields: Json | None = None, **spec: Any) -> Json:
    return workload("StatefulSet", name, {"replicas": replicas, "serviceName": name} | (fields or {}), **spec)


def daemon_set(name: str, *, strategy: Json | None = None, **spec: Any) -> Json:
    return workload("DaemonSet", name, {"updateStrategy": strategy}, **spec)


def job(name: str, parallelism: int = 1, **spec: Any) -> Json:
    return workload("Job", name, {"parallelism": parallelism}, restartPolicy="Never", **spec)


def rolling(surge: int | str, unavailable: int | str) -> Json:
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def selector(app: str) -> Json:
    return {"matchLabels": {"app": app}}


def spread(app: str, key: str = ZONE, max_skew: int = 1, *, hard: bool = True, **fields: Any) -> Json:
    """One entry of `topologySpreadConstraints`."""
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    return {"topologyKey": key, "maxSkew": max_skew, "whenUnsatisfiable": when, "labelSelector": selector(app)} | fields


def beside(app: str, key: str = HOSTNAME) -> Json:
    """A value for `affinity`; combine several with `|`."""
    return {"podAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": selector(app)}]}}


def apart_from(app: str, key: str = HOSTNAME) -> Json:
    return {"podAntiAffinity": beside(app, key)["podAffinity"]}


def node_terms(key: str, *values: str, operator: str = "In") -> Json:
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]}


def on_nodes(key: str, *values: str, operator: str = "In") -> Json:
    return {"nodeAffinity": {REQUIRED: node_terms(key, *values, operator=operator)}}


def taint(key: str, value: str = "", effect: str = "NoSchedule") -> Json:
    return {"key": key, "value": value, "effect": effect}


def disruption_budget(app: str, *, namespace: str = "default", **spec: Any) -> Json:
    return resource("policy/v1", "PodDisruptionBudget", app, namespace, spec={"selector": selector(app), **spec})


def priority_class(name: str, value: int, **fields: Any) -> Json:
    return resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def claim_spec(storage_class: str, mode: str = "ReadWriteOnce", size: str = "1Gi") -> Json:
    return {"storageClassName": storage_class, "accessModes": [mode], "resources": {"requests": {"storage": size}}}


def claim_volume(claim: str) -> Json:
    """One entry of a pod's `volumes`."""
    return {"name": claim, "persistentVolumeClaim": {"claimName": claim}}


def claims_of(pod: Json) -> list[str]:
    volumes = pod["spec"].get("volumes") or ()
    return [volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume]
