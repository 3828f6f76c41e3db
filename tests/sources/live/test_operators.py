"""An operator's resource beside the StatefulSet that it stands for, on a real API server."""

import pytest

import podplan
from conformance.builders import nodes, pod_spec, resource
from tests.sources.live.helpers import SECRET, create, define
from tests.sources.operators.resources import apart, prometheus

pytestmark = pytest.mark.xdist_group("live-operators")


def test_live_and_snapshot_know_the_resource(module_control_plane, snapshot):
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False)
    define(plane, "monitoring.coreos.com", "v1", "Prometheus", "prometheuses")
    labels = {"prometheus": "main"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(affinity=apart(labels))}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    create(plane, nodes(3), resource("apps/v1", "StatefulSet", "prometheus-main", "default", spec=spec))
    stored = prometheus(replicas=2, remoteWrite=[{"bearerToken": SECRET}])
    plane.api.request("POST", "/apis/monitoring.coreos.com/v1/namespaces/default/prometheuses", stored)
    taken = snapshot("--kubeconfig", plane.kubeconfig)
    assert SECRET not in taken.text
    for cluster in ({"cluster": taken.path}, {"live": True, "kubeconfig": plane.kubeconfig}):
        for manifests, verdict in (([], "never"), ([prometheus(replicas=4)], "always")):
            report = podplan.check(*manifests, only=["unschedulable"], **cluster)
            assert [(one.workload, one.verdict) for one in report.results] == [("Prometheus/default/main", verdict)]
