"""PodTopologySpread and InterPodAffinity."""

from conformance import builders as b
from tests.kube.scheduling.tables import THREE, Case, arguments, on, table, verify, web

SPREAD, AFFINITY = "PodTopologySpread", "InterPodAffinity"
ONE_IN_A_AND_B = [on(1, "a"), on(2, "b")]
C_TAINTED = [*THREE[:2], b.node("node-3", "zone-c", taints=[b.taint("broken")]), *ONE_IN_A_AND_B]
SERVICE = b.resource("v1", "Service", "web", "default", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
A_OR_B = b.on_nodes(b.ZONE, "zone-a", "zone-b")
UNEVEN = [*THREE, on(1, "a"), on(1, "b"), on(2, "c")]


def spreading(*constraints, **spec):
    return web(topologySpreadConstraints=list(constraints), **spec)


@table(
    Case("only the emptiest zone", [*THREE, *ONE_IN_A_AND_B], spreading(b.spread("web")), "3"),
    Case("maxSkew 2", UNEVEN, spreading(b.spread("web", max_skew=2)), "23"),
    Case("a pod that it does not select adds nothing", [*THREE, on(1, "a", "db")], spreading(b.spread("db")), "123"),
    Case("terminating pods do not count", [*THREE, on(1, "a", terminating=True)], spreading(b.spread("web")), "123"),
    Case("an empty selector counts no pod", UNEVEN, spreading(b.spread("web", labelSelector={})), "123"),
    Case("a tainted zone holds the minimum", C_TAINTED, spreading(b.spread("web")), "", says="2 node(s) didn't match"),
    Case("unless taints are honoured", C_TAINTED, spreading(b.spread("web", nodeTaintsPolicy="Honor")), "12"),
    Case("affinity is honoured", [*THREE, *ONE_IN_A_AND_B], spreading(b.spread("web"), affinity=A_OR_B), "12"),
    Case(
        "unless it is ignored",
        [*THREE, *ONE_IN_A_AND_B],
        spreading(b.spread("web", nodeAffinityPolicy="Ignore"), affinity=A_OR_B),
        "",
    ),
    Case("too few domains", [*THREE[:2], *ONE_IN_A_AND_B], spreading(b.spread("web", minDomains=3)), ""),
    Case("no label", [b.node("node-1")], spreading(b.spread("web")), says="constraints (missing required label)."),
    Case(
        "matchLabelKeys counts one revision",
        [*THREE, on(1, "a", labels={"hash": "old"}), on(2, "b", labels={"hash": "new"})],
        b.pod(
            "incoming",
            {"app": "web", "hash": "new"},
            topologySpreadConstraints=[b.spread("web", matchLabelKeys=["hash"])],
        ),
        "13",
    ),
    Case("soft", UNEVEN, spreading(b.spread("web", hard=False)), "123", {SPREAD: [0, 66, 200]}),
    Case(
        "a node without the key scores nothing",
        [*THREE[:2], b.node("node-3"), on(1, "a")],
        spreading(b.spread("web", max_skew=2, hard=False)),
        scores={SPREAD: [100, 200, 0]},
    ),
    Case("no default without a Service", UNEVEN, web(), scores={SPREAD: None}),
    Case("the system's defaults", [*UNEVEN, SERVICE], web(), scores={SPREAD: [100, 150, 200]}),
    Case(
        "a profile's defaults",
        [*UNEVEN, SERVICE],
        web(),
        "3",
        profile=arguments(
            SPREAD,
            defaultingType="List",
            defaultConstraints=[{"topologyKey": b.ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        ),
    ),
)
def test_pod_topology_spread(case):
    verify(case)


def term(app, key=b.HOSTNAME, **fields):
    return {"topologyKey": key, "labelSelector": b.selector(app), **fields}


def leaning(kind, weight, app):
    return {kind: {b.PREFERRED: [{"weight": weight, "podAffinityTerm": term(app)}]}}


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


ABROAD = [namespace("other", team="red"), *THREE, on(1, "a", "db", namespace="other")]


@table(
    Case("beside", [*THREE, on(2, "a", "db")], web(affinity=b.beside("db")), "2"),
    Case("in the same zone", [*b.nodes(4), on(1, "a", "db")], web(affinity=b.beside("db", b.ZONE)), "14"),
    Case("nobody to be beside", THREE, web(affinity=b.beside("db")), says="3 node(s) didn't match pod affinity rules"),
    Case("the first of its own kind", [*THREE, b.node("node-4")], web(affinity=b.beside("web", b.ZONE)), "123"),
    Case("the second follows it", [*THREE, on(2, "a")], web(affinity=b.beside("web", b.ZONE)), "2"),
    Case(
        "one pod must match all terms",
        [*THREE, on(1, "a", "db"), on(1, "b", "cache")],
        web(affinity={"podAffinity": {b.REQUIRED: [term("db"), term("cache")]}}),
        "",
    ),
    Case("apart, even from the dying", [*THREE, on(1, "a", terminating=True)], web(affinity=b.apart_from("web")), "23"),
    Case(
        "others keep it away",
        [THREE[0], on(1, "a", "db", affinity=b.apart_from("web"))],
        web(),
        says="1 node(s) didn't satisfy existing pods anti-affinity rules",
    ),
    Case("only its own namespace", ABROAD, web(affinity=b.apart_from("db")), "123"),
    Case(
        "a namespace selector",
        ABROAD,
        web(affinity={"podAffinity": {b.REQUIRED: [term("db", namespaceSelector={"matchLabels": {"team": "red"}})]}}),
        "1",
    ),
    Case(
        "preferences pull and push",
        [*THREE, on(1, "a", "db"), on(2, "b")],
        web(affinity=leaning("podAffinity", 30, "db") | leaning("podAntiAffinity", 10, "web")),
        scores={AFFINITY: [200, 0, 50]},
    ),
    Case("nothing matches, no score", THREE, web(affinity=leaning("podAffinity", 30, "db")), scores={AFFINITY: None}),
    Case(
        "others' wishes count, required ones for one point",
        [
            *THREE,
            on(1, "a", "db", affinity=b.beside("web")),
            on(2, "b", "db", affinity=leaning("podAffinity", 4, "web")),
        ],
        web(),
        scores={AFFINITY: [50, 200, 0]},
    ),
    Case(
        "unless the profile ignores them",
        [*THREE, on(2, "b", "db", affinity=leaning("podAffinity", 4, "web"))],
        web(),
        scores={AFFINITY: None},
        profile=arguments(AFFINITY, ignorePreferredTermsOfExistingPods=True),
    ),
)
def test_inter_pod_affinity(case):
    verify(case)


def test_the_default_spread_counts_pods_without_a_zone_against_an_empty_zone():
    cluster = [b.node("node-1", "zone-a"), b.node("node-2", labels={b.ZONE: ""}), b.node("node-3"), SERVICE, on(3, "a")]
    verify(Case("", cluster, web(), scores={SPREAD: [142, 114, 200]}))
