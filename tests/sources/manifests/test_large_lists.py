"""The fast way through a large JSON List gives what the general reader gives."""

import json

import pytest

from benchmarks.large_cluster import Size, running
from conformance import builders
from podplan._sources.manifests.large_lists import LARGE_BYTES
from podplan._sources.manifests.read import read_paths


def large(items, kind="List"):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": kind}, indent=2) + " " * LARGE_BYTES


def bound_pods():
    return [builders.pod(f"web-{index}", nodeName="node-1", requests={"cpu": "1"}) for index in range(3)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_objects_and_lines_are_the_same(read, encoding):
    items = [*running(Size(30, 200, 16)), *bound_pods(), builders.pod("nulls", affinity=None, nodeName="node-1")]
    text = large(items)
    inventory, lines = read(text.encode(encoding)), text.splitlines()
    assert inventory.objects == read_paths(items).objects
    for obj in inventory.objects[::7]:
        assert lines[inventory.source(obj).locate(("metadata", "name")) - 1].strip(" ,") == f'"name": "{obj.name}"'


def test_a_typed_list_says_what_its_items_are(read):
    items = [{key: pod[key] for key in ("metadata", "spec")} for pod in [*bound_pods(), builders.pod("waiting")]]
    assert [obj.kind for obj in read(large(items, "PodList")).objects] == ["Pod"] * 4


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ('"cpu": "1"', '"cpu": "lots"', "spec.containers[0].resources.requests.cpu"),
        ('"app": "web-2"', '"app": "web 2"', "metadata.labels"),
        ('"nodeName": "node-1"', '"nodeName": 1', "spec.nodeName"),
        ('"namespace": "default"', '"creationTimestamp": "2025-01-01T00:00:00"', "metadata.creationTimestamp"),
    ],
)
def test_a_fault_in_the_last_of_several_alike_pods_is_found(problems, old, new, field):
    before, _, after = large(bound_pods()).rpartition(old)
    [problem] = problems(before + new + after)
    assert (problem.line, problem.field) == (before.count("\n") + 1, field)


def test_a_truncated_list_is_refused(problems):
    [problem] = problems(" " * 100 + large(bound_pods() * 1000)[:LARGE_BYTES])
    assert "not valid JSON" in problem.cause
