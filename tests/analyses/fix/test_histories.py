"""`fix` answers to the same histories as `check`."""

from conformance import builders as b
from tests.analyses.fix.helpers import fixed, quota
from tests.support.objects import autoscaler


def advice_by_rule(plan):
    return {one["rule"]: one["advice"] for one in plan["remaining"]}


def test_replicas_are_left_to_the_autoscaler(tmp_path):
    plan, after = fixed(tmp_path, [*b.nodes(3), autoscaler(2, 3), b.deployment("web", 1)], "--only", "replicas-reset")
    assert ([one["rule"] for one in plan["fixed"]], plan["remaining"]) == (["replicas-reset"], [])
    assert "replicas" not in after[-1]["spec"]


def test_a_budget_is_mended_for_the_autoscalers_minimum(tmp_path):
    objects = [*b.nodes(3), b.deployment("web", 3), autoscaler(2, 3), b.disruption_budget("web", minAvailable=2)]
    plan, after = fixed(tmp_path, objects, "--only", "drain-blocked")
    assert ([one["rule"] for one in plan["fixed"]], plan["remaining"]) == (["drain-blocked"], [])
    assert after[-1]["spec"].get("minAvailable") != 2


def test_a_shared_spread_is_not_narrowed_until_it_measures_nothing(tmp_path):
    shared = b.spread("", labelSelector={"matchLabels": {"tier": "edge"}})
    pair = (b.deployment(name, labels={"tier": "edge"}, topologySpreadConstraints=[shared]) for name in ("web", "api"))
    objects = [*b.nodes(4, zones=2), *pair]
    plan, after = fixed(tmp_path, objects, "--only", "rollout-skew")
    assert after == objects
    assert "rollout-skew" in advice_by_rule(plan)


def test_what_follows_from_scaling_down_is_put_down_to_that(tmp_path):
    per_revision = b.spread("web", matchLabelKeys=["pod-template-hash"])
    web = b.deployment("web", 4, topologySpreadConstraints=[per_revision])
    plan, _ = fixed(
        tmp_path, [*b.nodes(4, zones=2), web, autoscaler(2, 4)], "--only=zone-outage", "--only=scale-down-skew"
    )
    assert "scaling down" in advice_by_rule(plan)["zone-outage"]


def test_what_needs_a_size_that_is_out_of_reach_is_put_down_to_that(tmp_path):
    objects = [*b.nodes(3), b.deployment("web", 2), autoscaler(2, 6), quota(4)]
    plan, _ = fixed(tmp_path, objects, "--only=rollout-deadlock", "--only=scale-up-blocked")
    assert "the autoscaler's maximum" in advice_by_rule(plan)["rollout-deadlock"]
