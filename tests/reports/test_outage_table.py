import pytest
from playwright.sync_api import expect

from podplan._reports.outage.html import render_html
from podplan._reports.outage.markdown import render_markdown
from podplan._results import Outage, OutageReport, ServiceOutage
from tests.reports.samples import MARKUP
from tests.support.cli import EXAMPLES, invoke


def report_about(name):
    cell = ServiceOutage(name=name, workloads=(name, name), replicas=2, left=0, recovered=0, impact="down")
    return OutageReport(outages=(Outage(lost=name, kind="zone", services=(cell,), environment=name),))


@pytest.mark.parametrize("command", ["outage", "check"])
def test_the_table_is_readable_on_a_phone(page, command):
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(invoke(command, EXAMPLES / "outage.yaml", "--cluster", "zones=3,nodes=6", "-o", "html").stdout)
    worst = page.locator(".outages tbody tr").first
    expect(worst).to_contain_text("Service/default/search")
    expect(worst.locator("td").first).to_have_text("quorum-lost 1→1 of 3")
    assert worst.locator("td").last.evaluate("td => getComputedStyle(td, '::before').content") == '"worst node"'
    assert worst.locator("td").last.evaluate("td => getComputedStyle(td, '::before').textAlign") == "left"
    edges = page.locator(".outages td .counts").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
    assert len(edges) == 12
    assert max(edges) <= 390


def test_names_stay_text_in_html(page):
    page.set_content(render_html(report_about(MARKUP)))
    expect(page.locator(".outages tbody th")).to_contain_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)


def test_a_bar_in_a_name_ends_no_cell_in_markdown():
    rows = [line for line in render_markdown(report_about("a|b")).splitlines() if line.startswith("|")]
    assert [line.replace("\\|", "").count("|") for line in rows] == [3, 3, 3]
