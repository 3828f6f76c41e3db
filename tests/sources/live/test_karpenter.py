"""Karpenter's NodePools on a real API server, and in its snapshot."""

import podplan
from conformance.builders import apart_from, deployment
from tests.sources.live.helpers import create, define
from tests.support.cli import invoke
from tests.support.karpenter import bought, pool


def test_a_rollout_that_needs_a_new_node_is_no_deadlock(control_plane, tmp_path):
    plane = control_plane(scheduler=False, controllers=False, kubelets=False)
    create(plane, bought("one"))
    kubeconfig, snapshot = plane.kubeconfig, tmp_path / "cluster.snapshot.gz"

    def rollout(**cluster):
        web = deployment("web", affinity=apart_from("web"))
        (result,) = podplan.check(web, only=["rollout-deadlock"], **cluster).results
        return result.verdict, result.nodes_added

    assert rollout(live=True, kubeconfig=kubeconfig) == ("always", 0)
    define(plane, "karpenter.sh", "v1", "NodePool", "nodepools", namespaced=False)
    plane.api.request("POST", "/apis/karpenter.sh/v1/nodepools", pool())
    assert rollout(live=True, kubeconfig=kubeconfig) == ("never", 1)
    assert invoke("snapshot", "--kubeconfig", kubeconfig, "--file", snapshot).exit_code == 0
    assert rollout(cluster=snapshot) == ("never", 1)
