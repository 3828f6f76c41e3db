import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

import podplan
from conformance.builders import deployment, nodes
from podplan._reports.html import render
from podplan._reports.summary import Policy
from podplan._results import PodGroup, Report
from tests.reports.samples import CONTROLS, MARKUP, sample_report
from tests.support.cli import EXAMPLES, invoke


@pytest.fixture
def open_report(page, tmp_path):
    def open_it(document):
        path = tmp_path / "report.html"
        path.write_text(document, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    return open_it


def placement(page):
    """The phases of the pods drawn in each box of the first finding's map."""
    boxes = page.locator("#finding-1 .node:visible, #finding-1 .pending").all()
    return {
        box.locator("h5").inner_text(): [pod.get_attribute("data-phase") for pod in box.locator(".pod").all()]
        for box in boxes
    }


def test_overview_has_a_cell_per_rule_that_opens_its_finding(open_report):
    page = open_report(render(sample_report(), Policy()))
    cells = dict(
        zip(page.locator("#overview thead th").all_inner_texts()[1:], page.locator("#overview td").all(), strict=True)
    )
    assert {rule: cell.inner_text() for rule, cell in cells.items()} == {
        "unschedulable": "never",
        "rollout-deadlock": "possible",
        "rollout-skew": "always",
        "zone-outage": "always",
        "node-outage": "unguarded",
        "zone-recovery": "suppressed",
        "drain-blocked": "unknown",
    }
    expect(page.get_by_text("waived: web")).to_be_hidden()
    cells["zone-recovery"].locator("a").click()
    expect(page.get_by_text("waived: web")).to_be_visible()


def fleet_report():
    """Workloads whose names are alike, each with a pod and with the sample's results for some rules."""
    sample = sample_report()
    rules = {
        "Deployment/shop/web": ("unschedulable", "rollout-deadlock", "rollout-skew"),
        "Deployment/shop-blog/web": ("unschedulable", "zone-outage", "node-outage"),
        "Deployment/shop/web-error-pages-with-a-name-that-is-much-longer-than-a-phone-is-wide": ("unschedulable",),
        "Deployment/shop/db": ("unschedulable", "drain-blocked"),
        "StatefulSet/shop/db": ("unschedulable", "zone-recovery"),
    }
    results = tuple(replace(one, workload=id_) for id_ in rules for one in sample.results if one.rule in rules[id_])
    pods = tuple(PodGroup(workload=id_, revision=1, node="web-node-1", phase="ready", count=1) for id_ in rules)
    return Report(results=results, deployed=replace(sample.deployed, pods=pods)), list(rules)


def test_the_filter_matches_an_exact_name_a_rule_or_a_level(open_report):
    report, (shop, blog, pages, db, store) = fleet_report()
    page = open_report(render(report, Policy()))

    def shown(selector, attribute="workload"):
        return set(page.locator(selector).evaluate_all(f"parts => parts.map(part => part.dataset.{attribute})"))

    for text, rows, findings in (
        ("WEB", {shop, blog}, {shop, blog}),
        ("shop-blog/web", {blog}, {blog}),
        ("web-e", {pages}, set()),
        ("statefulset", {store}, {store}),
        ("zone-outage", {blog}, {blog}),
        ("rollout-skew", {shop}, {shop}),
        ("node-outage", {blog}, set()),
        ("error", {shop}, {shop}),
        ("warning", {shop, blog}, {shop, blog}),
        ("shop warning", {shop}, {shop}),
        ("", {shop, blog, pages, db, store}, {shop, blog, db, store}),
    ):
        page.get_by_role("searchbox").fill(text)
        assert (shown("#overview tbody tr:visible"), shown(".finding:visible")) == (rows, findings), text
        assert shown("#deployed .pods .pod:not(.dimmed)", "owner") == rows
        expect(page.locator("#no-match")).to_be_hidden()


@pytest.mark.parametrize("text", [MARKUP, "zone-outage error", "unschedulable"])
def test_the_filter_says_when_nothing_matches(open_report, text):
    page = open_report(render(sample_report(), Policy()))
    page.get_by_role("searchbox").fill(text)
    expect(page.locator("#no-match")).to_have_text(f"No workload or finding matches “{text}”.")
    expect(page.locator("[data-workload]:visible")).to_have_count(0)
    expect(page.get_by_role("heading", name="Findings")).to_be_hidden()


def test_workloads_of_one_name_differ_on_the_map(open_report):
    report, ids = fleet_report()
    page = open_report(render(report, Policy()))
    names = ["shop/web", "shop-blog/web", ids[2].rpartition("/")[2], "Deployment/shop/db", "StatefulSet/shop/db"]
    expect(page.locator("#deployed .node .pod")).to_have_text(names)


def test_a_step_says_which_of_two_workloads_of_one_name_it_means(open_report):
    report = sample_report()
    deadlock = report.results[1]
    namesake = PodGroup(workload="Deployment/blog/web", revision=1, node="web-node-1", phase="ready", count=1)
    deadlock = replace(deadlock, start=replace(deadlock.start, pods=(namesake,)))
    page = open_report(render(Report(results=(deadlock,)), Policy()))
    expect(page.locator(".steps button").first).to_have_text("1create web (default/web)")


def test_the_overview_is_readable_on_a_phone(open_report, page):
    page.set_viewport_size({"width": 390, "height": 800})
    open_report(render(fleet_report()[0], Policy()))
    for part in ("html", ".scroll"):
        assert page.locator(part).evaluate("part => part.scrollWidth <= part.clientWidth")
    row = page.locator("#overview tbody tr").first
    assert "rollout-deadlock possible" in row.aria_snapshot()
    expect(row.locator("td:visible")).to_have_text(["possible", "always"])
    assert row.evaluate("row => getComputedStyle(row, '::after').content") == '"Proved safe: 1 of 3"'


def test_unguarded_explains_itself_without_hovering(open_report):
    report = podplan.check(*nodes(2), deployment("web", 2), only=["node-outage"])
    (result,) = report.results
    page = open_report(render(report, Policy()))
    expect(page.locator("#verdicts")).to_be_in_viewport()
    expect(page.locator("#verdicts")).to_contain_text("only scores or an unchecked premise prevent it")
    page.get_by_role("link", name="unguarded").click()
    for sentence in (result.message, *result.premises):
        expect(page.get_by_text(sentence)).to_be_visible()


def test_a_player_is_one_tab_stop_and_keeps_the_focus(open_report):
    page = open_report(render(sample_report(), Policy()))
    slider, next_button = page.get_by_label("Step"), page.get_by_role("button", name="Next")
    after_the_player = page.locator("#finding-2 summary")
    page.locator("#finding-1 summary").focus()
    page.keyboard.press("Tab")
    for key, step in (("ArrowLeft", 4), ("Home", 0), ("ArrowUp", 0), ("ArrowDown", 1), ("End", 5)):
        page.keyboard.press(key)
        expect(page.locator("output")).to_have_text(f"step {step} of 5")
        expect(slider).to_be_focused()
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    page.keyboard.press("Tab")
    expect(after_the_player).to_be_focused()

    page.get_by_role("button", name="grow web").click()
    next_button.click()
    expect(next_button).to_be_disabled()
    page.keyboard.press("Enter")
    expect(page.locator("output")).to_have_text("step 5 of 5")
    expect(next_button).to_be_focused()
    page.keyboard.press("Tab")
    expect(after_the_player).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(slider).to_be_focused()


def test_player_opens_at_the_end_and_steps_through_the_trace(open_report):
    page = open_report(render(sample_report(), Policy()))
    end = {"web-node-1": ["ready"], "web-node-2 (cordoned)": ["ready"], "web-node-3": [], "Pending": ["pending"]}
    assert placement(page) == end
    expect(page.locator(".pending .pod")).to_have_text("web new")
    page.get_by_role("button", name="create web").click()
    assert placement(page) == {"web-node-1": [], "web-node-2": [], "Pending": ["pending", "pending"]}
    page.get_by_role("button", name="Next").click()
    assert placement(page) == {"web-node-1": ["ready"], "web-node-2": ["ready"], "Pending": []}
    page.get_by_role("button", name="Back").click()
    expect(page.locator("output")).to_have_text("step 1 of 5")
    page.get_by_label("Step").fill("3")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("output")).to_have_text("step 5 of 5")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    assert placement(page) == end


def test_the_map_shows_the_deployed_pods_by_zone_and_node(open_report):
    page = open_report(render(sample_report(), Policy()))
    zones = page.locator("#deployed .zone")
    expect(zones.locator("h4")).to_have_text(["web-a2 pods", "web-b0 pods"])
    expect(zones.first.locator(".node .pod")).to_have_text(["web", "web"])


def test_the_player_ends_where_a_real_check_ends(open_report, tmp_path):
    manifest = tmp_path / "<img src=x>.yaml"
    text = (EXAMPLES / "rollout-deadlock.yaml").read_text()
    manifest.write_text(text.replace("maxSkew: 1", f"maxSkew: 1 # {MARKUP}"))
    (result,) = podplan.check(manifest, only="rollout-deadlock", workloads="Deployment/default/checkout").results
    expected = {node.name: [] for node in result.end.nodes}
    for group in result.end.pods:
        expected.setdefault(group.node or "Pending", []).extend([group.phase] * group.count)
    page = open_report(invoke("check", manifest, "--only", "rollout-deadlock", "-o", "html").stdout)
    assert placement(page) == expected
    expect(page.locator("#finding-1 .pending .pod")).to_have_text("checkout new")
    expect(page.locator("#deployed .pods .pod")).to_have_count(4)
    expect(page.locator("figure").first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_markup_stays_text_and_nothing_is_fetched(open_report, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_report(render(sample_report(MARKUP + CONTROLS, file=MARKUP), Policy()))
    assert page.locator("img").count() == 0
    assert len(requests) == 1
    for part in ("#overview tbody th", ".cause", ".zone h4", ".node h5", ".node .pod", ".steps", "figure", "#zones"):
        expect(page.locator(part).first).to_contain_text(MARKUP)


def test_an_unguarded_result_is_a_finding_with_a_map_only_when_it_fails_the_command(open_report):
    report = podplan.check(*nodes(2), deployment("web", 2), only=["node-outage"])
    page = open_report(render(report, Policy()))
    assert page.locator("#overview td").all_inner_texts() == ["unguarded"]
    expect(page.locator(".finding")).to_have_count(0)
    page = open_report(render(report, Policy(fail_on="unguarded", strict=True)))
    assert sorted(map(len, placement(page).values()))[-1] == 2
