"""`check` has enough work to verify the first fixes."""

import podplan
from conformance import builders as b
from tests.analyses.fix.helpers import beside_a_cache, repelling, result_of


def test_a_deadlock_among_other_workloads_gets_its_fix():
    others = (b.deployment(name, 2, topologySpreadConstraints=[b.spread(name)]) for name in "abc")
    report = podplan.check(*b.nodes(3), repelling(), *others, only="rollout-deadlock", workloads=["web"])
    assert result_of(report, "rollout-deadlock").fixes


def test_asking_only_one_rule_does_not_cost_the_fix():
    report = podplan.check(*b.nodes(3), *beside_a_cache()[3:], only="rollout-deadlock")
    assert result_of(report, "rollout-deadlock").fixes
    assert not any("cut short" in note for note in report.assumptions)


def test_the_haproxy_of_argo_cd_gets_its_fix(shared):
    report = podplan.check(shared / "real/argo-cd-ha.yaml")
    (fix,) = result_of(report, "rollout-deadlock", "Deployment/default/argocd-redis-ha-haproxy").fixes
    assert "maxUnavailable: 1" in fix.summary
