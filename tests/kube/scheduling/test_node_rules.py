"""The plugins that look at a node's own labels, taints, ports and images."""

import podplan
from conformance import builders as b
from tests.kube.scheduling.tables import THREE, Case, arguments, on, table, verify, web

CORDONED = [b.node("node-1", unschedulable=True), b.node("node-2")]
TAINTED = [b.node("node-1", taints=[b.taint("gpu", "yes"), b.taint("spot", effect="NoExecute")])]
GENERATIONS = [b.node(f"node-{n}", labels={"generation": value}) for n, value in enumerate(("3", "10", "new"), 1)]
GENERATIONS.append(b.node("node-4"))


def required(*terms):
    return {"nodeAffinity": {b.REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def named(name, operator="In"):
    return {"matchFields": [{"key": "metadata.name", "operator": operator, "values": [name]}]}


def prefers(weight, *zones):
    return {"weight": weight, "preference": b.node_terms(b.ZONE, *zones)["nodeSelectorTerms"][0]}


def generation(operator, *values):
    return web(affinity=b.on_nodes("generation", *values, operator=operator))


def listening(pod, **port):
    pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80, **port}]
    return pod


def holding(node, image, mebibytes):
    return node | {"status": node["status"] | {"images": [{"names": [image], "sizeBytes": mebibytes << 20}]}}


@table(
    Case("a gated pod is not tried", THREE, web(schedulingGates=[{"name": "quota"}]), "", says="non-empty scheduling"),
    Case("no nodes at all", [], web(), "", says="no nodes available to schedule pods"),
    Case("a cordon excludes", CORDONED, web(), "2"),
    Case("a cordon is named", CORDONED[:1], web(), "", says="0/1 nodes are available: 1 node(s) were unschedulable."),
    Case("a cordon can be tolerated", CORDONED, web(tolerations=[{"operator": "Exists"}]), "12"),
)
def test_gates_and_cordons(case):
    verify(case)


@table(
    Case("every hard taint must be tolerated", TAINTED, web(tolerations=[{"key": "gpu", "value": "yes"}]), ""),
    Case("tolerated", TAINTED, web(tolerations=[{"key": "gpu", "value": "yes"}, {"key": "spot"}]), "1"),
    Case("the taint goes unnamed", TAINTED, web(), says="1 node(s) had untolerated taint(s)."),
    Case("older versions name the first", TAINTED, web(), says="had untolerated taint {gpu: yes}.", version="1.33.4"),
    Case(
        "soft taints count against a node",
        [b.node(f"node-{n + 1}", taints=[b.taint(k, effect="PreferNoSchedule") for k in "abc"[:n]]) for n in range(4)],
        web(),
        "1234",
        {"TaintToleration": [300, 201, 102, 0]},
    ),
)
def test_taint_toleration(case):
    verify(case)


@table(
    Case("nodeSelector", THREE, web(nodeSelector={b.ZONE: "zone-b"}), "2"),
    Case("In", GENERATIONS, generation("In", "3", "new"), "13"),
    Case("NotIn takes unlabelled nodes", GENERATIONS, generation("NotIn", "3"), "234"),
    Case("Exists", GENERATIONS, generation("Exists"), "123"),
    Case("DoesNotExist", GENERATIONS, generation("DoesNotExist"), "4"),
    Case("Gt compares numbers", GENERATIONS, generation("Gt", "9"), "2"),
    Case("Lt compares numbers", GENERATIONS, generation("Lt", "9"), "1"),
    Case("an empty term matches nothing", THREE, web(affinity=required({})), "", says="3 node(s) didn't match Pod's"),
    Case("terms are alternatives", THREE, web(affinity=required(named("node-1"), named("node-3"))), "13"),
    Case("a name can be excluded", THREE, web(affinity=required(named("node-1", "NotIn"))), "23"),
    Case(
        "names that exclude each other",
        THREE,
        web(affinity=required({"matchFields": named("node-1")["matchFields"] + named("node-2")["matchFields"]})),
        says="0/3 nodes are available: pod affinity terms conflict. not found",
    ),
    Case(
        "nodes that are not named",
        CORDONED,
        web(affinity=required(named("node-1"))),
        says="1 node(s) didn't satisfy plugin(s) [NodeAffinity], 1 node(s) were unschedulable.",
    ),
    Case(
        "the nominated node's objection joins that list",
        CORDONED + THREE[2:],
        web(affinity=required(named("node-1"))) | {"status": {"nominatedNodeName": "node-1"}},
        says="2 node(s) didn't satisfy plugin(s) [NodeAffinity NodeUnschedulable]",
    ),
    Case(
        "1.29 fails on a name that no node has",
        THREE,
        web(affinity=required(named("node-1"), named("gone"))),
        "",
        says='nodeinfo not found for node name "gone"',
        version="1.29.4",
    ),
    Case(
        "1.31 gives no reason for them",
        CORDONED,
        web(affinity=required(named("node-1"))),
        says="available: 1 node(s) were unschedulable. preemption: 0/2 nodes are available: 2 Preemption is not",
        version="1.31.4",
    ),
    Case(
        "1.29 looks for victims on them",
        CORDONED,
        web(affinity=required(named("node-1"))),
        says="1 No preemption victims found for incoming pod, 1 Preemption is not helpful",
        version="1.29.4",
    ),
    Case(
        "preferences add up",
        THREE,
        web(affinity={"nodeAffinity": {b.PREFERRED: [prefers(10, "zone-a", "zone-b"), prefers(20, "zone-a")]}}),
        scores={"NodeAffinity": [200, 66, 0]},
    ),
    Case("no preferences, no score", THREE, web(), scores={"NodeAffinity": None, "VolumeBinding": None}),
    Case(
        "1.29 scores zero instead",
        THREE,
        web(),
        scores={"NodeAffinity": [0, 0, 0], "VolumeBinding": [0, 0, 0]},
        version="1.29.4",
    ),
    Case(
        "a profile's own affinity",
        THREE,
        web(nodeSelector={b.ZONE: "zone-a"}),
        says="1 node(s) didn't match Pod's node affinity/selector, 2 node(s) didn't match scheduler-enforced",
        profile=arguments("NodeAffinity", addedAffinity=b.on_nodes(b.ZONE, "zone-b")["nodeAffinity"]),
    ),
)
def test_node_affinity(case):
    verify(case)


SIDECAR = {
    "name": "proxy",
    "image": "proxy",
    "restartPolicy": "Always",
    "ports": [{"containerPort": 80, "hostPort": 80}],
}
ON_ONE_ADDRESS = [*THREE, listening(on(1, "a"), hostIP="192.0.2.1")]


@table(
    Case("taken", [THREE[0], listening(on(1, "a"))], listening(web()), "", says="didn't have free ports"),
    Case("another protocol", [*THREE, listening(on(1, "a"), protocol="UDP")], listening(web()), "123"),
    Case("another address", ON_ONE_ADDRESS, listening(web(), hostIP="192.0.2.2"), "123"),
    Case("the same address", ON_ONE_ADDRESS, listening(web(), hostIP="192.0.2.1"), "23"),
    Case("every address", ON_ONE_ADDRESS, listening(web()), "23"),
    Case("a terminating pod holds on", [*THREE, listening(on(1, "a", terminating=True))], listening(web()), "23"),
    Case("a sidecar's", [*THREE, on(1, "a", initContainers=[SIDECAR])], listening(web()), "23"),
    Case("overlooked", [*THREE, on(1, "a", initContainers=[SIDECAR])], listening(web()), "123", version="1.33.4"),
)
def test_node_ports(case):
    verify(case)


IMAGE = "registry.example/app:1"


@table(
    Case(
        "size times spread",
        [holding(THREE[0], IMAGE, 900), holding(THREE[1], IMAGE, 900), THREE[2]],
        web(),
        scores={"ImageLocality": [59, 59, 0]},
    ),
    Case("too small", [holding(THREE[0], IMAGE, 60), *THREE[1:]], web(), scores={"ImageLocality": [0, 0, 0]}),
    Case(
        "no tag means latest, and the score is capped",
        [holding(THREE[0], "host:5000/app:latest", 9000), *THREE[1:]],
        web(containers=[{"name": "main", "image": "host:5000/app"}]),
        scores={"ImageLocality": [100, 0, 0]},
    ),
)
def test_image_locality(case):
    verify(case)


def preferring(operator, value):
    [term] = b.node_terms("generation", value, operator=operator)["nodeSelectorTerms"]
    return web(affinity={"nodeAffinity": {b.PREFERRED: [{"weight": 1, "preference": term}]}})


@table(
    Case("a negative bound", GENERATIONS, generation("Gt", "-1"), "", version="1.32.3"),
    Case("one bad value of two", GENERATIONS, generation("In", "3", "a b"), "", version="1.32.3"),
    Case("a bad value to avoid", GENERATIONS, generation("NotIn", "a b"), "", version="1.32.3"),
    Case(
        "a preferred fraction",
        GENERATIONS,
        preferring("Lt", "1.5"),
        "",
        says='running PreScore plugin "NodeAffinity": [0].matchExpressions[0].values[0]: Invalid value: "1.5": for',
    ),
    Case("a bad preferred value", GENERATIONS, preferring("In", "a b"), "", says="values[0][generation]: Invalid"),
    Case("a lone node is not scored", GENERATIONS[:1], preferring("Lt", "1.5"), "1"),
)
def test_values_that_the_scheduler_cannot_parse(case):
    verify(case)


def test_check_does_not_pass_a_preference_that_the_scheduler_cannot_parse():
    workload = b.deployment("web", 2, affinity=preferring("In", "a,b")["spec"]["affinity"])
    [result] = podplan.check(*THREE, workload, only=["unschedulable"]).results
    assert result.verdict == "always"
