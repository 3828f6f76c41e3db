"""Applies a release with the real kubectl, or with the real Helm if it has hooks."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.dice import Dice
from conformance.histories.history import is_hook, workloads_of
from conformance.plane.client import Json
from conformance.plane.control_plane import ControlPlane
from conformance.plane.programs import find_program
from conformance.recordings import write_objects
from conformance.scenarios.scenario import workload_id


def uses_helm(release: list[Json]) -> bool:
    return any(map(is_hook, release))


def kubectl_apply(plane: ControlPlane, release: list[Json], dice: Dice) -> str:
    """Shuffles the workloads, since they can come up in any order. Gives what the API server refused."""
    workloads = workloads_of(release)
    others = [obj for obj in release if workload_id(obj) not in workloads]
    shuffled = dice.sample(list(workloads.values()), len(workloads))
    file = write_objects(plane.folder / "release.json", others + shuffled)
    done = plane.kubectl("apply", "--validate=false", "--openapi-patch=false", f"--filename={file}", check=False)
    return done.stderr if done.returncode else ""


@contextmanager
def helm_running(plane: ControlPlane, release: list[Json]) -> Iterator[subprocess.Popen[str]]:
    """Installs or upgrades in the background, since Helm waits for hooks that may never run."""
    home = plane.folder / "helm"
    command = [find_program("helm"), "upgrade", "--install", "release-name", str(_chart(home / "chart", release))]
    command += [f"--kubeconfig={plane.kubeconfig}", "--disable-openapi-validation", "--server-side=false"]
    with subprocess.Popen(
        command,
        env={"HOME": str(home)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as helm:
        try:
            yield helm
        finally:
            helm.kill()


def _chart(folder: Path, release: list[Json]) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: release\nversion: 1.0.0\n")
    (folder / "templates" / "all.yaml").write_text("\n---\n".join(map(json.dumps, release)))
    return folder
