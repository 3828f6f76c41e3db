import json
import os
import pty
import signal
import subprocess
import sys

from benchmarks.large_cluster import Size, write_snapshot


def test_an_interrupted_check_prints_what_is_decided(tmp_path):
    snapshot = write_snapshot(tmp_path / "fleet.snapshot.gz", Size(nodes=200, pods=3_000, workloads=300))
    terminal, stderr = pty.openpty()
    command = [sys.executable, "-m", "podplan", "check", "--cluster", snapshot, "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True) as check:
        os.close(stderr)
        progress = b""
        while b"/300] " not in progress:
            progress += os.read(terminal, 1000)
        # As Ctrl-C does, to the workers too.
        os.killpg(check.pid, signal.SIGINT)
        report = json.loads(check.stdout.read())
    os.close(terminal)
    verdicts = {result["verdict"] for result in report["results"]}
    assert (check.returncode, report["interrupted"]) == (130, True)
    assert {"never", "unknown"} <= verdicts
    assert len({result["workload"] for result in report["results"]}) == 300
