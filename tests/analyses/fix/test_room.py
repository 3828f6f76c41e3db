"""A priority class, a smaller request and affinity to a shared disk."""

import pytest
import yaml

import podplan
from conformance import builders as b
from tests.analyses.check.test_room import agent, pool, tenant, web
from tests.analyses.fix.charts import chart, cure, template, write_files
from tests.analyses.fix.helpers import fixed, result_of
from tests.support.files import write_yaml
from tests.support.objects import dump, running

ONLY = ("--only", "unschedulable")


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]


def deploys(objects):
    return {one.verdict for one in podplan.check(*objects, only="unschedulable").results} <= {"never", "unguarded"}


def test_a_daemonset_gets_the_lowest_class_that_makes_room(tmp_path):
    classes = [b.priority_class("top", 900), b.priority_class("high", 9)]
    _, after = fixed(tmp_path, [pool(1, 3, "2"), *classes, web(2), agent("1")], *ONLY)
    assert pod_spec(after[-1])["priorityClassName"] == "high"
    assert deploys(after)


def test_a_pod_that_the_autoscaler_ignores_loses_its_class(tmp_path):
    _, after = fixed(
        tmp_path, [pool(1, 3, "1"), b.priority_class("idle", -11), web(2, priorityClassName="idle")], *ONLY
    )
    assert "priorityClassName" not in pod_spec(after[-1])
    assert deploys(after)


def test_no_class_is_offered_that_passes_the_lack_of_room_on():
    db = tenant("db", "4", priorityClassName="high")
    report = podplan.check(*b.nodes(1), b.priority_class("high", 9), b.priority_class("top", 99), db, web())
    assert result_of(report, "unschedulable").fixes == ()


def raises_a_priority(report):
    return any("priorityClassName" in fix.summary for one in report.results for fix in one.fixes)


def test_no_class_is_offered_to_one_of_two_that_vie_for_room():
    report = podplan.check(*b.nodes(1), b.priority_class("high", 9), tenant("db", "3"), web(cpu="2"))
    assert result_of(report, "unschedulable", "Deployment/default/db").verdict == "possible"
    assert not raises_a_priority(report)


@pytest.mark.parametrize(("spare", "is_offered"), [("1", False), ("3", True)])
def test_a_class_is_offered_only_if_its_running_victims_find_another_node(tmp_path, spare, is_offered):
    nodes = [b.node("node-1", "zone-a"), b.node("node-2", "zone-a", cpu=spare)]
    cluster = dump(tmp_path, *nodes, b.priority_class("high", 9), *running(tenant("db", "3"), "node-1"))
    report = podplan.check(web(cpu="4", strategy={"type": "Recreate"}), cluster=cluster, only="unschedulable")
    assert raises_a_priority(report) == is_offered


def test_a_smaller_request_is_a_trade_off_that_is_written_only_on_request(tmp_path):
    objects = [*b.nodes(1), web(2, "2400m", strategy={"type": "Recreate"})]
    plan, after = fixed(tmp_path, objects)
    (fix,) = plan["remaining"][0]["fixes"]
    assert (plan["fixed"], after) == ([], objects)
    assert fix["summary"] == "Lower the request by 20%: cpu from 2400m to 1920m."
    assert "measure that first" in fix["tradeOffs"][0]
    assert "More capacity helps" in plan["remaining"][0]["advice"]
    _, after = fixed(tmp_path, objects, *ONLY)
    assert pod_spec(after[-1])["containers"][0]["resources"]["requests"] == {"cpu": "1920m"}
    assert deploys(after)


def test_a_limit_that_stood_for_the_request_stays(tmp_path):
    workload = b.deployment("web")
    pod_spec(workload)["containers"][0]["resources"] = {"limits": {"memory": "5Gi"}}
    _, after = fixed(tmp_path, [*b.nodes(1, memory="4Gi"), workload], *ONLY)
    resources = pod_spec(after[-1])["containers"][0]["resources"]
    assert resources == {"limits": {"memory": "5Gi"}, "requests": {"memory": "4Gi"}}


def test_smaller_pods_do_not_take_the_place_of_a_daemonsets_on_a_new_node():
    report = podplan.check(pool(0, 3, "1930m"), agent("1200m"), web(2), only="unschedulable")
    (fix,) = result_of(report, "unschedulable").fixes
    assert "cpu from 1 to 700m" in fix.summary
    assert "system-node-critical on agent" in fix.summary


def test_only_one_of_two_workloads_with_one_disk_follows_the_other(tmp_path):
    claim = b.resource("v1", "PersistentVolumeClaim", "data", "default", spec=b.claim_spec("disk"))
    users = [
        b.deployment(name, volumes=[b.claim_volume("data")], strategy={"type": "Recreate"}) for name in ("db", "x")
    ]
    _, after = fixed(tmp_path, [*b.nodes(2, zones=1), claim, *users], *ONLY)
    assert [pod_spec(one).get("affinity") for one in after[-2:]] == [None, b.beside("db")]
    assert deploys(after)


def test_a_chart_gets_a_request_or_a_class_through_its_values(tmp_path, helm):
    pod = "      priorityClassName: {{ .Values.priorityClassName }}\n"
    text = template(replicas=2, pod=pod).replace("app:1}", "app:1, resources: {{ toJson .Values.resources }} }")
    folder = chart(tmp_path / "app", "priorityClassName: idle\nresources: {requests: {cpu: 1200m}}\n", web=text)
    values = write_files(tmp_path, {"mine.yaml": ""}) / "mine.yaml"
    for most, wanted in ((1, {"resources": {"requests": {"cpu": "960m"}}}), (2, {"priorityClassName": None})):
        values.write_text("")
        cluster = write_yaml(tmp_path / "cluster.yaml", [pool(1, most, "2"), b.priority_class("idle", -20)])
        cure(tmp_path, folder, "-f", values, "--cluster", cluster, *ONLY)
        assert yaml.safe_load(values.read_text()) == wanted
