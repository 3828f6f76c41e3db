"""Renders charts and kustomizations with the user's own programs."""

import shutil
import subprocess
from pathlib import Path

from podplan._errors import InputError
from podplan._sources.manifests.units import Overlay, Release

_TIMEOUT_SECONDS = 300


def render(unit: Release | Overlay) -> bytes:
    """What helm or kustomize prints for the unit. Raises InputError."""
    return _render_release(unit) if isinstance(unit, Release) else _render_kustomization(unit.path)


def _render_release(release: Release) -> bytes:
    chart = release.path
    helm = shutil.which("helm")
    if helm is None:
        raise InputError.of("this is a Helm chart, and helm is not on PATH", file=str(chart))
    flags = [f"--namespace={release.namespace}", f"--kube-version={release.version}", "--skip-tests"]
    # Helm reads this flag as a line of CSV.
    flags += ['--values="{}"'.format(str(file).replace('"', '""')) for file in release.values]
    flags += [f"--set={setting}" for setting in release.sets]
    return _run([helm, "template", str(chart.absolute()), *flags], chart)


def _render_kustomization(folder: Path) -> bytes:
    for program, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if found := shutil.which(program):
            return _run([found, verb, str(folder.absolute())], folder)
    raise InputError.of("this is a kustomization, and neither kustomize nor kubectl is on PATH", file=str(folder))


def _run(command: list[str], subject: Path) -> bytes:
    name = f"{Path(command[0]).stem} {command[1]}"
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError.of(f"`{name}` took more than {_TIMEOUT_SECONDS} s", file=str(subject)) from None
    except (OSError, ValueError) as error:
        raise InputError.of(f"`{name}` could not be run: {error}", file=str(subject)) from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise InputError.of(f"`{name}` failed: {said}", file=str(subject))
    return done.stdout
