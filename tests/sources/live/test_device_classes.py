"""A live cluster's DeviceClasses, and its snapshot's, supply extended resources."""

import json

import pytest

from conformance.builders import deployment, nodes, resource, spread
from tests.sources.live.helpers import RBAC, ROOT, account_token, cluster_section, create, write_kubeconfig
from tests.support.cli import invoke
from tests.support.equipment import GPU, device_class
from tests.support.files import write_yaml
from tests.support.objects import WEB, judged

pytestmark = pytest.mark.xdist_group("live-device-classes")


@pytest.fixture(scope="module")
def plane(module_control_plane):
    flags = [RBAC, "--feature-gates=DRAExtendedResource=true"]
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False, api_server_flags=flags)
    create(plane, nodes(3), resource("v1", "ServiceAccount", "reader", "default"))
    plane.api.request("POST", "/apis/resource.k8s.io/v1/deviceclasses", device_class())
    plane.kubectl("apply", "-f", str(ROOT / "deploy/reader.yaml"))
    plane.kubectl(
        "create", "clusterrolebinding", "reader", "--clusterrole=podplan-reader", "--serviceaccount=default:reader"
    )
    return plane


def verdicts(kubeconfig, snapshot, version, *asked):
    """The verdicts for pods that ask for each resource, which the cluster and its snapshot must agree on."""
    saved = snapshot("--kubeconfig", kubeconfig).path
    live, offline = (
        [
            judged("unschedulable", deployment("web", requests={name: "1"}), kube_version=version, **where).verdict
            for name in asked
        ]
        for where in ({"live": True, "kubeconfig": kubeconfig}, {"cluster": saved})
    )
    assert live == offline
    return live


def test_the_classes_are_read_and_hiding_them_withdraws_only_what_they_could_change(plane, snapshot, tmp_path):
    user = {"token": account_token(plane, "reader")}
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster_section(plane), user)
    by_name = (f"deviceclass.resource.kubernetes.io/{name}" for name in ("gpus", "none"))
    assert verdicts(kubeconfig, snapshot, "1.36", GPU, *by_name) == ["unguarded", "unguarded", "always"]
    role = json.loads(plane.kubectl("get", "clusterrole", "podplan-reader", "-o", "json").stdout)
    rules = [rule for rule in role["rules"] if rule["resources"] != ["deviceclasses"]]
    plane.kubectl("patch", "clusterrole", "podplan-reader", "--type=merge", "-p", json.dumps({"rules": rules}))
    assert verdicts(kubeconfig, snapshot, "1.36", GPU, "cpu") == ["unknown", "never"]
    assert verdicts(kubeconfig, snapshot, "1.34", GPU) == ["always"]
    web = deployment(
        "web", 2, topologySpreadConstraints=[spread("web", nodeTaintsPolicy="Honor")], strategy={"type": "Recreate"}
    )
    file = write_yaml(tmp_path / "app.yaml", web, deployment("trainer", requests={GPU: "1"}))
    run = invoke("outage", file, "--live", "--kubeconfig", kubeconfig, "--kube-version=1.36", "-o", "json")
    rows = (row for outage in json.loads(run.stdout)["outages"] for row in outage["services"])
    assert {row["bound"] for row in rows if row["name"] == WEB} == {"fine"}
