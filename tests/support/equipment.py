"""Objects for what nodes offer from Kubernetes 1.36 on: devices, declared features and required drivers."""

from conformance import builders as b

GPU = "example.com/gpu"
DRIVER = "disk.example.com"
FEATURE = "RestartAllContainersOnContainerExits"
_RULE = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [88]}}
RESTARTING_ALL = {
    "containers": [{"name": "main", "image": "app:1", "restartPolicy": "Never", "restartPolicyRules": [_RULE]}]
}


def device_class(resource=GPU):
    return b.resource("resource.k8s.io/v1", "DeviceClass", "gpus", spec={"extendedResourceName": resource})


def with_status(node, **status):
    return node | {"status": node["status"] | status}


def reporting(node, version, *features):
    return with_status(node, nodeInfo={"kubeletVersion": version}, declaredFeatures=list(features))


def csi_nodes(*drivers):
    """For node-1, node-2 and so on, a CSINode with each list of drivers."""
    specs = ({"drivers": [{"name": name, "nodeID": "id"} for name in names]} for names in drivers)
    return [b.resource("storage.k8s.io/v1", "CSINode", f"node-{n}", spec=spec) for n, spec in enumerate(specs, 1)]


def disk(strict):
    """The claim `data`, its class and its driver."""
    late = {"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
    return [
        b.resource("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"preventPodSchedulingIfMissing": strict}),
        b.resource("storage.k8s.io/v1", "StorageClass", "fast", **late),
        b.resource("v1", "PersistentVolumeClaim", "data", "default", spec=b.claim_spec("fast", "ReadWriteMany")),
    ]
