"""A plan against the real control plane, which then does as the plan said."""

from conformance import builders as b
from tests.analyses.plan.helpers import Planned
from tests.sources.live.helpers import create, wait_for_pods
from tests.support.git import change, commit
from tests.support.repository import one_per_node


def test_old_pods_block_the_new_version_on_a_live_cluster(control_plane):
    plane = control_plane()
    running = [one_per_node("web", 2, strategy=b.rolling(0, 1)), b.deployment("huge", requests={"cpu": "9"})]
    create(plane, b.nodes(2), running)
    wait_for_pods(plane, "web", running=2)
    wait_for_pods(plane, "huge", running=0, pending=1)
    live = (".", "--live", f"--kubeconfig={plane.kubeconfig}")
    commit({"all.yaml": running})
    plan = Planned(*live, base=None)
    assert (plan.status, plan.changes) == (0, {})

    change({"all.yaml": [b.deployment("web", 2), running[1]]})
    for base in (None, "HEAD"):
        assert Planned(*live, base=base).having("new") == {("web", "rollout-deadlock"): ("never", "always")}
    plane.kubectl("replace", "-f", "all.yaml")
    wait_for_pods(plane, "web", running=2, pending=1)
