"""Flux's Kustomizations and HelmReleases."""

import base64
import json
import subprocess

import pytest

from tests.support.cli import invoke
from tests.support.gitops import (
    HERE,
    chart,
    checked,
    config_map,
    flux_source,
    helm_release,
    kustomization,
    refused,
    replicas_patch,
    resource,
    web,
    write,
)

pytestmark = pytest.mark.usefixtures("helm", "kustomize")
ENCRYPTED = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"


def secret(name, namespace, **data):
    return resource("v1", "Secret", name, namespace, stringData=data, sops={"version": "3.9.0"})


def test_a_kustomization_changes_what_it_builds_and_writes_nothing(tmp_path):
    files = {
        "cluster/apps.yaml": kustomization(
            "apps",
            "./apps",
            targetNamespace="shop",
            namePrefix="new-",
            components=["../extras"],
            patches=[replicas_patch(3)],
            images=[{"name": "web", "newTag": "2"}],
            commonMetadata={"labels": {"app": "not-a-selector"}, "annotations": {"team": "shop"}},
        ),
        "apps/kustomization.yaml": {"resources": ["../lib/web.yaml"], "namePrefix": "old-"},
        "lib/web.yaml": web(replicas=2),
        "extras/kustomization.yaml": {"kind": "Component", "resources": ["cache.yaml"]},
        "extras/cache.yaml": web("cache", 2),
    }
    write(tmp_path, files)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.yaml")}
    outcome = checked(tmp_path)
    assert (outcome.hangs, outcome.gaps) == ({"shop/new-web": True, "shop/new-cache": False}, {})
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


@pytest.mark.parametrize(("spec", "namespace"), [({}, "default"), ({"targetNamespace": "shop"}, "shop")])
def test_a_folder_needs_no_kustomization_file(tmp_path, spec, namespace):
    files = {
        "cluster/apps.yaml": kustomization("apps", "apps", **spec),
        "apps/deep/web.yaml": web(),
        "apps/built/kustomization.yaml": {"resources": ["api.yaml"]},
        "apps/built/api.yaml": web("api", 2),
        "apps/built/unused.yaml": web("unused"),
        "apps/draft.yaml": web("draft"),
        "apps/.sops.yaml": {"creation_rules": []},
        ".sourceignore": "draft.yaml\n",
    }
    assert checked(write(tmp_path, files)).hangs == {f"{namespace}/web": True, f"{namespace}/api": False}


def test_each_cluster_has_its_own_variables_and_installs_itself_once(tmp_path):
    files = {"apps/web.yaml": web(replicas="${replicas}", namespace="shop")}
    for name, replicas in (("production", "3"), ("staging", "2")):
        files |= {
            f"clusters/{name}/flux-system/kustomization.yaml": {"resources": ["sync.yaml"]},
            f"clusters/{name}/flux-system/sync.yaml": [
                flux_source("GitRepository", "flux-system", url=HERE),
                kustomization("flux-system", f"./clusters/{name}"),
            ],
            f"clusters/{name}/all.yaml": [
                kustomization("apps", "apps", postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "sizes"}]}),
                kustomization("settings", f"settings/{name}"),
            ],
            f"settings/{name}/sizes.yaml": config_map("sizes", replicas=replicas),
        }
    outcome = checked(write(tmp_path, files))
    verdicts = {environment.split("/")[-1]: hangs for (environment, _), hangs in outcome.by_environment.items()}
    assert (verdicts, outcome.gaps) == ({"production": True, "staging": False}, {})


def test_a_cluster_does_not_borrow_another_clusters_variables(tmp_path):
    apps = kustomization("apps", "apps", postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "sizes"}]})
    files = {
        "apps/web.yaml": web(replicas="${replicas:=2}"),
        "clusters/production/apps.yaml": apps,
        "clusters/staging/apps.yaml": apps,
        "clusters/staging/sizes.yaml": config_map("sizes", replicas="2"),
    }
    assert "${replicas}" in checked(write(tmp_path, files)).gaps["web"]


def test_substitution_has_fluxs_syntax(tmp_path):
    names = {
        "${unset:=a}": "a",
        "${empty:-b}": "b",
        "${unset:=${word}}": "left-right",
        "${word:5:3}": "rig",
        "${word/-/.}": "left.right",
        "${word%-*}": "left",
        "${word#*-}": "right",
        "${loud,,}": "loud",
        "n${#word}": "n10",
    }
    variables = {"word": "left-right", "loud": "LOUD", "empty": "", "replicas": "3"}
    disabled = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    files = {
        "cluster/apps.yaml": kustomization("apps", "apps", postBuild={"substitute": variables}),
        "apps/all.yaml": [web(name, "${replicas}") for name in names],
    }
    assert checked(write(tmp_path, files)).hangs == {f"default/{name}": True for name in names.values()}
    assert "${word}" in refused(write(tmp_path, {"apps/all.yaml": web("${word}", annotations=disabled)}))
    assert '"${word}"' in refused(write(tmp_path, {"apps/all.yaml": web("$${word}")}))


def test_only_an_unknown_variable_that_matters_keeps_an_object_from_being_checked(tmp_path):
    post_build = {"substituteFrom": [{"kind": "Secret", "name": "hidden"}]}
    files = chart() | {
        "cluster/apps.yaml": kustomization("apps", "apps", postBuild=post_build),
        "cluster/hidden.yaml": secret("hidden", "flux-system", domain=ENCRYPTED, size=ENCRYPTED),
        "apps/all.yaml": [
            web("harmless", annotations={"host": "web.${domain}"}),
            web("defaulted", "${other:=3}"),
            web("encrypted", "${size:=2}"),
            web("unset", "${other}"),
            helm_release("hosted", values={"replicas": 3, "ingress": {"host": "${domain}"}}),
            helm_release("switched", values={"highlyAvailable": "${size}"}),
            helm_release("named", values={"suffix": "-${domain}"}),
        ],
    }
    outcome = checked(write(tmp_path, files))
    assert outcome.hangs == {"default/harmless": True, "default/defaulted": True, "shop/hosted": True}
    assert outcome.gaps.keys() == {"encrypted", "unset", "switched", "named-${domain}"}
    assert "spec.replicas needs ${size}" in outcome.gaps["encrypted"]


def test_other_sources_are_listed(tmp_path):
    def through(kind, name):
        return kustomization(name, "apps", sourceRef={"kind": kind, "name": name}, targetNamespace=name)

    files = {
        "cluster/all.yaml": [
            flux_source("GitRepository", "flux-system", url=HERE),
            flux_source("GitRepository", "same", url="ssh://git@git.example:22/team/fleet"),
            flux_source("GitRepository", "other", url="https://git.example/team/other"),
            *(through("GitRepository", name) for name in ("same", "other")),
            through("OCIRepository", "packed"),
            kustomization("gone", "./gone"),
        ],
        "apps/web.yaml": web(),
    }
    outcome = checked(write(tmp_path, files))
    assert outcome.hangs == {"same/web": True}
    assert outcome.gaps.keys() == {"other", "packed", "gone"}
    assert "another Git repository" in outcome.gaps["other"]


def test_a_git_remote_says_which_repository_this_is(tmp_path):
    sources = {"mine": HERE, "theirs": "https://git.example/team/other"}
    objects = [flux_source("GitRepository", name, url=url) for name, url in sources.items()]
    objects += [
        kustomization(name, "apps", sourceRef={"kind": "GitRepository", "name": name}, targetNamespace=name)
        for name in sources
    ]
    write(tmp_path, {"cluster/all.yaml": objects, "apps/web.yaml": web()})
    for command in ("init -q", "remote add origin git@git.example:team/fleet.git", "add .", "commit -qm first"):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *command.split()], cwd=tmp_path, check=True)
    outcome = checked(tmp_path)
    assert (outcome.hangs, outcome.gaps.keys()) == ({"mine/web": True}, {"theirs"})
    write(tmp_path, {"apps/web.yaml": web(replicas=2)})
    changes = json.loads(invoke("plan", tmp_path, "--base", "HEAD", "-o", "json").stdout)["changes"]
    assert [change["workload"] for change in changes] == ["Deployment/mine/web"]


def test_an_artifact_generator_leads_back_to_the_repository(tmp_path):
    copies = [{"from": f"@repo/apps/{name}/**", "to": f"@artifact/{name}/"} for name in ("base", "live")]
    spec = {
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}],
        "artifacts": [{"name": "apps", "copy": copies}],
    }
    files = {
        "cluster/all.yaml": [
            resource("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "all", "flux-system", spec=spec),
            kustomization("apps", "./live", sourceRef={"kind": "ExternalArtifact", "name": "apps"}, namePrefix="a-"),
        ],
        "apps/base/kustomization.yaml": {"resources": ["web.yaml"]},
        "apps/base/web.yaml": web(replicas=2),
        "apps/live/kustomization.yaml": {"resources": ["../base"], "patches": [replicas_patch(3)]},
    }
    assert checked(write(tmp_path, files)).hangs == {"default/a-web": True}


@pytest.mark.parametrize(
    "files",
    [
        {"cluster/apps.yaml": kustomization("apps", "../outside")},
        {"cluster/apps.yaml": kustomization("apps", "link")},
        {"cluster/apps.yaml": kustomization("apps", "apps", components=["../../outside"])},
        {"cluster/apps.yaml": helm_release("web", {"valuesFiles": ["../outside/web.yaml"]})},
    ],
)
def test_a_path_that_leaves_the_repository_is_refused(tmp_path, files):
    write(tmp_path / "outside", {"kustomization.yaml": {"resources": ["web.yaml"]}, "web.yaml": web()})
    root = write(tmp_path / "repo", files | chart() | {"apps/web.yaml": web()})
    (root / "link").symlink_to("../outside")
    assert "the repository" in refused(root)


def test_a_helm_release_has_fluxs_names_and_order_of_values(tmp_path):
    def taken(kind, name, **more):
        return [{"kind": kind, "name": name, **more}]

    three = base64.b64encode(b"3").decode()
    files = chart() | {
        "charts/web/large.yaml": {"replicas": 3},
        "cluster/all.yaml": [
            config_map("large", "shop", **{"values.yaml": "replicas: 3"}),
            resource("v1", "Secret", "count", "shop", data={"n": three}),
            helm_release("plain", targetNamespace="other"),
            helm_release("x", releaseName="renamed", values={"replicas": 3}),
            helm_release("taken", valuesFrom=taken("ConfigMap", "large") + taken("Secret", "absent", optional=True)),
            helm_release("inline", valuesFrom=taken("ConfigMap", "large"), values={"replicas": 2}),
            helm_release(
                "target",
                valuesFrom=taken("Secret", "count", valuesKey="n", targetPath="replicas"),
                values={"replicas": 2},
            ),
            helm_release("files", {"valuesFiles": ["charts/web/values.yaml", "./charts/web/large.yaml"]}),
            helm_release("patched", postRenderers=[{"kustomize": {"patches": [replicas_patch(3, "patched")]}}]),
        ],
    }
    outcome = checked(write(tmp_path, files))
    hanging = dict.fromkeys(("shop/renamed", "shop/taken", "shop/target", "shop/files", "shop/patched"), True)
    assert (outcome.hangs, outcome.gaps) == (hanging | {"other/other-plain": False, "shop/inline": False}, {})


def test_values_come_from_a_generated_config_map(tmp_path):
    reference = {"path": "spec/valuesFrom/name", "kind": "HelmRelease"}
    files = chart() | {
        "cluster/apps.yaml": kustomization("apps", "apps"),
        "apps/kustomization.yaml": {
            "namespace": "shop",
            "resources": ["release.yaml"],
            "configMapGenerator": [{"name": "values", "files": ["values.yaml=mine.yaml"]}],
            "configurations": ["names.yaml"],
        },
        "apps/names.yaml": {"nameReference": [{"kind": "ConfigMap", "version": "v1", "fieldSpecs": [reference]}]},
        "apps/mine.yaml": {"replicas": 3},
        "apps/release.yaml": helm_release("web", valuesFrom=[{"kind": "ConfigMap", "name": "values"}]),
    }
    assert checked(write(tmp_path, files)).hangs == {"shop/web": True}


def test_a_release_whose_values_cannot_be_read_is_listed_and_its_chart_is_not_checked_bare(tmp_path):
    def taking(name, **more):
        return helm_release(name, valuesFrom=[{"kind": "Secret", "name": name, **more}])

    files = chart() | {
        "cluster/hidden.sops.yaml": secret("hidden", "shop", **{"values.yaml": ENCRYPTED}),
        "cluster/all.yaml": [
            web(),
            resource("external-secrets.io/v1", "ExternalSecret", "made", "shop"),
            *(taking(name, optional=True) for name in ("hidden", "made")),
            taking("missing"),
            taking("password", targetPath="auth.password"),
            helm_release("remote", {"sourceRef": {"kind": "HelmRepository", "name": "charts"}}),
        ],
    }
    outcome = checked(write(tmp_path, files))
    assert outcome.hangs == {"default/web": True, "shop/password": False}
    assert "ExternalSecret" in outcome.gaps["made"]
    assert "SOPS" in outcome.gaps["hidden"]
    assert "Secret missing, which is not in the input" in outcome.gaps["missing"]
    assert "--download" in outcome.gaps["remote"]


def test_a_finding_leads_to_the_patch_that_has_the_last_word_on_its_release(tmp_path):
    patch = resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", "shop", spec={"values": {"replicas": 3}})
    files = chart() | {
        "cluster/apps.yaml": kustomization("apps", "live"),
        "base/kustomization.yaml": {"resources": ["release.yaml"]},
        "base/release.yaml": helm_release("web"),
        "live/kustomization.yaml": {"resources": ["../base"], "patches": [{"path": "values.yaml"}]},
        "live/values.yaml": patch,
    }
    (result,) = checked(write(tmp_path, files)).report["results"]
    assert result["location"]["file"] == f"{tmp_path}/live/values.yaml#web (rendered)"
