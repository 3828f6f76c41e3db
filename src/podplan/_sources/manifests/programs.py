"""Runs the user's helm and kustomize."""

import shutil
import subprocess
from pathlib import Path

from podplan._errors import InputError

_TIMEOUT_SECONDS = 300


def helm(arguments: list[str], subject: Path) -> bytes:
    """What helm prints. Raises InputError, which names `subject`."""
    if found := shutil.which("helm"):
        return _run([found, *arguments], subject)
    raise InputError.of("this is a Helm chart, and helm is not on PATH", file=str(subject))


def kustomize(arguments: list[str], subject: Path) -> bytes:
    """What `kustomize build` prints. Plugins, and kustomize's own use of helm, stay switched off."""
    for program, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if found := shutil.which(program):
            return _run([found, verb, *arguments], subject)
    raise InputError.of("this is a kustomization, and neither kustomize nor kubectl is on PATH", file=str(subject))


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
