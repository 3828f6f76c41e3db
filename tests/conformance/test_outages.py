import podplan
from conformance import builders as b
from conformance.scenarios.runner import real_cluster
from conformance.scenarios.scenario import Scenario
from tests.support.services import cells, even, gist, shards, store


def test_the_real_control_plane_leaves_what_outage_predicts(server_programs):
    nodes = b.nodes(6)
    objects = [*nodes, *shards("a", "a"), store() | {"metadata": {"name": "store", "namespace": "default"}}, even()]
    report = podplan.outage(*objects)
    with real_cluster() as runner:
        before, after = runner.run(Scenario.of(objects, ["zone-down zone-a"])).outcomes
    surviving = [one["metadata"]["name"] for one in nodes if one["metadata"]["labels"][b.ZONE] != "zone-a"]

    def count(outcome, workloads, hosts):
        return sum(outcome.placement.get(workload, {}).get(host, 0) for workload in workloads for host in hosts)

    assert not before.stuck
    for name, impact in (("db", "down"), ("store", "degraded"), ("web", "fine")):
        cell = cells(report, name)["zone-a"]
        left, recovered = (count(one, cell.workloads, surviving) for one in (before, after))
        replicas = count(before, cell.workloads, [one["metadata"]["name"] for one in nodes])
        assert gist(cell) == (impact, left, recovered, replicas)
