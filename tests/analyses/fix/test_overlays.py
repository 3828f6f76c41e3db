"""An overlay is fixed in its own files, and a fix for one environment leaves the others alone."""

import errno
import os
from pathlib import Path

import pytest
import yaml

from tests.analyses.fix.charts import DEADLOCK, ROLLING, TYPE_ONLY, UNEVEN, chart, contents, cure, template, write_files
from tests.analyses.fix.helpers import plan_of
from tests.support.cli import invoke

pytestmark = pytest.mark.usefixtures("kustomize")

BASE = {"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": template(replicas=1)}
PROD = "# Production.\nresources:\n  - ../base\nreplicas:\n  - {name: web, count: 3}\n"
OWN_PATCH = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 3  # One a node.\n"
MAKING_WAY = "  strategy:\n    rollingUpdate:\n      maxUnavailable: 1\n"
FULL = """\
---
apiVersion: podplan.io/v1
kind: NodePool
metadata: {name: full}
spec: {zones: [c], min: 1, size: {pods: 0}}
"""
# Before this version, an anti-affinity cannot be confined to one revision, so the fix is to the strategy.
OLD = ("--kube-version", "1.30", *DEADLOCK)


@pytest.mark.parametrize("flags", [OLD, DEADLOCK], ids=["a merge", "a list"])
def test_a_patch_goes_into_the_overlay_that_needs_it(tmp_path, flags):
    renaming = "namePrefix: prod-\nnameSuffix: -eu\nnamespace: shop\n"
    staging = "resources: [../base]\nnamePrefix: prod-\nnameSuffix: -eu\nnamespace: shop\n"
    write_files(tmp_path, BASE | {"prod/kustomization.yaml": PROD + renaming, "staging/kustomization.yaml": staging})
    before = contents(tmp_path)
    assert "+patches:" in invoke("fix", tmp_path, *flags).stdout
    assert contents(tmp_path) == before
    plan, changed = cure(tmp_path, tmp_path, *flags)
    assert list(changed) == ["prod/kustomization.yaml"]
    assert changed["prod/kustomization.yaml"].startswith(PROD + renaming)
    (patch,) = yaml.safe_load(changed["prod/kustomization.yaml"])["patches"]
    assert patch["target"] == {"kind": "Deployment", "name": "web"}
    (fixed,) = plan["fixed"]
    assert (fixed["workload"], fixed["environment"]) == ("Deployment/shop/prod-web-eu", str(tmp_path / "prod"))


def test_its_own_manifest_is_edited_in_place(tmp_path):
    write_files(tmp_path, {"kustomization.yaml": "resources: [web.yaml]\nnamePrefix: a-\n", "web.yaml": template()})
    assert cure(tmp_path, tmp_path, *OLD)[1] == {"web.yaml": template() + MAKING_WAY}


def test_its_own_patch_file_is_edited_in_place(tmp_path):
    prod = {"prod/kustomization.yaml": "resources: [../base]\npatches: [path: web.yaml]\n", "prod/web.yaml": OWN_PATCH}
    write_files(tmp_path, BASE | prod)
    assert cure(tmp_path, tmp_path / "prod", *OLD)[1] == {"prod/web.yaml": OWN_PATCH + MAKING_WAY}


def test_its_own_inline_patch_is_edited_in_place(tmp_path):
    def kustomization(patch):
        return "resources: [../base]\npatches:\n- patch: |  # Ours.\n" + "".join(
            f"    {one}\n" for one in patch.splitlines()
        )

    write_files(tmp_path, BASE | {"prod/kustomization.yaml": kustomization(OWN_PATCH)})
    changed = cure(tmp_path, tmp_path / "prod", *OLD)[1]
    assert changed == {"prod/kustomization.yaml": kustomization(OWN_PATCH + MAKING_WAY)}


def test_a_chart_that_kustomize_inflates_gets_a_patch(tmp_path, helm):
    chart(tmp_path / "charts" / "shop", web=template(TYPE_ONLY, annotation="x{{ randAlpha 9 }}"))
    write_files(tmp_path, {"kustomization.yaml": "helmCharts: [name: shop]\n"})
    assert list(cure(tmp_path, tmp_path, *OLD)[1]) == ["kustomization.yaml"]


def test_a_patch_that_a_later_step_undoes_is_not_written(tmp_path):
    undoing = """\
        resources: [../base]
        replicas: [{name: web, count: 3}]
        patchesJson6902:
        - target: {group: apps, version: v1, kind: Deployment, name: web}
          patch: '[{"op": "add", "path": "/spec/strategy", "value": {"type": "RollingUpdate"}}]'
    """
    write_files(tmp_path, BASE | {"prod/kustomization.yaml": undoing})
    plan = plan_of(tmp_path / "prod", "--write", *OLD)
    assert plan["written"] == []
    assert "no patch that podplan tried gives just this edit" in plan["patches"][0]["editIn"]


def test_no_file_stays_written_if_another_cannot_be(tmp_path, monkeypatch):
    def failing_for_prod(draft, target):
        if target.parent.name == "prod":
            raise OSError(errno.EBUSY, "busy")
        os.replace(draft, target)  # noqa: PTH105

    write_files(tmp_path, BASE | {"canary/kustomization.yaml": PROD, "prod/kustomization.yaml": PROD})
    before = contents(tmp_path)
    assert len(plan_of(tmp_path, *OLD)["diff"].split("+++ ")) == 3
    monkeypatch.setattr(Path, "replace", failing_for_prod)
    assert (invoke("fix", tmp_path, "--write", *OLD).exit_code, contents(tmp_path)) == (2, before)


def environments(folder, prod, staging):
    config = {"version": 1, "environments": [{"name": "prod", **prod}, {"name": "staging", **staging}]}
    write_files(folder, {".podplan.yaml": yaml.safe_dump(config)})
    return "--config", folder / ".podplan.yaml", "--only", "rollout-deadlock"


@pytest.mark.parametrize("picking", [(), ("--environment", "prod")], ids=["all", "one"])
def test_values_that_another_environment_reads_are_left(tmp_path, helm, picking):
    shop = chart(tmp_path / "shop")
    write_files(tmp_path, {"common.yaml": "# Common.\n"})
    each = ({"values": ["common.yaml"], "cluster": f"nodes={count}"} for count in (3, 4))
    plan = plan_of(shop, *environments(tmp_path, *each), *picking, "--write")
    assert plan["written"] == []
    assert "common.yaml also serves staging" in plan["patches"][0]["editIn"]


def test_values_that_all_environments_need_are_written_once(tmp_path, helm):
    shop = chart(tmp_path / "shop", web=template(TYPE_ONLY))
    write_files(tmp_path, {"common.yaml": ROLLING})
    each = ({"values": ["common.yaml"], "cluster": shape} for shape in ("nodes=3", "nodes=3,zones=1"))
    plan, changed = cure(tmp_path, shop, *environments(tmp_path, *each))
    assert changed == {"common.yaml": "updateStrategy: {type: Recreate}\n"}
    assert plan["written"] == [str(tmp_path / "common.yaml")]


def test_a_manifest_that_another_environment_bears_is_edited_and_that_is_said(tmp_path):
    write_files(tmp_path, {"web.yaml": template()})
    flags = environments(tmp_path, {"cluster": "nodes=3"}, {"cluster": "nodes=4"})
    plan, changed = cure(tmp_path, tmp_path / "web.yaml", *flags)
    assert list(changed) == ["web.yaml"]
    assert any("web.yaml also serves staging" in note for note in plan["assumptions"])


def test_a_manifest_is_left_if_the_edit_harms_another_environment(tmp_path):
    write_files(tmp_path, {"web.yaml": template(pod=""), "prod.yaml": UNEVEN, "staging.yaml": UNEVEN + FULL})
    *flags, _, _ = environments(tmp_path, {"cluster": "prod.yaml"}, {"cluster": "staging.yaml"})
    plan = plan_of(tmp_path / "web.yaml", *flags, "--only", "zone-outage", "--environment", "prod", "--write")
    assert plan["written"] == []
    assert "web.yaml also serves staging" in plan["patches"][0]["editIn"]
