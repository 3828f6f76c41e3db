"""Steps that the tests of live clusters share."""

import json
from contextlib import suppress
from pathlib import Path

from conformance.builders import HOSTNAME, node_terms, resource
from conformance.plane.client import ApiError, object_path, wait_for

ROOT = Path(__file__).parents[3]
RBAC = "--authorization-mode=RBAC"
ONLY_ERRORS = [f"--only={rule}" for rule in ("unschedulable", "rollout-deadlock", "drain-blocked")]
PODS = "/api/v1/namespaces/default/pods"
SECRET = "hush-hush"


def is_custom(rule):
    """Whether a role's rule is for custom resources."""
    return any("." in group and not group.endswith(".k8s.io") for group in rule["apiGroups"])


def define(plane, group, version, kind, plural, namespaced=True):
    """Makes the server serve a custom resource that takes any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced" if namespaced else "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    definition = resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)
    plane.api.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    plane.kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")


def storage_class(name, provisioner):
    mode = "WaitForFirstConsumer"
    return resource("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)


LOCAL_CLASS = storage_class("local", "kubernetes.io/no-provisioner")


def local_volume(node_name, **fields):
    spec = {
        "storageClassName": "local",
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "local": {"path": f"/{SECRET}"},
        "nodeAffinity": {"required": node_terms(HOSTNAME, node_name)},
    }
    return resource("v1", "PersistentVolume", f"disk-{node_name}", spec=spec | fields)


def write_kubeconfig(path, cluster, user, **context):
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", **context}}],
    }
    path.write_text(json.dumps(config))
    return path


def cluster_section(plane):
    return json.loads(plane.kubeconfig.read_text())["clusters"][0]["cluster"]


def account_token(plane, name, namespace="default"):
    return plane.kubectl("create", "token", name, "--namespace", namespace).stdout.strip()


def create(plane, *objects):
    for each in objects:
        for obj in each if isinstance(each, list) else [each]:
            plane.api.create(obj)


def pods_of(plane, app):
    return plane.api.items(f"{PODS}?labelSelector=app%3D{app}")


def wait_for_pods(plane, app, running, pending=0):
    """Waits for exactly these pods, the Pending ones having been tried. Gives those."""

    def settled():
        pods = pods_of(plane, app)
        refused = [pod for pod in pods if scheduled_condition(pod).get("reason") == "Unschedulable"]
        up = [pod for pod in pods if pod["status"]["phase"] == "Running"]
        return (len(up), len(refused), len(pods)) == (running, pending, running + pending) and [refused]

    return wait_for(settled, f"{running} running and {pending} pending pods of {app}")[0]


def scheduled_condition(pod):
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == "PodScheduled"), {})


def clear(plane, *namespaces):
    for namespace in namespaces:
        for kind in ("deployments", "statefulsets", "daemonsets", "replicasets", "controllerrevisions"):
            plane.api.delete(f"/apis/apps/v1/namespaces/{namespace}/{kind}")
        plane.api.delete(f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets")
        for kind in ("pods", "persistentvolumeclaims", "resourcequotas", "events"):
            _empty(plane, f"/api/v1/namespaces/{namespace}/{kind}")
    for kind in ("persistentvolumes", "nodes"):
        _empty(plane, f"/api/v1/{kind}")


def _empty(plane, path):
    def emptied():
        plane.api.delete(path)
        left = plane.api.items(path)
        for obj in left:
            with suppress(ApiError):  # It has gone meanwhile.
                plane.api.patch(object_path(obj), {"metadata": {"finalizers": None}})
        return not left

    wait_for(emptied, f"{path} to be empty")
