"""The steps `run` and `&`, and scaling one ReplicaSet of an owner that podplan does not model."""

import pytest

import podplan
from conformance import builders as b
from tests.support.objects import cron_job, dump, pod_of, stored


def outcomes(*objects, steps, **inputs):
    return podplan.simulate(*objects, steps=steps, all_outcomes=True, **inputs).outcomes


def test_a_job_that_runs_again_meets_what_was_deployed_after_it():
    objects = *b.nodes(1), cron_job("report", requests={"cpu": "3"}), b.deployment("web", requests={"cpu": "3"})
    assert [one.stuck for one in outcomes(*objects, steps=[])] == [False]
    (again,) = outcomes(*objects, steps=["run report"])
    assert [one.workload for one in again.pending] == ["CronJob/default/report"]


def test_a_step_after_an_ampersand_does_not_wait():
    large = {"requests": {"cpu": "3"}}
    objects = *b.nodes(1), b.deployment("web", 1, **large), cron_job("report", **large)
    after = outcomes(*objects, steps=["scale web 0", "run report", "scale web 1"])
    during = outcomes(*objects, steps=["scale web 0", "scale web 1 & run report"])
    assert ({one.stuck for one in after}, {one.stuck for one in during}) == ({False}, {False, True})


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("run", "write it as: run ID"),
        ("run web", "only a Job, a CronJob or a hook can be run"),
        ("run reprot", "reprot"),
        ("restart web & drain node-1", "only scale and run can come after &"),
        ("restart web & scale web", "write it as: scale ID N"),
        ("restart web & scale report 2", "a CronJob cannot be scaled"),
    ],
)
def test_a_bad_step_is_named(step, cause):
    with pytest.raises(podplan.InputError, match=cause):
        podplan.simulate(*b.nodes(2), b.deployment("web"), cron_job("report"), steps=[step])


def test_one_replica_set_of_a_rollout_is_scaled_alone(tmp_path):
    rollout, objects = b.resource("argoproj.io/v1alpha1", "Rollout", "web"), b.nodes(2)
    for name, node in (("stable", "node-1"), ("canary", "node-2")):
        built = b.workload("ReplicaSet", name, {"replicas": 1}, nodeSelector={b.HOSTNAME: node})
        objects += [stored(built, rollout), pod_of(built, f"{name}-a", node)]
    (outcome,) = outcomes(steps=["scale ReplicaSet/default/canary 3"], cluster=dump(tmp_path, objects))
    assert list(outcome.placement.values()) == [{"node-1": 1, "node-2": 3}]
