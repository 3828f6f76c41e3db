import json

import pytest

from conformance.builders import HOSTNAME, apart_from, deployment, disruption_budget, node, nodes, pod, spread
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml

DEADLOCK = EXAMPLES / "rollout-deadlock.yaml"
LOPSIDED = [
    node("big", "zone-a", cpu="16"),
    node("small", "zone-b", cpu="1"),
    deployment("web", 4, requests={"cpu": "2"}),
]
UNGUARDED = [*nodes(3), deployment("web", 3), deployment("api", 3)]


def check(objects, *flags):
    return invoke("check", "-", *flags, stdin=to_yaml(objects))


def test_a_finding_tells_the_whole_story_in_order():
    result = invoke("check", DEADLOCK, "--cluster", "nodes=3", "--only", "rollout-deadlock")
    constraint = len(DEADLOCK.read_text().rpartition("- maxSkew")[0].splitlines())
    assert result.exit_code == 1
    assert result.stdout.startswith("error[rollout-deadlock] Deployment/default/checkout: always\n")
    parts = [
        f"{constraint} | - maxSkew: 1",
        "Where the pods end up:",
        "[checkout old] [sessions]",
        "Pending  [checkout new]",
        "How they get there:",
        "kube-scheduler says:",
        "0/3 nodes are available: 1 node(s) didn't match pod affinity rules, 2 node(s)",
        "Failed: 1 error.",
    ]
    positions = [result.stdout.index(part) for part in parts]
    assert positions == sorted(positions)


def test_json_lists_safe_results_too():
    report = json.loads(invoke("check", DEADLOCK, "--only", "rollout-deadlock", "-o", "json").stdout)
    safe, found = report["results"]
    assert (report["schemaVersion"], report["notChecked"], safe["verdict"]) == (1, [], "never")
    assert (found["verdict"], found["likelihood"], found["location"]["file"]) == ("always", 1.0, str(DEADLOCK))
    assert found["trace"]
    assert found["schedulerMessage"].startswith("0/3 nodes are available")


def test_safe_results_take_one_line():
    result = check([*nodes(3), deployment("web")])
    assert result.exit_code == 0
    (line,) = result.stdout.splitlines()
    assert line.startswith("Passed: no findings. Proved safe: ")


def test_unguarded_results_take_one_line_and_fail_only_when_asked():
    result = check(UNGUARDED, "--only", "node-outage", "--only", "zone-outage")
    assert result.exit_code == 0
    assert sum("Deployment/default/api" in line for line in result.stdout.splitlines()) == 1
    assert check(UNGUARDED, "--strict").exit_code == 0
    assert check(UNGUARDED, "--strict", "--fail-on", "unguarded").exit_code == 1


def test_a_warning_fails_only_when_strict():
    assert "warning[zone-outage]" in check(LOPSIDED, "--only", "zone-outage").stdout
    assert [check(LOPSIDED, "--only", "zone-outage", *flags).exit_code for flags in ([], ["--strict"])] == [0, 1]


def test_what_was_not_checked_is_shown_and_fails_only_when_strict():
    objects = [*nodes(3), deployment("web"), pod("gang", schedulerName="volcano")]
    result = check(objects)
    assert (result.exit_code, check(objects, "--strict").exit_code) == (0, 1)
    assert "Not checked:\n  - Pod/default/gang: " in result.stdout


def test_one_workload_can_be_asked_about():
    result = invoke("check", DEADLOCK, "--workload", "StatefulSet/default/sessions", "-o", "json")
    assert {one["workload"] for one in json.loads(result.stdout)["results"]} == {"StatefulSet/default/sessions"}


def test_unknown_is_shown_and_is_no_pass():
    constraints = [spread("web"), spread("web", HOSTNAME)]
    web = deployment("web", 14, topologySpreadConstraints=constraints, affinity=apart_from("other"))
    result = check([*nodes(17), web], "--only", "rollout-deadlock", "--budget", "0")
    assert result.exit_code == 3
    assert "unknown[rollout-deadlock] Deployment/default/web" in result.stdout
    assert result.stdout.splitlines()[-1].startswith("Undecided: ")


def test_a_large_failure_fits_on_a_screen():
    result = check([*nodes(60), deployment("web", 80, affinity=apart_from("web"))])
    assert "[web] x20" in result.stdout
    assert len(result.stdout.splitlines()) < 50


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([DEADLOCK], 1),
        ([EXAMPLES / "rollout-deadlock-fixed.yaml"], 0),
        ([EXAMPLES / "gpu-inference.yaml", "--cluster", EXAMPLES / "node-pools.yaml"], 1),
    ],
    ids=["deadlock", "fixed", "gpu"],
)
def test_the_examples_do_what_their_comments_say(arguments, status):
    result = invoke("check", *arguments)
    assert (result.exit_code, result.stderr) == (status, "")
    assert ("error[rollout-deadlock]" in result.stdout) == bool(status)


def test_the_example_chart(helm):
    arguments = ["check", EXAMPLES / "chart", "--cluster", "nodes=3", "--only", "rollout-deadlock"]
    assert invoke(*arguments).exit_code == 1
    assert invoke(*arguments, "--set", "maxUnavailable=1").exit_code == 0


def test_a_long_run_is_told_by_its_placements_and_deletions():
    result = check(
        [*nodes(3), deployment("web", 6, topologySpreadConstraints=[spread("web")])], "--only", "rollout-skew"
    )
    story = result.stdout.partition("How they get there:")[2]
    assert "is placed on" in story
    assert "terminate" in story
    assert "ReplicaSet" not in story
    assert "more steps" not in story


def test_many_findings_are_all_named_and_ten_are_drawn():
    result = check([*nodes(1), *(pod(f"p{i}", nodeSelector={"disk": "ssd"}) for i in range(12))])
    assert (result.stdout.count("error[unschedulable]"), result.stdout.count("Where the pods end up")) == (12, 10)


def test_a_workload_that_needs_more_nodes_passes_and_says_so():
    flags = ["--cluster", "nodes=3..9", "--only", "unschedulable"]
    result = check(deployment("web", 5, affinity=apart_from("web")), *flags)
    assert result.exit_code == 0
    assert result.stdout.startswith("Needs the autoscaler:\n  - Deployment/default/web (unschedulable): ")
    assert "2 nodes" in result.stdout


def test_a_refused_eviction_is_not_put_in_the_schedulers_mouth():
    result = check(
        [*nodes(3), deployment("web", 2), disruption_budget("web", minAvailable=2)], "--only", "drain-blocked"
    )
    assert "Kubernetes says:\n    Cannot evict pod" in result.stdout
