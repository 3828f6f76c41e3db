import podplan
from conformance.builders import deployment, spread, stateful_set
from conformance.plane.client import wait_for
from tests.analyses.audit.helpers import WEB, nodes


def test_a_zone_that_joins_later_leaves_real_pods_skewed_and_in_one_zone(control_plane):
    plane = control_plane()
    first, second = nodes(2)
    per_revision = spread("web", matchLabelKeys=["pod-template-hash"])
    for obj in (first, deployment("web", 3, topologySpreadConstraints=[per_revision]), stateful_set("db", 2)):
        plane.api.create(obj)
    wait_for(lambda: sum(pod["status"]["phase"] == "Running" for pod in plane.api.items("/api/v1/pods")) == 5)
    plane.api.create(second)

    report = podplan.audit(live=True, kubeconfig=plane.kubeconfig)

    db = "StatefulSet/default/db"
    found = {(result.rule, result.workload) for result in report.results}
    assert found == {("current-skew", WEB), ("one-zone", WEB), ("one-zone", db), ("no-spread", db)}
    assert {row.workload: row.replicas for row in report.zones} == {
        WEB: {"zone-a": 3, "zone-b": 0},
        db: {"zone-a": 2, "zone-b": 0},
    }
