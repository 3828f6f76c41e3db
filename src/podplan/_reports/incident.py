"""The part of `explain`'s text that tells what the cluster has said, clause by clause."""

from collections.abc import Sequence

from podplan._analyses.explain.result import Clause, Explanation, Fetch, Part, PodEvent, Speaker
from podplan._reports.excerpt import draw_excerpt
from podplan._reports.page import Page
from podplan._reports.text import draw_left_out
from podplan._results import Evidence

_MOST_EARLIER = 3
_SPEAKERS: dict[Speaker, tuple[str, tuple[Part, ...]]] = {
    "scheduler": ("kube-scheduler", ("filter", "remark", "preemption")),
    "cluster-autoscaler": ("cluster-autoscaler", ("node-groups",)),
    "karpenter": ("Karpenter", ("node-pools",)),
    "api-server": ("The API server", ("refusal",)),
}
_UNKNOWN = "Unknown: podplan does not know this clause. It may be cut short, or come from another plugin or release."
_STARTING = "If it is still Pending, the kubelet's events say what holds up its start, such as an image or a mount."
_SILENT = (
    "There is no word from the scheduler. Events expire after an hour, and a pod gets none while it has "
    "schedulingGates, or if its schedulerName is one that does not run."
)


def draw_report(page: Page, explanation: Explanation) -> None:
    """For a pod on which podplan made no decision, or one that the cluster contradicts."""
    pod = explanation.pod or "the pod"
    if explanation.answer == "contradicted":
        page.paragraph(("Contradicted: ", "error"), f"what the cluster says of {pod} does not follow from the input.")
    elif explanation.answer == "placed":
        page.paragraph(("Placed: ", "good"), f"{pod} is on {explanation.placed_on}, so it no longer waits for a node.")
        page.paragraph("  ", _STARTING)
    elif explanation.events and all(event.source == "api-server" for event in explanation.events):
        page.paragraph(("Refused: ", "error"), "this comes from the API server, and not from the scheduler.")
    else:
        page.paragraph(("Pending: ", "error"), f"the cluster has found no node for {pod}.")
    for sentence in explanation.contradictions:
        page.paragraph("  - ", sentence)
    if not (explanation.events or explanation.decided or explanation.placed_on):
        page.paragraph("  ", _SILENT)
    draw_events(page, explanation)


def draw_events(page: Page, explanation: Explanation) -> None:
    shown: set[Evidence] = set()
    for source, (name, parts) in _SPEAKERS.items():
        for event in (one for one in explanation.events if one.latest and one.source == source):
            page.gap()
            page.line((f"{name} said{_ago(event)}:", "bold"))
            if source == "scheduler":
                page.paragraph("  ", event.message)
            for clause in (one for one in explanation.clauses if one.part in parts):
                _draw_clause(page, clause, shown)
    earlier = [one for one in explanation.events if not one.latest]
    rows = (f"{_SPEAKERS[one.source][0]}{_ago(one)}: {one.message}" for one in earlier[:_MOST_EARLIER])
    page.bullets(("Earlier, and since replaced:", "bold"), rows)
    draw_left_out(page, len(earlier) - _MOST_EARLIER, "event")


def draw_causes(page: Page, explanation: Explanation) -> None:
    """Only the lines behind podplan's own message, since the table of nodes has said what it means."""
    shown: set[Evidence] = set()
    for clause in explanation.clauses:
        if clause.evidence:
            page.gap()
            page.paragraph("  ", (_title(clause), "warning"))
            _draw_evidence(page, clause, shown)


def draw_fetches(page: Page, fetches: Sequence[Fetch]) -> None:
    if fetches:
        page.gap()
        page.line(("Fetch next (these only read):", "bold"))
    for fetch in fetches:
        page.line("  ", (f"# {fetch.shows}", "dim"))
        page.line("  ", fetch.command)


def _ago(event: PodEvent) -> str:
    return f", {event.age} ago" if event.age else ""


def _title(clause: Clause) -> str:
    lead = "preemption: " if clause.part == "preemption" else ""
    return f"{lead}{clause.text}" if clause.count is None else f"{lead}{clause.count} {clause.text}"


def _draw_clause(page: Page, clause: Clause, shown: set[Evidence]) -> None:
    page.gap()
    page.paragraph("  ", (_title(clause), "dim" if clause.part in ("remark", "preemption") else "warning"))
    for sentence in (clause.meaning or _UNKNOWN, *clause.notes):
        page.paragraph("    ", sentence)
    _draw_evidence(page, clause, shown)


def _draw_evidence(page: Page, clause: Clause, shown: set[Evidence]) -> None:
    for evidence in clause.evidence:
        if evidence not in shown:
            shown.add(evidence)
            draw_excerpt(page, evidence)
