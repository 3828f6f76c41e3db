"""Which nodes Karpenter buys, and what `check` makes of that."""

import pytest

import podplan
from benchmarks.releases import disk_class, with_disks
from conformance import builders as b
from conformance.builders import HOSTNAME, ZONE
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.karpenter import CAPACITY_TYPE, TYPE, bought, machine, machines, pool, requires
from tests.support.objects import autoscaler, dump, failing, judged, running

ZONES = ("zone-a", "zone-b", "zone-c")
AWS = "karpenter.k8s.aws/instance-"


def web(replicas=3, cpu="500m", **spec):
    return b.deployment("web", replicas, requests={"cpu": cpu}, **spec)


def purchases(*objects, steps=(), field="type"):
    simulation = podplan.simulate(*objects, steps=steps, all_outcomes=True)
    assert simulation.complete
    return {tuple(sorted(getattr(node, field) for node in one.nodes.values())) for one in simulation.outcomes}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([pool(), web()], ("small",)),
        ([pool(), web(9, "1")], ("large", "large")),
        ([pool(), b.daemon_set("agent", requests={"cpu": "600m"}), web()], ("large",)),
        ([pool(limits={"cpu": 5}), web(9, "1")], ("small", "small")),
        ([pool(limits={"nodes": 1}), web(9, "1")], ("large",)),
        ([pool(requires(TYPE, "large"), name="dear", weight=9), pool(), web()], ("large",)),
        ([pool(taints=[b.taint("gpu")]), web()], ()),
        ([pool(taints=[b.taint("gpu", effect="PreferNoSchedule")]), web()], ("small",)),
        ([pool(requires(TYPE, "small", "large", minValues=2)), web(2, "1")], ("small", "small")),
        ([pool(), web(2, topologySpreadConstraints=[b.spread("web", HOSTNAME, hard=False)])], ("small", "small")),
        ([pool(), web(2, host_port=80)], ("small", "small")),
        ([pool(requires("team", operator="Exists")), web(nodeSelector={"team": "a"})], ("small",)),
        ([pool(), web(nodeSelector={"team": "a"})], ()),
        ([pool(replicas=2), web()], ()),
        ([pool() | {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, web()], ()),
    ],
)
def test_it_buys_the_cheapest_nodes_that_the_pool_allows(objects, expected):
    assert purchases(*machines(), *objects) == {expected}


def test_a_zone_that_nothing_decides_is_left_to_chance():
    assert purchases(pool(), *machines(*ZONES), web(), field="zone") == {(zone,) for zone in ZONES}


def test_a_lost_zone_sells_no_node():
    zones = purchases(pool(), *machines(*ZONES[:2]), web(), steps=["zone-down zone-a"], field="zone")
    assert zones == {("zone-b",), ("zone-a", "zone-b")}


def test_a_replacement_is_bought_where_the_disk_is():
    db = b.stateful_set("db", 1, fields=with_disks(), requests={"cpu": "1"})
    objects = pool(), *machines(*ZONES), disk_class(), db
    assert purchases(*objects, steps=["drain main-2"], field="zone") == {("zone-a",), ("zone-b",) * 2, ("zone-c",)}


def test_a_pool_without_limits_has_as_many_nodes_as_the_pods_need():
    objects = pool(), *machines(), web(12, affinity=b.apart_from("web"))
    assert purchases(*objects) == {("small",) * 12}
    (outcome,) = podplan.simulate(*objects, steps=["drain main-12"]).outcomes
    assert (len(outcome.nodes), outcome.stuck) == (13, False)


@pytest.mark.parametrize(
    ("requirements", "spec", "expected"),
    [
        ([], {}, "c-arm.large"),
        ([requires("kubernetes.io/arch", "amd64"), requires(f"{AWS}cpu", "8", operator="Gte")], {}, "c.2xlarge"),
        ([requires(f"{AWS}family", "r6i"), requires(f"{AWS}generation", "5", operator="Gt")], {}, "r6i.large"),
        ([requires(f"{AWS}category", "m"), requires(f"{AWS}memory", "9000", operator="Gt")], {}, "m-arm.xlarge"),
        ([requires(TYPE, "t3.micro", "m5.2xlarge", "m5.4xlarge")], {"memory": "2Gi"}, "m5.2xlarge"),
        ([requires("karpenter.azure.com/sku-name", "Standard_D4s_v5")], {}, "Standard_D4s_v5"),
        ([requires(CAPACITY_TYPE, "spot"), requires(f"{AWS}hypervisor", "nitro")], {"nvidia.com/gpu": "1"}, "g.large"),
    ],
)
def test_a_clouds_keys_work_on_the_ladder(requirements, spec, expected):
    one = b.deployment("web", requests={"cpu": "1", **spec})
    one["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = spec
    simulation = podplan.simulate(pool(*requirements), one)
    assert [node.type for node in simulation.outcomes[0].nodes.values()] == [expected]
    assert any("general ladder" in sentence for sentence in simulation.assumptions)


@pytest.mark.parametrize(
    ("limits", "verdict"), [({}, "never"), ({"cpu": 1000}, "never"), ({"cpu": 8}, "unguarded"), ({"cpu": 6}, "always")]
)
def test_a_rollout_that_needs_a_new_node_hangs_only_at_the_limit(limits, verdict, tmp_path):
    names = ["a", "b", "c"]
    apart = running(web(affinity=b.apart_from("web")), *names)
    result = judged("rollout-deadlock", cluster=dump(tmp_path, pool(limits=limits), *map(bought, names), apart))
    assert result.verdict == verdict
    assert ("the limit on cpu leaves no room" in result.message) == (verdict == "always")
    assert any("limits of Karpenter's NodePool main" in one for one in result.premises) == (verdict == "unguarded")


def test_an_unrelated_pools_zone_blocks_a_spread_unless_its_taint_is_honoured():
    pools = pool(requires(ZONE, *ZONES[:2])), pool(requires(ZONE, "zone-c"), name="gpu", taints=[b.taint("gpu")])
    blocked = failing(
        "unschedulable", *pools, *machines(*ZONES), web(4, "1500m", topologySpreadConstraints=[b.spread("web")])
    )
    assert "no node can be had in zone-c" in blocked.message
    honouring = web(4, "1500m", topologySpreadConstraints=[b.spread("web", nodeTaintsPolicy="Honor")])
    assert judged("unschedulable", *pools, *machines(*ZONES), honouring).verdict == "never"


def test_zone_spread_holds_only_with_min_domains():
    def verdict(**fields):
        rule = b.spread("web", matchLabelKeys=["pod-template-hash"], **fields)
        other = b.deployment("other", requests={"cpu": "2"})
        return judged("zone-outage", pool(), *machines(*ZONES), other, web(topologySpreadConstraints=[rule])).verdict

    assert (verdict(), verdict(minDomains=3)) == ("always", "never")


@pytest.mark.parametrize(("cpu", "verdict"), [("3", "never"), ("2", "always")])
def test_replicas_share_a_node_only_if_some_machine_holds_them_all(cpu, verdict):
    assert judged("node-outage", pool(), *machines(), web(3, cpu)).verdict == verdict


def test_a_blocked_drain_of_a_bought_node_replays():
    objects = pool(limits={"cpu": 4}), *machines(), web(2, "1500m"), b.disruption_budget("web", minAvailable=2)
    assert "main-" in failing("drain-blocked", *objects).message


def test_explain_and_plan_know_the_pools(tmp_path):
    old = write_yaml(tmp_path / "old.yaml", pool(), machines(), web(1, "1500m"))
    new = write_yaml(tmp_path / "new.yaml", pool(limits={"cpu": 2}), machines(), web(1, "1500m"))
    assert "adds a node of the type small" in invoke("explain", old, "--pod", "Deployment/default/web").stdout
    plan = invoke("plan", new, "--base", old)
    assert plan.exit_code == 1
    assert "NodePool/main" in plan.stdout
    assert "rollout-deadlock" in plan.stdout


@pytest.mark.parametrize(
    ("obj", "cause"),
    [
        (pool(requires(ZONE, "a", operator="Is")), "requirements[0].operator: must be one of In"),
        (pool(requires(f"{AWS}cpu", "many", operator="Gt")), "must be one whole number"),
        (pool(requires(f"{AWS}cpu", 4)), "put it in quotes"),
        (pool(limits={"cpu": "lots"}), "spec.limits.cpu"),
        (pool(disruption={"budgets": [{"nodes": "200%"}]}), "a percentage up to 100%"),
        (pool(taints=[{"key": "a"}]), "taints[0].effect"),
        (pool(disruption={"budgets": [{"nodes": "1", "duration": "1h"}]}), "duration: needs a schedule"),
        (pool(requires(ZONE, "a", minValues=-1)), "minValues: must be from 1 to 50"),
        (pool(replicas=-1), "replicas: must not be negative"),
        (pool() | {"spec": {"template": {"spec": {"expireAfter": "30d"}}}}, "expireAfter: must be a duration"),
        (machine("m", 2, 1, capacity={"cpu": 1}), "capacity.cpu: must not be less than the size"),
        (machine("m", 2, "cheap"), "spec.price"),
        (machine("m", 2, 1, zone="a"), "did you mean zones?"),
        (machine("m", 2, 1, size={"cpu": 2}), "needs cpu and memory"),
    ],
)
def test_a_malformed_document_gets_its_file_line_and_cause(obj, cause, tmp_path):
    run = invoke("check", write_yaml(tmp_path / "in.yaml", obj, web()))
    assert run.exit_code == 2
    assert cause in run.stderr
    assert run.stderr.split("in.yaml:")[1][0].isdigit()


def test_what_is_not_modelled_is_listed():
    odd = pool(requires(TYPE, "unheard-of"), burst=True, disruption={"budgets": [{"nodes": "0", "schedule": "@daily"}]})
    reasons = " ".join(one.why for one in podplan.simulate(odd, pool() | {"kind": "Nodepool"}, web()).not_checked)
    assert all(part in reasons for part in ("spec.burst", "has a schedule", "no instance type", "only NodePool"))


def test_a_result_does_not_depend_on_how_many_nodes_another_workloads_runs_needed():
    api = b.deployment("api", 2, affinity=b.apart_from("api"))
    objects = pool(limits={"nodes": 19}), *machines(*ZONES[:2]), api, autoscaler(2, 20, "api"), web(2, "600m")

    def results(**options):
        report = podplan.check(*objects, only=["unschedulable", "zone-outage"], **options)
        return [one for one in report.results if one.workload.endswith("web")]

    assert results() == results(workloads=["web"])


def test_tight_limits_among_many_workloads_take_the_usual_number_of_runs():
    others = (b.deployment(f"app-{number}", 1, requests={"cpu": "100m"}) for number in range(4))
    result = judged("unschedulable", pool(limits={"cpu": 4}), *machines(), web(1), *others)
    assert (result.verdict, result.exhaustive, result.runs) == ("unguarded", False, 100)
    assert any("limits of Karpenter's NodePool main" in one for one in result.premises)


@pytest.mark.parametrize(
    ("objects", "verdict"),
    [
        ([web()], "unguarded"),
        ([b.daemon_set("logs"), web()], "unguarded"),
        ([b.daemon_set("cni", tolerations=[{"key": "cni", "operator": "Exists"}]), web()], "never"),
        ([web(tolerations=[{"key": "cni", "operator": "Exists"}])], "never"),
    ],
)
def test_a_startup_taint_that_no_daemon_set_can_remove_is_a_premise(objects, verdict):
    starting = pool()
    starting["spec"]["template"]["spec"]["startupTaints"] = [b.taint("cni")]
    result = judged("unschedulable", starting, *machines(), *objects)
    assert result.verdict == verdict
    assert any("startup taint cni" in one for one in result.premises) == (verdict == "unguarded")
    assert any("startup taint" in one for one in podplan.simulate(starting, *objects).assumptions)


@pytest.mark.parametrize(("size", "is_said"), [({}, True), ({"ephemeral-storage": "20Gi"}, False)])
def test_the_size_of_a_new_nodes_disk_is_an_assumption_unless_it_is_given(size, is_said):
    objects = pool(), machine("m", 2, 1, size={"cpu": 2, "memory": "8Gi", **size})
    asking = b.deployment("web", requests={"ephemeral-storage": "50Gi"})
    assert any("ephemeral-storage" in one for one in podplan.simulate(*objects, asking).assumptions) == is_said


def test_a_daemon_set_exists_before_a_node_is_bought_unless_a_plan_adds_it(tmp_path):
    market, agent = [pool(), *machines()], b.daemon_set("agent", requests={"cpu": "500m"})
    base = write_yaml(tmp_path / "base.yaml", *market, web(1, "1800m"))
    change = write_yaml(tmp_path / "change.yaml", *market, web(1, "1800m"), agent)
    result = judged("unschedulable", change, workload="DaemonSet/default/agent")
    assert result.verdict == "unguarded"
    assert any("before a node is added" in one for one in result.premises)
    plan = podplan.plan(change, base=base, only=["unschedulable"])
    assert {one.workload: one.verdict for one in plan.results}["DaemonSet/default/agent"] == "always"
