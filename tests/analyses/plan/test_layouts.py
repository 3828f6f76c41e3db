"""Plans for overlays, charts, Flux and Argo CD, and how much of them is rendered."""

import os
import shutil
from pathlib import Path

import pytest

from benchmarks.plan import LAYOUTS, make_repository
from conformance import builders as b
from tests.analyses.plan.helpers import SMALL_NODES, Planned, planned
from tests.support import gitops
from tests.support.cli import invoke
from tests.support.files import to_yaml
from tests.support.git import change, commit

pytestmark = pytest.mark.usefixtures("helm", "kustomize")
BREAKS = ("never", "always")


def overlay(name, replicas):
    fields = {"resources": ["../../base"], "patches": [gitops.replicas_patch(replicas)]}
    return {f"overlays/{name}/kustomization.yaml": fields}


BASE = {"base/kustomization.yaml": {"resources": ["web.yaml"]}, "base/web.yaml": gitops.web(replicas=2)}


def test_only_the_environment_that_changes_is_checked():
    plan = planned(BASE | overlay("prod", 2) | overlay("staging", 3), overlay("prod", 3), SMALL_NODES)
    assert plan.having("new") == {("web in overlays/prod", "rollout-deadlock"): BREAKS}
    assert {one["environment"] for one in plan.json["results"]} == {"overlays/prod"}
    assert "1 environment: overlays/staging" in plan.assumed
    assert Planned(SMALL_NODES, "--environment=staging").changes == {}


def test_an_environment_may_be_new_moved_or_removed():
    plan = planned(BASE | overlay("prod", 3), overlay("staging", 3), SMALL_NODES)
    assert plan.changes == {"web in overlays/staging": "add"}
    assert plan.having("new") == {("web in overlays/staging", "rollout-deadlock"): (None, "always")}
    assert Planned(SMALL_NODES, "--environment=staging").changes == plan.changes
    commit({})
    Path("overlays/prod").rename("overlays/live")
    plan = Planned(SMALL_NODES)
    assert (plan.status, plan.changes) == (0, {})
    assert "overlays/prod has moved to overlays/live" in plan.assumed
    shutil.rmtree("overlays/live")
    assert Planned(SMALL_NODES).changes == {"web in overlays/prod": "remove"}


def test_another_folder_can_be_the_base_of_declared_environments():
    environments = [{"paths": [f"new/overlays/{name}"], "cluster": "zones=3,nodes=3"} for name in ("prod", "staging")]
    for side, replicas in (("old", 2), ("new", 3)):
        files = BASE | overlay("prod", replicas) | overlay("staging", 3)
        change({f"{side}/{name}": content for name, content in files.items()})
    change({".podplan.yaml": {"version": 1, "environments": environments}})
    plan = Planned("new", base="old")
    assert plan.details == {"web in new/overlays/prod": ["replicas 2 → 3"]}
    assert plan.having("new") == {("web in new/overlays/prod", "rollout-deadlock"): BREAKS}


def test_a_values_file_is_that_of_the_revision():
    files = gitops.chart() | {"prod.yaml": {"replicas": 1}}
    plan = planned(files, {"prod.yaml": {"replicas": 3}}, "charts/web", "-f", "prod.yaml", SMALL_NODES)
    assert plan.details == {"release-name": ["replicas 1 → 3"]}
    assert plan.having("new") == {("release-name", "rollout-deadlock"): BREAKS}


@pytest.mark.parametrize("folder", ["", "{}/"])
def test_a_hang_on_old_pods_quotes_the_base_and_is_fixed_in_the_values(repository, folder):
    apart = gitops.web()["spec"]["template"]["spec"]["affinity"]
    template = to_yaml(b.deployment("web", 3, strategy="STRATEGY", affinity="AFFINITY"))
    for name in ("strategy", "affinity"):
        template = template.replace(name.upper(), f"{{{{ toJson .Values.{name} }}}}")
    files = gitops.chart() | {"charts/web/templates/web.yaml": template, "charts/web/values.yaml": {"strategy": {}}}
    files["prod.yaml"] = {"affinity": apart, "strategy": {"type": "Recreate"}}
    chart, values = (folder.format(repository) + name for name in ("charts/web", "prod.yaml"))
    plan = planned(files, {"prod.yaml": {"affinity": {}}}, chart, "-f", values, SMALL_NODES)
    (finding,) = (one for one in plan.json["results"] if one["status"] == "new")
    assert finding["location"]["file"] == f"{chart} (rendered)"
    assert finding["evidence"][0]["location"]["file"] == f"{chart} (rendered) (base)"
    assert finding["fixes"][0]["setIn"] == [values]
    assert "scratch" not in plan.text


def test_what_a_chart_makes_at_random_has_not_changed():
    db, hook = b.deployment("db"), b.job("migrate-RANDOM")
    db["spec"]["template"]["metadata"]["annotations"] = {"checksum": "x-RANDOM"}
    template = to_yaml(db, hook).replace("RANDOM", "{{ randAlpha 8 | lower }}")
    files = gitops.chart(replicas=1) | {"charts/web/templates/random.yaml": template}
    assert planned(files, {"charts/web/values.yaml": {"replicas": 2}}).changes == {"release-name": "change"}


def flux(replicas):
    return {
        "clusters/prod/apps.yaml": gitops.kustomization("apps", "./apps"),
        "apps/web.yaml": gitops.helm_release("web", values={"replicas": replicas}),
    }


def argo(replicas):
    source = {"path": "charts/web", "helm": {"valuesObject": {"replicas": replicas}}}
    return {
        "root.yaml": gitops.application("root", {"path": "charts/apps"}),
        "charts/apps/Chart.yaml": {"apiVersion": "v2", "name": "apps", "version": "1.0.0"},
        "charts/apps/templates/web.yaml": gitops.application("web", source),
    }


@pytest.mark.parametrize("layout", [flux, argo])
def test_a_releases_values_change(layout):
    plan = planned(gitops.chart() | layout(2), layout(3), SMALL_NODES)
    assert (plan.details, plan.having("new")) == ({"web": ["replicas 2 → 3"]}, {("web", "rollout-deadlock"): BREAKS})
    assert "scratch" not in plan.text


def remote(replicas=2, tag="1.0.0", more="a: 1", password="old"):
    release = gitops.helm_release(
        "web",
        chartRef={"kind": "OCIRepository", "name": "chart"},
        values={"replicas": replicas, "password": password},
        valuesFrom=[{"kind": "ConfigMap", "name": "more"}],
    )
    source = gitops.flux_source("OCIRepository", "chart", "shop", url="oci://charts.example/web", ref={"tag": tag})
    return {"web.yaml": [release, source, gitops.config_map("more", "shop", **{"values.yaml": more})]}


@pytest.mark.parametrize(
    ("edit", "detail"),
    [
        ({"replicas": 3}, "values.replicas 2 → 3"),
        ({"tag": "2.0.0"}, "OCIRepository/shop/chart: ref.tag 1.0.0 → 2.0.0"),
        ({"more": "a: 2"}, "ConfigMap/shop/more: data.values.yaml changed"),
        ({"password": "hunter2"}, "values.password changed"),
    ],
)
def test_a_chart_that_cannot_be_rendered_still_changes(edit, detail):
    plan = planned(remote(), remote(**edit))
    assert (plan.status, plan.details) == (0, {"web": [detail]})
    run = invoke("plan", "--base=HEAD", "--strict")
    assert (run.exit_code, "--download" in run.stdout) == (1, True)
    assert run.stdout.endswith("1 changed but not checked.\n")


def test_a_values_file_of_a_remote_chart_changes():
    chart = {"repoURL": "https://charts.example", "chart": "web", "targetRevision": "1.0.0"}
    app = gitops.application("web", chart | {"helm": {"valueFiles": ["$here/prod.yaml"]}}, {"ref": "here"})
    commit({"app.yaml": app, "prod.yaml": {"replicas": 2}})
    assert Planned("--strict").status == 0
    change({"prod.yaml": {"replicas": 3}})
    assert Planned("--strict").status == 1


def test_a_release_that_can_no_longer_be_rendered_has_mended_nothing():
    plan = planned(gitops.chart() | flux(3), {"apps/web.yaml": remote(3)["web.yaml"]}, SMALL_NODES)
    assert ("web" in plan.changes, plan.having("fixed")) == (False, {})
    assert "it can no longer be checked" in plan.details["web"]


def test_a_chart_that_stops_rendering_is_changed_and_not_added():
    plan = planned(gitops.chart(), {"charts/web/templates/bad.yaml": '{{ fail "no" }}'})
    assert [(one["object"], one["action"]) for one in plan.json["otherChanges"]] == [("charts/web", "change")]


def test_a_workload_with_an_unknown_variable_still_changes():
    def files(replicas):
        apps = gitops.kustomization("apps", "./apps", postBuild={"substitute": {"other": "1"}})
        return {"clusters/apps.yaml": apps, "apps/web.yaml": b.deployment("web", replicas, nodeName="${node}")}

    assert planned(files(1), files(2)).details == {"web": ["replicas 1 → 2"]}


def test_another_pinned_revision_is_a_change_that_is_not_checked():
    def files(revision):
        return {"app.yaml": gitops.application("web", {"path": "web", "targetRevision": revision})}

    plan = planned({"web/web.yaml": gitops.web()} | files("v1"), files("v2"), "--strict")
    assert (plan.status, plan.details) == (1, {"web": ["revision v1 → v2"]})


def test_a_generated_application_of_a_remote_chart_changes():
    def files(replicas):
        source = {"repoURL": "https://charts.example", "chart": "web", "helm": {"valuesObject": {"replicas": replicas}}}
        spec = {"generators": [{"list": {"elements": [{"name": "web"}]}}]}
        spec["template"] = {key: gitops.application("{{name}}", source)[key] for key in ("metadata", "spec")}
        return {"set.yaml": gitops.resource("argoproj.io/v1alpha1", "ApplicationSet", "all", "argocd", spec=spec)}

    assert "replicas 1 → 2" in planned(files(1), files(2)).details["web"][0]


@pytest.fixture
def helm_runs(helm, tmp_path, monkeypatch):
    """Gives how often helm has rendered a chart."""
    (wrapper := tmp_path / "bin" / "helm").parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/runs\nexec {helm} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
    return lambda: (tmp_path / "runs").read_text().split().count("template")


@pytest.mark.parametrize("layout", ["charts", "Flux HelmReleases"])
def test_one_changed_release_of_a_hundred_is_all_that_is_rendered(repository, helm_runs, layout):
    make_repository(repository, LAYOUTS[layout], 100, "service-42")
    plan = Planned()
    assert plan.details == {"service-42": ["requests.cpu 250m → 500m"]}
    assert "99 unchanged releases went unrendered" in plan.assumed
    assert helm_runs() == 3, "one for each side, and one to find random values"


def test_on_given_nodes_every_release_is_rendered_once(repository, helm_runs):
    make_repository(repository, LAYOUTS["charts"], 10, "service-4")
    plan = Planned("--cluster=zones=3,nodes=6")
    assert len({one["workload"] for one in plan.json["results"]}) == 10
    assert helm_runs() == 10 + 2


def release(name, workload):
    chart = {"apiVersion": "v2", "name": name, "version": "1.0.0"}
    return {f"charts/{name}/Chart.yaml": chart, f"charts/{name}/templates/all.yaml": workload}


@pytest.mark.parametrize(
    ("policy", "replicas", "rule"),
    [
        (b.resource("v1", "ResourceQuota", "all", spec={"hard": {"pods": "12"}}), 3, "rollout-deadlock"),
        (
            b.resource("policy/v1", "PodDisruptionBudget", "all", spec={"minAvailable": 10, "selector": {}}),
            1,
            "drain-blocked",
        ),
    ],
)
def test_unchanged_releases_count_towards_a_policy_that_they_share(policy, replicas, rule):
    files = {"policy.yaml": policy} | release("shop", b.deployment("shop", 2))
    for number in range(9):
        files |= release(f"idle{number}", b.deployment(f"idle{number}", 1))
    plan = planned(files, release("shop", b.deployment("shop", replicas)), rules=[f"--only={rule}"])
    assert (plan.status, plan.having("new")["shop", rule][0]) == (1, "never")


def test_a_neighbour_is_found_among_the_unchanged_releases(repository, helm_runs):
    files = release("shop", b.deployment("shop", affinity=b.beside("cache") | b.apart_from("ledger")))
    for name in ("cache", "ledger", *(f"idle{number}" for number in range(10))):
        files |= release(name, b.deployment(name))
    plan = planned(files, release("cache", b.deployment("store")))
    assert plan.having("new")["shop", "unschedulable"][1] == "always"
    assert "10 unchanged releases went unrendered" in plan.assumed
