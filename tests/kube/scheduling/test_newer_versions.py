"""What the scheduler does differently from Kubernetes 1.35 on. Each case has a twin from the version before."""

from random import Random

import pytest

from conformance import builders as b
from tests.kube.scheduling.tables import THREE, Case, load, on, table, verify, web
from tests.support.equipment import DRIVER, FEATURE, RESTARTING_ALL, csi_nodes, disk, reporting, with_status

MODEL = "registry.example/model"
HAS_MODEL = [*THREE[:2], with_status(THREE[2], images=[{"names": [f"{MODEL}:latest"], "sizeBytes": 1500 * 2**20}])]
MOUNTS_MODEL = web(volumes=[{"name": "model", "image": {"reference": MODEL}}])
MIXED = [
    reporting(THREE[0], "v1.36.2", FEATURE),
    reporting(THREE[1], "v1.36.2", "Other"),
    reporting(THREE[2], "v1.35.4"),
]
USES_DISK = web(volumes=[b.claim_volume("data")])
ONE_DRIVER = [*THREE, *csi_nodes([DRIVER], ["other.example.com"])]
TWO_CPUS = web(requests={"cpu": "2"})


def resizing(desired, held, *, infeasible=False):
    conditions = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}] * infeasible
    status = {"resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": held}, "conditions": conditions}
    return [*THREE, on(1, "resized", resources={"requests": {"cpu": desired}}, status=status)]


@table(
    # A third of 1500 MiB lies at 48% of the way from 23 MiB to the 1000 MiB that the one container allows.
    Case("an image volume counts", HAS_MODEL, MOUNTS_MODEL, scores={"ImageLocality": [0, 0, 48]}, version="1.36"),
    Case("it did not", HAS_MODEL, MOUNTS_MODEL, scores={"ImageLocality": [0, 0, 0]}, version="1.35"),
    Case("devices are scored", THREE, web(), scores={"DynamicResources": [0, 0, 0]}, version="1.35"),
    Case("they were not", THREE, web(), scores={"DynamicResources": None}),
    Case("a feature must be declared", MIXED, web(**RESTARTING_ALL), feasible="1", version="1.36"),
    Case("no node declares it", MIXED[1:], web(**RESTARTING_ALL), says="2 node(s) didn't match Pod's", version="1.36"),
    Case("other pods need no feature", MIXED, web(), feasible="123", version="1.36"),
    Case("a node that reports nothing passes", THREE, web(**RESTARTING_ALL), feasible="123", version="1.36"),
    Case("no feature was asked for", MIXED, web(**RESTARTING_ALL), feasible="123", version="1.35"),
    Case("a strict driver must be installed", [*ONE_DRIVER, *disk(True)], USES_DISK, feasible="13", version="1.37"),
    Case(
        "no node has it",
        [THREE[0], *csi_nodes([]), *disk(True)],
        USES_DISK,
        says=f"1 {DRIVER} CSI driver is not installed on the node",
        version="1.37",
    ),
    Case("another driver need not", [*ONE_DRIVER, *disk(False)], USES_DISK, feasible="123", version="1.37"),
    Case("no driver was strict", [*ONE_DRIVER, *disk(True)], USES_DISK, feasible="123", version="1.36"),
    Case("a shrinking pod holds its old size", resizing("1", "3"), TWO_CPUS, feasible="23", version="1.36"),
    Case("a growing pod holds its new size", resizing("3", "1"), TWO_CPUS, feasible="23", version="1.36"),
    Case("unless it cannot grow", resizing("3", "1", infeasible=True), TWO_CPUS, feasible="123", version="1.36"),
    Case("only the spec counted", resizing("1", "3"), TWO_CPUS, feasible="123", version="1.35"),
)
def test_case(case):
    verify(case)


@pytest.mark.parametrize(("version", "keeps_to_one"), [("1.34", range(1)), ("1.35", range(10, 31))])
def test_some_runs_give_every_tie_to_one_node(version, keeps_to_one):
    named, pod = load(b.nodes(4), web(), version)
    scheduler, cls, rng = named.scheduler, named.class_of(pod), Random(0)

    def winners(history):
        with scheduler.one_run(rng, 4, history):
            return {scheduler.pick(cls, rng) for _ in range(20)}

    habits = {history: won for history in map(str, range(40)) if len(won := winners(history)) == 1}
    assert len(habits) in keeps_to_one
    assert not habits or set.union(*habits.values()) == {0, 1, 2, 3}
    assert {history: winners(history) for history in habits} == habits
    assert len({scheduler.pick(cls, rng) for _ in range(20)}) > 1
