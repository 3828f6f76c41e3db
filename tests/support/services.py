"""Objects that the tests of outages share."""

from conformance import builders as b
from tests.support.objects import with_metadata

ZONE = "topology.kubernetes.io/zone"
DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("zonal")}]}


def service(name, **selector):
    return b.resource("v1", "Service", name, "default", spec={"selector": selector, "ports": [{"port": 80}]})


def with_quorum(obj, quorum):
    return with_metadata(obj, annotations={"podplan.io/quorum": quorum})


def store(replicas=3):
    """A StatefulSet with zonal disks, spread evenly."""
    return b.stateful_set("db", replicas, fields=DISKS, topologySpreadConstraints=[b.spread("db")])


def even(replicas=3, name="web", **policies):
    """A Deployment that stays evenly spread, and whose spread ignores a zone that is lost."""
    fields = {"matchLabelKeys": ["pod-template-hash"], "nodeTaintsPolicy": "Honor"} | policies
    return b.deployment(name, replicas, topologySpreadConstraints=[b.spread(name, **fields)])


def shards(*zones, **spec):
    """A one-replica StatefulSet for each zone letter, behind the Service `db`. With None, it may go anywhere."""
    pins = ({"nodeSelector": {ZONE: f"zone-{zone}"}} if zone else {} for zone in zones)
    sets = [b.stateful_set(f"db-{n}", labels={"group": "db"}, **pin, **spec) for n, pin in enumerate(pins)]
    return [*sets, service("db", group="db")]


def cells(report, name):
    """The service's entry under each zone, and under `node`."""
    return {
        outage.lost if outage.kind == "zone" else "node": one
        for outage in report.outages
        for one in outage.services
        if one.name.endswith(f"/{name}")
    }


def gist(cell):
    return cell.impact, cell.left, cell.recovered, cell.replicas
