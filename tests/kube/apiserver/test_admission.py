"""What needs no server: assumptions, stored pods and the differences between versions."""

import pytest

from conformance import builders
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.decoding import decode


def admission(*objects, version="1.34", assume_missing=False):
    return Admission(map(decode, objects), KubeVersion.parse(version), assume_missing)


def test_what_is_missing_is_assumed_and_said_once():
    lenient = admission(assume_missing=True)
    pod = decode(builders.pod("web", namespace="team", priorityClassName="high", runtimeClassName="sandboxed"))
    specs = [lenient.admit(pod).spec for _ in range(2)]
    assert [(spec.priority, spec.overhead) for spec in specs] == [(0, {})] * 2
    assert [text.partition(" is ")[0] for text in lenient.assumptions] == [
        "Namespace team",
        "PriorityClass high",
        "RuntimeClass sandboxed",
    ]


def test_a_namespace_is_missed_only_where_the_namespaces_are_listed():
    pod = decode(builders.pod("web", namespace="team"))
    assert admission().admit(pod).namespace == "team"
    with pytest.raises(Refused, match='namespaces "team" not found'):
        admission(builders.resource("v1", "Namespace", "kube-system")).admit(pod)


def test_a_stored_pod_is_left_alone():
    raw = builders.pod("web", priorityClassName="deleted-since")
    raw["metadata"]["uid"] = "a1"
    pod = decode(raw)
    assert admission().admit(pod) is pod


@pytest.mark.parametrize(("version", "in_affinity", "in_spread"), [("1.30", 0, 0), ("1.33", 1, 0), ("1.34", 1, 1)])
def test_label_keys_are_folded_by_version_with_each_pods_own_value(version, in_affinity, in_spread):
    affinity = builders.apart_from("web")
    affinity["podAntiAffinity"][builders.REQUIRED][0]["matchLabelKeys"] = ["rev"]
    rules = {"affinity": affinity, "topologySpreadConstraints": [builders.spread("web", matchLabelKeys=["rev"])]}
    server = admission(version=version)
    for revision in "12":
        spec = server.admit(decode(builders.pod("web", {"rev": revision}, nodeName=f"node-{revision}", **rules))).spec
        terms = spec.affinity.pod_anti_affinity.required[0], spec.topology_spread_constraints[0]
        folded = [[one.values for one in term.label_selector.match_expressions] for term in terms]
        assert folded == [[(revision,)] * in_affinity, [(revision,)] * in_spread]
        assert spec.node_name == f"node-{revision}"


def test_a_default_limit_below_the_request_makes_the_pod_invalid():
    limits = {"limits": [{"type": "Container", "default": {"cpu": "500m"}}]}
    with pytest.raises(Refused, match="must be less than or equal to cpu limit of 500m") as caught:
        admission(builders.resource("v1", "LimitRange", "small", spec=limits)).admit(
            decode(builders.pod("web", requests={"cpu": "1"}))
        )
    assert (caught.value.invalid, caught.value.path) == (
        True,
        ("spec", "containers", 0, "resources", "requests", "cpu"),
    )
