"""Runs the real kubectl."""

import subprocess
from pathlib import Path

from conformance.plane.programs import find_program


def run_kubectl(kubeconfig: Path, *args: str, stdin: str | None, check: bool) -> subprocess.CompletedProcess[str]:
    """Its cache goes beside the kubeconfig."""
    command = [find_program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent / 'cache'}"]
    done = subprocess.run([*command, *args], input=stdin or "", text=True, capture_output=True, timeout=120)
    if check and done.returncode:
        raise RuntimeError(f"kubectl {' '.join(args)} failed: {done.stderr}")
    return done
