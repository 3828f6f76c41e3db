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
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(status)
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    peak_gib: float
    """Of the largest process, if the command starts several."""
    stdout: str
    processor_seconds: float
    """Of all its processes together."""


def measure_podplan(*arguments: str | Path) -> Cost:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _GO_BETWEEN, *arguments], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    # A failed check and a crash both exit with 1, but only the first prints a report.
    if not done.stdout:
        raise RuntimeError(f"{arguments} exited with {done.returncode}: {done.stderr}")
    processor_seconds, peak = done.stderr.split()[-2:]
    return Cost(seconds, int(peak) * _BYTES_PER_UNIT / 2**30, done.stdout, float(processor_seconds))
