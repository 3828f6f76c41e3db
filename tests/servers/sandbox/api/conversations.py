"""Requests to which the sandbox and kube-apiserver must give the same answers. Each conversation stands alone."""

from typing import Any, NamedTuple

from tests.servers.sandbox.api.samples import (
    APPS,
    CONTAINER,
    CORE,
    DEFINITIONS,
    WIDGETS,
    config_map,
    of_kind,
    pod,
    service,
    template,
    widget,
    widget_definition,
    workload,
)
from tests.servers.sandbox.api.serving import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, TABLE

MAPS, PODS, SERVICES, DEPLOYMENTS = f"{CORE}/configmaps", f"{CORE}/pods", f"{CORE}/services", f"{APPS}/deployments"


class Request(NamedTuple):
    method: str
    path: str
    body: Any = None
    media_type: str = JSON
    accept: str = JSON
    own_words: bool = False
    """Only the code and the reason of the failure must agree."""


def get(path):
    return Request("GET", path)


def table(path):
    return Request("GET", path, accept=TABLE)


def post(path, body):
    return Request("POST", path, body)


def put(path, body):
    return Request("PUT", path, body)


def patch(path, body, media_type=STRATEGIC):
    return Request("PATCH", path, body, media_type)


def apply(collection, body, manager, more=""):
    body = body | {"metadata": body["metadata"] | {"namespace": "default"}}
    return patch(f"{collection}/{body['metadata']['name']}?fieldManager={manager}{more}", body, APPLY)


def delete(path, **options):
    return Request("DELETE", path, options or None)


def loosely(request):
    return request._replace(own_words=True)


def stored_and_printed(collection, obj):
    return [post(collection, obj), table(f"{collection}/{obj['metadata']['name']}")]


def in_pod_spec(**fields):
    return {"spec": {"template": {"spec": fields}}}


def everyday_kinds():
    batch, networking = (f"/apis/{group}/v1/namespaces/default" for group in ("batch", "networking.k8s.io"))
    rbac, storage = "/apis/rbac.authorization.k8s.io/v1/namespaces/default", "/apis/storage.k8s.io/v1"
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    once = {"template": template("once", restartPolicy="Never")}
    rich = CONTAINER | {
        "ports": [{"containerPort": 80}],
        "env": [
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            {"name": "E", "value": ""},
        ],
        "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        "readinessProbe": {"httpGet": {"port": 80}},
    }
    volumes = [{"name": "a"}, {"name": "b", "configMap": {"name": "b"}}, {"name": "c", "hostPath": {"path": "/c"}}]
    scaled = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "rich"}, "maxReplicas": 5}
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    rule = {"host": "example.com", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
    volume = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    binding = {"roleRef": {"kind": "Role", "name": "r"}, "subjects": [{"kind": "User", "name": "u"}]}
    limits = {"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "1Ti"}}]}
    for collection, obj in [
        (DEPLOYMENTS, workload("rich", pod_spec={"containers": [rich], "volumes": volumes})),
        (PODS, pod("rich", containers=[rich], volumes=volumes)),
        (PODS, pod("gated", schedulingGates=[{"name": "wait"}])),
        (f"{APPS}/replicasets", workload("set", "ReplicaSet")),
        (f"{APPS}/daemonsets", workload("agent", "DaemonSet")),
        (
            f"{APPS}/statefulsets",
            workload(
                "db", "StatefulSet", volumeClaimTemplates=[of_kind("v1", "PersistentVolumeClaim", "d", spec=claim)]
            ),
        ),
        (
            f"{CORE}/replicationcontrollers",
            of_kind("v1", "ReplicationController", "old", spec={"template": template("old")}),
        ),
        (f"{batch}/jobs", of_kind("batch/v1", "Job", "once", {"labels": {"app": "once"}}, spec=once)),
        (
            f"{batch}/cronjobs",
            of_kind("batch/v1", "CronJob", "daily", spec={"schedule": "0 0 * * *", "jobTemplate": {"spec": once}}),
        ),
        (f"{CORE}/secrets", of_kind("v1", "Secret", "key", stringData={"a": "b"})),
        (f"{CORE}/serviceaccounts", of_kind("v1", "ServiceAccount", "robot")),
        (f"{CORE}/persistentvolumeclaims", of_kind("v1", "PersistentVolumeClaim", "data", spec=claim)),
        ("/api/v1/persistentvolumes", of_kind("v1", "PersistentVolume", "disk", spec=volume)),
        (f"{CORE}/limitranges", of_kind("v1", "LimitRange", "limits", spec=limits)),
        (
            "/api/v1/namespaces/kube-public/resourcequotas",
            of_kind("v1", "ResourceQuota", "q", spec={"hard": {"pods": 5}}),
        ),
        ("/api/v1/nodes", of_kind("v1", "Node", "n", status={"capacity": {"cpu": 4}})),
        ("/api/v1/namespaces", of_kind("v1", "Namespace", "shop")),
        (
            f"{storage}/storageclasses",
            of_kind("storage.k8s.io/v1", "StorageClass", "fast", provisioner="example.com/x"),
        ),
        (f"{storage}/csidrivers", of_kind("storage.k8s.io/v1", "CSIDriver", "x.example.com", spec={})),
        (
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            of_kind("scheduling.k8s.io/v1", "PriorityClass", "high", value=9),
        ),
        ("/apis/node.k8s.io/v1/runtimeclasses", of_kind("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm")),
        (
            "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
            of_kind("policy/v1", "PodDisruptionBudget", "b", spec={"minAvailable": 1}),
        ),
        (
            "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers",
            of_kind("autoscaling/v2", "HorizontalPodAutoscaler", "h", spec=scaled),
        ),
        (f"{networking}/ingresses", of_kind("networking.k8s.io/v1", "Ingress", "in", spec={"rules": [rule]})),
        (f"{networking}/networkpolicies", of_kind("networking.k8s.io/v1", "NetworkPolicy", "deny", spec={})),
        (f"{rbac}/rolebindings", of_kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rb", **binding)),
    ]:
        yield from stored_and_printed(collection, obj)
    yield table("/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers/h")


def refusals():
    return [
        get(f"{PODS}/absent"),
        get(f"{CORE}/absent"),
        post("/api/v1/namespaces/absent/configmaps", config_map("a")),
        post(MAPS, config_map("twice")),
        post(MAPS, config_map("twice")),
        post(MAPS, config_map("Not_A_Name")),
        post(MAPS, config_map("")),
        post(MAPS, config_map("a", {"labels": {"a b": "c"}})),
        post(MAPS, config_map("a", {"namespace": "other"})),
        post(MAPS, config_map("a", {"resourceVersion": "5"})),
        post(MAPS, config_map("a", port=80)),
        post(MAPS, config_map("a", **{"a/b": "c"})),
        post(MAPS, config_map("a", large="x" * (2**20 + 1))),
        post(f"{CORE}/secrets", of_kind("v1", "Secret", "a", data={"a": "not base64"})),
        post(f"{MAPS}?fieldValidation=Strict", config_map("a") | {"date": {}}),
        post(f"{MAPS}?dryRun=All", config_map("a") | {"date": {}}),
        post(f"{MAPS}?dryRun=Some", config_map("a")),
        get(f"{MAPS}/a"),
        post(DEPLOYMENTS, workload("a", replicas="3")),
        post(DEPLOYMENTS, workload("a", replicas=-1)),
        loosely(post(DEPLOYMENTS, workload("a") | {"apiVersion": "apps/v1beta1"})),
        post(DEPLOYMENTS, workload("a", pod_spec={"containers": [{"name": "a"}]})),
        post(PODS, pod("a", containers=[CONTAINER | {"resources": {"limits": {"cpu": "lots"}}}])),
        post(PODS, pod("a", priorityClassName="absent")),
        post(PODS, pod("a", runtimeClassName="absent")),
        post(SERVICES, service("a", ports=[])),
        post(SERVICES, service("a", ports=[{"port": 80}, {"port": 81}])),
        post(SERVICES, service("a", type="NodePort", ports=[{"port": 80, "nodePort": 80}])),
        post(SERVICES, service("a", type="Balancer")),
        loosely(post(SERVICES, service("1.a"))),
        put(f"{MAPS}/twice", config_map("other")),
        put(f"{MAPS}/twice", config_map("twice", {"resourceVersion": "1"}, a="b")),
        put(f"{MAPS}/absent", config_map("absent")),
        loosely(delete(f"{MAPS}/twice", preconditions={"uid": "other"})),
        delete(f"{MAPS}/twice", propagationPolicy="Soon"),
        delete("/api/v1/namespaces/default"),
        delete("/apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical"),
        post(f"{MAPS}/twice", config_map("twice")),
        get(f"{PODS}?fieldSelector=spec.priority=1"),
        loosely(get(f"{PODS}?labelSelector=a%20in%20b")),
        loosely(get(f"{PODS}?limit=1&continue=nonsense")),
        loosely(post(MAPS, b"{")),
        Request("POST", MAPS, b"a=b", "text/plain"),
        loosely(Request("GET", MAPS, accept="text/html")),
    ]


def patches():
    web = f"{DEPLOYMENTS}/patched"
    second = {"name": "second", "image": "busybox"}
    return [
        post(DEPLOYMENTS, workload("patched")),
        patch(web, in_pod_spec(containers=[second])),
        patch(web, in_pod_spec(containers=[{"name": "web", "env": [{"name": "A", "value": "1"}, {"name": "B"}]}])),
        patch(web, in_pod_spec(**{"$setElementOrder/containers": [{"name": "web"}, {"name": "second"}]})),
        patch(web, in_pod_spec(containers=[{"name": "web", "env": [{"name": "A", "$patch": "delete"}]}])),
        patch(web, in_pod_spec(containers=[second, {"$patch": "replace"}])),
        patch(web, in_pod_spec(containers=[{"image": "nameless"}])),
        patch(web, in_pod_spec(tolerations=[{"operator": "Exists"}])),
        patch(web, {"spec": {"strategy": {"type": "Recreate"}}}),
        patch(web, {"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}}),
        patch(web, {"metadata": {"finalizers": ["example.com/a", "example.com/b"]}}),
        patch(web, {"metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/a"]}}),
        patch(web, {"metadata": {"annotations": {"a": "b"}}}, MERGE),
        patch(web, {"metadata": {"annotations": None}, "status": {"replicas": 7}}, MERGE),
        patch(web, {"spec": {"replicaz": 2}}, MERGE),
        loosely(patch(web, {"spec": {"replicas": "two"}}, MERGE)),
        patch(web, [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "b"}], JSON_PATCH),
        patch(web, [{"op": "replace", "path": "/spec/minReadySeconds", "value": 3}], JSON_PATCH),
        patch(web, [{"op": "remove", "path": "/spec/absent"}], JSON_PATCH),
        patch(web, [{"op": "test", "path": "/spec/replicas", "value": 9}], JSON_PATCH),
        loosely(patch(web, {"op": "add"}, JSON_PATCH)),
        patch(f"{web}?dryRun=All", {"spec": {"replicas": 9}}),
        patch(f"{web}/scale", {"spec": {"replicas": 4}}, MERGE),
        table(f"{web}/scale"),
        patch(f"{web}/scale", {"spec": {"replicas": -4}}, MERGE),
        put(f"{web}/scale", of_kind("autoscaling/v1", "Scale", "patched", spec={"replicas": 2})),
        patch(f"{web}/status", {"spec": {"replicas": 8}, "status": {"replicas": 2}}, MERGE),
        delete(web),
        loosely(patch(web, {"metadata": {"finalizers": ["example.com/c"]}})),
        put(f"{web}/scale", of_kind("autoscaling/v1", "Scale", "patched", spec={})),
        loosely(patch(web, {"metadata": {"name": "renamed"}})),
    ]


def server_side_apply():
    sidecar = {"name": "sidecar", "image": "busybox"}
    only_sidecar = of_kind("apps/v1", "Deployment", "applied", **in_pod_spec(containers=[sidecar]))
    limited = CONTAINER | {"resources": {"limits": {"cpu": "0.5"}}, "ports": [{"containerPort": 80}]}
    return [
        apply(DEPLOYMENTS, workload("applied", replicas=2, pod_spec={"containers": [limited]}), "one"),
        apply(DEPLOYMENTS, workload("applied", replicas=3), "two"),
        apply(DEPLOYMENTS, only_sidecar, "two"),
        apply(DEPLOYMENTS, workload("applied", replicas=2, strategy={"type": "RollingUpdate"}), "one"),
        patch(f"{DEPLOYMENTS}/applied/scale", {"spec": {"replicas": 5}}, MERGE),
        apply(DEPLOYMENTS, workload("applied", replicas=2), "one"),
        apply(DEPLOYMENTS, workload("applied", replicas=2), "one", "&force=true"),
        apply(DEPLOYMENTS, workload("applied"), "one"),
        apply(DEPLOYMENTS, of_kind("apps/v1", "Deployment", "applied"), "two"),
        apply(DEPLOYMENTS, workload("applied", replicaz=1), "one"),
        apply(DEPLOYMENTS, workload("applied", pod_spec={"containers": [CONTAINER, CONTAINER]}), "one"),
        apply(DEPLOYMENTS, workload("applied"), ""),
        apply(MAPS, config_map("applied", {"labels": {"a": "b"}}, a="1", b="2"), "one"),
        apply(MAPS, config_map("applied", a="3", b="4"), "two"),
        apply(MAPS, config_map("applied", b="2"), "two"),
        apply(MAPS, config_map("applied"), "one"),
        patch(
            f"{MAPS}/applied?fieldManager=one",
            b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: applied}\ndata: {c: d}",
            APPLY,
        ),
        apply(SERVICES, service("applied"), "one"),
        apply(SERVICES, service("applied", type="NodePort"), "one"),
        apply(SERVICES, service("applied"), "one"),
        apply(PODS, pod("applied"), "one"),
        apply(PODS, pod("applied", containers=[CONTAINER | {"image": "nginx:2"}]), "one"),
    ]


def updates():
    pods = template("fixed", restartPolicy="Never")
    job = of_kind("batch/v1", "Job", "fixed", {"labels": {"a": "b"}}, spec={"template": pods})
    jobs = "/apis/batch/v1/namespaces/default/jobs"
    return [
        post(DEPLOYMENTS, workload("fixed")),
        loosely(put(f"{DEPLOYMENTS}/fixed", workload("moved") | {"metadata": {"name": "fixed"}})),
        put(f"{DEPLOYMENTS}/fixed", workload("fixed", replicas=2)),
        post(f"{APPS}/statefulsets", workload("fixed", "StatefulSet")),
        patch(f"{APPS}/statefulsets/fixed", {"spec": {"serviceName": "other"}}),
        post(f"{APPS}/daemonsets", workload("fixed", "DaemonSet")),
        patch(f"{APPS}/daemonsets/fixed", in_pod_spec(nodeSelector={"a": "b"})),
        post(jobs, job),
        loosely(patch(f"{jobs}/fixed", in_pod_spec(nodeSelector={"a": "b"}))),
        post(PODS, pod("fixed")),
        loosely(patch(f"{PODS}/fixed", {"spec": {"nodeSelector": {"a": "b"}}})),
        patch(f"{PODS}/fixed", {"spec": {"tolerations": [{"key": "gpu", "operator": "Exists"}]}}),
        post(PODS, pod("held", schedulingGates=[{"name": "wait"}])),
        patch(f"{PODS}/held", {"spec": {"nodeSelector": {"a": "b"}, "schedulingGates": None}}),
        post(MAPS, config_map("fixed", a="b") | {"immutable": True}),
        patch(f"{MAPS}/fixed", {"data": {"a": "c"}}),
        *stored_and_printed(SERVICES, service("fixed", type="LoadBalancer")),
        put(f"{SERVICES}/fixed", service("fixed", type="NodePort")),
        patch(f"{SERVICES}/fixed", {"spec": {"type": "ClusterIP"}}),
        patch(f"{SERVICES}/fixed", {"spec": {"clusterIP": "None"}}),
        *stored_and_printed(SERVICES, service("headless", clusterIP="None")),
        *stored_and_printed(SERVICES, service("alias", type="ExternalName", externalName="example.com")),
    ]


def life_of_a_pod():
    limits = {"limits": [{"type": "Container", "default": {"cpu": "1"}, "defaultRequest": {"memory": "1Gi"}}]}
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "a"}}, "matchLabelKeys": ["hash"]}
    spec = {
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "topologySpreadConstraints": [term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        "priorityClassName": "system-node-critical",
        "runtimeClassName": "heavy",
    }
    runtime = {
        "handler": "vm",
        "overhead": {"podFixed": {"cpu": "250m"}},
        "scheduling": {"nodeSelector": {"vm": "yes"}},
    }
    here, binding = "/api/v1/namespaces/life", of_kind("v1", "Binding", "p", target={"name": "n"})
    return [
        post("/api/v1/namespaces", of_kind("v1", "Namespace", "life")),
        post("/apis/node.k8s.io/v1/runtimeclasses", of_kind("node.k8s.io/v1", "RuntimeClass", "heavy", **runtime)),
        post(f"{here}/limitranges", of_kind("v1", "LimitRange", "limits", spec=limits)),
        post(f"{here}/pods", pod("p", {"labels": {"app": "a", "hash": "h"}}, **spec)),
        post(f"{here}/pods/p/binding", binding),
        loosely(post(f"{here}/pods/p/binding", binding)),
        table(f"{here}/pods?fieldSelector=spec.nodeName=n,status.phase!=Running&labelSelector=app%20in%20(a,b),!x"),
        delete(f"{here}/pods/p", gracePeriodSeconds=60),
        table(f"{here}/pods"),
        delete(f"{here}/pods/p", gracePeriodSeconds=0),
        get(f"{here}/pods"),
        post(f"{here}/pods", pod("q")),
        post(f"{here}/pods/q/eviction", of_kind("policy/v1", "Eviction", "q")),
        get(f"{here}/pods/q"),
        post(f"{here}/configmaps", config_map("gone")),
        delete(f"{here}/configmaps/gone"),
        delete(here),
    ]


def events():
    about = {"kind": "Pod", "name": "p", "namespace": "default"}
    event = of_kind("v1", "Event", "p.1", involvedObject=about, type="Normal", reason="Seen", message="hello", count=2)
    return [
        *stored_and_printed(f"{CORE}/events", event),
        get("/apis/events.k8s.io/v1/namespaces/default/events?fieldSelector=regarding.name=p"),
        get(f"{CORE}/events?fieldSelector=involvedObject.name=q"),
    ]


def custom_resources():
    ready = {"status": {"size": 1, "conditions": [{"type": "Ready", "status": "True"}]}}
    return [
        post(WIDGETS, widget("a", spec={"size": 2, "anything": [{"goes": 1.5}]}, status={"size": 9})),
        patch(f"{WIDGETS}/a/status", ready, MERGE),
        table(WIDGETS),
        patch(f"{WIDGETS}/a", {"spec": {"size": 3}}),
        patch(f"{WIDGETS}/a/scale", {"spec": {"replicas": 4}}, MERGE),
        apply(WIDGETS, widget("b", spec={"size": 1, "list": [1]}), "one"),
        apply(WIDGETS, widget("b", spec={"list": [2]}), "two"),
        delete(f"{WIDGETS}/b"),
        loosely(post(DEFINITIONS, widget_definition() | {"metadata": {"name": "other.example.com"}})),
    ]


CONVERSATIONS = [everyday_kinds, refusals, patches, server_side_apply, updates, life_of_a_pod, events, custom_resources]
