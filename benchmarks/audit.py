"""`audit` of a snapshot at Kubernetes' documented limit, beside merely parsing the snapshot."""

import gzip
import json
import tempfile
import time
from pathlib import Path

from benchmarks.large_cluster import Size, write_snapshot
from benchmarks.measure import measure_podplan
from benchmarks.row import Row

_SECONDS = 15
_GIB = 2


def run() -> list[Row]:
    size = Size()
    with tempfile.TemporaryDirectory() as folder:
        snapshot = write_snapshot(Path(folder, "cluster.snapshot.gz"), size)
        cost = measure_podplan("audit", "--cluster", snapshot, "-o", "json")
        baseline = f"{_parse_seconds(snapshot):.1f} s to unpack it and `json.loads` each line"
    counted = sum(sum(row["replicas"].values()) for row in json.loads(cost.stdout)["zones"])
    if counted != size.pods:
        raise RuntimeError(f"the audit counted {counted} pods of {size.pods}")
    what = f"`audit` of a snapshot of {size.nodes:,} nodes and {size.pods:,} pods in {size.workloads:,} workloads"
    return [
        Row(what, f"{cost.seconds:.1f} s", f"{_SECONDS} s", cost.seconds <= _SECONDS, baseline),
        Row("its peak memory", f"{cost.peak_gib:.2f} GiB", f"{_GIB} GiB", cost.peak_gib <= _GIB),
    ]


def _parse_seconds(snapshot: Path) -> float:
    start = time.perf_counter()
    with gzip.open(snapshot) as lines:
        for line in lines:
            json.loads(line)
    return time.perf_counter() - start
