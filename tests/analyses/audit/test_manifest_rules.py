import pytest

import podplan
from conformance import builders as b
from conformance.builders import HOSTNAME, PREFERRED, REGION, REQUIRED, ZONE, deployment, spread
from tests.analyses.audit.helpers import WEB, hits, nodes
from tests.support.files import write_yaml


def web(*constraints, **spec):
    return deployment("web", 3, topologySpreadConstraints=list(constraints), **spec)


def apart(selector, *, hard=True, key=HOSTNAME, **fields):
    term = {"topologyKey": key, "labelSelector": selector} | fields
    return {"podAntiAffinity": {REQUIRED: [term]} if hard else {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}}


def labelled(**labels):
    return {"matchLabels": labels}


def autoscaler(most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": most}
    return b.resource("autoscaling/v2", "HorizontalPodAutoscaler", "web", "default", spec=spec)


@pytest.mark.parametrize(
    ("objects", "reported"),
    [
        ([deployment("web", 2)], [WEB]),
        ([b.stateful_set("db", 3)], ["StatefulSet/default/db"]),
        ([deployment("web", 1), autoscaler(5)], [WEB]),
        ([web(affinity=b.apart_from("cache"))], [WEB]),
        ([b.pod("a", {"app": "x"}), b.pod("b", {"app": "x"}), b.pod("c")], ["Pod/default/a"]),
        ([deployment("web", 1), b.daemon_set("agent"), b.job("batch", 4), b.pod("a", {}), b.pod("b", {})], []),
        ([deployment("web", 0), autoscaler(5)], []),
        ([web(spread("web", hard=False))], []),
        ([web(affinity=apart(b.selector("web"), hard=False))], []),
        ([web(host_port=80)], []),
        ([web(), web(spread("web"))], []),
    ],
)
def test_no_spread(objects, reported):
    assert list(hits("no-spread", objects)) == reported


def test_the_schedulers_own_default_constraints_count_as_spread(tmp_path):
    default = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    plugin = {"name": "PodTopologySpread", "args": {"defaultingType": "List", "defaultConstraints": [default]}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    path = write_yaml(tmp_path / "scheduler.yaml", config | {"profiles": [{"pluginConfig": [plugin]}]})
    assert hits("no-spread", web(), scheduler_config=path) == {}


def test_a_node_without_zone_or_region_is_reported_once():
    old = {"failure-domain.beta.kubernetes.io/zone": "a", REGION: "r"}
    cluster = [b.node("bare"), b.node("zoned", "a"), b.node("old", labels=old), *nodes(1)]
    found = hits("missing-topology-label", cluster, web(spread("web")))
    assert list(found) == ["Node//bare", "Node//zoned", "Node//old"]
    assert f"no {ZONE} or {REGION} label" in found["Node//bare"]
    assert f"no {REGION} label" in found["Node//zoned"]
    assert "deprecated failure-domain.beta.kubernetes.io/zone" in found["Node//old"]


def test_a_node_needs_a_custom_key_only_if_the_workload_could_run_there():
    cluster = nodes(3)
    cluster[0]["metadata"]["labels"]["rack"] = "r1"
    cluster[2]["spec"]["taints"] = [b.taint("gpu")]
    found = hits("missing-topology-label", cluster, web(spread("web", "rack")))
    assert list(found) == ["Node//node-2"]
    assert f"no rack label, which is a topologyKey of {WEB}" in found["Node//node-2"]


@pytest.mark.parametrize(
    ("key", "near", "needs_cluster"),
    [
        ("topology.kubernetes.io/zones", ZONE, False),
        ("topology.kubernetes.io/Zone", ZONE, False),
        ("topology.kubernets.io/zone", ZONE, False),
        ("kubernetes.io/zone", ZONE, False),
        ("topology.kubernetes.io/hostname", HOSTNAME, False),
        ("zone", ZONE, True),
        ("failure-domain.beta.kubernetes.io/zone", ZONE, True),
        ("topology.kubernetes.io/rack", None, True),
        ("karpenter.sh/capacity-type", None, True),
    ],
)
def test_a_topology_key_that_no_node_has(key, near, needs_cluster):
    message = hits("missing-topology-label", nodes(), web(spread("web", key)))[WEB]
    assert "stay Pending" in message
    assert message.partition(" Did you mean ")[2] == (f"{near}?" if near else "")
    assert bool(hits("missing-topology-label", web(spread("web", key)))) != needs_cluster


def test_the_region_is_not_suggested_for_the_zone():
    found = hits("missing-topology-label", b.node("n", labels={REGION: "r"}), web(affinity=b.apart_from("web", ZONE)))
    assert found[WEB] == f"No node has the label {ZONE}, so the anti-affinity term does nothing."


@pytest.mark.parametrize(
    ("workload", "words"),
    [
        (web(spread("wbe")), "selects app=wbe, and the pods have app=web. Did you mean app=web?"),
        (web(spread("shop")), "selects app=shop, and the pods have app=web."),
        (web(spread("web", labelSelector=labelled(name="web"))), "have no label name. Did you mean app=web?"),
        (web(spread("web", labelSelector=None)), "no labelSelector"),
        (web(spread("web", labelSelector={})), "labelSelector is empty"),
        (web(affinity=b.apart_from("webb")), "Did you mean app=web?"),
        (web(affinity=apart(None, hard=False)), "no labelSelector"),
        (web(affinity=apart(b.selector("web"), namespaces=["prod"])), "it looks in prod, not in default"),
    ],
)
def test_selector_misses_own_pods(workload, words):
    assert words in hits("selector-misses-own-pods", workload)[WEB]


@pytest.mark.parametrize(
    "objects",
    [
        [web(spread("web"))],
        [web(spread("web", labelSelector={}, matchLabelKeys=["pod-template-hash"]))],
        [web(spread("web", labelSelector={"matchExpressions": [{"key": "pod-template-hash", "operator": "Exists"}]}))],
        [web(affinity=b.apart_from("database"))],
        [web(affinity=b.apart_from("web2")), deployment("web2")],
        [web(affinity=b.beside("webb"))],
        [web(affinity=apart(b.selector("web"), mismatchLabelKeys=["pod-template-hash"]))],
    ],
)
def test_selectors_that_are_right_or_meant_for_others(objects):
    assert hits("selector-misses-own-pods", objects) == {}


TIER = {"tier": "front"}
BY_TIER = spread("web", labelSelector=labelled(**TIER))
BOTH_BY_NAME = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "api"]}]}


@pytest.mark.parametrize(
    ("workload", "too_wide"),
    [
        (web(BY_TIER, labels=TIER), True),
        (web(affinity=apart(labelled(**TIER)), labels=TIER), True),
        (web(affinity=apart({})), True),
        (web(spread("web"), labels=TIER), False),
        (web(BY_TIER, labels=TIER, namespace="other"), False),
        (web(BY_TIER | {"matchLabelKeys": ["pod-template-hash"]}, labels=TIER), False),
        (web(affinity=apart(labelled(**TIER), matchLabelKeys=["pod-template-hash"]), labels=TIER), False),
        (web(affinity=apart(labelled(**TIER), hard=False), labels=TIER), False),
        (web(affinity=apart(BOTH_BY_NAME)), False),
        (web(affinity=b.apart_from("api")), False),
    ],
)
def test_selector_too_wide(workload, too_wide):
    found = hits("selector-too-wide", workload, deployment("api", labels=TIER))
    assert list(found) == [WEB] * too_wide
    assert all("Deployment/default/api" in message and "Adding app=web" in message for message in found.values())


def test_unknown_fields_are_located_and_corrected(tmp_path):
    workload = web(spread("web", nodeTaintPolicy="Honor"))
    workload["spec"]["affinity"] = b.apart_from("web")
    path = write_yaml(tmp_path / "web.yaml", workload)
    lines = path.read_text().splitlines()
    found = {
        lines[result.location.line - 1].strip(): result.message
        for result in podplan.audit(path).results
        if result.rule == "unknown-field"
    }
    assert found.keys() == {"nodeTaintPolicy: Honor", "affinity:"}
    assert found["nodeTaintPolicy: Honor"].endswith("Did you mean nodeTaintsPolicy?")
    assert found["affinity:"].endswith("It belongs at spec.template.spec.affinity.")


def test_a_finding_quotes_its_lines(tmp_path):
    path = write_yaml(tmp_path / "web.yaml", nodes(), web(affinity=apart(b.selector("web"), hard=False, key="host")))
    (result,) = podplan.audit(path).results
    (evidence,) = result.evidence
    assert [line.strip() for line in evidence.lines] == ["topologyKey: host"]
    assert path.read_text().splitlines()[result.location.line - 1] == evidence.lines[0]


def test_without_a_cluster_it_says_what_it_could_not_see():
    (assumption,) = podplan.audit(web(spread("web"))).assumptions
    assert "were not audited" in assumption


def test_public_manifests_raise_only_true_findings(shared):
    real = shared / "real"
    found = {
        (path.stem, result.rule, result.workload.rpartition("/")[2])
        for path in real.glob("*.yaml")
        for result in podplan.audit(path, cluster=real / "clusters" / "three-nodes.yaml").results
    }
    monitoring = {("kube-prometheus", "no-spread", name) for name in ("prometheus-adapter", "k8s", "main")}
    assert found == {("coredns", "no-spread", "coredns"), *monitoring}
