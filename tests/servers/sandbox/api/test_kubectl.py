"""An unmodified kubectl and Helm against `podplan sandbox`."""

import json
import os
import re
import shlex
import subprocess

import pytest

from conformance.plane.sandbox import Sandbox
from tests.servers.sandbox.api.samples import config_map, pod, widget, widget_definition, workload


@pytest.fixture(scope="module")
def sandbox(kubectl):
    with Sandbox() as started:
        yield started
        assert "warning" not in started.output()


@pytest.fixture
def namespace(sandbox, request):
    name = request.node.name.replace("_", "-")[:50].strip("-")
    sandbox.kubectl("create", "namespace", name)
    return name


@pytest.fixture
def typed(sandbox, namespace):
    """Types a kubectl command in a namespace of the test's own, and gives all that it prints."""

    def run(line, given=None, *, fails=False):
        done = sandbox.kubectl(f"--namespace={namespace}", *shlex.split(line), stdin=json.dumps(given), check=False)
        assert bool(done.returncode) == fails, done.stderr
        return done.stdout + done.stderr

    return run


def test_apply_and_diff(typed):
    web, larger = workload("web", replicas=1), workload("web", replicas=2)
    assert typed("apply -f -", web) == "deployment.apps/web created\n"
    assert typed("apply -f -", web) == "deployment.apps/web unchanged\n"
    assert "-  replicas: 1\n+  replicas: 2\n" in typed("diff -f -", larger, fails=True)
    assert typed("apply --dry-run=server -f -", larger) == "deployment.apps/web configured (server dry run)\n"
    assert typed("get deploy web -o jsonpath={.spec.replicas}") == "1"
    assert typed("apply --server-side -f -", larger) == "deployment.apps/web serverside-applied\n"
    assert 'conflict with "kubectl"' in typed(
        "apply --server-side --field-manager=ci -f -", web | {"spec": {"replicas": 3}}, fails=True
    )
    assert 'unknown field "spec.replica"' in typed("apply -f -", workload("other", replica=2), fails=True)
    listed = {"apiVersion": "v1", "kind": "List", "items": [config_map("a")]}
    assert typed("apply -f -", listed) == "configmap/a created\n"


def test_what_create_sends_as_protobuf(typed):
    typed("create deployment web --image=nginx --replicas=2 --port=80 -- sleep 1")
    typed("create quota small --hard=pods=9,memory=1024Gi --scopes=NotBestEffort")
    typed("create pdb web --selector=app=web --max-unavailable=25%")
    typed("create secret generic key --from-literal=a=é")
    deployment, quota, budget, secret = json.loads(typed("get deploy/web quota/small pdb/web secret/key -o json"))[
        "items"
    ]
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    assert (deployment["spec"]["replicas"], container["command"]) == (2, ["sleep", "1"])
    assert container["ports"] == [{"containerPort": 80, "protocol": "TCP"}]
    assert quota["spec"] == {"hard": {"pods": "9", "memory": "1Ti"}, "scopes": ["NotBestEffort"]}
    assert budget["spec"] == {"maxUnavailable": "25%", "selector": {"matchLabels": {"app": "web"}}}
    assert secret["data"] == {"a": "w6k="}
    typed("create job once --image=busybox")
    assert typed("get jobs -l job-name=once -o name") == "job.batch/once\n"


def test_a_workload_from_run_to_delete(typed, monkeypatch):
    typed("run web --image=nginx")
    typed("wait --for=condition=Ready pod/web --timeout=60s")
    typed("expose pod web --port=80")
    monkeypatch.setenv("KUBE_EDITOR", "sed -i.bak s/nginx/httpd/")
    assert typed("edit pod web") == "pod/web edited\n"
    assert re.search(
        r"pod/web +1/1 +Running .* node-\d.*service/web +ClusterIP +10\.96", typed("get all -o wide"), re.S
    )
    assert re.search(r"Image: +httpd\n.*Normal +Scheduled", typed("describe pod web"), re.S)
    for line in ("logs web", "exec web -- true", "attach web", "port-forward web :80"):
        assert "no container runs" in typed(line, fails=True)
    assert "pod updates may not change fields" in typed("replace -f -", pod("web"), fails=True)
    typed("delete pod,service --all")
    assert "No resources found" in typed("get all")


def test_custom_resources(typed):
    typed("apply -f -", widget_definition())
    typed("wait --for=condition=Established crd/widgets.example.com")
    typed("apply -f -", widget("a", spec={"size": 1}))
    assert typed("apply -f -", widget("a", spec={"size": 2})) == "widget.example.com/a configured\n"
    typed("scale wg/a --replicas=3")
    assert typed("get wg").split() == ["NAME", "SIZE", "READY", "a", "3"]


def test_asking_about_the_cluster(typed):
    assert "Server Version: v1.34" in typed("version")
    assert re.search(r"deployments +deploy +apps/v1 +true +Deployment", typed("api-resources"))
    assert "maxSkew\t<integer>" in typed("explain deploy.spec.template.spec.topologySpreadConstraints")
    assert typed("auth can-i delete pods") == "yes\n"
    assert "evaluates no RBAC" in typed("auth can-i delete pods --as=someone", fails=True)
    assert "podplan-sandbox" in typed("auth whoami")
    assert "Metrics API not available" in typed("top nodes", fails=True)
    assert "issues no ServiceAccount tokens" in typed("create token default", fails=True)


def test_a_node_is_described_as_a_kubelet_would_have_it(typed):
    typed("wait --for=condition=DiskPressure=False node/node-1 --timeout=60s")
    described = typed("describe node node-1")
    assert re.search(r"HolderIdentity: +node-1\n.*KubeletReady +kubelet is posting ready status\nAddr", described, re.S)
    assert "Jan 0001" not in described


def test_the_kubernetes_service_comes_back(typed):
    typed("delete --namespace=default service/kubernetes --wait=false")
    typed("wait --namespace=default --for=create service/kubernetes --timeout=60s")
    assert typed("get --namespace=default service/kubernetes -o jsonpath={.spec.clusterIP}") == "10.96.0.1"


def test_a_helm_release(sandbox, namespace, typed, helm, tmp_path):
    homes = {f"HELM_{name}_HOME": str(tmp_path / name) for name in ("CACHE", "CONFIG", "DATA")}
    environment = os.environ | homes | {"KUBECACHEDIR": str(tmp_path / "kube")}

    def run(line):
        command = [helm, f"--kubeconfig={sandbox.kubeconfig}", f"--namespace={namespace}", *line.split()]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment, timeout=200)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("create shop")
    run("install shop ./shop --wait --timeout=2m")
    run("upgrade shop ./shop --set replicaCount=3,ingress.enabled=true --wait --timeout=2m")
    assert re.search(r"shop +3/3.*ingress", typed("get deploy,ingress"), re.S)
    run("rollback shop 1 --wait --timeout=2m")
    assert typed("get deploy,ingress -o jsonpath={.items[*].spec.replicas}") == "1"
    assert [entry["status"] for entry in json.loads(run("history shop -o json"))] == [
        "superseded",
        "superseded",
        "deployed",
    ]
    run("uninstall shop --wait --timeout=2m")
    assert typed("get deploy,service,secret -o name") == ""
