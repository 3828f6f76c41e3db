"""Reading a whole cluster's JSON List and a long YAML file, beside merely parsing them."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import yaml

from benchmarks.large_cluster import Size, manifests, running
from benchmarks.row import Row
from podplan._sources.manifests.read import read_paths

_LIST_SECONDS = 5
_YAML_SECONDS = 0.5
_GROWTH = 1.5


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_list_rows(Path(folder, "cluster.json")), _yaml_row(Path(folder, "manifests.yaml"))]


def _list_rows(path: Path) -> list[Row]:
    whole = Size()
    tenth_seconds = _read_list(path, Size(whole.nodes // 10, whole.pods // 10, whole.workloads // 10))
    seconds = _read_list(path, whole)
    baseline = f"{_seconds(lambda: json.loads(path.read_bytes())):.1f} s for `json.loads` alone"
    what = f"read and validate a JSON List of {whole.nodes:,} nodes and {whole.pods:,} pods ({_size(path)})"
    growth = seconds / tenth_seconds / 10
    return [
        Row(what, f"{seconds:.1f} s", f"{_LIST_SECONDS} s", seconds <= _LIST_SECONDS, baseline),
        Row("its time per object, over that of a tenth the size", f"{growth:.2f}", str(_GROWTH), growth <= _GROWTH),
    ]


def _read_list(path: Path, size: Size) -> float:
    path.write_bytes(msgspec.json.encode({"apiVersion": "v1", "items": list(running(size)), "kind": "List"}))
    return _seconds(lambda: read_paths([path]))


def _yaml_row(path: Path) -> Row:
    size = Size(nodes=100, pods=2_000, workloads=200)
    path.write_text(yaml.safe_dump_all(manifests(size)), encoding="utf-8")
    seconds = _seconds(lambda: read_paths([path]))
    loading = _seconds(lambda: list(yaml.load_all(path.read_bytes(), yaml.CSafeLoader)))
    what = f"read and validate {size.workloads} workloads and {size.nodes} nodes as YAML ({_size(path)})"
    baseline = f"{loading:.2f} s for PyYAML's C loader alone"
    return Row(what, f"{seconds:.2f} s", f"{_YAML_SECONDS} s", seconds <= _YAML_SECONDS, baseline)


def _seconds(work: Callable[[], object]) -> float:
    """Of CPU time, as reading uses one core and waits for nothing."""
    start = time.process_time()
    work()
    return time.process_time() - start


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.3g} MB"
