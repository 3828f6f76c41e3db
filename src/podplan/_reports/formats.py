"""The formats of a report, by name. A renderer is imported only when it is asked for."""

from podplan._reports.json import render_json
from podplan._reports.page import Page
from podplan._reports.policy import Policy
from podplan._reports.text import draw_report
from podplan._results import Report

FORMATS = ("text", "json", "sarif", "junit", "html")


def render(output: str, report: Report, policy: Policy) -> str:
    match output:
        case "json":
            return render_json(report)
        case "sarif":
            from podplan._reports.sarif import render_sarif

            return render_sarif(report, policy)
        case "junit":
            from podplan._reports.junit import render_junit

            return render_junit(report, policy)
        case "html":
            from podplan._reports.html import render_html

            return render_html(report, policy)
    page = Page()
    draw_report(page, report, policy)
    return page.text()
