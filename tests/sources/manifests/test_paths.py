"""Folders, standard input, charts and kustomizations."""

import io
import sys
from pathlib import Path

import pytest

from podplan._errors import InputError
from podplan._sources.manifests.read import read_paths


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content)

    return write


@pytest.fixture
def chart(write, web):
    write(
        {
            "apps/web/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
            "apps/web/values.yaml": "count: 1\nskew: 1\n",
            "apps/web/templates/web.yaml": web.replace("3", "{{ .Values.count }}").replace(
                "Skew: 1", "Skew: {{ .Values.skew }}"
            ),
            "big, roomy.yaml": "count: 9\n",
        }
    )
    return "apps/web"


def test_a_folder_is_read_in_name_order_without_what_is_no_manifest(write, web):
    write(
        {
            "app/b.yml": web.replace("name: web", "name: b"),
            "app/a/deep.yaml": web.replace("name: web", "name: a"),
            "app/.git/old.yaml": web,
            "app/README.md": "# Read me",
            "app/empty.yaml": "",
            "app/values.yaml": "kind: small\nreplicas: 2\n",
        }
    )
    Path("app/loop").symlink_to(Path("app").absolute())
    inventory = read_paths(["app"])
    assert [obj.name for obj in inventory.objects] == ["a", "b"]
    [warning] = inventory.warnings
    assert f"2 paths that are not manifests: {Path('app/loop')} and {Path('app/values.yaml')};" in warning


def test_a_folder_without_manifests_is_an_error(write):
    write({"docs/README.md": ""})
    with pytest.raises(InputError, match=r"docs: the folder holds no \.yaml"):
        read_paths(["docs"])


def test_standard_input(monkeypatch, web):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(f"---\n# Source: shop/templates/web.yaml\n{web}".encode()))
    )
    inventory = read_paths(["-"])
    source = inventory.source(inventory.objects[0])
    assert (source.file, source.line, source.template, source.editable) == (
        "<stdin>",
        3,
        "shop/templates/web.yaml",
        False,
    )


@pytest.mark.parametrize("path", ["apps", "apps/web", "apps/web/Chart.yaml"])
def test_a_chart_is_rendered(helm, chart, path):
    inventory = read_paths([path], values=["big, roomy.yaml"], sets=["skew=2"], namespace="team")
    [web] = inventory.objects
    assert (web.id, web.spec.replicas) == ("Deployment/team/web", 9)
    assert web.template.spec.topology_spread_constraints[0].max_skew == 2
    source = inventory.source(web)
    assert (Path(source.template), source.editable) == (Path("apps/web/templates/web.yaml"), False)


def test_a_charts_errors_name_the_template_or_quote_helm(helm, chart):
    with pytest.raises(InputError, match=r"maxSkew: .*rendered from apps/web/templates/web\.yaml"):
        read_paths([chart], sets=["skew=0"])
    with pytest.raises(InputError, match=r"`helm template` failed: .*absent\.yaml"):
        read_paths([chart], values=["absent.yaml"])


def test_a_chart_needs_helm_and_values_need_a_chart(chart, write, web, monkeypatch):
    write({"plain.yaml": web})
    with pytest.raises(InputError, match="--set: it is for a Helm chart"):
        read_paths(["plain.yaml"], sets=["count=2"])
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="helm is not on PATH"):
        read_paths([chart])


@pytest.mark.parametrize("path", ["app", "app/live"])
def test_an_overlay_is_rendered_and_its_base_is_not_read_again(kustomize, write, web, path):
    write(
        {
            "app/base/web.yaml": web,
            "app/base/kustomization.yaml": "resources: [web.yaml]\n",
            "app/live/kustomization.yaml": "resources: [../base]\nnamespace: live\npatches: [{path: more.yaml}]\n",
            "app/live/more.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 7}\n",
        }
    )
    assert [(obj.id, obj.spec.replicas) for obj in read_paths([path]).objects] == [("Deployment/live/web", 7)]
