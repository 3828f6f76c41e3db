"""Objects use as much of each quota as a real API server charges them, and are refused in its words."""

import pytest

from conformance import builders as make
from conformance.plane.client import ApiError, collection_path, object_path, wait_for
from podplan._kube.apiserver.defaults import qos_class
from podplan._kube.controllers.quota import claim_usage, excess, object_usage, refusal, usage
from podplan._kube.objects.quantity import amounts
from podplan._sources.manifests.decoding import decode

pytestmark = pytest.mark.xdist_group("quota")

GOLD = "gold.storageclass.storage.k8s.io"
RESOURCES = ("cpu", "memory", "ephemeral-storage", "example.com/gpu", "kubernetes.io/widget")
COUNTED = ("pods", "persistentvolumeclaims", "services", "configmaps", "replicationcontrollers")
KEYS = [
    *(side + name for side in ("", "requests.", "limits.") for name in RESOURCES),
    *(prefix + name for prefix in ("", "count/") for name in COUNTED),
    *("hugepages-2Mi", "requests.hugepages-2Mi", "services.nodeports", "services.loadbalancers"),
    *("requests.storage", f"{GOLD}/requests.storage", f"{GOLD}/persistentvolumeclaims"),
    *("count/deployments.apps", "count/deployments"),
]
COUNTS = ["count/pods", "count/persistentvolumeclaims", "count/services", f"{GOLD}/requests.storage"]
SCOPES = [
    *({"scopes": [name]} for name in ("BestEffort", "NotBestEffort", "Terminating", "NotTerminating")),
    {"scopes": ["CrossNamespacePodAffinity"]},
    *(
        {"scopeSelector": {"matchExpressions": [{"scopeName": name, "operator": operator, "values": values}]}}
        for name in ("PriorityClass", "VolumeAttributesClass")
        for operator, values in (("In", ["fast"]), ("NotIn", ["fast"]), ("Exists", []), ("DoesNotExist", []))
    ),
]
COMPUTE = {"cpu": "250m", "memory": "2G"}


def container(name, limits, **fields):
    return {"name": name, "image": "app", "resources": {"limits": limits}, **fields}


def claim(storage_class, size="1Gi", **spec):
    return make.resource("v1", "PersistentVolumeClaim", "data", spec=make.claim_spec(storage_class, size=size) | spec)


def service(*ports, **spec):
    ports = [{"name": f"p{index}", "port": 80 + index} | port for index, port in enumerate(ports)]
    return make.resource("v1", "Service", "web", spec={"ports": ports, **spec})


EVERYTHING = dict.fromkeys(RESOURCES, "2") | {"hugepages-2Mi": "4Mi"}
ELSEWHERE = {"topologyKey": "zone", "namespaces": ["other"]}
OBJECTS = [
    make.pod("best-effort"),
    make.pod("zero", requests={"cpu": "0"}),
    make.pod("burstable", requests=COMPUTE, priorityClassName="fast", activeDeadlineSeconds=60),
    make.pod("everything", containers=[container("main", EVERYTHING)]),
    make.pod(
        "sidecar",
        containers=[container("main", COMPUTE)],
        initContainers=[container("proxy", COMPUTE, restartPolicy="Always"), container("setup", {"cpu": "2"})],
    ),
    make.pod("overhead", containers=[container("main", {"cpu": "1"})], runtimeClassName="heavy"),
    make.pod("pod-level", resources={"limits": COMPUTE}),
    make.pod("empty-pod-level", resources={}, requests=COMPUTE),
    make.pod("across", affinity={"podAntiAffinity": {make.REQUIRED: [ELSEWHERE]}}),
    claim("gold"),
    claim("gold", "1500M", volumeAttributesClassName="fast"),
    claim("", volumeAttributesClassName="slow"),
    service({}),
    service({}, {}, type="NodePort"),
    service({}, {}, type="LoadBalancer"),
    service({}, {"nodePort": 30080}, type="LoadBalancer", allocateLoadBalancerNodePorts=False),
    make.resource("v1", "ConfigMap", "settings"),
    make.deployment("web"),
]


@pytest.fixture(scope="module")
def api(module_control_plane):
    api = module_control_plane(scheduler=False, controllers=False, kubelets=False).api
    api.create(make.priority_class("fast", 10))
    api.create(make.resource("node.k8s.io/v1", "RuntimeClass", "heavy", handler="vm", overhead={"podFixed": COMPUTE}))
    return api


def in_namespace(obj, namespace):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def dry_run(api, obj):
    """The object as the server would store it, or the server's refusal."""
    try:
        return api.request("POST", f"{collection_path(obj)}?dryRun=All", obj)
    except ApiError as error:
        return str(error)


def used_up_quota(api, namespace, keys, scope, limit):
    """No controller runs, so this writes the status. It returns once admission has seen the quota."""
    hard = dict.fromkeys([*keys, "count/secrets"], limit)
    api.create(make.resource("v1", "Namespace", namespace))
    quota = api.create(make.resource("v1", "ResourceQuota", "room", namespace, spec={"hard": hard} | scope))
    api.patch(f"{object_path(quota)}/status", {"status": {"hard": hard, "used": hard}})
    barrier = api.create(make.resource("v1", "ResourceQuota", "seen", namespace, spec={"hard": {"secrets": 0}}))
    api.patch(f"{object_path(barrier)}/status", {"status": {"hard": {"secrets": 0}, "used": {"secrets": 0}}})
    secret = make.resource("v1", "Secret", "probe", namespace)
    wait_for(lambda: "exceeded quota" in str(dry_run(api, secret)), "admission to see the quota")
    return decode(quota)


def our_refusal(quota, obj):
    used = amounts(quota.spec.hard)
    if obj["kind"] == "Pod":
        return refusal(quota, used, decode(obj).spec)
    if obj["kind"] == "PersistentVolumeClaim":
        return excess(quota, used, claim_usage(quota, decode(obj), obj["spec"]["storageClassName"]))
    resource = "deployments.apps" if obj["kind"] == "Deployment" else f"{obj['kind'].lower()}s"
    return excess(quota, used, object_usage(quota, resource, obj))


@pytest.fixture(scope="module")
def admitted(api):
    stored = [wait_for(lambda obj=obj: isinstance(got := dry_run(api, obj), dict) and got) for obj in OBJECTS]
    return list(zip(OBJECTS, stored, strict=True))


QUOTAS = [
    (KEYS, {}, "0"),
    ([key for key in KEYS if not key.endswith(("cpu", "memory"))], {}, "0"),
    (["requests.memory", "requests.storage"], {}, "2G"),
    (["requests.memory", "requests.storage"], {}, "3Gi"),
    *((COUNTS, scope, "0") for scope in SCOPES),
]


@pytest.mark.parametrize("number", range(len(QUOTAS)))
def test_a_full_quota_refuses_what_the_server_refuses_in_the_same_words(api, admitted, number):
    quota = used_up_quota(api, f"team-{number}", *QUOTAS[number])
    answers = [dry_run(api, in_namespace(obj, quota.namespace)) for obj, _ in admitted]
    theirs = [answer.partition("is forbidden: ")[2] if isinstance(answer, str) else None for answer in answers]
    assert [our_refusal(quota, stored) for _, stored in admitted] == theirs
    assert any(theirs)


def test_pods_get_the_servers_qos_class(admitted):
    pods = [stored for _, stored in admitted if stored["kind"] == "Pod"]
    theirs = [pod["status"]["qosClass"] for pod in pods]
    assert [qos_class(decode(pod).spec) for pod in pods] == theirs
    assert set(theirs) == {"BestEffort", "Burstable", "Guaranteed"}


def test_a_finished_pod_counts_only_as_an_object():
    quota = decode(make.resource("v1", "ResourceQuota", "room", spec={"hard": dict.fromkeys(KEYS, "9")}))
    assert usage(quota, decode(make.pod("done", requests=COMPUTE)).spec, finished=True) == {"count/pods": 1}
