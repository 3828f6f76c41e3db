"""`outage` as HTML: a section for `check`'s report, and a page of its own."""

from collections.abc import Sequence

from podplan._reports.outage.table import FAILED_STEPS, LEGEND, counts, failed_steps, headline, notes, tables, word
from podplan._reports.summary import subject
from podplan._reports.templating import allow, asset, template
from podplan._results import Outage, OutageReport, ServiceOutage


def render_html(report: OutageReport) -> str:
    style = asset("report.css") + asset("outages.css")
    return template("outage_page.html", subject=subject).render(
        report=report,
        headline=headline(report),
        failed_title=FAILED_STEPS,
        failed_steps=failed_steps(report),
        section=outage_section(report.outages),
        style=style,
        security_policy=f"default-src 'none'; style-src {allow(style)}",
    )


def outage_section(outages: Sequence[Outage]) -> str:
    section = template("outages.html", word=word, counts=counts, notes=notes, tone=_tone)
    return section.render(tables=tables(outages), legend=LEGEND)


def _tone(cell: ServiceOutage) -> str:
    return "error" if cell.is_casualty else "safe" if cell.impact == "fine" else "warning"
