"""Every rollout that hung on Kubernetes 1.34.3 finishes there once it is fixed."""

import json

import pytest

from conformance.scenarios.runner import real_cluster
from conformance.scenarios.scenario import Scenario, workload_id
from podplan._analyses.fix.edit import changed
from tests.analyses.fix.helpers import fixed
from tests.support.files import SHARED

FILE = SHARED / "truth" / "scenarios.jsonl"
RECORDED = [json.loads(line) for line in FILE.read_text().splitlines()] if FILE.exists() else []
DEADLOCKS = [one for one in RECORDED if one["action"]["type"] == "restart" and any(run["stuck"] for run in one["runs"])]


@pytest.fixture(scope="module")
def runner(shared, server_programs):
    with real_cluster() as started:
        yield started


def revised(workload, revision):
    return changed(workload, ("spec", "template", "metadata", "annotations", "revision"), revision)


@pytest.mark.parametrize("recorded", DEADLOCKS or [None], ids=lambda one: one and one["name"])
def test_the_fix_rolls_out_from_healthy_pods_and_from_the_stuck_rollout(runner, tmp_path, recorded):
    objects = [*recorded["cluster"], *recorded["manifests"]]
    plan, after = fixed(tmp_path, objects)
    (fix,) = (one["fixes"][0] for one in plan["fixed"] if one["rule"] == "rollout-deadlock")
    assert fix["manualStep"] is None
    old, new = (next(obj for obj in some if workload_id(obj) == recorded["workload"]) for some in (objects, after))
    files = {"fixed": revised(new, "2"), "as-before": revised(old, "2")}
    for steps in (["apply fixed", f"restart {recorded['workload']}"], ["apply as-before", "apply fixed"]):
        run = runner.run(Scenario.of(objects, steps, files))
        hung = [
            outcome.stuck for step, outcome in zip(steps, run.outcomes[1:], strict=True) if step != "apply as-before"
        ]
        assert not any(hung), "\n".join(run.events)
