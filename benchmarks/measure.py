"""The time and peak memory of one whole podplan command."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# A child's peak counts the memory of the process that started it, so a small one stands in between.
_GO_BETWEEN = """
import resource, subprocess, sys
status = subprocess.run([sys.executable, "-m", "podplan", *sys.argv[1:]]).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    peak_gib: float
    """Of the largest process, if the command starts several."""
    stdout: str


def measure_podplan(*arguments: str | Path) -> Cost:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _GO_BETWEEN, *arguments], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    # A failed check and a crash both exit with 1, but only the first prints a report.
    if not done.stdout:
        raise RuntimeError(f"{arguments} exited with {done.returncode}: {done.stderr}")
    return Cost(seconds, int(done.stderr.split()[-1]) * _BYTES_PER_UNIT / 2**30, done.stdout)
