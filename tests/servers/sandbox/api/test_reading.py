import json
import tracemalloc
from urllib.parse import quote

import pytest

from podplan._kube.versions import KubeVersion
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import CONFIG_MAPS, EVENTS
from podplan._servers.sandbox.api.store import History
from podplan._servers.sandbox.populate import add_system_objects
from tests.servers.sandbox.api.samples import CORE, DEFINITIONS, WIDGETS, config_map, of_kind, widget, widget_definition
from tests.servers.sandbox.api.serving import MERGE, TABLE

MAPS = f"{CORE}/configmaps"
LARGE = "x" * 1_000_000


def names(listed):
    return [item["metadata"]["name"] for item in listed["items"]]


def next_event(watch):
    event = json.loads(watch.readline())
    return event["type"], event["object"]["metadata"].get("name")


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("tier=web", ["a"]),
        ("tier == web", ["a"]),
        ("tier!=web", ["b", "c"]),
        ("tier in (web, db)", ["a", "b"]),
        ("tier notin (db),!rank", ["c"]),
        ("tier,rank>1", ["b"]),
        ("example.com/empty=", ["c"]),
        ("", ["a", "b", "c"]),
    ],
)
def test_label_selectors(http, selector, expected):
    labelled = {"c": {"example.com/empty": ""}, "a": {"tier": "web", "rank": "1"}, "b": {"tier": "db", "rank": "2"}}
    for name, labels in labelled.items():
        http.ok("POST", MAPS, config_map(name, {"labels": labels}))
    assert names(http.ok("GET", f"{MAPS}?labelSelector={quote(selector)}")) == expected


def test_older_clients_discover_group_by_group(http):
    groups = {group["name"]: group["preferredVersion"]["groupVersion"] for group in http.ok("GET", "/apis")["groups"]}
    assert (http.ok("GET", "/api")["versions"], groups["autoscaling"]) == (["v1"], "autoscaling/v2")
    listed = {resource["name"]: resource["kind"] for resource in http.ok("GET", f"/apis/{groups['apps']}")["resources"]}
    assert (listed["deployments"], listed["deployments/scale"]) == ("Deployment", "Scale")


def test_later_pages_show_the_list_as_it_was(http):
    for name in "abcd":
        http.ok("POST", MAPS, config_map(name))
    first = http.ok("GET", f"{MAPS}?limit=2")
    http.ok("DELETE", f"{MAPS}/c")
    http.ok("POST", MAPS, config_map("e"))
    second = http.ok("GET", f"{MAPS}?limit=2&continue={first['metadata']['continue']}")
    assert (names(first), names(second)) == (["a", "b"], ["c", "d"])
    assert second["metadata"] == {"resourceVersion": first["metadata"]["resourceVersion"]}


def test_a_watch_resumes_from_a_list_and_follows_its_selector(http):
    http.ok("POST", MAPS, config_map("before", {"labels": {"seen": "yes"}}))
    since = http.ok("GET", MAPS)["metadata"]["resourceVersion"]
    http.ok("POST", MAPS, config_map("a"))
    http.ok("PATCH", f"{MAPS}/a", {"metadata": {"labels": {"seen": "yes"}}}, MERGE)
    with http.open("GET", f"{MAPS}?watch=1&resourceVersion={since}&labelSelector=seen") as watch:
        http.ok("PATCH", f"{MAPS}/a", {"data": {"a": "b"}}, MERGE)
        http.ok("PATCH", f"{MAPS}/a", {"data": {"a": "b"}}, MERGE)
        http.ok("PATCH", f"{MAPS}/a", {"metadata": {"labels": None}}, MERGE)
        http.ok("DELETE", f"{MAPS}/a")
        http.ok("DELETE", f"{MAPS}/before")
        expected = [("ADDED", "a"), ("MODIFIED", "a"), ("DELETED", "a"), ("DELETED", "before")]
        assert [next_event(watch) for _ in expected] == expected


def test_a_streamed_list_marks_its_end(http):
    http.ok("POST", MAPS, config_map("a"))
    with http.open("GET", f"{MAPS}?watch=true&sendInitialEvents=true&timeoutSeconds=1") as watch:
        added, mark = map(json.loads, watch.read().splitlines())
    assert added["object"]["metadata"]["name"] == "a"
    assert mark["type"] == "BOOKMARK"
    assert mark["object"]["metadata"]["annotations"] == {"k8s.io/initial-events-end": "true"}


def test_a_watch_sends_tables(http):
    with http.open("GET", f"{MAPS}?watch=1", Accept=TABLE) as watch:
        http.ok("POST", MAPS, config_map("a", one="1", two="2"))
        assert json.loads(watch.readline())["object"]["rows"][0]["cells"][:2] == ["a", 2]


def test_a_watcher_that_stops_reading_is_told_to_list_again(http):
    with http.open("GET", f"{MAPS}?watch=1") as watch:
        http.ok("POST", MAPS, config_map("a", large=LARGE))
        page = http.ok("GET", "/api/v1/configmaps")["metadata"]["resourceVersion"]
        for number in range(70):
            http.ok("PATCH", f"{MAPS}/a", {"data": {"n": str(number)}}, MERGE)
        *changes, last = map(json.loads, watch.read().splitlines())
    assert len(changes) < 70
    assert (last["type"], last["object"]["code"]) == ("ERROR", 410)
    assert names(http.ok("GET", MAPS)) == ["a"]
    assert http("GET", f"{MAPS}?resourceVersion={page}&resourceVersionMatch=Exact").code == 410


def test_deleting_a_definition_takes_its_objects_and_ends_their_watches(http):
    http.ok("POST", DEFINITIONS, widget_definition())
    with http.open("GET", f"{WIDGETS}?watch=1") as watch:
        http.ok("POST", WIDGETS, widget("a"))
        http.ok("DELETE", f"{DEFINITIONS}/widgets.example.com")
        assert [json.loads(line)["type"] for line in watch.read().splitlines()] == ["ADDED", "DELETED"]
    assert http("GET", WIDGETS).code == 404
    http.ok("POST", DEFINITIONS, widget_definition())
    assert names(http.ok("GET", WIDGETS)) == []


@pytest.fixture
def registry():
    api = Registry(KubeVersion.default())
    add_system_objects(api)
    History(api)
    return api


def test_churn_takes_bounded_memory(registry):
    tracemalloc.start()
    try:
        for number in range(200):
            registry.create(CONFIG_MAPS, config_map("a", {"namespace": "default"}, large=f"{LARGE}{number}"))
            registry.delete(CONFIG_MAPS, "default", "a")
        assert tracemalloc.get_traced_memory()[0] < 40 * len(LARGE)
    finally:
        tracemalloc.stop()


def test_the_oldest_events_make_way(registry):
    for number in range(20_005):
        registry.create(EVENTS, of_kind("v1", "Event", f"e{number}", {"namespace": "default"}))
    kept = registry.list(EVENTS)
    assert (len(kept), kept[0]["metadata"]["name"]) == (20_000, "e5")
