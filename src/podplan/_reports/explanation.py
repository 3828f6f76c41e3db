"""The answer of `explain` as text: a row for each node, or for each group of alike nodes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace

from podplan._analyses.explain.result import Explanation, NodeDecision, Objection, Remedy
from podplan._reports.incident import draw_causes, draw_events, draw_fetches, draw_report
from podplan._reports.page import Cell, Page
from podplan._reports.text import draw_caveats, draw_left_out
from podplan._wording import counted, listed

_MOST_ROWS = 12
_SHORT_NAMES = {
    "TaintToleration": "Taints",
    "NodeResourcesFit": "Resources",
    "NodeResourcesBalancedAllocation": "Balance",
    "PodTopologySpread": "Spread",
    "InterPodAffinity": "PodAffinity",
    "ImageLocality": "Image",
}


def draw_explanation(page: Page, explanation: Explanation) -> None:
    if explanation.decided and not explanation.contradictions:
        _draw_decision(page, explanation)
        return
    draw_report(page, explanation)
    if explanation.decided and not explanation.feasible:
        page.gap()
        page.line(("In the input as it stands:", "bold"))
        _draw_decision(page, replace(explanation, events=(), clauses=()))
    else:
        draw_caveats(page, explanation.assumptions, explanation.not_checked)
    draw_fetches(page, explanation.fetch)


def _draw_decision(page: Page, explanation: Explanation) -> None:
    fitting = [node for node in explanation.nodes if not node.objections]
    excluded = [node for node in explanation.nodes if node.objections]
    _draw_headline(page, explanation)
    if explanation.totals:
        _draw_scores(page, explanation, fitting)
    if excluded:
        page.gap()
        page.line(("Ruled out:", "bold"))
        _draw_excluded(page, excluded, all_nodes=not fitting)
    if explanation.message and all(event.source != "scheduler" for event in explanation.events):
        page.gap()
        page.line(("kube-scheduler says:", "bold"))
        page.paragraph("  ", explanation.message)
    if explanation.events:
        draw_events(page, explanation)
    else:
        draw_causes(page, explanation)
    draw_caveats(page, explanation.assumptions, explanation.not_checked)
    if explanation.nominated:
        page.gap()
        victims = f"evict {listed(explanation.victims, 6)}, then " if explanation.victims else "wait, then "
        text = f"the scheduler will {victims}place the pod on {explanation.nominated}."
        page.paragraph(("Preemption: ", "warning"), text)
    _draw_remedies(page, explanation.remedies, "Without that" if explanation.nominated else "Smallest change")


def _draw_headline(page: Page, explanation: Explanation) -> None:
    pod, best, nodes = explanation.pod, explanation.best, counted(len(explanation.nodes), "node")
    if explanation.other_scheduler:
        text = f"{pod} is left to the scheduler {explanation.other_scheduler}, and stays Pending unless that one runs"
        text += f" and places it. The default scheduler would accept {len(explanation.feasible):,} of {nodes}."
        page.paragraph(("Other scheduler: ", "warning"), text)
    elif not explanation.feasible:
        page.paragraph(("Pending: ", "error"), f"{pod} fits on 0 of {nodes}.")
    else:
        choice = best[0] if len(best) == 1 else f"{listed(best, joiner='or')}, which tie"
        text = f"{pod} fits on {len(explanation.feasible):,} of {nodes}, and goes to {choice}."
        page.paragraph(("Fits: ", "good"), text)


def _grouped(nodes: Sequence[NodeDecision], *traits: Callable[[NodeDecision], Hashable]) -> list[list[NodeDecision]]:
    """Groups the nodes into table rows: one node each if they are few, else by the first trait that gives few rows."""
    groups = [[node] for node in nodes]
    for trait in traits:
        if len(groups) > _MOST_ROWS:
            alike: dict[Hashable, list[NodeDecision]] = defaultdict(list)
            for node in nodes:
                alike[trait(node)].append(node)
            groups = list(alike.values())
    return groups


def _title(group: Sequence[NodeDecision]) -> list[Cell]:
    zones = {node.zone for node in group}
    where = group[0].zone or "" if len(zones) == 1 else counted(len(zones), "zone")
    return [listed((node.name for node in group), 2), (where, "dim")]


def _draw_scores(page: Page, explanation: Explanation, nodes: list[NodeDecision]) -> None:
    totals, best = explanation.totals, set(explanation.best)
    varying = {plugin: scores for plugin, scores in explanation.scores.items() if len(set(scores.values())) > 1}
    ranked = sorted(nodes, key=lambda node: -totals[node.name])
    groups = _grouped(ranked, lambda node: tuple(scores[node.name] for scores in varying.values()))
    titles = ["total", *(_SHORT_NAMES.get(plugin, plugin) for plugin in varying)]
    rows: list[list[Cell]] = [["", "", *((title, "dim") for title in titles), ""]]
    for group in groups[:_MOST_ROWS]:
        name = group[0].name
        numbers = [totals[name], *(scores[name] for scores in varying.values())]
        cells = [f"{number:>{len(title)}}" for title, number in zip(titles, numbers, strict=True)]
        rows.append([*_title(group), *cells, ("best" if name in best else "", "good")])
    page.gap()
    page.line(("Ranked by weighted score:", "bold"))
    page.table(rows)
    draw_left_out(page, sum(map(len, groups[_MOST_ROWS:])), "node")
    level = [f"{name} {min(scores.values())}" for name, scores in explanation.scores.items() if name not in varying]
    if level:
        page.paragraph("  ", (f"The same on every node: {', '.join(level)}.", "dim"))


def _draw_excluded(page: Page, nodes: list[NodeDecision], *, all_nodes: bool) -> None:
    rows: list[list[Cell]] = []
    if all_nodes and len(nodes) > 1:
        shared = [one for one in nodes[0].objections if all(one in node.objections for node in nodes)]
        rows += _objection_rows(["every node", ""], shared)
        nodes = [
            replace(node, objections=own)
            for node in nodes
            if (own := tuple(one for one in node.objections if one not in shared))
        ]
    groups = _grouped(
        nodes,
        lambda node: node.objections,
        lambda node: (node.zone, *(objection.plugin for objection in node.objections)),
        lambda node: tuple(objection.plugin for objection in node.objections),
    )
    if len(groups) > _MOST_ROWS:
        groups.sort(key=len, reverse=True)
    for group in groups[:_MOST_ROWS]:
        first = group[0]
        example = f"e.g. {first.name}: " if any(node.objections != first.objections for node in group) else ""
        rows += _objection_rows(_title(group), first.objections, example)
    page.table(rows)
    draw_left_out(page, sum(map(len, groups[_MOST_ROWS:])), "node")


def _objection_rows(title: list[Cell], objections: Sequence[Objection], lead: str = "") -> list[list[Cell]]:
    return [
        [*(["", ""] if position else title), (objection.plugin, "accent"), lead + objection.text]
        for position, objection in enumerate(objections)
    ]


def _draw_remedies(page: Page, remedies: Sequence[Remedy], first_label: str) -> None:
    page.gap()
    for position, remedy in enumerate(remedies):
        text = f"{'; and '.join(remedy.changes)}. The pod then fits on {listed(remedy.nodes)}."
        page.paragraph(("  or: ", "dim") if position else (f"{first_label}: ", "good"), text)
