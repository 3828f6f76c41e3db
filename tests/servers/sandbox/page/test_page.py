"""The live page, in a real browser."""

import http.client
import json
import re
import signal
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from conformance import builders as make
from conformance.plane.sandbox import Sandbox
from podplan._servers.notices import timestamp
from tests.servers.sandbox.control.looking import create, names, patch, pods, read, until
from tests.support.browser import browser, page

__all__ = ["browser", "page"]

expect.set_options(timeout=60_000)
pytestmark = pytest.mark.xdist_group("sandbox-page")
MARKUP = "<img src=x onerror=alert(1)>"
CLIPPED = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).map(part => part.textContent)"
NODES = [f"gke-production-europe-west1-default-pool-{part}-5f2c81d9-x7k2" for part in "abc"]


@pytest.fixture(scope="module")
def shared_sandbox():
    with Sandbox("--empty") as sandbox:
        create(sandbox, *(make.node(name, f"zone-{zone}") for name, zone in zip(NODES, "abc", strict=True)))
        yield sandbox
        assert "passed over" not in sandbox.output()
        assert "Traceback" not in sandbox.output()


@pytest.fixture
def sandbox(shared_sandbox):
    """Three nodes in three zones, which the test gets empty and schedulable."""
    yield shared_sandbox
    kinds = ("apps/v1", "deployments"), ("apps/v1", "daemonsets"), ("policy/v1", "poddisruptionbudgets")
    for path in (
        *(f"/apis/{group}/namespaces/default/{kind}" for group, kind in kinds),
        "/api/v1/namespaces/default/pods",
    ):
        shared_sandbox.api.request("DELETE", path)
    for name in set(names(shared_sandbox, "/api/v1/nodes")) - set(NODES):
        shared_sandbox.api.delete(f"/api/v1/nodes/{name}")
    for name in NODES:
        patch(shared_sandbox, make.node(name), spec={"unschedulable": None, "taints": None})
    until(lambda: names(shared_sandbox, "/api/v1/pods"), [])


def card(page, name):
    return page.locator(f'.workload[data-key$="/{name}"]')


def node(page, name):
    return page.locator(f'.node[data-key="{name}"]')


def test_it_follows_a_rollout_into_its_deadlock_and_out_again(sandbox, page):
    asked = []
    page.on("request", lambda request: asked.append(urlsplit(request.url).netloc))
    page.goto(sandbox.page_url)
    expect(page.locator(".zone > .title .name")).to_have_text(["zone-a", "zone-b", "zone-c"])

    patch(sandbox, make.node(NODES[2]), spec={"taints": [make.taint("gpu", "true")]})
    web = make.deployment("web", 2, topologySpreadConstraints=[make.spread("web")])
    create(sandbox, web, make.daemon_set("agent"))
    ours = '.pod[data-workload="Deployment/default/web"]'
    expect(page.locator(f".node {ours}.ready")).to_have_text(["1", "1"])
    expect(page.locator(".badge")).to_have_text(["gpu=true:NoSchedule"])
    expect(page.locator(".skew")).to_have_text("skew 1")
    expect(page.locator(".domain .count")).to_have_text(["1", "1", "0"])
    expect(page.locator(".node .pod.ready")).to_have_count(4)
    hues = page.locator(".node .pod").evaluate_all("pods => pods.map(pod => pod.style.getPropertyValue('--hue'))")
    assert len(set(hues)) == 2

    page.get_by_label("Restart Deployment/default/web").click()
    expect(page.locator(".waiting .reason")).to_contain_text("2 node(s) didn't match pod topology spread constraints")
    expect(page.locator(f".waiting {ours}")).to_have_text(["2"])
    expect(page.locator(f".node {ours}.old")).to_have_count(2)
    expect(page.locator(".workload.stuck .progress")).to_have_text("Rollout stuck: 0 of 2 pods updated, 1 Pending")
    expect(card(page, "web").locator(".title .count")).to_have_text("stuck, 2/2 ready")
    expect(page.locator(".constraint.blocking .rule")).to_contain_text("keeps a Pending pod off")
    expect(page.locator(".objection b")).to_have_text(NODES)
    expect(page.locator(".objection ul")).to_contain_text(
        [
            "zone-a has 1 matching pod; 1 + 1 - 0 > maxSkew 1; the minimum is zone-c, whose only node is tainted",
            "zone-b has 1 matching pod",
            "the pod does not tolerate the taint gpu=true:NoSchedule",
        ]
    )

    patch(sandbox, web, spec={"strategy": make.rolling(0, 1)})
    expect(page.locator(f".node {ours}.ready")).to_have_text(["2", "2"])
    expect(page.locator(".waiting, .stuck, .blocking")).to_have_count(0)
    assert set(asked) == {urlsplit(sandbox.page_url).netloc}


def test_its_buttons_take_a_zone_down_bring_it_back_and_add_nodes_until_the_sandbox_ends(start, page):
    sandbox = start("--cluster", "zones=2,nodes=4")
    create(sandbox, make.deployment("web", 4, affinity=make.apart_from("web")))
    page.goto(sandbox.page_url)
    expect(page.locator(".workload > .title .count")).to_have_text("4/4 ready")

    page.get_by_label("Take down zone-b").click()
    expect(page.locator(".node.down .name")).to_have_text(["node-2", "node-4"])
    expect(page.locator(".waiting .pod")).to_have_count(2)
    page.get_by_label("Add node to zone-a").click()
    expect(page.locator(".waiting .pod")).to_have_count(1)
    page.get_by_label("Bring back node-2").click()
    expect(page.locator(".workload > .title .count")).to_have_text("4/4 ready")

    page.get_by_label("Zone of the new node").fill("zone-z")
    page.keyboard.press("Enter")
    expect(page.locator(".zone > .title .name")).to_have_text(["zone-a", "zone-b", "zone-z"])
    assert names(sandbox, "/api/v1/nodes") == [f"node-{number}" for number in range(1, 7)]

    sandbox.process.terminate()
    expect(page.locator("#lost")).to_be_visible()
    page.goto("about:blank")


def test_it_scales_a_workload_and_shows_a_refusal(sandbox, page):
    web = make.deployment("web", 1)
    create(sandbox, web, make.daemon_set("agent"), make.pod("bare"))
    page.goto(sandbox.page_url)
    replicas = page.get_by_label("Replicas of Deployment/default/web")
    replicas.fill("4")
    patch(sandbox, web, spec={"replicas": 2})
    expect(card(page, "web").locator(".title .count")).to_have_text("2/2 ready")
    page.get_by_label("Scale Deployment/default/web").click()
    expect(card(page, "web").locator(".title .count")).to_have_text("4/4 ready")
    patch(sandbox, web, spec={"replicas": 0, "paused": True})
    expect(replicas).to_have_value("0")
    expect(card(page, "agent").get_by_role("button")).to_have_text(["Restart"])
    expect(card(page, "bare").get_by_role("button")).to_have_count(0)

    # Chromium logs a refused request as an error, which `page` would fail for.
    with page.context.browser.new_page() as other:
        other.goto(sandbox.page_url)
        other.get_by_label("Restart Deployment/default/web").click()
        expect(other.get_by_role("alert")).to_contain_text("cannot restart web while it is paused")


def test_a_drain_waits_for_a_budget_and_leaves_daemons(sandbox, page):
    first = node(page, NODES[0])
    budget = make.disruption_budget("web", minAvailable=3)
    create(sandbox, make.deployment("web", 3, affinity=make.apart_from("web")), make.daemon_set("agent"), budget)
    page.goto(sandbox.page_url)
    expect(page.locator(".node .pod.ready")).to_have_count(6)
    page.get_by_label(f"Cordon {NODES[0]}", exact=True).click()
    expect(first.locator(".badge")).to_have_text(["cordoned"])
    assert read(sandbox, make.node(NODES[0]))["spec"]["unschedulable"]

    page.get_by_label(f"Drain {NODES[0]}").click()
    expect(first.locator(".badge")).to_have_text(["cordoned", "draining"])
    expect(first.locator(".trouble")).to_contain_text("The disruption budget web needs 3 healthy pods")
    page.get_by_label(f"Uncordon {NODES[0]}").click()
    expect(first.locator(".badge")).to_have_count(0)

    page.get_by_label(f"Drain {NODES[0]}").click()
    expect(first.locator(".trouble")).to_be_visible()
    daemons = {pod["metadata"]["uid"] for pod in pods(sandbox, "agent")}
    patch(sandbox, budget, spec={"minAvailable": 2})
    expect(first.locator(".badge")).to_have_text(["cordoned"])
    expect(first.locator(".pod")).to_have_count(1)
    assert {pod["metadata"]["uid"] for pod in pods(sandbox, "agent")} == daemons
    expect(page.locator(".objection").first).to_have_text(f"{NODES[0]}the node is cordoned")
    page.get_by_label(f"Uncordon {NODES[0]}").click()
    expect(card(page, "web").locator(".title .count")).to_have_text("3/3 ready")


def test_pods_with_one_message_and_other_causes_are_explained_apart(sandbox, page):
    create(sandbox, make.daemon_set("big", requests={"cpu": "5"}), make.deployment("web", 2, requests={"cpu": "6"}))
    page.goto(sandbox.page_url)
    expect(page.locator(".waiting", has_text="DaemonSet/default/big").filter(has_text="requests 5 cpu")).to_have_count(
        3
    )
    web = page.locator(".waiting", has_text="Deployment/default/web: 2 pods")
    expect(web.locator(".objection b")).to_have_text([f"{NODES[0]}, {NODES[1]} and {NODES[2]}"])
    expect(web.locator("li")).to_have_text("the pod requests 6 cpu, and the node has only 4")
    expect(card(page, "web").locator(".progress")).to_have_text("Stuck: 2 Pending")


def test_a_repeated_event_moves_to_the_top_with_its_age_and_count(sandbox, page):
    about = {"kind": "Pod", "name": "web", "namespace": "default"}
    fields = {"involvedObject": about, "lastTimestamp": timestamp(time.time() - 10.5 * 3600)}
    early, late = (make.resource("v1", "Event", name, "default", reason=name, **fields) for name in ("early", "late"))
    create(sandbox, early, late)
    page.goto(sandbox.page_url)
    ours = page.locator(".event", has=page.get_by_text("pod/web", exact=True))
    expect(ours.locator(".reason")).to_have_text(["late", "early"])
    patch(sandbox, early, count=7, lastTimestamp=timestamp())
    expect(ours.locator(".reason")).to_have_text(["early", "late"])
    expect(ours.locator(".when")).to_have_text([re.compile(r"\d+s \u00d77"), "10h"])
    expect(ours.first.locator(".age")).not_to_have_text(ours.first.locator(".age").inner_text())


@pytest.mark.parametrize("width", [1280, 390])
def test_long_node_names_show_whole(sandbox, page, width):
    create(sandbox, make.deployment("web", topologySpreadConstraints=[make.spread("web", "kubernetes.io/hostname")]))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(sandbox.page_url)
    expect(page.locator(".node .name, .domain .name")).to_have_text(NODES * 2)
    assert page.locator("html, .name").evaluate_all(CLIPPED) == []


def test_a_crowded_page_keeps_names_whole_and_offers_buttons_under_the_pointer(sandbox, page):
    create(sandbox, *(make.node(f"{NODES[0]}-{number}", "zone-a") for number in range(30)))
    page.goto(sandbox.page_url)
    expect(page.locator(".dense .node")).to_have_count(33)
    assert page.locator("html, .name").evaluate_all(CLIPPED) == []
    first = node(page, NODES[0])
    first.hover()
    first.get_by_role("button", name="Cordon").click()
    expect(first.locator(".badge")).to_have_text("cordoned")


def test_colours_survive_a_reload(sandbox, page):
    def hues():
        return [card(page, name).evaluate("card => card.style.getPropertyValue('--hue')") for name in ("zebra", "ant")]

    page.goto(sandbox.page_url)
    for name in ("zebra", "ant"):
        create(sandbox, make.deployment(name, 0))
        expect(card(page, name)).to_be_visible()
    before = hues()
    page.reload()
    assert hues() == before
    assert len(set(before)) == 2


def test_a_silent_sandbox_shows_wherever_one_has_scrolled_to(sandbox, page):
    page.clock.install()
    page.set_viewport_size({"width": 390, "height": 300})
    page.goto(sandbox.page_url)
    expect(page.locator("#link")).to_have_text("Live")
    page.locator("#events").scroll_into_view_if_needed()
    expect(page.locator("header")).not_to_be_in_viewport()
    sandbox.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: page.clock.fast_forward(11_000) or page.locator("#lost").is_visible(), True)
        expect(page.locator("#lost")).to_be_in_viewport()
    finally:
        sandbox.process.send_signal(signal.SIGCONT)
    expect(page.locator("#lost")).to_be_hidden()


def test_the_buttons_work_with_six_tabs_open(sandbox, browser):
    with browser.new_context() as window:
        tabs = [window.new_page() for _ in range(6)]
        for tab in tabs:
            tab.goto(sandbox.page_url)
            expect(tab.locator("#link")).to_have_text("Live")
        tabs[-1].get_by_label(f"Cordon {NODES[1]}").click()
        for tab in tabs:
            expect(node(tab, NODES[1]).locator(".badge")).to_have_text("cordoned")


def test_markup_from_the_cluster_stays_text(sandbox, page):
    about = {"kind": "Pod", "name": MARKUP, "namespace": "default"}
    event = make.resource("v1", "Event", "note", involvedObject=about, reason=MARKUP, message=f"</script>\n\n{MARKUP}")
    create(sandbox, event, make.pod("odd", schedulerName=MARKUP))
    page.goto(sandbox.page_url)
    expect(page.locator(".event .about", has_text=f"pod/{MARKUP}")).to_be_visible()
    expect(page.locator(".waiting .reason")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_a_script_follows_the_view_as_server_sent_events(sandbox):
    url = urlsplit(sandbox.page_url)
    connection = http.client.HTTPConnection(url.netloc, timeout=60)
    connection.request("GET", f"/view?{url.query}")
    with connection.getresponse() as reply:
        assert reply.headers["Content-Type"] == "text/event-stream"
        view = json.loads(reply.readline().removeprefix(b"data: "))
    assert {one["name"] for zone in view["zones"] for one in zone["nodes"]} >= set(NODES)


def test_it_answers_only_to_its_token_its_own_name_and_its_own_site(sandbox):
    url = urlsplit(sandbox.page_url)

    def status(method, target, body=None, **headers):
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        connection.request(method, target, body, headers)
        with connection.getresponse() as reply:
            return reply.status

    actions = ("/power", "/nodes", "/cordon", "/drain", "/restart", "/scale")
    for method, path in (("GET", "/"), ("GET", "/view"), *(("POST", path) for path in actions)):
        for query in ("", "token=wrong", "token=%ff", f"token={sandbox.token}"):
            assert status(method, f"{path}?{query}") == 401
        assert status(method, f"{path}?{url.query}", Host=f"rebound.example:{url.port}") == 403
        for origin in ("null", "http://other.example", f"http://127.0.0.1:{url.port + 1}"):
            assert status(method, f"{path}?{url.query}", Origin=origin) == 403
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Origin": f"http://{url.netloc}"}
    assert status("GET", f"/view?{url.query}", **upgrade) == 101
    assert status("GET", "/view?token=wrong", **upgrade) == 401
    assert status("GET", f"/view?{url.query}", **upgrade | {"Origin": "http://other.example"}) == 403
    assert status("GET", f"/view?{url.query}", **upgrade, Host=f"rebound.example:{url.port}") == 403
    for path in actions:
        assert status("POST", f"{path}?{url.query}", b"{") == 400
        assert status("GET", f"{path}?{url.query}") == 405
    create(sandbox, make.deployment("web", 0))
    web = {"kind": "Deployment", "namespace": "default", "name": "web"}
    for path, body, code in (
        ("/drain", {"node": "absent"}, 404),
        ("/cordon", {"node": "absent", "cordoned": True}, 404),
        ("/restart", web | {"name": "absent"}, 404),
        ("/restart", web | {"kind": "Secret"}, 400),
        ("/scale", web | {"kind": "DaemonSet", "replicas": 1}, 400),
        ("/scale", web | {"replicas": -1}, 422),
        ("/scale", web | {"replicas": 2**31 - 1}, 422),
        ("/scale", web | {"replicas": 2**70}, 400),
    ):
        assert status("POST", f"{path}?{url.query}", json.dumps(body)) == code, body
    assert status("POST", f"/power?{url.query}", b'{"nodes": ["absent"], "down": true}') == 404
    assert status("POST", f"/nodes?{url.query}", b'{"zone": "<b>"}') == 422
    assert status("GET", f"/?{url.query}", Host=f"localhost:{url.port}") == 200
    assert status("GET", f"/?{url.query}", Cookie="a" * 20_000) == 200
    assert status("GET", "/", **{"Content-Length": "many"}) == 400
    assert status("POST", f"/nodes?{url.query}", b"plain", **{"Content-Encoding": "gzip"}) == 400
    assert names(sandbox, "/api/v1/nodes") == NODES
