"""What the text and Markdown reports fold, and what they say in brief."""

import pytest

import podplan
from conformance import builders as b
from tests.analyses.fix.helpers import repelling, result_of
from tests.support.cli import invoke
from tests.support.files import write_yaml

DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]}
IN_FULL = "Where the pods end up"


def stores(folder, replicas, *flags):
    spreads = {name: [b.spread(name, nodeTaintsPolicy="Honor")] for name in ("db", "queue")}
    sets = (
        b.stateful_set(name, replicas, fields=DISKS, topologySpreadConstraints=one) for name, one in spreads.items()
    )
    path = write_yaml(folder / "app.yaml", [*b.nodes(3), *sets])
    return invoke("check", path, "--only", "zone-recovery", *flags).stdout


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_what_has_no_remedy_and_costs_no_availability_takes_one_line(tmp_path, output):
    (line,) = (one for one in stores(tmp_path, 3, "-o", output).splitlines() if "zone-recovery" in one)
    assert "StatefulSet/default/db" in line
    assert "StatefulSet/default/queue" in line
    assert "storage that spans zones" in line


def test_what_fails_the_command_gets_more_than_that_line(tmp_path):
    assert stores(tmp_path, 3, "--strict").count("takes 1 of 3 replicas") == 2


def test_workloads_that_go_down_for_one_cause_take_a_row_each(tmp_path):
    text = stores(tmp_path, 1)
    assert len([line for line in text.splitlines() if line.startswith("  - StatefulSet/") and "1 of 1" in line]) == 2
    assert (text.count("What helps"), text.count(IN_FULL)) == (1, 0)
    assert "2 warnings" in text


def test_the_rest_can_be_seen(tmp_path):
    assert "--full" in stores(tmp_path, 3)
    assert stores(tmp_path, 3, "--full").count(IN_FULL) == 2
    assert stores(tmp_path, 3, "--workload", "db").count(IN_FULL) == 1


def test_a_finding_is_not_folded_behind_a_fix_that_leaves_it(tmp_path):
    path = write_yaml(tmp_path / "app.yaml", [*b.nodes(3), repelling()])
    report = podplan.check(path)
    assert "maxUnavailable" in result_of(report, "rollout-deadlock").fixes[0].summary
    recovery = result_of(report, "zone-recovery")
    assert (recovery.related_to, recovery.same_cause_as) == ("rollout-deadlock", None)
    text = invoke("check", path).stdout
    assert ("warning[zone-recovery]" in text, text.count(IN_FULL)) == (True, 1)


def test_findings_that_one_fix_cures_are_one(tmp_path):
    cluster = [b.node("node-1", "zone-a", cpu="64"), b.node("node-2", "zone-b", cpu="3")]
    soft = {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "preference": b.node_terms(b.ZONE, "zone-a")["nodeSelectorTerms"][0]}
            ]
        }
    }
    objects = [*cluster, b.deployment("web", 2, requests={"cpu": "1"}, affinity=soft)]
    report = podplan.check(*objects)
    assert result_of(report, "zone-outage").same_cause_as == "node-outage"
    text = invoke("check", write_yaml(tmp_path / "app.yaml", objects)).stdout
    assert "warning[zone-outage]" not in text
    assert "zone-outage, which the fix cures too" in text


def crowded(folder, *flags):
    """Five workloads that fill three zones, so that none of them recovers from the loss of one."""
    spreads = {f"app{number}": [b.spread(f"app{number}", nodeTaintsPolicy="Honor")] for number in range(5)}
    apps = (
        b.deployment(name, 3, requests={"cpu": "800m"}, topologySpreadConstraints=one) for name, one in spreads.items()
    )
    return invoke("check", write_yaml(folder / "app.yaml", [*b.nodes(3), *apps]), "--only", "zone-recovery", *flags)


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_a_lack_of_room_behind_many_findings_is_told_once(tmp_path, output):
    text = crowded(tmp_path, "-o", output).stdout
    assert (text.count(IN_FULL), text.count("What helps")) == (1, 1)
    assert "The same helps 4 more workloads" in text
    assert all(f"Deployment/default/app{number}" in text for number in range(5))
    assert "5 warnings" in text


def test_each_repeated_finding_that_fails_the_command_keeps_a_row(tmp_path):
    assert crowded(tmp_path, "--strict").stdout.count("takes 1 of 3 replicas") == 5


def test_the_html_report_has_the_advice_for_the_cause(tmp_path):
    assert "A disk in one zone is lost with that zone." in stores(tmp_path, 1, "-o", "html")


def test_the_public_charts_take_under_200_lines_and_each_finding_is_named(shared):
    charts = shared / "charts"
    text = invoke("check", *sorted(charts.glob("*.yaml")), "--cluster", charts / "clusters/managed.yaml").stdout
    assert len(text.splitlines()) < 200
    assert text.count("Fix: Set maxUnavailable: 1") == 2
    for name in ("harbor-database", "redis-master", "kafka-controller", "istiod"):
        assert name in text.partition("unguarded:")[0]


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_the_checks_that_ran_out_of_time_share_one_entry(tmp_path, output):
    path = write_yaml(tmp_path / "app.yaml", [b.deployment(f"web-{number}", 2) for number in range(10)])
    run = invoke("check", path, "--budget=0.000001", "--only=unschedulable", "--only=rollout-deadlock", "-o", output)
    text = " ".join(run.stdout.split())
    assert (run.exit_code, text.count("The time ran out. A larger")) == (3, 1)
    assert "20 checks of Deployment/default/web-0" in text.replace("`", "")
