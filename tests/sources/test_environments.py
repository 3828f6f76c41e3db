"""Folders and overlays that define the same workload."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import podplan
from conformance.builders import apart_from, deployment, nodes, resource
from tests.support.cli import invoke
from tests.support.repository import DEADLOCK, THREE_NODES, deadlocks, lay_out, one_per_node, report_of

pytestmark = pytest.mark.usefixtures("empty_repository")
WEB = "Deployment/default/web"


def overlays(top, name="web", **fields):
    files = {f"{top}/base/app.yaml": one_per_node(name, 1), f"{top}/base/kustomization.yaml": "resources: [app.yaml]"}
    for environment, count in (("prod", 3), ("staging", 2)):
        overlay = {"resources": ["../../base"], "replicas": [{"name": name, "count": count}]}
        files[f"{top}/overlays/{environment}/kustomization.yaml"] = overlay | fields.get(environment, {})
    return files


@pytest.fixture
def folders():
    lay_out({"envs/prod/web.yaml": one_per_node("web", 3), "envs/staging/web.yaml": one_per_node("web", 2)})


def test_staging_does_not_hide_the_deadlock_in_prod(kustomize):
    lay_out(overlays("."))
    assert deadlocks(".", *THREE_NODES) == {("overlays/prod", "web"): "always", ("overlays/staging", "web"): "never"}
    run = invoke("check", ".", *THREE_NODES, *DEADLOCK)
    assert run.exit_code == 1
    assert f"{WEB} in overlays/prod: always" in run.stdout


@pytest.mark.parametrize(
    ("folders", "apart"),
    [(("overlays/prod", "overlays/qa"), True), (("clusters/eu", "clusters/us"), True), (("teams/a", "teams/b"), False)],
)
def test_only_stages_and_clusters_stay_apart_under_other_names(kustomize, folders, apart):
    lay_out({"base/app.yaml": one_per_node("web", 2), "base/kustomization.yaml": "resources: [app.yaml]"})
    for folder in folders:
        lay_out({f"{folder}/kustomization.yaml": {"resources": ["../../base"], "namePrefix": f"{Path(folder).name}-"}})
    results = report_of(".", *THREE_NODES, "--only", "unschedulable")["results"]
    assert [one["environment"] for one in results] == (list(folders) if apart else [None, None])
    assert all(one["verdict"] == "never" for one in results) == apart


@pytest.mark.parametrize(
    ("overlay", "expected"),
    [("staging", {("prod", "web"): "always", ("staging", "web"): "never"}), ("prod-eu", {(None, "web"): "never"})],
)
def test_prod_is_checked_although_another_stage_builds_on_it(kustomize, overlay, expected):
    lay_out({"prod/web.yaml": one_per_node("web", 3), "prod/kustomization.yaml": "resources: [web.yaml]"})
    lay_out({f"{overlay}/kustomization.yaml": {"resources": ["../prod"], "replicas": [{"name": "web", "count": 1}]}})
    assert deadlocks(".", *THREE_NODES) == expected


@pytest.mark.parametrize("declared", [False, True])
def test_a_linked_file_is_in_each_folder_that_links_to_it(declared):
    lay_out({"dev/web.yaml": one_per_node("web", 3), "dev/nodes.yaml": nodes(4), "prod/nodes.yaml": nodes(3)})
    Path("prod/web.yaml").symlink_to("../dev/web.yaml")
    if declared:
        configure({"paths": ["dev"]}, {"paths": ["prod"]})
    assert deadlocks(".") == {("dev", "web"): "never", ("prod", "web"): "always"}


def test_two_flux_objects_that_build_one_folder_do_not_replace_each_other(kustomize):
    lay_out({"apps/web.yaml": json.dumps(one_per_node("web", 77)).replace("77", '"${COUNT}"')})
    for name, count in (("a", "3"), ("b", "1")):
        source = {"kind": "GitRepository", "name": "flux-system"}
        spec = {"path": "./apps", "sourceRef": source, "postBuild": {"substitute": {"COUNT": count}}}
        lay_out({f"flux/{name}.yaml": resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", spec=spec)})
    expected = {("flux/a.yaml#apps", "web"): "always", ("flux/b.yaml#apps", "web"): "never"}
    assert deadlocks(".", *THREE_NODES) == expected


def test_a_third_overlay_of_the_base_is_an_environment_even_under_another_name(kustomize):
    lay_out(overlays(".") | {"overlays/dev/kustomization.yaml": "resources: [../../base]\nnamePrefix: dev-"})
    assert report_of(".", *DEADLOCK)["environments"] == ["overlays/dev", "overlays/prod", "overlays/staging"]


@pytest.mark.parametrize("paths", [["base", "overlays/prod"], ["overlays/prod", "base"], ["overlays/prod", "."]])
def test_a_base_is_not_checked_bare_whichever_way_the_paths_go(kustomize, paths):
    lay_out(overlays(".", prod={"namespace": "prod"}))
    report = report_of(*paths, "--exclude", "staging", *DEADLOCK)
    assert [one["workload"] for one in report["results"]] == ["Deployment/prod/web"]


def test_the_apps_of_one_environment_meet_each_other():
    lay_out(
        {
            "apps/web/overlays/prod/web.yaml": deployment("web", 1, affinity=apart_from("api")),
            "apps/web/overlays/staging/web.yaml": deployment("web", 1, affinity=apart_from("api")),
            "apps/api/overlays/prod/api.yaml": one_per_node("api", 3),
            "apps/api/overlays/staging/api.yaml": one_per_node("api", 1),
        }
    )
    report = report_of(".", *THREE_NODES, "--only", "unschedulable", "--workload", "web")
    assert report["environments"] == ["apps/*/overlays/prod", "apps/*/overlays/staging"]
    assert {one["environment"]: one["verdict"] for one in report["results"]} == {
        "apps/web/overlays/prod": "always",
        "apps/web/overlays/staging": "never",
    }


def test_an_environment_is_the_folder_where_the_paths_part():
    lay_out(
        {
            "envs/prod/web/web.yaml": one_per_node("web", 3),
            "envs/prod/db/db.yaml": one_per_node("db", 1),
            "envs/staging/web/web.yaml": one_per_node("web", 2),
        }
    )
    expected = {("envs/prod", "db"): "never", ("envs/prod", "web"): "always", ("envs/staging", "web"): "never"}
    assert deadlocks(".", *THREE_NODES) == expected
    assert deadlocks(".", *THREE_NODES, "--workload", "db") == {("envs/prod", "db"): "never"}


def test_regions_fork_again():
    lay_out({f"{region}/{stage}/web.yaml": deployment("web") for region in ("eu", "us") for stage in ("prod", "test")})
    assert report_of(".", *DEADLOCK)["environments"] == ["eu/prod", "eu/test", "us/prod", "us/test"]
    assert report_of(".", *DEADLOCK, "--environment", "prod")["environments"] == ["eu/prod", "us/prod"]


def test_a_folder_and_its_subfolder():
    lay_out({"k8s/web.yaml": one_per_node("web", 3), "k8s/local/web.yaml": one_per_node("web", 1)})
    assert deadlocks("k8s", *THREE_NODES) == {("k8s", "web"): "always", ("k8s/local", "web"): "never"}


def test_shared_folders_are_in_each_and_their_findings_are_told_once(folders):
    lay_out({"nodes.yaml": nodes(3), "platform/proxy.yaml": one_per_node("proxy", 3)})
    expected = {("envs/prod", "web"): "always", ("envs/staging", "web"): "never", (None, "proxy"): "always"}
    assert deadlocks(".") == expected


def test_a_folder_with_an_environments_name_belongs_to_it_alone(folders):
    lay_out({"infra/prod/nodes.yaml": nodes(4), "infra/staging/nodes.yaml": nodes(2)})
    lay_out({"platform/proxy.yaml": one_per_node("proxy", 2)})
    assert deadlocks(".") == {
        ("envs/prod", "web"): "never",
        ("envs/prod", "proxy"): "never",
        ("envs/staging", "web"): "always",
        ("envs/staging", "proxy"): "always",
    }


def test_paths_and_the_files_of_a_folder_apply_in_order_and_say_so(folders):
    lay_out({"one/a.yaml": one_per_node("web", 3), "one/b.yaml": one_per_node("web", 2)})
    for paths, first, second in (
        (["envs/prod", "envs/staging"], "envs/prod/web.yaml", "envs/staging/web.yaml"),
        (["one"], "one/a.yaml", "one/b.yaml"),
    ):
        assert deadlocks(*paths, *THREE_NODES) == {(None, "web"): "never"}
        note = f"{WEB} is defined again at {second}:1, which replaces the one at {first}:1."
        assert note in report_of(*paths, *DEADLOCK)["assumptions"]


def application(name, path, server):
    source = {"repoURL": "https://git.example/shop.git", "path": path}
    spec = {"source": source, "destination": {"server": server, "namespace": "default"}}
    return resource("argoproj.io/v1alpha1", "Application", name, "argocd", spec=spec)


@pytest.mark.parametrize("server", ["https://kubernetes.default.svc", "https://prod.example"])
def test_applications_of_one_folder_that_deploy_the_same_workload(folders, server):
    staging = application("staging", "envs/staging", "https://kubernetes.default.svc")
    lay_out({"argocd/apps.yaml": [application("prod", "envs/prod", server), staging]})
    assert deadlocks(".", *THREE_NODES) == {("envs/prod", "web"): "always", ("envs/staging", "web"): "never"}


def test_what_a_flux_root_reaches_is_its_environment(kustomize, folders):
    for name in ("prod", "staging"):
        spec = {"path": f"./envs/{name}", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
        apps = resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", "flux-system", spec=spec)
        lay_out({f"clusters/{name}/apps.yaml": apps})
    assert deadlocks(".", *THREE_NODES) == {("clusters/prod", "web"): "always", ("clusters/staging", "web"): "never"}


@pytest.mark.parametrize("command", [["simulate"], ["explain", "--pod", WEB], ["size"], ["sandbox", "--empty"]])
def test_a_command_for_one_environment_says_how_to_pick(folders, command):
    run = invoke(*command, ".")
    assert run.exit_code == 2
    assert "envs/prod and envs/staging; pick one, as in --environment envs/prod" in run.stderr


def test_a_finding_replays_in_its_environment(folders):
    [result] = report_of(".", *THREE_NODES, *DEADLOCK, "--environment", "prod")["results"]
    assert invoke("simulate", ".", *THREE_NODES, *result["replay"]).exit_code == 1
    assert "there are envs/prod and envs/staging" in invoke("check", ".", "--environment", "qa").stderr


def test_the_python_api(folders):
    report = podplan.check(".", only="rollout-deadlock", cluster="zones=3,nodes=3")
    assert [(one.environment, one.verdict) for one in report.results] == [
        ("envs/prod", "always"),
        ("envs/staging", "never"),
    ]
    assert podplan.audit(".").environments == ("envs/prod", "envs/staging")
    assert sum(podplan.simulate(".", environment="staging").outcomes[0].placement[WEB].values()) == 2


@pytest.fixture
def both_deadlock():
    lay_out({f"envs/{name}/web.yaml": one_per_node("web", 3) for name in ("prod", "staging")})


def test_each_format_tells_the_environments_apart(both_deadlock):
    def output(form):
        return invoke("check", ".", *THREE_NODES, *DEADLOCK, "-o", form).stdout

    results = json.loads(output("sarif"))["runs"][0]["results"]
    assert [one["properties"]["environment"] for one in results] == ["envs/prod", "envs/staging"]
    alone = invoke("check", Path.cwd(), *THREE_NODES, *DEADLOCK, "--environment", "staging", "-o", "sarif").stdout
    prints = [one["partialFingerprints"] for one in (*results, *json.loads(alone)["runs"][0]["results"])]
    assert prints[0] != prints[1] == prints[2]
    cases = ElementTree.fromstring(output("junit")).findall(".//testcase[failure]")
    assert [case.get("classname") for case in cases] == [f"{WEB} in envs/prod", f"{WEB} in envs/staging"]
    page = output("html")
    for environment in ("prod", "staging"):  # Each has a row in the overview, and one among the outages.
        assert page.count(f'<tr data-workload="{WEB} in envs/{environment}"') == 2


def test_a_baseline_accepts_a_finding_only_in_its_environment(both_deadlock, monkeypatch):
    flags = (*THREE_NODES, *DEADLOCK, "--baseline", Path("accepted.json").absolute())
    assert invoke("check", "envs", *flags, "--environment", "staging", "--update-baseline").exit_code == 0
    assert [one["suppressed"] for one in report_of("envs", *flags)["results"]] == [None, "in the baseline"]
    assert [invoke("check", f"envs/{name}", *flags).exit_code for name in ("prod", "staging")] == [1, 0]
    invoke("check", "envs", *flags, "--environment", "prod", "--update-baseline")
    monkeypatch.chdir("envs")
    assert invoke("check", ".", *flags).exit_code == 0


def test_a_baseline_from_before_environments_still_matches(both_deadlock):
    entry = {"workload": WEB, "rule": "rollout-deadlock", "level": "error", "verdict": "always"}
    lay_out({"old.json": json.dumps({"podplanBaseline": 1, "findings": [entry]})})
    assert invoke("check", "envs", *THREE_NODES, *DEADLOCK, "--baseline", "old.json").exit_code == 0


def configure(*environments, **keys):
    lay_out({".podplan.yaml": {"version": 1, "environments": list(environments), **keys}})


def test_declared_environments_have_their_own_cluster_and_waivers(both_deadlock):
    lay_out({"envs/qa/web.yaml": one_per_node("web", 3)})
    waiver = {"workload": WEB, "rule": "rollout-deadlock", "reason": "It may stop."}
    configure(
        {"name": "live", "paths": ["envs/prod"], "cluster": "zones=3,nodes=6"},
        {"paths": ["envs/staging"], "waivers": [waiver]},
        cluster="zones=3,nodes=3",
    )
    declared = [("live", "never", None), ("envs/staging", "always", "waived: It may stop.")]
    for paths, expected in (
        ([], declared),
        (["."], [*declared, ("envs/qa", "always", None)]),
        (["envs/prod"], declared[:1]),
    ):
        results = report_of(*paths, *DEADLOCK)["results"]
        assert [(one["environment"], one["verdict"], one["suppressed"]) for one in results] == expected
    assert len(report_of("--environment", "live", command="simulate")["nodes"]) == 6


def test_one_environments_nodes_are_not_anothers(both_deadlock):
    lay_out({"large.yaml": nodes(6), "small.yaml": nodes(3)})
    configure({"paths": ["envs/prod"], "cluster": "large.yaml"}, {"paths": ["envs/staging"], "cluster": "small.yaml"})
    assert deadlocks(".") == {("envs/prod", "web"): "never", ("envs/staging", "web"): "always"}


def test_each_environment_gets_a_share_of_the_budget(folders, monkeypatch):
    shares = []

    def run_check(loaded, options):
        shares.append(options.budget_seconds)
        return podplan.Report()

    monkeypatch.setattr("podplan._analyses.check.check.run_check", run_check)
    podplan.check(".", budget=10_000)
    assert shares == pytest.approx([5_000, 10_000], rel=0.1)


def test_declared_environments_render_one_chart_with_their_own_values(helm):
    lay_out(
        {
            "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
            "chart/templates/web.yaml": json.dumps(one_per_node("web", 77)).replace("77", "{{ .Values.count }}"),
            "prod.yaml": "count: 3",
        }
    )
    configure({"name": "prod", "values": ["prod.yaml"]}, {"name": "test", "set": ["count=1"]}, paths=["chart"])
    assert deadlocks(*THREE_NODES) == {("prod", "web"): "always", ("test", "web"): "never"}


@pytest.mark.parametrize(
    ("environments", "cause"),
    [
        ([{"cluster": "nodes=3"}], "needs a name"),
        ([{"name": "a"}, {"name": "a"}], "there is already an environment 'a'"),
        ([{"paths": ["envs/prd"]}], "there is no file or folder envs/prd"),
        ([{"name": "a", "download": True}], "download: unknown key"),
    ],
)
def test_a_faulty_environment_is_refused_with_its_line(folders, environments, cause):
    configure(*environments)
    run = invoke("check", ".")
    assert (run.exit_code, cause in run.stderr, ".podplan.yaml:" in run.stderr) == (2, True, True)
