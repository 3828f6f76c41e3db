"""Values and patches go into the Flux or Argo CD object that declares a release or an overlay."""

import subprocess
from textwrap import indent

import pytest
import yaml

from tests.analyses.fix.charts import DEADLOCK, RECREATE, chart, cure, template, write_files
from tests.analyses.fix.helpers import plan_of

pytestmark = pytest.mark.usefixtures("helm", "kustomize")

ADDRESS = "https://git.example/team/deploy"
SOURCE = f"""\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {{name: flux-system, namespace: flux-system}}
spec: {{url: "{ADDRESS}"}}
"""
RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: shop}
spec:
  chart:
    spec:
      chart: charts/shop
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
"""
WRITTEN = "    updateStrategy:\n      type: Recreate\n"


def flux_kustomization(path):
    return f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: apps, namespace: flux-system}}
spec:
  path: {path}
  sourceRef: {{kind: GitRepository, name: flux-system}}
  postBuild: {{substitute: {{HOST: shop.example}}}}
"""


def application(helm=""):
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: shop, namespace: argocd}}
spec:
  project: default
  destination: {{namespace: shop}}
  source:
    repoURL: {ADDRESS}
    path: charts/shop
{helm}"""


@pytest.fixture
def repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", ADDRESS], check=True)
    chart(tmp_path / "charts" / "shop")
    return tmp_path


def cured(repository, files):
    return cure(repository, write_files(repository, files), *DEADLOCK)[1]


def cluster(name, path):
    return {f"clusters/{name}/source.yaml": SOURCE, f"clusters/{name}/apps.yaml": flux_kustomization(path)}


def test_a_helm_release_gets_inline_values(repository):
    changed = cured(repository, {"shop.yaml": f"{SOURCE}---\n{RELEASE}"})
    assert changed == {"shop.yaml": f"{SOURCE}---\n{RELEASE}  values:\n{WRITTEN}"}


def test_a_helm_release_that_kustomize_builds_keeps_its_variables(repository):
    release = RELEASE + "  values:\n    host: ${HOST}  # Ours.\n"
    files = {"apps/kustomization.yaml": "resources: [shop.yaml]\n", "apps/shop.yaml": release}
    assert cured(repository, files | cluster("prod", "./apps")) == {"apps/shop.yaml": release + WRITTEN}


def test_a_shared_helm_release_is_changed_in_each_overlay_and_not_in_the_base(repository):
    patch = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop, namespace: shop}\n"
    patch += "spec:\n  values:\n    a: 1\n"
    files = {
        "apps/base/kustomization.yaml": "resources: [shop.yaml]\n",
        "apps/base/shop.yaml": RELEASE,
        "apps/prod/kustomization.yaml": "resources: [../base]\npatches: [path: values.yaml]\n",
        "apps/prod/values.yaml": patch,
        "apps/staging/kustomization.yaml": "resources: [../base]\n",
    }
    changed = cured(repository, files | cluster("prod", "./apps/prod") | cluster("staging", "./apps/staging"))
    assert sorted(changed) == ["apps/prod/values.yaml", "clusters/staging/apps.yaml"]
    assert changed["apps/prod/values.yaml"] == patch + WRITTEN
    (entry,) = yaml.safe_load(changed["clusters/staging/apps.yaml"])["spec"]["patches"]
    assert yaml.safe_load(entry["patch"])["spec"] == {"values": RECREATE}


def test_a_flux_kustomization_of_a_base_gets_the_patch(repository):
    files = {"base/kustomization.yaml": "resources: [web.yaml]\nnamePrefix: a-\n", "base/web.yaml": template()}
    write_files(repository, files | cluster("prod", "./base"))
    assert list(cure(repository, repository / "clusters", *DEADLOCK)[1]) == ["clusters/prod/apps.yaml"]


def test_a_cluster_that_declares_its_own_folder_keeps_its_bootstrap_file(repository):
    sync = flux_kustomization("./clusters/prod").replace("name: apps", "name: flux-system")
    files = {"clusters/prod/flux-system/sync.yaml": f"{SOURCE}---\n{sync}", "clusters/prod/shop.yaml": RELEASE}
    assert cured(repository, files) == {"clusters/prod/shop.yaml": f"{RELEASE}  values:\n{WRITTEN}"}


def test_an_application_of_a_base_gets_the_patch(repository):
    files = {"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": template()}
    write_files(repository, files | {"shop.yaml": application().replace("charts/shop", "base")})
    changed = cure(repository, repository / "shop.yaml", *DEADLOCK)[1]
    assert list(changed) == ["shop.yaml"]
    assert len(yaml.safe_load(changed["shop.yaml"])["spec"]["source"]["kustomize"]["patches"]) == 1


def test_where_no_value_does_it_a_helm_release_gets_a_post_renderer(repository):
    chart(repository / "charts" / "shop", web=template(annotation="x{{ randAlpha 20 }}"))
    changed = cured(repository, {"source.yaml": SOURCE, "shop.yaml": RELEASE})
    assert list(changed) == ["shop.yaml"]
    (renderer,) = yaml.safe_load(changed["shop.yaml"])["spec"]["postRenderers"]
    assert [patch["target"]["name"] for patch in renderer["kustomize"]["patches"]] == ["web"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "    helm:\n      valuesObject:\n        updateStrategy:\n          type: Recreate\n"),
        (
            "    helm:\n      values: |\n        # Ours.\n        a: 1\n",
            "    helm:\n      values: |\n        # Ours.\n        a: 1\n" + indent(WRITTEN, "    "),
        ),
        tuple(
            f"    helm:\n      parameters:\n      - {{name: updateStrategy.type, value: {one}}}\n"
            for one in ("RollingUpdate", "Recreate")
        ),
    ],
    ids=["no values", "values as text", "a parameter"],
)
def test_an_application_gets_the_values_where_they_count(repository, before, after):
    assert cured(repository, {"shop.yaml": application(before)}) == {"shop.yaml": application(after)}


def application_set(helm):
    spec = yaml.safe_load(application())["spec"]
    spec |= {"destination": {"namespace": "{{name}}"}, "source": spec["source"] | {"helm": helm}}
    generated = {"metadata": {"name": "{{name}}"}, "spec": spec}
    generators = [{"list": {"elements": [{"name": "prod"}, {"name": "staging"}]}}]
    header = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "shops"}}
    return yaml.safe_dump(header | {"spec": {"generators": generators, "template": generated}})


def test_each_application_of_a_set_gets_values_in_its_own_file(repository):
    files = {"charts/shop/prod.yaml": "a: 1\n", "charts/shop/staging.yaml": yaml.safe_dump(RECREATE)}
    changed = cured(repository, files | {"shops.yaml": application_set({"valueFiles": ["{{name}}.yaml"]})})
    assert changed == {"charts/shop/prod.yaml": "a: 1\nupdateStrategy:\n  type: Recreate\n"}


def test_the_template_of_a_set_is_left(repository):
    plan = plan_of(write_files(repository, {"shops.yaml": application_set({})}), "--write", *DEADLOCK)
    assert plan["written"] == []
    assert "ApplicationSet shops may make other applications too" in plan["patches"][0]["editIn"]
