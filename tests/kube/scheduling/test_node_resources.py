"""NodeResourcesFit and NodeResourcesBalancedAllocation."""

from conformance import builders as b
from tests.kube.scheduling.tables import THREE, Case, arguments, on, table, verify, web

FIT, BALANCE, GPU = "NodeResourcesFit", "NodeResourcesBalancedAllocation", "example.com/gpu"
LOADED = [
    *THREE,
    on(1, "a", requests={"cpu": "3", "memory": "1Gi"}),
    on(2, "b", requests={"cpu": "1", "memory": "4Gi"}),
]
SMALL = {"cpu": "500m", "memory": "2Gi"}


def container(name, cpu, **fields):
    return {"name": name, "image": "app", "resources": {"requests": {"cpu": cpu}}, **fields}


def resizing(held, **status):
    entry = {"name": "main", "image": "app", "imageID": "", "ready": True, "restartCount": 0}
    return {"phase": "Running", "containerStatuses": [entry | {"resources": {"requests": {"cpu": held}}}], **status}


def strategy(kind, **fields):
    return arguments(FIT, scoringStrategy={"type": kind, **fields})


INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]


@table(
    Case("exactly enough", LOADED, web(requests={"cpu": "1"}), "123"),
    Case("a thousandth short", LOADED, web(requests={"cpu": "1001m"}), "23"),
    Case(
        "every shortage is counted",
        [b.node("node-1", pods=1), on(1, "a")],
        web(requests={"cpu": "5", "memory": "17Gi", GPU: "1"}),
        says="1 Insufficient cpu, 1 Insufficient example.com/gpu, 1 Insufficient memory, 1 Too many pods.",
    ),
    Case("asking for none fits an overfull node", [*THREE, on(1, "a", requests={"cpu": "9"})], web(), "123"),
    Case(
        "a finished pod holds nothing",
        [*THREE, on(1, "a", requests={"cpu": "4"}, status={"phase": "Succeeded"})],
        web(requests=SMALL),
        "123",
    ),
    Case("init containers run alone", LOADED, web(requests={"cpu": "2"}, initContainers=[container("i", "3")]), "23"),
    Case(
        "a sidecar runs beside the rest",
        LOADED,
        web(requests={"cpu": "2"}, initContainers=[container("s", "2", restartPolicy="Always")]),
        "3",
    ),
    Case("pod-level requests", LOADED, web(resources={"requests": {"cpu": "3500m"}}), "3"),
    Case("too large to preempt for", THREE, web(requests={"cpu": "5"}), says="3 Preemption is not helpful"),
    Case("1.33 still looks", THREE, web(requests={"cpu": "5"}), says="3 No preemption victims", version="1.33.4"),
    Case(
        "a shrinking pod holds what it had",
        [*THREE, on(1, "a", requests={"cpu": "1"}, status=resizing("4"))],
        web(requests=SMALL),
        "23",
    ),
    Case(
        "a refused resize does not count",
        [*THREE, on(1, "a", requests={"cpu": "8"}, status=resizing("1", conditions=INFEASIBLE))],
        web(requests=SMALL),
        "123",
    ),
    Case(
        "a group of resources can be ignored",
        THREE,
        web(requests={GPU: "1"}),
        "123",
        profile=arguments(FIT, ignoredResourceGroups=["example.com"]),
    ),
)
def test_room(case):
    verify(case)


@table(
    Case("least allocated", LOADED, web(requests=SMALL), scores={FIT: [46, 62, 87], BALANCE: [65, 100, 100]}),
    Case("no requests count as a little", LOADED, web(), scores={FIT: [57, 72, 97], BALANCE: None}),
    Case("1.32 balances them too", LOADED, web(), scores={BALANCE: [65, 100, 100]}, version="1.32.3"),
    Case(
        "1.36 scores the change in balance",
        LOADED,
        web(requests={"cpu": "0", "memory": "8Gi"}),
        scores={BALANCE: [87, 62, 62]},
        version="1.36",
    ),
    Case("most allocated", LOADED, web(requests=SMALL), scores={FIT: [52, 37, 12]}, profile=strategy("MostAllocated")),
    Case(
        "weighted resources; one that is not asked for is left out",
        LOADED,
        web(requests=SMALL),
        scores={FIT: [69, 37, 12]},
        profile=strategy(
            "MostAllocated",
            resources=[{"name": "cpu", "weight": 3}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 9}],
        ),
    ),
    Case(
        "a shape",
        LOADED,
        web(requests=SMALL),
        scores={FIT: [46, 74, 24]},
        profile=strategy(
            "RequestedToCapacityRatio",
            requestedToCapacityRatio={
                "shape": [{"utilization": u, "score": s} for u, s in ((0, 0), (50, 10), (100, 4))]
            },
        ),
    ),
    Case(
        "three resources in balance",
        LOADED,
        web(requests=SMALL),
        scores={BALANCE: [62, 82, 94]},
        profile=arguments(
            BALANCE, resources=[{"name": n, "weight": 1} for n in ("cpu", "memory", "ephemeral-storage")]
        ),
    ),
)
def test_scores(case):
    verify(case)
