"""`plan` for a one-line change in a Git repository of 100 releases, beside `check` of the same repository."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import yaml

from benchmarks.measure import measure_podplan
from benchmarks.row import Row
from conformance import builders as b

_RELEASES = 100
_TARGET_SECONDS = 10
_CLUSTERS = {"the assumed cluster": (), "24 given nodes": ("--cluster=zones=3,nodes=24,cpu=8,memory=32Gi",)}
_CHANGED = "service-42"
_CPU = "250m"

Files = dict[str, str]


def run() -> list[Row]:
    rows = []
    for layout, files_of in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            make_repository(Path(folder), files_of, _RELEASES, _CHANGED)
            for cluster, flags in _CLUSTERS.items():
                plan = measure_podplan("plan", folder, "--base=HEAD", "--output=json", *flags)
                if len(json.loads(plan.stdout)["changes"]) != 1:
                    raise RuntimeError(f"the plan for {layout} does not have exactly one change")
                check = measure_podplan("check", folder, *flags)
                rows.append(
                    Row(
                        f"`plan` of one changed request among {_RELEASES} {layout}, on {cluster}",
                        f"{plan.seconds:.1f} s ({plan.processor_seconds:.1f} s of processor time)",
                        f"{_TARGET_SECONDS} s",
                        plan.seconds <= _TARGET_SECONDS,
                        f"{check.seconds:.1f} s for `check`",
                    )
                )
    return rows


def make_repository(root: Path, files_of: Callable[[str, str], Files], releases: int, changed: str) -> None:
    """Commits that many releases, and then raises the cpu request of one in the work tree."""
    for number in range(releases):
        _write(root, files_of(f"service-{number}", _CPU))
    author = ("-c", "user.name=podplan", "-c", "user.email=podplan@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (("init", "--quiet"), ("add", "--all"), (*author, "commit", "--quiet", "--message=base")):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    _write(root, files_of(changed, "500m"))


def _write(root: Path, files: Files) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def _service(name: str, cpu: str) -> str:
    spread = [b.spread(name, matchLabelKeys=["pod-template-hash"])]
    workload = b.deployment(name, 3, requests={"cpu": cpu, "memory": "256Mi"}, topologySpreadConstraints=spread)
    return yaml.safe_dump_all([workload, b.disruption_budget(name, maxUnavailable=1)])


def _chart(folder: str, named_by: str, cpu: str) -> Files:
    template = _service("NAME", "CPU").replace("NAME", f'"{{{{ {named_by} }}}}"').replace("CPU", "{{ .Values.cpu }}")
    return {
        f"{folder}/Chart.yaml": f"apiVersion: v2\nname: {Path(folder).name}\nversion: 1.0.0\n",
        f"{folder}/values.yaml": f"cpu: {cpu}\n",
        f"{folder}/templates/service.yaml": template.replace(
            "namespace: default", "namespace: {{ .Release.Namespace }}"
        ),
    }


def _own_chart(name: str, cpu: str) -> Files:
    return _chart(f"charts/{name}", ".Chart.Name", cpu)


def _overlay(name: str, cpu: str) -> Files:
    patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/resources/requests/cpu", "value": cpu}]
    patches = [{"target": {"kind": "Deployment"}, "patch": json.dumps(patch)}]
    return {
        "base/kustomization.yaml": "resources: [service.yaml]\n",
        "base/service.yaml": _service("service", _CPU),
        f"overlays/{name}/kustomization.yaml": yaml.safe_dump(
            {"resources": ["../../base"], "namespace": name, "patches": patches}
        ),
    }


def _helm_release(name: str, cpu: str) -> Files:
    source = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    spec = {"chart": {"spec": {"chart": "./charts/app", "sourceRef": source}}, "values": {"cpu": cpu}}
    release = b.resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "apps", spec=spec)
    return _chart("charts/app", ".Release.Name", _CPU) | {f"releases/{name}.yaml": yaml.safe_dump(release)}


LAYOUTS = {"charts": _own_chart, "overlays": _overlay, "Flux HelmReleases": _helm_release}
"""Each gives the files of one release, from its name and its cpu request."""
