"""`--budget` binds each command, and what it cuts short does not read as safe. The tests bring their own clock."""

import itertools
import json
import time

import pytest

from conformance.builders import apart_from, deployment, disruption_budget
from podplan._analyses.simulate import listing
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


def test_a_step_may_name_a_node_that_there_was_no_time_to_assume(tmp_path):
    status, result = answer("simulate", write_yaml(tmp_path / "app.yaml", LARGE), "--do=drain node-9", "--budget=0")
    assert (status, result["complete"]) == (3, False)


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


@pytest.fixture
def room_for_one_outcome(monkeypatch):
    monkeypatch.setattr(listing, "_DEFAULT_LINES", 1)


def test_outcomes_that_are_not_listed_make_the_answer_incomplete(tmp_path, room_for_one_outcome):
    file = write_yaml(tmp_path / "app.yaml", deployment("web"), deployment("db"))
    status, result = answer("simulate", file, "--all", "--cluster=nodes=4")
    assert (status, result["complete"], len(result["outcomes"])) == (3, False, 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_stuck_outcome_is_listed_even_without_room(tmp_path, room_for_one_outcome, seed):
    file = write_yaml(tmp_path / "app.yaml", deployment("web"), disruption_budget("web", minAvailable=1))
    status, result = answer("simulate", file, "--all", "--do=drain node-1", "--cluster=nodes=6", f"--seed={seed}")
    assert (status, result["outcomes"][-1]["stuck"]) == (1, True)


def test_mirror_images_of_a_large_outcome_are_few(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_DEFAULT_LINES", 1_000)
    file = write_yaml(tmp_path / "app.yaml", deployment("web", 1))
    _, result = answer("simulate", file, "--all", "--cluster=nodes=30")
    assert result["complete"]
    assert 1 < len(result["outcomes"]) < 30
