"""Custom resources, against a real API server with real definitions."""

import gzip
import json

import pytest
import yaml

import podplan
from conformance.builders import deployment, node, nodes, resource
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.pod import PodTemplateSpec
from podplan._sources.live.custom import CUSTOM_RESOURCES, CustomResource
from podplan._sources.live.custom_reading import entry_of
from podplan._sources.live.read import read_live
from podplan._sources.live.snapshot import encode_snapshot, read_snapshot
from tests.sources.live.helpers import RBAC, ROOT, SECRET, account_token, create, define, is_custom

pytestmark = pytest.mark.xdist_group("live-custom")

ROLE = yaml.safe_load((ROOT / "deploy/reader.yaml").read_text())
TRIGGER = {"type": "rabbitmq", "metadata": {"host": f"amqp://user:{SECRET}@queue"}}


@pytest.fixture(scope="module")
def plane(module_control_plane):
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False, api_server_flags=[RBAC])
    define(plane, "keda.sh", "v1alpha1", "ScaledObject", "scaledobjects")
    spec = {"scaleTargetRef": {"name": "worker"}, "minReplicaCount": 2, "triggers": [TRIGGER]}
    scaled = resource("keda.sh/v1alpha1", "ScaledObject", "worker", "default", spec=spec)
    scaled["metadata"] |= {"annotations": {"note": SECRET}}
    old_role = ROLE | {"rules": [rule for rule in ROLE["rules"] if not is_custom(rule)]}
    plane.api.request("POST", "/apis/keda.sh/v1alpha1/namespaces/default/scaledobjects", scaled)
    create(plane, nodes(3), old_role, resource("v1", "ServiceAccount", "old"))
    plane.kubectl("create", "clusterrolebinding", "old", "--clusterrole=podplan-reader", "--serviceaccount=default:old")
    return plane


@pytest.fixture
def old_reader(plane, tmp_path):
    """The kubeconfig of a user who may list no custom resource."""
    plane.write_kubeconfig(tmp_path / "old", account_token(plane, "old"))
    return tmp_path / "old"


def test_the_shipped_role_grants_exactly_the_custom_resources_that_are_read():
    entries = [*CUSTOM_RESOURCES, *filter(None, (entry_of(kind, ()) for kind in KINDS.values()))]
    rules = filter(is_custom, ROLE["rules"])
    granted = {(group, name) for rule in rules for group in rule["apiGroups"] for name in rule["resources"]}
    assert granted == {(one.group, one.resource) for one in entries}


def test_a_snapshot_keeps_what_is_read_and_no_more(plane, snapshot):
    taken = snapshot("--kubeconfig", plane.kubeconfig)
    assert taken.run.stderr == ""
    assert SECRET not in taken.text
    for cluster in ({"cluster": taken.path}, {"live": True, "kubeconfig": plane.kubeconfig}):
        report = podplan.check(deployment("worker", 1), only=["replicas-reset"], **cluster)
        assert "below its autoscaler's 2" in report.results[0].message


def test_a_pod_template_loses_its_secrets(plane, tmp_path):
    define(plane, "example.com", "v2", "Shop", "shops")
    container = {"name": "app", "env": [{"name": "KEY", "value": SECRET}], "args": [SECRET], "workingDir": SECRET}
    volumes = [{"name": "key", "secret": {"secretName": SECRET}}]
    template = {"metadata": {"annotations": {"a": SECRET}}, "spec": {"containers": [container], "volumes": volumes}}
    spec = {"sets": [{"template": template, "password": SECRET}], "helper": {"env": container["env"], "size": 2}}
    written = resource("example.com/v2", "Shop", "shop", "default", spec=spec)
    written["metadata"]["labels"] = {"env": "prod"}
    create(plane, written)
    kept = (("spec.sets.template", PodTemplateSpec), "spec.helper")
    table = [CustomResource("example.com", ("v1", "v2"), "Shop", "shops", kept)]
    (tmp_path / "saved.gz").write_bytes(encode_snapshot(read_live(plane.kubeconfig, None, None, table=table)))
    (shop,) = read_snapshot(tmp_path / "saved.gz").inventory.custom("example.com", "Shop")
    assert shop.raw["metadata"]["labels"] == {"env": "prod"}
    pod_spec = {"containers": [{"name": "app"}], "volumes": [{"name": "key", "secret": {}}]}
    assert shop.raw["spec"] == {
        "sets": [{"template": {"metadata": {"annotations": {}}, "spec": pod_spec}}],
        "helper": {"size": 2},
    }
    reading = read_live(plane.kubeconfig, None, None, table=[table[0]._replace(versions=("v1",))])
    assert "does not serve Shop.example.com in version v1" in reading.assumptions[0]


def test_a_snapshot_keeps_what_steers_a_mesh_and_cluster_autoscaler(plane, snapshot):
    meshed = resource("v1", "Namespace", "meshed")
    meshed["metadata"]["annotations"] = {"linkerd.io/inject": "enabled", "config.linkerd.io/proxy-cpu-request": "5"}
    exempt, other = (node(name, labels={"kops.k8s.io/instancegroup": "spare"}) for name in ("exempt", "other"))
    exempt["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
    create(plane, meshed, exempt, other, deployment("linkerd-proxy-injector", 0))
    path = snapshot("--kubeconfig", plane.kubeconfig).path
    report = podplan.check(deployment("web", namespace="meshed"), cluster=path, only=["unschedulable"])
    assert report.results[0].verdict == "always"
    outcomes = podplan.simulate(cluster=path, steps=["consolidate"], all_outcomes=True).outcomes
    assert [list(one.consolidation.removed) for one in outcomes] == [["other"]]


def test_an_older_snapshot_says_what_it_lacks(plane, snapshot):
    taken = snapshot("--kubeconfig", plane.kubeconfig)
    del taken.header["coverage"]["customAsked"], taken.header["coverage"]["customUnseen"]
    lines = [line for line in taken.text.splitlines()[1:] if "ScaledObject" not in line]
    taken.path.write_bytes(gzip.compress("\n".join([json.dumps(taken.header), *lines]).encode()))
    report = podplan.check(deployment("web"), cluster=taken.path, only=["unschedulable"])
    assert any("ScaledObject.keda.sh" in one and "older snapshot" in one for one in report.assumptions)


def test_a_forbidden_resource_is_said_and_weighed_only_where_it_exists(plane, old_reader, snapshot):
    def check(**cluster):
        report = podplan.check(deployment("web"), only=["unschedulable"], **cluster)
        return report.results[0].verdict, [one.split()[3] for one in report.assumptions if "RBAC" in one]

    assert check(live=True, kubeconfig=old_reader) == ("never", ["ScaledObject.keda.sh,"])
    define(plane, "karpenter.sh", "v1", "NodePool", "nodepools", namespaced=False)
    hidden = ("unknown", ["ScaledObject.keda.sh,", "NodePool.karpenter.sh,"])
    assert check(live=True, kubeconfig=old_reader) == hidden
    assert check(cluster=snapshot("--kubeconfig", old_reader).path) == hidden
