"""A Rollout in the middle of an update, read from a real API server."""

import pytest

import podplan
from conformance import builders as b
from tests.sources.live.helpers import SECRET, create, define
from tests.support.objects import running_rollout

pytestmark = pytest.mark.xdist_group("live-rollouts")


def test_an_update_under_way_is_read_live_and_from_a_snapshot(module_control_plane, snapshot):
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False)
    define(plane, "argoproj.io", "v1alpha1", "Rollout", "rollouts")
    analysis = {"analysis": {"args": [{"name": "token", "value": SECRET}]}}
    rollout = b.rollout("web", 2, b.canary(50, analysis, trafficRouting={}), requests={"cpu": "1"})
    hosts = {"old": ["node-1"] * 2, "new": ["node-1"]}
    rollout, *owned = running_rollout(rollout, hosts, currentStepIndex=1, observedGeneration="1")
    for obj in (rollout, *owned):
        del obj["metadata"]["uid"]
    plane.api.request("POST", "/apis/argoproj.io/v1alpha1/namespaces/default/rollouts", rollout)
    create(plane, b.node("node-1", "zone-a", cpu="3"), owned)
    taken = snapshot("--kubeconfig", plane.kubeconfig)
    assert SECRET not in taken.text
    for cluster in ({"cluster": taken.path}, {"live": True, "kubeconfig": plane.kubeconfig}):
        (result,) = podplan.check(only=["rollout-deadlock"], **cluster).results
        assert (result.workload, result.verdict) == ("Rollout/default/web", "always")
        assert result.message.startswith("The rollout hangs with 1 of 2 pods updated")
