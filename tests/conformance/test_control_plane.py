from conformance.builders import deployment, nodes
from conformance.plane.client import wait_for
from conformance.plane.kubelets import varying_delays
from tests.support.files import to_yaml


def test_pods_run_and_go_away_across_an_api_server_restart(control_plane):
    plane = control_plane(start_delay=varying_delays(1), stop_delay=varying_delays(2))
    plane.kubectl("apply", "-f", "-", stdin=to_yaml(nodes(2), deployment("web", 2)))
    plane.kubectl("rollout", "status", "deployment/web")
    plane.restart_api_server()
    plane.kubectl("scale", "deployment/web", "--replicas=1")
    wait_for(lambda: len(plane.api.items("/api/v1/pods")) == 1)
    assert [pod["status"]["phase"] for pod in plane.api.items("/api/v1/pods")] == ["Running"]
