"""The live page, in a real browser."""

import http.client
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from conformance import builders as make
from tests.servers.sandbox.control.looking import create, names, patch, restart
from tests.support.browser import browser, page  # noqa: F401

expect.set_options(timeout=60_000)
pytestmark = pytest.mark.xdist_group("sandbox-page")
MARKUP = "<img src=x onerror=alert(1)>"


def test_it_follows_a_rollout_into_its_deadlock_and_out_again(start, page):  # noqa: F811
    sandbox = start("--cluster", "zones=3,nodes=3")
    asked = []
    page.on("request", lambda request: asked.append(urlsplit(request.url).netloc))
    page.goto(sandbox.page_url)
    expect(page.locator(".zone > .title .name")).to_have_text(["zone-a", "zone-b", "zone-c"])

    patch(sandbox, make.node("node-3"), spec={"taints": [make.taint("gpu", "true")]})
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

    restart(sandbox, web)
    expect(page.locator(".waiting .reason")).to_contain_text("2 node(s) didn't match pod topology spread constraints")
    expect(page.locator(f".waiting {ours}")).to_have_text(["2"])
    expect(page.locator(f".node {ours}.old")).to_have_count(2)

    patch(sandbox, web, spec={"strategy": make.rolling(0, 1)})
    expect(page.locator(f".node {ours}.ready")).to_have_text(["2", "2"])
    expect(page.locator(".waiting")).to_have_count(0)
    assert set(asked) == {urlsplit(sandbox.page_url).netloc}


def test_its_buttons_take_a_zone_down_bring_it_back_and_add_nodes(start, page):  # noqa: F811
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


def test_markup_from_the_cluster_stays_text(start, page):  # noqa: F811
    sandbox = start("--cluster", "zones=1,nodes=1")
    about = {"kind": "Pod", "name": MARKUP, "namespace": "default"}
    event = make.resource("v1", "Event", "note", involvedObject=about, reason=MARKUP, message=f"</script>\n\n{MARKUP}")
    create(sandbox, event, make.pod("odd", schedulerName=MARKUP))
    page.goto(sandbox.page_url)
    expect(page.locator(".event .about")).to_have_text(f"pod/{MARKUP}")
    expect(page.locator(".waiting .reason")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_it_answers_only_to_its_token_and_its_own_name(start):
    sandbox = start("--cluster", "zones=1,nodes=1")
    url = urlsplit(sandbox.page_url)

    def status(method, target, body=None, **headers):
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        connection.request(method, target, body, headers)
        with connection.getresponse() as reply:
            return reply.status

    for method, path in (("GET", "/"), ("GET", "/view"), ("POST", "/power"), ("POST", "/nodes")):
        for query in ("", "token=wrong", "token=%ff", f"token={sandbox.token}"):
            assert status(method, f"{path}?{query}") == 401
        assert status(method, f"{path}?{url.query}", Host=f"rebound.example:{url.port}") == 403
    assert status("POST", f"/power?{url.query}", b"{") == 400
    assert status("POST", f"/power?{url.query}", b'{"nodes": ["absent"], "down": true}') == 404
    assert status("POST", f"/nodes?{url.query}", b'{"zone": "<b>"}') == 422
    assert status("GET", f"/?{url.query}", Host=f"localhost:{url.port}") == 200
    assert status("GET", f"/?{url.query}", Cookie="a" * 20_000) == 200
    assert status("GET", "/", **{"Content-Length": "many"}) == 400
    assert status("POST", f"/nodes?{url.query}", b"plain", **{"Content-Encoding": "gzip"}) == 400
    assert names(sandbox, "/api/v1/nodes") == ["node-1"]
