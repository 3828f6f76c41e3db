"""Whole commands on small input, start-up included, beside a Python that does nothing."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.row import Row

_ROOT = Path(__file__).parent.parent
_PUBLIC_MANIFESTS = _ROOT.parent / "shared" / "real"
_RUNS = 5


def run() -> list[Row]:
    baseline = f"{_best_seconds('-c', 'pass'):.2f} s for `python -c pass`"

    def row(what: str, target: float, *arguments: str | Path) -> Row:
        seconds = _best_seconds("-m", "podplan", *arguments)
        return Row(what, f"{seconds:.2f} s", f"{target:g} s", seconds <= target, baseline)

    rows = [
        row("`podplan --help`", 0.25, "--help"),
        row("`check` of examples/rollout-deadlock.yaml", 0.7, "check", _ROOT / "examples" / "rollout-deadlock.yaml"),
    ]
    cluster = _PUBLIC_MANIFESTS / "clusters" / "three-nodes.yaml"
    for manifest in sorted(_PUBLIC_MANIFESTS.glob("*.yaml")):
        rows.append(row(f"`check` of {manifest.stem} on three nodes", 2, "check", manifest, "--cluster", cluster))
    return rows


def _best_seconds(*arguments: str | Path) -> float:
    """The best of a few runs, as other load on the machine can only add time."""
    times = []
    for _ in range(_RUNS):
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
        times.append(time.perf_counter() - start)
        # A crash also exits with 1, but prints no report.
        if done.returncode not in (0, 1) or (done.returncode and not done.stdout):
            raise RuntimeError(f"{arguments} exited with {done.returncode}: {done.stderr}")
    return min(times)
