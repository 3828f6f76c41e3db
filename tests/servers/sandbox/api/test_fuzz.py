"""Random input for the parsers and the write path: it is accepted or refused, and nothing breaks."""

import copy
from collections import Counter
from contextlib import suppress
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.objects.selectors import format_selector, matches
from podplan._servers.sandbox.api import patches, protobuf
from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import BUILT_IN, DEPLOYMENTS, PODS
from podplan._servers.sandbox.api.schema import shape_of
from podplan._servers.sandbox.api.selection import ListFilter
from tests.servers.sandbox.api.mutations import DIRECTIVES, SAMPLES, mutated
from tests.servers.sandbox.api.samples import workload
from tests.servers.sandbox.api.serving import APPLY, JSON, MERGE, STRATEGIC, TABLE

quick = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

steps = st.sampled_from(["spec", "template", "containers", "metadata", "name", "0", "-", "-1", "~", ""])
odd = st.sampled_from([None, 1, "a", [], {}])
pointers = st.lists(steps, max_size=5).map(lambda path: "".join(f"/{step}" for step in path)) | odd
operations = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "remove", "replace", "move", "copy", "test"]) | odd, "path": pointers},
    optional={"from": pointers, "value": odd},
)


def requests_about(dice, collection, obj):
    path = f"{collection}/{obj['metadata']['name']}"
    yield "POST", collection, mutated(dice, obj)
    yield "POST", collection, obj
    yield "PUT", path + dice.choice(["", "/status"]), mutated(dice, obj)
    yield "PATCH", path, mutated(dice, obj, DIRECTIVES), STRATEGIC
    yield "PATCH", path + dice.choice(["", "/status", "/scale"]), mutated(dice, obj), MERGE
    for manager in dice.choices(["kubectl", "other"], k=2):
        yield "PATCH", f"{path}?fieldManager={manager}&force={dice.randint(0, 1)}", mutated(dice, obj), APPLY
    yield "GET", collection
    yield "GET", f"{path}/scale"
    yield "GET", "/openapi/v3/apis/example.com/v1"
    if dice.random() < 0.7:
        yield "PATCH", path, {"metadata": {"finalizers": None}}, MERGE
        yield "DELETE", path


@pytest.mark.parametrize("seed", range(2))
def test_changed_objects_of_every_kind(http, seed):
    dice, codes = Random(seed), Counter()
    for collection, obj in SAMPLES:
        for request in requests_about(dice, collection, obj):
            answer = http(*request, Accept=f"{TABLE},{JSON}" if request[0] == "GET" else JSON)
            assert answer.body.get("reason") != "InternalError", (request, answer.body["message"])
            codes[answer.code] += 1
    assert {200, 201, 400, 422} <= codes.keys()


@quick
@given(st.integers(), st.lists(operations, max_size=3))
def test_a_patch_leaves_the_stored_object_alone(seed, json_patch):
    stored = conform(workload("web"), shape_of(DEPLOYMENTS))
    before, body = copy.deepcopy(stored), mutated(Random(seed), workload("web"), DIRECTIVES)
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
        selection = ListFilter(PODS, "", {parameter: "".join(pieces)})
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
    selection = ListFilter(PODS, "", {"labelSelector": format_selector(selector)})
    assert selection.matches({"metadata": {"labels": labels}}) == matches(selector, labels)
