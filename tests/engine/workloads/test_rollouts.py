"""Argo Rollouts: how many pods each strategy needs at once, from manifests and from what runs."""

import pytest

import podplan
from conformance import builders as b
from tests.support.files import write_yaml
from tests.support.objects import autoscaler, dump, failing, judged, running_rollout

WEB = "Rollout/default/web"
DEADLOCK = "rollout-deadlock"
ROUTED = {"trafficRouting": {"nginx": {"stableIngress": "web"}}}
APART = {"antiAffinity": {b.REQUIRED: {}}}
HASH = "rollouts-pod-template-hash"


def web(replicas, strategy, **spec):
    return b.rollout("web", replicas, strategy, requests={"cpu": "1"}, **spec)


def room_for(pods):
    return b.node("node-1", "zone-a", cpu=str(pods))


def verdict(*objects, rule=DEADLOCK, **inputs):
    return judged(rule, *objects, workload=WEB, **inputs).verdict


@pytest.mark.parametrize(
    ("replicas", "strategy", "needed"),
    [
        (3, b.canary(), 4),
        (4, b.canary(25, {"pause": {}}, 50), 4),
        (4, b.canary(20), 5),  # One canary pod of five is nearer to 20% than one of four.
        (4, b.canary(20, maxSurge=0), 4),
        (1, b.canary(50, maxUnavailable=1), 2),
        (3, b.canary(30, maxSurge=0, maxUnavailable=1, **ROUTED), 6),
        (4, b.canary(25, 50, 75, dynamicStableScale=True, **ROUTED), 5),
        (4, b.canary(25, 75, dynamicStableScale=True, **ROUTED), 6),
        (4, b.canary(25, 50, 75, dynamicStableScale=True, minPodsPerReplicaSet=2, **ROUTED), 6),
        (2, b.canary({"setCanaryScale": {"replicas": 3}}, 50, **ROUTED), 5),
        (2, b.canary(replicaProgressThreshold={"type": "Percent", "value": 50}, **ROUTED), 3),
        (3, b.blue_green(), 6),
        (3, b.blue_green(previewReplicaCount=1), 6),
        (2, b.blue_green(previewReplicaCount=3), 5),
    ],
)
def test_each_strategy_needs_room_for_its_own_peak(replicas, strategy, needed):
    if needed > replicas:
        assert verdict(room_for(needed - 1), web(replicas, strategy)) == "always"
    assert verdict(room_for(needed), web(replicas, strategy)) == "never"


@pytest.mark.parametrize("strategy", [b.canary(20, {"pause": {}}, 60), b.canary(5, **ROUTED), b.blue_green()])
def test_an_ordinary_rollout_on_a_roomy_cluster_is_proved_safe(strategy):
    scaling = autoscaler(6, 30, kind="Rollout")
    objects = [*b.nodes(12, cpu="16"), web(6, strategy), scaling, b.disruption_budget("web", maxUnavailable=1)]
    rules = [DEADLOCK, "unschedulable", "scale-up-blocked", "drain-blocked", "zone-recovery"]
    report = podplan.check(*objects, only=rules)
    assert {one.rule: one.verdict for one in report.results} == dict.fromkeys(rules, "never")
    assert any(one.startswith(f"The pauses and analyses of {WEB} pass") for one in report.assumptions)


def test_blue_green_doubles_the_autoscalers_maximum():
    objects = [web(2, b.blue_green()), autoscaler(2, 3, kind="Rollout")]
    assert failing(DEADLOCK, room_for(5), *objects, workload=WEB).verdict == "possible"
    assert verdict(room_for(6), *objects) == "never"


def test_required_anti_affinity_needs_a_node_without_a_stable_pod(tmp_path):
    rollout = web(
        2, b.blue_green(**APART), topologySpreadConstraints=[b.spread("web", b.HOSTNAME, matchLabelKeys=[HASH])]
    )
    result = judged(DEADLOCK, *b.nodes(2), write_yaml(tmp_path / "web.yaml", rollout), workload=WEB)
    assert result.verdict == "always"
    assert "spec.strategy.blueGreen.antiAffinity" in [one.field for one in result.evidence]
    assert verdict(*b.nodes(2), web(1, b.blue_green(**APART))) == "never"


def test_a_deployments_hash_label_does_nothing_and_the_finding_says_so(tmp_path):
    def repelling(key):
        affinity = b.apart_from("web")
        affinity["podAntiAffinity"][b.REQUIRED][0]["matchLabelKeys"] = [key]
        return [*b.nodes(2), write_yaml(tmp_path / "web.yaml", web(2, b.canary(50), affinity=affinity))]

    result = judged(DEADLOCK, *repelling("pod-template-hash"), workload=WEB)
    assert result.verdict == "always"
    assert any(HASH in one.note for one in result.evidence)
    assert verdict(*repelling(HASH)) == "never"


def test_a_canary_that_takes_a_step_back_still_finishes():
    def spread(*steps):
        rules = [b.spread("web", matchLabelKeys=[HASH])]
        return [*b.nodes(2, cpu="64"), web(2, b.canary(*steps, **ROUTED), topologySpreadConstraints=rules)]

    (outcome,) = podplan.simulate(*spread(100, 0), steps=["restart web"], all_outcomes=True).outcomes
    assert outcome.placement[WEB] == {"node-1": 1, "node-2": 1}
    assert verdict(*spread(50), rule="rollout-skew") == "never"


def test_an_update_under_way_goes_on_from_its_step(tmp_path):
    strategy = b.canary(
        {"setCanaryScale": {"replicas": 3}}, {"setCanaryScale": {"replicas": 1}}, {"pause": {}}, **ROUTED
    )

    def outcome(step):
        objects = running_rollout(web(2, strategy), {"old": ["node-1"] * 2, "new": ["node-1"]}, currentStepIndex=step)
        (found,) = podplan.simulate(cluster=dump(tmp_path, room_for(4), objects), all_outcomes=True).outcomes
        return found.stuck, found.placement[WEB]

    assert outcome(0) == (True, {"node-1": 4})
    assert outcome(2) == (False, {"node-1": 2})


def test_a_superseded_canary_keeps_its_traffic_and_its_room(tmp_path):
    strategy = b.canary(50, **ROUTED)
    stuck = running_rollout(web(2, strategy), {"old": ["node-1"] * 2, "new": ["node-1"]}, currentStepIndex=1)
    smaller = b.rollout("web", 2, strategy, requests={"cpu": "500m"})
    (outcome,) = podplan.simulate(smaller, cluster=dump(tmp_path, room_for(3), stuck)).outcomes
    assert outcome.stuck


@pytest.mark.parametrize(("stable", "hangs"), [(["node-1"] * 2, False), (["node-1", "node-2"], True)])
@pytest.mark.parametrize("strategy", [b.canary(50, **ROUTED, **APART), b.blue_green(**APART)])
def test_anti_affinity_avoids_the_stable_pods_and_not_a_superseded_canary(strategy, stable, hangs, tmp_path):
    """The running update hangs for lack of room, and the manifest replaces it with pods that request nothing."""
    nodes = [b.node(name, "zone-a", cpu=str(1 + stable.count(name))) for name in ("node-1", "node-2")]
    cluster = dump(tmp_path, nodes, running_rollout(web(2, strategy), {"old": stable, "new": ["node-2"]}))
    update = b.rollout("web", 2, strategy)
    assert {one.stuck for one in podplan.simulate(update, cluster=cluster, all_outcomes=True).outcomes} == {hangs}
    assert (verdict(update, cluster=cluster) in ("always", "possible")) == hangs


def test_an_edit_to_a_dumped_rollout_is_an_update(tmp_path):
    rollout, *rest = running_rollout(web(1, b.canary()), {"old": ["node-1"]})
    rollout["spec"] = b.rollout("web", 1, b.canary(), requests={"cpu": "2"})["spec"]
    assert verdict(cluster=dump(tmp_path, room_for(2), rollout, rest)) == "always"


def test_a_budget_counts_the_replica_sets_of_a_stuck_update():
    objects = [*b.nodes(2, cpu="2"), web(3, b.blue_green()), b.disruption_budget("web", maxUnavailable=1)]
    (outcome,) = podplan.simulate(*objects, steps=["restart web", "drain node-1"]).outcomes
    assert outcome.placement[WEB] == {"node-1": 2, "node-2": 2}  # Measured against 3 replicas, two could go.


@pytest.mark.parametrize(
    ("rollout", "premise"),
    [
        (web(1, b.canary({"experiment": {"templates": []}})), "experiment in step 1"),
        (
            web(1, b.canary(canaryMetadata={"labels": {"app": "canary"}}), affinity=b.apart_from("web")),
            "changes app",
        ),
    ],
)
def test_what_is_not_modelled_is_a_premise(rollout, premise):
    result = judged(DEADLOCK, *b.nodes(3), rollout, workload=WEB)
    assert result.verdict == "unguarded"
    assert premise in result.premises[0]


def test_a_threshold_that_a_step_cannot_reach_is_not_proved_safe():
    strategy = b.canary(50, replicaProgressThreshold={"type": "Pods", "value": 2})
    assert verdict(room_for(9), web(2, strategy)) == "always"


def test_a_rollout_that_runs_above_its_autoscalers_maximum_is_judged_at_that_size_too():
    running = running_rollout(web(3, b.blue_green()), {"old": ["node-1"] * 3})
    assert verdict(room_for(5), *running, autoscaler(1, 2, kind="Rollout")) == "always"
