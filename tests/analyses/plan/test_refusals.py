"""A change that cannot be applied fails its plan."""

from pathlib import Path

import pytest

import podplan
from conformance import builders as b
from tests.analyses.plan.helpers import Planned, planned
from tests.support import gitops
from tests.support.cli import invoke
from tests.support.objects import with_metadata

ONLY = ("--only=apply-refused",)
FAILS = '{{ fail "no good" }}'


def refused(before, after, *arguments):
    plan = planned(before, after, *arguments, rules=ONLY)
    assert plan.status == bool(plan.json["results"])
    return plan.json["results"]


def selecting(**labels):
    web = b.deployment("web", labels=labels)
    web["spec"]["selector"]["matchLabels"] |= labels
    return web


def store(size="1Gi", **spec):
    template = {"metadata": {"name": "data"}, "spec": b.claim_spec("disk", size=size) | spec}
    return b.stateful_set("db", fields={"volumeClaimTemplates": [template]})


def claim(name="disk", size="1Gi"):
    return [b.deployment("web"), b.resource("v1", "PersistentVolumeClaim", "data", spec=b.claim_spec(name, size=size))]


def job(command, annotations=None, **fields):
    made = with_metadata(b.job("migrate"), annotations=annotations or {})
    made["spec"]["template"]["spec"]["containers"][0]["command"] = [command]
    made["spec"] |= fields
    return made


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (selecting(), selecting(tier="front"), "selector:"),
        (store(), store("2Gi"), "volumeClaimTemplates:"),
        (job("up"), job("down"), "template:"),
        (claim(), claim("fast"), "spec:"),
    ],
)
def test_an_immutable_field_fails_at_its_line(before, after, line):
    (found,) = refused({"app.yaml": before}, {"app.yaml": after})
    assert (found["status"], found["location"]["file"]) == ("new", "app.yaml")
    assert Path("app.yaml").read_text().splitlines()[found["location"]["line"] - 1].strip() == line
    assert f"{line[:-1]} cannot be changed" in found["message"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (store(), store("1024Mi", volumeMode="Filesystem")),
        (claim(), claim(size="2Gi")),
        (job("up"), job("down", {"helm.sh/hook": "pre-upgrade"})),
        (job("up"), job("down", {"argocd.argoproj.io/hook": "PreSync"})),
        (job("up"), job("down", {"argocd.argoproj.io/sync-options": "Replace=true, Force=true"})),
        (job("up"), job("down", {"kustomize.toolkit.fluxcd.io/force": "Enabled"})),
        (job("up", ttlSecondsAfterFinished=60), job("down", ttlSecondsAfterFinished=60)),
    ],
)
def test_what_is_allowed_or_replaced_passes(before, after):
    assert not refused({"app.yaml": before}, {"app.yaml": after})


@pytest.mark.parametrize("force", [False, True])
def test_a_flux_kustomization_may_force_it(force):
    before = {"flux.yaml": gitops.kustomization("apps", "./apps", force=force), "apps/web.yaml": selecting()}
    assert bool(refused(before, {"apps/web.yaml": selecting(tier="front")})) != force


@pytest.mark.parametrize(
    ("upgrade", "fails"), [({"force": True}, True), ({"remediation": {"strategy": "uninstall", "retries": 1}}, False)]
)
def test_a_helm_release_replaces_only_by_uninstalling(upgrade, fails):
    template = "charts/web/templates/web.yaml"
    before = gitops.chart() | {"web.yaml": gitops.helm_release("web", upgrade=upgrade), template: selecting()}
    assert bool(refused(before, {template: selecting(tier="front")})) == fails


def test_every_format_tells_it_and_a_waiver_accepts_it():
    plan = planned(gitops.chart(), {"charts/web/templates/bad.yaml": FAILS}, rules=())
    (found,) = (one for one in plan.json["results"] if one["status"] == "new")
    assert (plan.status, Path(found["location"]["file"])) == (1, Path("charts/web/Chart.yaml"))
    assert "bad.yaml:1" in found["message"]
    for output in ("text", "markdown", "sarif", "junit", "html"):
        run = invoke("plan", "--base=HEAD", "-o", output)
        assert (run.exit_code, "no good" in " ".join(run.stdout.split())) == (1, True)
    assert [one.rule for one in podplan.plan(base="HEAD", only=["apply-refused"]).results] == ["apply-refused"]
    waiver = {"workload": found["workload"], "rule": "apply-refused", "reason": "CI gives the value."}
    Path(".podplan.yaml").write_text(f"version: 1\nwaivers: [{waiver}]")
    assert Planned(rules=ONLY).status == 0


def test_an_overlay_that_stops_rendering_fails():
    overlay = {"resources": ["../../base"]}
    before = {"base/web.yaml": selecting(), "base/kustomization.yaml": {"resources": ["web.yaml"]}}
    before |= {f"overlays/{name}/kustomization.yaml": overlay for name in ("prod", "staging")}
    broken = overlay | {"configMapGenerator": [{"name": "settings", "envs": ["missing.env"]}]}
    (found,) = refused(before, {"overlays/prod/kustomization.yaml": broken})
    assert Path(found["location"]["file"]) == Path("overlays/prod/kustomization.yaml")


def test_a_flux_path_that_is_gone_fails():
    before = {"flux.yaml": gitops.kustomization("apps", "./apps"), "apps/web.yaml": selecting()}
    (found,) = refused(before, {"flux.yaml": gitops.kustomization("apps", "./aps")})
    assert (found["location"]["file"], "./aps" in found["message"]) == ("flux.yaml", True)


def test_a_chart_that_never_rendered_or_needs_a_download_passes():
    bad = "charts/web/templates/bad.yaml"
    assert not refused(gitops.chart() | {bad: FAILS, "db.yaml": store()}, {bad: FAILS * 2})
    remote = [{"name": "cache", "version": "1.0.0", "repository": "https://charts.example"}]
    assert not refused({bad: None}, gitops.chart(dependencies=remote))
