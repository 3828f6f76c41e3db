"""What autoscalers and quotas do to a workload is the same in every command."""

import pytest

import podplan
from conformance import builders as b

DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk", size="10Gi")}]}
SCRATCH = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": b.claim_spec("disk", size="10Gi")}}}
CLAIM = b.resource("v1", "PersistentVolumeClaim", "data", spec=b.claim_spec("disk", size="30Gi"))
USERS_OF_30_GI = {
    "claim templates": [b.stateful_set("web", 3, fields=DISKS)],
    "in parallel": [b.stateful_set("web", 3, fields=DISKS | {"podManagementPolicy": "Parallel"})],
    "ephemeral volumes": [b.deployment("web", 3, volumes=[SCRATCH])],
    "a declared claim": [CLAIM, b.deployment("web", 1, volumes=[b.claim_volume("data")])],
}


@pytest.mark.parametrize("steps", [[], ["scale web 1"]])
def test_simulate_keeps_an_autoscalers_minimum(steps):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5}
    autoscaler = b.resource("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)
    (outcome,) = podplan.simulate(*b.nodes(3), b.deployment("web", 1), autoscaler, steps=steps).outcomes
    assert sum(outcome.placement["Deployment/default/web"].values()) == 3


@pytest.mark.parametrize(("limit", "fits"), [("30Gi", True), ("25Gi", False)])
@pytest.mark.parametrize("objects", USERS_OF_30_GI.values(), ids=USERS_OF_30_GI)
def test_a_quota_counts_claims(objects, limit, fits):
    objects = [
        *b.nodes(3),
        b.resource("v1", "ResourceQuota", "team", spec={"hard": {"requests.storage": limit}}),
        *objects,
    ]
    report = podplan.check(*objects, only=["unschedulable"])
    assert [one.verdict for one in report.results] == ["never" if fits else "always"]
    assert fits or "exceeded quota: team, requested: requests.storage=" in report.results[0].scheduler_message
    assert not report.not_checked
    assert podplan.simulate(*objects).outcomes[0].stuck != fits


def test_check_asks_for_the_rollout_after_an_update():
    versions = [b.deployment("web", 3, requests={"cpu": cpu}) for cpu in ("1", "3")]
    (result,) = podplan.check(*b.nodes(3), *versions, only=["rollout-deadlock"]).results
    assert result.verdict == "always"
    assert result.message.startswith("The rollout after this one hangs")
