"""KubeSchedulerConfiguration, and the choice of version."""

import pytest

from conformance import builders as b
from podplan._errors import InputError
from podplan._kube.scheduling.config_file import parse_config
from podplan._kube.versions import Behaviour, KubeVersion
from tests.kube.scheduling.tables import HEADER, THREE, Case, arguments, load, table, verify, web

TAINTS = "TaintToleration"
BARRED = [b.node("node-1", taints=[b.taint("gpu")], labels={"disk": "hdd"})]


def plugins(point, enabled=(), disabled=()):
    return {"plugins": {point: {"enabled": list(enabled), "disabled": [{"name": name} for name in disabled]}}}


@table(
    Case(
        "a weight", THREE, web(), scores={TAINTS: [700] * 3}, profile=plugins("score", [{"name": TAINTS, "weight": 7}])
    ),
    Case(
        "no weight is one", THREE, web(), scores={TAINTS: [100] * 3}, profile=plugins("multiPoint", [{"name": TAINTS}])
    ),
    Case(
        "all scores but one off",
        THREE,
        web(),
        scores={TAINTS: None, "ImageLocality": None, "NodeResourcesFit": [194] * 3},
        profile=plugins("score", [{"name": "NodeResourcesFit", "weight": 2}], ["*"]),
    ),
    Case("a filter off", BARRED, web(), "1", profile=plugins("filter", disabled=[TAINTS])),
    Case(
        "a filter that is named goes first",
        BARRED,
        web(nodeSelector={"disk": "ssd"}),
        says="1 node(s) didn't match Pod's node affinity/selector",
        profile=plugins("filter", [{"name": "NodeAffinity"}]),
    ),
)
def test_plugin_sets(case):
    verify(case)


def test_each_profile_serves_its_own_pods():
    config = {**HEADER, "profiles": [{"schedulerName": "lax", **plugins("filter", disabled=[TAINTS])}, {}]}
    for name, handled, feasible in (("lax", True, 1), ("default-scheduler", True, 0), ("volcano", False, 0)):
        named, pod = load(BARRED, web(schedulerName=name), config=config)
        assert (named.handles(pod), named.decide(pod).feasible) == (handled, feasible)


def test_a_scheduler_takes_the_profile_of_its_name_or_the_only_one():
    sole = parse_config({**HEADER, "percentageOfNodesToScore": 30}, "config").serving("podplan")
    assert sole.profiles["podplan"].percentage_of_nodes_to_score == 30
    with pytest.raises(ValueError, match="there are a, b"):
        parse_config({**HEADER, "profiles": [{"schedulerName": "a"}, {"schedulerName": "b"}]}, "config").serving("c")


def test_what_is_not_modelled_is_said():
    document = {
        **HEADER,
        "extenders": [{"urlPrefix": "x"}],
        "profiles": [plugins("filter", [{"name": "Coscheduling"}])],
    }
    first, second = parse_config(document, "config").not_modelled
    assert "Coscheduling" in first
    assert "extenders" in second


ARGS = "profiles[0].pluginConfig[0].args"
ZERO_SKEW = [{"topologyKey": b.ZONE, "maxSkew": 0, "whenUnsatisfiable": "DoNotSchedule"}]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"kind": "Pod"}, "kind"),
        ({"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}, "apiVersion"),
        ({"percentageOfNodesToScore": 101}, "percentageOfNodesToScore"),
        ({"profile": []}, "profile"),
        ({"profiles": [{}, {}]}, "profiles[1].schedulerName"),
        ({"profiles": [{"plugins": {"scoring": {}}}]}, "profiles[0].plugins.scoring"),
        (
            {"profiles": [plugins("score", [{"name": TAINTS, "weight": "x"}])]},
            "profiles[0].plugins.score.enabled[0].weight",
        ),
        (
            {"profiles": [arguments("NodeResourcesFit", scoringStrategy={"type": "Most"})]},
            f"{ARGS}.scoringStrategy.type",
        ),
        (
            {"profiles": [arguments("NodeResourcesFit", scoringStrategy={"type": "RequestedToCapacityRatio"})]},
            f"{ARGS}.scoringStrategy.requestedToCapacityRatio.shape",
        ),
        (
            {"profiles": [arguments("PodTopologySpread", defaultingType="List", defaultConstraints=ZERO_SKEW)]},
            f"{ARGS}.defaultConstraints[0].maxSkew",
        ),
    ],
)
def test_a_bad_configuration_is_refused_with_its_field(fields, field):
    with pytest.raises(InputError) as raised:
        parse_config(HEADER | fields, "config.yaml", lambda path: 7)
    assert [(problem.file, problem.line, problem.field) for problem in raised.value.problems] == [
        ("config.yaml", 7, field)
    ]


@pytest.mark.parametrize(("text", "version"), [("1.34", "1.34.3"), ("v1.30.2-eks-1", "1.30.2"), (" 1.29.0 ", "1.29.0")])
def test_versions_are_read(text, version):
    assert str(KubeVersion.parse(text)) == version


@pytest.mark.parametrize("text", ["1.28", "1.99", "2.0", "latest", ""])
def test_unknown_versions_are_refused(text):
    with pytest.raises(ValueError, match="Kubernetes"):
        KubeVersion.parse(text)


def test_a_behaviour_can_come_and_go_with_patches():
    releases = ("1.34", "1.35.3", "1.35.4", "1.36", "1.37")
    has = [KubeVersion.parse(text).has(Behaviour.STATEFUL_SET_MAX_UNAVAILABLE) for text in releases]
    assert has == [False, True, False, False, True]
