"""Random input for the parsers and the write path: it is accepted or refused, and nothing breaks."""

import copy
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podplan._objects.meta import LabelSelector, Requirement
from podplan._objects.selectors import format_selector, matches
from podplan._sandbox.api import patches, protobuf
from podplan._sandbox.api.conform import conform
from podplan._sandbox.api.errors import ApiError
from podplan._sandbox.api.resources import BUILT_IN, DEPLOYMENTS, PODS
from podplan._sandbox.api.schema import shape_of
from podplan._sandbox.api.selection import Selection
from tests.sandbox_api.samples import APPS, workload
from tests.sandbox_api.serving import APPLY, JSON_PATCH, MERGE, STRATEGIC, TABLE, bare_server

quick = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

DIRECTIVES = ["$patch", "$retainKeys", "$setElementOrder/containers", "$deleteFromPrimitiveList/finalizers"]
words = st.sampled_from(
    ["", "a", "web", "name", "delete", "replace", "1", "25%", "Update", "k:{", "2026-01-01T00:00:00Z"]
)
scalars = st.none() | st.booleans() | st.sampled_from([0, 1, -1, 80, 0.5, 2**31, 2**70]) | words
anything = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2), max_leaves=4
)
_WELL_TYPED = {
    "bool": st.booleans(),
    "int32": st.sampled_from([0, 1, -1, 80]),
    "int64": st.sampled_from([0, 1, -1, 2**62]),
    "quantity": st.sampled_from(["1", "0", "-1", "1Gi", "1e99"]),
    "time": st.sampled_from(["2026-01-01T00:00:00Z", "0001-01-01T00:00:00Z"]),
    "microtime": st.just("2026-01-01T00:00:00.000000Z"),
    "bytes": st.just("YQ=="),
    "any": anything,
}


@st.composite
def near(draw, shape, directives=False):
    """A value that mostly has the shape."""
    if draw(st.integers(0, 24)) == 24:
        return draw(anything)
    if shape.kind == "struct":
        names = st.sampled_from([*shape.fields, *DIRECTIVES * directives] or ["a"])
        return {
            name: draw(near(shape.child(name), directives)) for name in draw(st.lists(names, min_size=1, max_size=3))
        }
    if shape.kind == "list":
        items = draw(st.lists(near(shape.child(), directives), max_size=2))
        return [
            {shape.merge_key: "web"} | item if shape.merge_key and isinstance(item, dict) else item for item in items
        ]
    if shape.kind == "map":
        return draw(st.dictionaries(words, near(shape.child(), directives), max_size=2))
    return draw(_WELL_TYPED.get(shape.kind, words))


steps = st.sampled_from(["spec", "template", "containers", "metadata", "name", "0", "-", "-1", "~", ""])
pointers = st.lists(steps, max_size=5).map(lambda path: "".join(f"/{step}" for step in path)) | anything
operations = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "remove", "replace", "move", "copy", "test"]) | anything, "path": pointers},
    optional={"from": pointers, "value": anything},
)


@pytest.fixture(scope="module")
def http():
    with bare_server() as client:
        yield client


def assert_no_fault(answer):
    assert answer.body.get("reason") != "InternalError", answer.body["message"]


@quick
@given(st.data())
def test_any_object_of_any_kind(http, data):
    resource = data.draw(st.sampled_from(BUILT_IN))
    path = f"/{resource.path}{'/namespaces/default' * resource.namespaced}/{resource.plural}"
    kind = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "fuzzed"}}
    first, second = (patches.merge_patch(data.draw(near(shape_of(resource))), kind) for _ in range(2))
    subresource = data.draw(st.sampled_from(["", *resource.subresources]))
    try:
        assert_no_fault(http("POST", path, first))
        assert_no_fault(http("PUT", f"{path}/fuzzed/{subresource}", second))
        assert_no_fault(http("PATCH", f"{path}/fuzzed?fieldManager=m", second, APPLY))
        assert http("GET", path, Accept=TABLE).code == 200
    finally:
        assert_no_fault(http("DELETE", f"{path}/fuzzed"))


@quick
@given(st.lists(near(shape_of(DEPLOYMENTS), directives=True), min_size=1, max_size=2), st.lists(operations, max_size=2))
def test_any_patch(http, bodies, json_patch):
    path = f"{APPS}/deployments/patched"
    http("POST", f"{APPS}/deployments", workload("patched"))
    try:
        for body in bodies:
            assert_no_fault(http("PATCH", path, body, STRATEGIC))
            assert_no_fault(http("PATCH", path, body, MERGE))
            assert_no_fault(
                http("PATCH", f"{path}?fieldManager=m", patches.merge_patch(body, workload("patched")), APPLY)
            )
        assert_no_fault(http("PATCH", path, json_patch, JSON_PATCH))
        assert http("GET", path, Accept=TABLE).code == 200
    finally:
        http("PATCH", path, {"metadata": {"finalizers": None}}, MERGE)
        http("DELETE", path)


@quick
@given(near(shape_of(DEPLOYMENTS), directives=True), st.lists(operations, max_size=3))
def test_a_patch_leaves_the_stored_object_alone(body, json_patch):
    stored = conform(workload("web"), shape_of(DEPLOYMENTS))
    before = copy.deepcopy(stored)
    for patch in (
        lambda: patches.strategic_patch(stored, body if isinstance(body, dict) else {}, shape_of(DEPLOYMENTS)),
        lambda: patches.merge_patch(stored, body),
        lambda: patches.json_patch(stored, json_patch),
    ):
        with suppress(ApiError):
            conform(patch(), shape_of(DEPLOYMENTS))
        assert stored == before


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def record(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def envelope(resource, message):
    return (
        b"k8s\x00"
        + record(1, record(1, resource.api_version.encode()) + record(2, resource.kind.encode()))
        + record(2, message)
    )


messages = st.recursive(
    st.binary(max_size=4),
    lambda inner: st.lists(st.builds(record, st.integers(1, 17), inner | st.integers(0, 2**70)), max_size=3).map(
        b"".join
    ),
    max_leaves=8,
)


@quick
@given(st.sampled_from(BUILT_IN), messages)
def test_any_protobuf(resource, message):
    try:
        assert conform(protobuf.decode(envelope(resource, message)), shape_of(resource))["kind"] == resource.kind
    except ApiError as error:
        assert error.code in (400, 415)


@quick
@given(
    st.sampled_from(["labelSelector", "fieldSelector"]),
    st.lists(st.sampled_from([*"a1=!<>(), \\/é\n", " in ", "metadata.name"])),
)
def test_any_selector(parameter, pieces):
    try:
        selection = Selection(PODS, "", {parameter: "".join(pieces)})
    except ApiError as error:
        assert error.code == 400
    else:
        assert selection.matches({"metadata": {"name": "a", "labels": {"a": "1"}}}) in (True, False)


keys, values = st.sampled_from(["a", "in", "example.com/b"]), st.sampled_from(["", "x", "notin"])
requirements = st.builds(
    Requirement, key=keys, operator=st.sampled_from(["Exists", "DoesNotExist"]), values=st.just(())
) | st.builds(
    Requirement, key=keys, operator=st.sampled_from(["In", "NotIn"]), values=st.lists(values, min_size=1).map(tuple)
)


@quick
@given(st.dictionaries(keys, values), st.lists(requirements, min_size=1, max_size=3), st.dictionaries(keys, values))
def test_a_written_selector_means_what_it_did_in_a_manifest(wanted, expressions, labels):
    selector = LabelSelector(match_labels=wanted, match_expressions=tuple(expressions))
    selection = Selection(PODS, "", {"labelSelector": format_selector(selector)})
    assert selection.matches({"metadata": {"labels": labels}}) == matches(selector, labels)
