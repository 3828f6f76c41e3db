"""The file commands need nothing that only POSIX has."""

import json
import ntpath
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.builders import deployment
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import write_yaml

PODPLAN = [sys.executable, "-X", "warn_default_encoding", Path(__file__).with_name("without_posix.py")]
DEADLOCK, FIXED = EXAMPLES / "rollout-deadlock.yaml", EXAMPLES / "rollout-deadlock-fixed.yaml"


def without_posix(*args):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run([*PODPLAN, *args], capture_output=True, env=environment, encoding="utf-8", errors="replace")


@pytest.mark.parametrize(
    "command",
    [
        ["plan", FIXED, "--base", DEADLOCK, "--only=rollout-deadlock"],
        ["simulate", DEADLOCK, "--do=drain node-1"],
        ["explain", DEADLOCK, "--pod=Deployment/default/checkout"],
        ["size", EXAMPLES / "pending-pod.yaml", "--budget=0"],
        ["audit", DEADLOCK],
        ["outage", DEADLOCK],
    ],
    ids=lambda command: command[0],
)
def test_a_command_gives_the_same_answer(command):
    done, usual = without_posix(*command, "-o", "json"), invoke(*command, "-o", "json")
    assert (done.returncode, done.stdout, done.stderr) == (usual.exit_code, usual.stdout, usual.stderr)
    assert done.returncode != 2


def test_a_large_check_gives_the_same_answer_without_workers(tmp_path, run_podplan):
    file = write_yaml(tmp_path / "app.yaml", *(deployment(f"web-{number}") for number in range(10)))
    command = ["check", file, "--cluster=nodes=60", "--only=unschedulable", "-o", "json"]
    done = without_posix(*command)
    assert (done.returncode, done.stdout) == (0, run_podplan(*command).stdout)


def test_fix_keeps_line_ends_and_survives_a_name_that_the_console_lacks(tmp_path):
    file = tmp_path / "ウェブ.yaml"
    file.write_bytes(DEADLOCK.read_bytes().replace(b"\n", b"\r\n"))
    assert "\\u30a6\\u30a7\\u30d6.yaml" in without_posix("check", file, "--only=rollout-deadlock").stdout
    done = without_posix("fix", file, "--write", "--only=rollout-deadlock", "-o", "json")
    assert (done.returncode, json.loads(done.stdout)["written"]) == (0, [str(file)])
    assert b"\n" not in file.read_bytes().replace(b"\r\n", b"")


def test_files_on_another_drive_keep_their_whole_paths(tmp_path, monkeypatch):
    def from_another_drive(path, start=os.curdir):
        return ntpath.relpath(f"D:{path}", f"C:{start}")

    for name in ("prod", "staging"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "app.yaml").write_bytes(DEADLOCK.read_bytes())
    monkeypatch.setattr(os.path, "relpath", from_another_drive)
    command = ["check", tmp_path, "--only=rollout-deadlock", "--cluster=nodes=3"]
    done = invoke(*command, "-o", "sarif")
    assert (done.exit_code, len(json.loads(done.stdout)["runs"][0]["results"])) == (1, 2)
    baseline = ["--baseline", tmp_path / "baseline.json"]
    invoke(*command, *baseline, "--update-baseline")
    assert invoke(*command, *baseline).exit_code == 0


def test_snapshot_reads_a_kubeconfig_that_embeds_its_authority(tmp_path, run_podplan):
    done = run_podplan("sandbox", "--", *PODPLAN, "snapshot", "-f", tmp_path / "cluster.gz")
    assert "Saved 3 nodes" in done.stdout, done.stderr


def test_the_sandbox_says_that_it_needs_posix():
    done = without_posix("sandbox")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "needs POSIX" in done.stderr
