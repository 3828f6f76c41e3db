"""A chart is rendered as Helm would install or upgrade it."""

import gzip
import json
import subprocess

import pytest

from conformance.builders import deployment, disruption_budget, nodes, resource
from conformance.plane.client import wait_for
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.api_versions import built_in
from tests.support.cli import invoke
from tests.support.files import to_yaml
from tests.support.objects import running, with_metadata
from tests.support.repository import DEADLOCK, lay_out, report_of

pytestmark = pytest.mark.usefixtures("empty_repository", "helm")
DEFINITION = resource(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "guards.shop.example",
    spec={"group": "shop.example", "names": {"kind": "Guard"}, "versions": [{"name": "v1", "served": True}]},
)


def chart(budget_if="false"):
    budget = to_yaml(disruption_budget("NAME", maxUnavailable=0))
    text = f"{to_yaml(deployment('NAME', 2))}{{{{ if {budget_if} }}}}\n---\n{budget}{{{{ end }}}}"
    template = text.replace("NAME", "{{ .Release.Name }}-web").replace("  namespace: default\n", "")
    lay_out({"shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 2.0.0", "shop/templates/web.yaml": template})


def drains(*args):
    return {one["workload"]: one["verdict"] for one in report_of(*args, "--only", "drain-blocked")["results"]}


def cluster(*releases, chart="shop-1.4.0-rc.1"):
    objects = nodes(3)
    for name in releases:
        marks = {
            "annotations": {"meta.helm.sh/release-name": name},
            "labels": {"helm.sh/chart": chart} if chart else {},
        }
        objects += running(with_metadata(deployment(f"{name}-web", 2), **marks), "node-1", "node-2")
    lay_out({"cluster.yaml": objects})
    return "--cluster", "cluster.yaml"


def test_the_release_name():
    chart()
    assert list(drains("shop")) == ["Deployment/default/release-name-web"]
    assert list(drains("shop", "--release-name", "blue")) == ["Deployment/default/blue-web"]
    lay_out({".podplan.yaml": "version: 1\nreleaseName: green"})
    assert list(drains("shop")) == ["Deployment/default/green-web"]


@pytest.mark.parametrize(
    ("api", "args", "verdict"),
    [
        ("policy/v1/PodDisruptionBudget", [], "always"),
        ("shop.example/v1/Guard", [], "never"),
        ("shop.example/v1/Guard", ["--api-versions", "shop.example/v1/Guard"], "always"),
        ("shop.example/v1/Guard", ["definition.yaml"], "always"),
        ("resource.k8s.io/v1/DeviceClass", ["--kube-version", "1.33"], "never"),
    ],
)
def test_a_budget_behind_a_capability(api, args, verdict):
    chart(f'.Capabilities.APIVersions.Has "{api}"')
    lay_out({"definition.yaml": DEFINITION})
    assert list(drains("shop", *args).values()) == [verdict]


def test_a_chart_finds_its_own_definitions():
    chart('.Capabilities.APIVersions.Has "shop.example/v1/Guard"')
    lay_out({"shop/crds/guard.yaml": DEFINITION})
    assert list(drains("shop").values()) == ["always"]


@pytest.mark.parametrize("label", ["shop-1.4.0-rc.1", None])
def test_a_chart_upgrades_its_running_release(label):
    chart(".Release.IsUpgrade")
    flags = cluster("blue", chart=label)
    assert drains("shop", *flags) == {"Deployment/default/blue-web": "always"}
    note = "shop upgrades the running Helm release blue in the namespace default."
    assert note in report_of("shop", *flags, *DEADLOCK)["assumptions"]


def test_another_charts_release_is_left_alone():
    chart(".Release.IsUpgrade")
    assert drains("shop", *cluster("blue", chart="shop-admin-1.0.0")) == {
        "Deployment/default/release-name-web": "never"
    }


def test_several_releases_need_a_choice():
    chart(".Release.IsUpgrade")
    flags = cluster("blue", "green")
    run = invoke("check", "shop", *flags)
    assert run.exit_code == 2
    assert (
        "blue in the namespace default and green in the namespace default; pick one with --release-name" in run.stderr
    )
    assert drains("shop", *flags, "--release-name", "green") == {"Deployment/default/green-web": "always"}


def test_a_real_release_and_the_servers_apis_are_found_live_and_in_a_snapshot(control_plane, helm):
    plane = control_plane()
    chart('and .Release.IsUpgrade (.Capabilities.APIVersions.Has "shop.example/v1/Guard")')
    live = ("--kubeconfig", plane.kubeconfig)

    def served():
        assert invoke("snapshot", "-f", "cluster.gz", *live).exit_code == 0
        with gzip.open("cluster.gz") as snapshot:
            return set(json.loads(snapshot.readline())["apiVersions"])

    assert served() == set(built_in(KubeVersion.parse(plane.version())))
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"scope": "Cluster", "names": {"kind": "Guard", "plural": "guards"}, "versions": [version]}
    plane.kubectl("apply", "-f", "-", stdin=to_yaml(DEFINITION | {"spec": DEFINITION["spec"] | spec}, nodes(3)))
    subprocess.run([helm, "install", "blue", "shop", "-n", "team", "--create-namespace", *live], check=True)
    wait_for(lambda: "shop.example/v1/Guard" in served())
    for flags in (("--live", *live), ("--cluster", "cluster.gz")):
        assert drains("shop", *flags) == {"Deployment/team/blue-web": "always"}
