"""The sidecars of Istio and Linkerd count against quotas and nodes, once."""

import pytest

import podplan
from conformance.builders import deployment, node, priority_class, resource
from tests.support.files import write_yaml

ISTIO = {"istio-injection": "enabled"}
INJECT = "sidecar.istio.io/inject"
LINKERD = {"linkerd.io/inject": "enabled", "config.linkerd.io/proxy-cpu-request": "100m"}
OWN = {"cpu": "950m"}


def shop(labels=None, annotations=None, name="shop"):
    namespace = resource("v1", "Namespace", name)
    namespace["metadata"] |= {"labels": labels or {}, "annotations": annotations or {}}
    return namespace


def web(labels=None, annotations=None, requests=OWN, **spec):
    written = deployment("web", 1, namespace="shop", labels=labels, requests=requests, **spec)
    written["spec"]["template"]["metadata"]["annotations"] = annotations or {}
    return written


def check(*objects, rule="unschedulable", cluster="nodes=1,cpu=1", **options):
    report = podplan.check(*objects, cluster=cluster, only=[rule], **options)
    return report.results[0], [one for one in report.assumptions if "inject a sidecar" in one]


INJECTED = {
    "the namespace's label": (shop(ISTIO), web()),
    "the namespace's revision": (shop({"istio.io/rev": "canary"}), web()),
    "the pod's label": (shop(), web({INJECT: "true"})),
    "the pod's revision": (shop(), web({"istio.io/rev": "canary"})),
    "a sidecar beside ambient mode": (shop({"istio.io/dataplane-mode": "ambient"}), web({INJECT: "true"})),
    "a limit alone": (shop(ISTIO), web(None, {"sidecar.istio.io/proxyCPULimit": "60m"})),
    "Linkerd in the namespace": (shop(None, LINKERD), web()),
    "Linkerd in the pod": (shop(None, {"linkerd.io/inject": "disabled"}), web(None, LINKERD)),
}
SPARED = {
    "an opt-out by label": (shop(ISTIO), web({INJECT: "false"})),
    "an opt-out by annotation": (shop(ISTIO), web(None, {INJECT: "false"})),
    "a disabled namespace": (shop({"istio-injection": "disabled", "istio.io/rev": "a"}), web({INJECT: "true"})),
    "the host's network": (shop(ISTIO), web(hostNetwork=True)),
    "ambient mode": (shop({"istio.io/dataplane-mode": "ambient"}), web()),
    "an opt-out of Linkerd": (shop(None, LINKERD), web(None, {"linkerd.io/inject": "disabled"})),
    "Linkerd and the host's network": (shop(None, LINKERD), web(hostNetwork=True)),
}


@pytest.mark.parametrize("name", INJECTED)
def test_a_sidecar_takes_room_and_is_printed_as_an_assumption(name):
    result, said = check(*INJECTED[name])
    assert (result.verdict, len(said)) == ("always", 1)
    assert "Insufficient cpu" in result.scheduler_message


@pytest.mark.parametrize("name", SPARED)
def test_a_pod_that_gets_none_is_proved_safe(name):
    result, said = check(*SPARED[name])
    assert (result.verdict, said) == ("never", [])


def test_the_default_size_is_a_premise_only_where_it_matters_and_is_not_stated():
    small = web(requests={"cpu": "500m"})
    assert check(shop(ISTIO), small, cluster=None)[0].verdict == "never"
    result, said = check(shop(ISTIO), small)
    assert result.verdict == "unguarded" and "has the default resources" in result.premises[0]
    assert said[0].endswith("in shop, with requests cpu=100m,memory=128Mi and limits cpu=2,memory=1Gi.")
    assert check(shop(ISTIO), web(None, {"sidecar.istio.io/proxyCPU": "50m"}))[0].verdict == "never"


def test_pod_security_is_a_premise():
    result, _ = check(shop(ISTIO | {"pod-security.kubernetes.io/enforce": "baseline"}), web(), cluster=None)
    assert result.verdict == "unguarded" and "CNI plugin" in result.premises[0]


def test_one_annotation_drops_the_default_limits_that_a_quota_needs():
    quota = resource("v1", "ResourceQuota", "team", "shop", spec={"hard": {"limits.cpu": "4"}})

    def limited(annotations):
        written = web(None, annotations)
        written["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"cpu": "1"}
        return shop(ISTIO), quota, written

    assert check(*limited({}), rule="rollout-deadlock", cluster=None)[0].verdict == "always"
    result, _ = check(*limited({"sidecar.istio.io/proxyCPU": "50m"}), cluster=None)
    assert "must specify limits.cpu for: istio-init,istio-proxy" in result.scheduler_message
    enough = limited({"sidecar.istio.io/proxyCPULimit": "1"})
    assert check(*enough, rule="rollout-deadlock", cluster=None)[0].verdict == "never"


@pytest.mark.parametrize(("version", "expected"), [("1.32", "unguarded"), ("1.33", "always")])
def test_a_native_sidecar_runs_beside_the_init_containers(version, expected):
    setup = {"name": "setup", "image": "setup", "resources": {"requests": OWN}}
    written = web(requests={"cpu": "100m"}, initContainers=[setup])
    assert check(shop(ISTIO), written, kube_version=version)[0].verdict == expected


def test_a_gateway_gets_the_defaults_for_what_it_leaves_out():
    proxy = {"name": "istio-proxy", "image": "auto", "resources": {"requests": {"cpu": "300m"}}}
    _, said = check(shop(), web({INJECT: "true"}, containers=[proxy]))
    assert "requests cpu=300m,memory=128Mi" in said[0]


def test_an_annotation_that_is_no_quantity_refuses_the_pod():
    result, _ = check(shop(ISTIO), web(None, {"sidecar.istio.io/proxyCPU": "lots"}))
    assert result.verdict == "always" and "proxyCPU is 'lots'" in result.scheduler_message


@pytest.fixture
def running(tmp_path):
    """A whole cluster on which web runs, with room for a second pod whose sidecar asks for 50m at most."""

    def dump(*sidecars):
        written = web()
        template = written["spec"]["template"]
        hashed = template | {"metadata": {"labels": {"app": "web", "pod-template-hash": "abc"}}}
        pods = resource("apps/v1", "ReplicaSet", "web-abc", "shop", spec=written["spec"] | {"template": hashed})
        spec = template["spec"] | {"nodeName": "one", "containers": [*template["spec"]["containers"], *sidecars]}
        pod = resource("v1", "Pod", "web-abc-x", "shop", spec=spec)
        pod["metadata"] |= hashed["metadata"]
        for child, parent in ((pod, pods), (pods, written)):
            owner = {"apiVersion": "apps/v1", "kind": parent["kind"], "name": parent["metadata"]["name"]}
            child["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        objects = [node("one", cpu="2"), shop(ISTIO), priority_class("usual", 1), written, pods, pod]
        for number, obj in enumerate(objects):
            obj["metadata"]["uid"] = f"uid-{number}"
        return write_yaml(tmp_path / "dump.yaml", *objects)

    return dump


def proxy(cpu):
    return {"name": "istio-proxy", "image": "proxyv2", "resources": {"requests": {"cpu": cpu}}}


@pytest.mark.parametrize(
    ("cpu", "manifest", "expected"),
    [
        ("50m", web(), "never"),
        ("50m", web(None, {"sidecar.istio.io/proxyCPU": "200m"}), "always"),
        ("60m", web(), "always"),
        ("60m", web({INJECT: "false"}), "never"),
    ],
)
def test_running_pods_show_the_sidecar_until_the_manifest_asks_for_another(running, cpu, manifest, expected):
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "newer"
    assert check(manifest, rule="rollout-deadlock", cluster=running(proxy(cpu)))[0].verdict == expected


def test_a_label_injects_only_where_the_mesh_is_installed(running):
    manifest = web(requests={"cpu": "1"})
    result, said = check(manifest, rule="rollout-deadlock", cluster=running())
    assert (result.verdict, said) == ("unguarded", [])
    hooks = [{"name": "namespace.sidecar-injector.istio.io"}]
    injector = resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "istio", webhooks=hooks)
    assert check(manifest, injector, rule="rollout-deadlock", cluster=running())[0].verdict == "always"


@pytest.mark.parametrize("is_native", [True, False])
def test_a_job_is_assumed_to_stop_a_sidecar_that_is_not_native(is_native):
    template = web(None, {"sidecar.istio.io/nativeSidecar": str(is_native).lower()}, restartPolicy="Never")
    job = resource("batch/v1", "Job", "once", spec={"template": template["spec"]["template"]})
    job["metadata"]["namespace"] = "shop"
    said = podplan.check(shop(ISTIO), job, only=["unschedulable"]).assumptions
    assert any("assumed to stop its Istio sidecar" in one for one in said) != is_native
