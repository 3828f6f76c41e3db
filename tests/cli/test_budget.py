"""`--budget` binds each command, and what it cuts short does not read as safe. The tests bring their own clock."""

import itertools
import json
import time

import pytest

from conformance.builders import apart_from, deployment
from podplan._analyses.simulate import simulate
from tests.support.cli import invoke
from tests.support.files import write_yaml

LARGE = [deployment(f"web-{number}", 2_000, requests={"cpu": "1"}) for number in range(10)]


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a second."""
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)


def answer(*args):
    done = invoke(*args, "-o", "json")
    return done.exit_code, json.loads(done.stdout)


@pytest.mark.parametrize("command", ["simulate", "check", "fix", "outage", "plan --base=old"])
def test_growing_the_assumed_cluster_ends_with_the_time(tmp_path, monkeypatch, ticking, command):
    monkeypatch.chdir(tmp_path)
    write_yaml(tmp_path / "old", deployment("old"))
    status, result = answer(*command.split(), write_yaml(tmp_path / "app.yaml", LARGE), "--budget=12")
    assert status == 3
    assert "The time ran out before the assumed cluster was grown" in " ".join(result["assumptions"])


@pytest.mark.parametrize("command", ["simulate", "check"])
@pytest.mark.parametrize(("step", "status"), [("drain node-20", 3), ("node-down node/node-9", 3), ("drian node-9", 2)])
def test_a_step_may_name_a_node_that_there_was_no_time_to_assume(tmp_path, command, step, status):
    assert invoke(command, write_yaml(tmp_path / "app.yaml", LARGE), "--do", step, "--budget=0").exit_code == status


def test_a_seeded_run_ends_with_the_time(tmp_path, ticking):
    command = ["simulate", write_yaml(tmp_path / "app.yaml", LARGE), "--cluster=nodes=3", "--budget=12"]
    status, result = answer(*command)
    assert (status, result["complete"], result["outcomes"]) == (3, False, [])
    assert "Undecided: the time ran out" in invoke(*command).stdout


@pytest.mark.parametrize("seconds", [0, 10, 20, 40, 80, 160, 320])
def test_no_budget_lets_a_plan_pass_that_breaks_a_rollout(tmp_path, ticking, seconds):
    base = write_yaml(tmp_path / "old.yaml", deployment("web", 3))
    change = write_yaml(tmp_path / "new.yaml", deployment("web", 3, affinity=apart_from("web")))
    flags = ["--cluster=nodes=3", "--only=rollout-deadlock", f"--budget={seconds}"]
    assert invoke("plan", change, "--base", base, *flags).exit_code in (1, 3)


def test_only_mirror_images_are_left_out_for_their_size(tmp_path, monkeypatch):
    file = write_yaml(tmp_path / "app.yaml", deployment("web", 1), deployment("db", 1), deployment("cache", 1))
    command = ["simulate", file, "--all", "--cluster=nodes=3", "--do=drain node-1"]
    _, whole = answer(*command)
    monkeypatch.setattr(simulate, "_MOST_MIRRORED_ENTRIES", 10)
    status, result = answer(*command)
    originals = [one for one in whole["outcomes"] if not one.get("mirrored")]
    assert (status, result["complete"], result["outcomes"][:-1]) == (0, True, originals)
    assert 1 < len(originals) < len(whole["outcomes"]) - 1
