import json

from conformance.builders import apart_from, deployment, nodes
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml, write_yaml

RESTART = "restart Deployment/default/checkout"


def test_a_run_that_finishes_is_drawn():
    result = invoke("simulate", "-", stdin=to_yaml(nodes(2), deployment("web", 2, affinity=apart_from("web"))))
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "  zone-a  node-1  [web]",
        "  zone-b  node-2  [web]",
        "",
        "Done: the deploy finishes in this run. --all gives every outcome.",
    ]


def test_a_stuck_step_exits_with_1_and_gives_the_schedulers_message():
    result = invoke("simulate", EXAMPLES / "rollout-deadlock.yaml", "--cluster", "nodes=3", "--do", RESTART, "--all")
    assert result.exit_code == 1
    assert "Deployment/default/checkout: 1 pod waiting\n    0/3 nodes are available" in result.stdout
    assert result.stdout.endswith(f"Stuck: `{RESTART}` finishes in no run.\n")


def test_json_has_the_documented_shape():
    manifests = to_yaml(nodes(2), deployment("web", 3, affinity=apart_from("web")))
    simulation = json.loads(invoke("simulate", "-", "-o", "json", stdin=manifests).stdout)
    (outcome,) = simulation["outcomes"]
    assert (simulation["schemaVersion"], simulation["complete"], outcome["stuck"]) == (1, True, True)
    assert outcome["placement"] == {"Deployment/default/web": {"node-1": 1, "node-2": 1}}
    assert [(one["workload"], one["count"]) for one in outcome["pending"]] == [("Deployment/default/web", 1)]


def test_apply_reads_its_file_into_the_same_namespace(tmp_path):
    first, second = deployment("web", 1), deployment("web", 2)
    for manifest in (first, second):
        del manifest["metadata"]["namespace"]
    update = write_yaml(tmp_path / "new version.yaml", second)
    result = invoke(
        "simulate", "-", "-n", "shop", "--do", f"apply {update}", "-o", "json", stdin=to_yaml(nodes(1), first)
    )
    assert json.loads(result.stdout)["outcomes"][0]["placement"] == {"Deployment/shop/web": {"node-1": 2}}


def test_the_seed_chooses_the_run():
    manifests = to_yaml(nodes(6), deployment("web"))
    runs = [invoke("simulate", "-", "--seed", seed, stdin=manifests).stdout for seed in (0, 0, 1, 2, 3, 4)]
    assert runs[0] == runs[1]
    assert len(set(runs)) > 1


def test_many_workloads_get_a_row_each():
    workloads = [deployment(f"app-{i}", 3, affinity=apart_from(f"app-{i}")) for i in range(9)]
    result = invoke("simulate", "-", "--do", "drain node-3", stdin=to_yaml(nodes(3), workloads))
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0] == "zone-a zone-b zone-c nodes"
    assert lines[9:11] == ["Deployment/default/app-8 1 1 - node-1 and node-2", "Cordoned: node-3"]
