from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import podplan
from conformance.builders import node, pod
from podplan._sources.clusters.shape import parse_shape


def explained(shape, **requests):
    return podplan.explain(pod("probe", requests=requests), pod="default/probe", cluster=shape)


@pytest.mark.parametrize(
    ("shape", "zones"),
    [
        ("zones=3,nodes=7", {"zone-a": 3, "zone-b": 2, "zone-c": 2}),
        ("nodes=2", {"zone-a": 1, "zone-b": 1}),
        ("zones=2", {"zone-a": 1, "zone-b": 1}),
        ("cpu=2", {"zone-a": 1, "zone-b": 1, "zone-c": 1}),
        (" zones = 1 , nodes = 2..9 ,", {"zone-a": 2}),
        ("nodes=0..3", {}),
    ],
)
def test_nodes_is_the_total_and_zones_take_turns(shape, zones):
    assert Counter(one.zone for one in explained(shape).nodes) == zones


def test_sizes_are_what_pods_can_have():
    shape = "nodes=1,cpu=1500m,memory=2Gi,nvidia.com/gpu=1"
    assert explained(shape, cpu="1500m", memory="2Gi", **{"nvidia.com/gpu": "1"}).feasible == ("node-1",)
    too_large = explained(shape, cpu="1501m", memory="2049Mi", **{"nvidia.com/gpu": "2"})
    assert len(too_large.nodes[0].objections) == 3


def test_a_size_that_was_left_out_is_printed_as_an_assumption():
    assert explained("nodes=3,cpu=4").assumptions == (
        "No size was given for the nodes node-*, so each has 128Gi of memory.",
    )
    assert explained("nodes=3,cpu=4,memory=8Gi").assumptions == ()


def test_more_zones_than_letters():
    assert len({one.zone for one in explained("zones=30,nodes=30").nodes}) == 30


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        ("node=3", "node: unknown key; did you mean nodes?"),
        ("gpu=1", "did you mean cpu"),
        ("nodes=3,nodes=4", "nodes: given twice"),
        ("nodes=3,16Gi", "16Gi: write it as KEY=VALUE"),
        ("nodes=5..3", "runs backwards"),
        ("nodes=3-10", "a range such as 3..10"),
        ("nodes=0", "between 1 and 20,000"),
        ("nodes=20001", "between 1 and 20,000"),
        ("nodes=" + "9" * 5000, "is not a number"),
        ("nodes=\N{SUPERSCRIPT TWO}", "is not a number"),
        ("zones=3,nodes=2", "nodes is the total"),
        ("memory=16GB", "'16GB' is not a quantity"),
        ("memory=16", "give a unit"),
        ("cpu=-1", "zero or more"),
        ("cpu=m", "zero or more"),
        ("pods=1.5", "not a whole number"),
        ("=", "write it as KEY=VALUE"),
        ("", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_shape_is_refused_with_its_cause(shape, error):
    with pytest.raises(podplan.InputError, match=r"^--cluster") as refusal:
        explained(shape)
    assert error in str(refusal.value)


def test_all_faults_come_at_once():
    with pytest.raises(podplan.InputError) as refusal:
        explained("zones=x,cpu=y,size=3")
    assert [problem.field for problem in refusal.value.problems] == ["zones", "cpu", "size"]


def test_a_shape_may_not_redefine_a_declared_node():
    with pytest.raises(podplan.InputError, match="would make node-2, which the input already has"):
        podplan.explain(node("node-2"), pod("probe"), pod="probe", cluster="nodes=3")


KEYS = st.sampled_from(["zones", "nodes", "cpu", "memory", "pods", "a.b/c", "hugepages-2Mi"]) | st.text(max_size=4)
VALUES = st.from_regex(r"[+-]?[0-9]{0,2}(\.{1,3}[0-9]{0,2})?(Gi|m|e-?9{1,12})?", fullmatch=True) | st.text(max_size=4)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(KEYS, VALUES).map("=".join) | st.text(max_size=8), max_size=3).map(",".join))
def test_any_text_gives_a_usable_pool_or_a_refusal(text):
    try:
        pool = parse_shape(text)
    except podplan.InputError as error:
        assert all(problem.file == "--cluster" and problem.cause for problem in error.problems)
    else:
        made = pool.nodes() + pool.spare_nodes()
        assert len({one.name for one in made}) == pool.max >= 1
        assert {one.zone for one in made} == set(pool.zones)
