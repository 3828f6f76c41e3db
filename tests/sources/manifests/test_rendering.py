"""Charts and kustomizations that need more than one run of helm or kustomize."""

import pytest

from tests.support.gitops import chart, checked, replicas_patch, resource, web, write

pytestmark = pytest.mark.usefixtures("helm", "kustomize")


def test_kustomize_inflates_local_charts(tmp_path):
    def entry(name, **fields):
        return {"name": "web", "releaseName": name, **fields}

    charts = [
        entry("inline", valuesFile="small.yaml", valuesInline={"replicas": 3}),
        entry("merged", valuesFile="small.yaml", valuesInline={"replicas": 3}, valuesMerge="merge"),
        entry("later", valuesInline={"replicas": 3}, additionalValuesFiles=["small.yaml"]),
        entry("patched"),
    ]
    files = chart("base/charts/web") | {
        "base/small.yaml": {"replicas": 2},
        "base/kustomization.yaml": {"helmCharts": charts},
        "live/kustomization.yaml": {
            "namespace": "a",
            "resources": ["../base"],
            "patches": [replicas_patch(3, "patched")],
        },
    }
    hangs = checked(write(tmp_path, files)).hangs
    assert hangs == {"a/inline": True, "a/merged": False, "a/later": False, "a/patched": True}


def test_a_dependency_in_the_repository_needs_no_fetching(tmp_path):
    needs = [{"name": "web", "version": "1.0.0", "repository": "file://../web"}]
    files = chart() | {
        "charts/all/Chart.yaml": {"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": needs},
        "charts/all/values.yaml": {"web": {"replicas": 3}},
    }
    assert checked(write(tmp_path, files) / "charts/all").hangs == {"default/release-name": True}
    assert not (tmp_path / "charts/all/charts").exists()


def test_a_plugin_is_listed_and_not_run(tmp_path):
    function = {"config.kubernetes.io/function": "exec: {path: ./plugin}"}
    files = {
        "web.yaml": web(),
        "secrets/kustomization.yaml": {"generators": ["generator.yaml"]},
        "secrets/generator.yaml": resource("viaduct.ai/v1", "ksops", "secrets", annotations=function),
        "secrets/plugin": f"#!/bin/sh\ntouch {tmp_path}/ran\n",
    }
    (write(tmp_path, files) / "secrets/plugin").chmod(0o755)
    assert "ksops" in checked(tmp_path).gaps["secrets"]
    assert not (tmp_path / "ran").exists()
