import pytest

from conformance import recordings
from conformance.builders import apart_from, claim_spec, deployment, disruption_budget, nodes, rolling, stateful_set
from conformance.scenarios.compare import Prediction, predict
from conformance.scenarios.runner import real_cluster
from conformance.scenarios.scenario import Outcome, Run, Scenario
from conformance.scenarios.shrink import shrunk
from tests.support.files import write_yaml

WEB = "Deployment/default/web"


def test_random_scenarios_end_as_podplan_says_they_may(server_programs, conformance):
    done = conformance("scenarios", "--seeds", "0-9", "--jobs", "2", "--out", "out")
    assert done.exit_code == 0, done.output
    assert "10 scenarios" in done.output
    assert "ran out of budget: 0" in done.output


@pytest.mark.parametrize(
    ("placement", "stuck", "status"),
    [({"node-1": 1, "node-2": 1}, False, 0), ({"node-1": 2}, False, 1), ({"node-1": 1, "node-2": 1}, True, 1)],
)
def test_an_outcome_that_podplan_does_not_list_fails(conformance, tmp_path, placement, stuck, status):
    scenario = Scenario.of([*nodes(2), deployment("web", 2, affinity=apart_from("web"))])
    outcome = Outcome(steps_taken=0, placement={WEB: placement}, stuck=stuck)
    run = Run(kube_version="1.34.3", scenario=scenario, outcomes=[outcome], events=[])
    list(recordings.saving([run], tmp_path / "saved.jsonl"))
    done = conformance("scenarios", "--replay", "saved.jsonl", "--out", "out")
    assert done.exit_code == status
    assert f"stages with a missed outcome: {status}" in done.output


def test_rehearsing_shows_a_rollout_that_sticks(server_programs, conformance, tmp_path):
    file = write_yaml(tmp_path / "web.yaml", nodes(2), deployment("web", 2, affinity=apart_from("web")))
    done = conformance("rehearse", file, "--do", f"restart {WEB}")
    assert done.exit_code == 1
    assert f"1 of 1 stuck: {WEB} on node-1=1 node-2=1" in done.output
    assert "2 node(s) didn't match pod anti-affinity rules" in done.output


def test_rehearsing_supplies_what_manifests_take_for_granted(server_programs, conformance, tmp_path):
    disks = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("fast")}]}
    db = stateful_set("db", fields=disks, namespace="shop", priorityClassName="important")
    done = conformance("rehearse", write_yaml(tmp_path / "db.yaml", nodes(1), db))
    assert (done.exit_code, done.output) == (0, "1 of 1 finished: StatefulSet/shop/db on node-1=1\n")


def test_a_pool_shrinks_and_then_lacks_a_node_as_podplan_says(server_programs):
    objects = [*nodes(4, zones=2), deployment("web", 3, host_port=80), disruption_budget("web", maxUnavailable=1)]
    with real_cluster() as runner:
        run = runner.run(Scenario.of(objects, ["resize node 3", "resize node 2"]))
    assert [one.stuck for one in run.outcomes] == [False, False, True]
    assert all(predict(run.scenario, one.steps_taken, run.kube_version).lists(one) for one in run.outcomes)


def test_shrinking_keeps_only_what_a_miss_needs(server_programs):
    def wrong_about_strategies(scenario, _steps_taken, _version):
        return Prediction({}, complete=any("strategy" in each["spec"] for each in scenario.workloads))

    objects = [*nodes(2), deployment("web", 2, strategy=rolling(0, 1)), deployment("other")]
    with real_cluster() as runner:
        run = runner.run(Scenario.of(objects, [f"restart {WEB}"]))
        smallest = shrunk(runner, run, wrong_about_strategies).scenario
    (web,) = smallest.workloads
    assert (len(smallest.cluster), smallest.steps, web["spec"]["replicas"]) == (1, [], 1)
    assert "strategy" in web["spec"]
