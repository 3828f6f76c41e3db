"""Pods on nodes and zones, in a few lines however large the cluster is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from podplan._reports.page import Cell, Page, Span, Style
from podplan._results import NodeView, Picture, PodGroup, PodPhase
from podplan._wording import counted, listed, natural_order, zone_title

_MOST_ROWS = 15
_MOST_ZONES = 6
_MOST_ROWS_OF_A_FINDING = 6
_MOST_CHIPS = 6
_REPEATS_DRAWN = 3
_PHASE_NOTES: dict[PodPhase, str] = {"bound": ", not ready", "terminating": ", terminating"}


class _Chip(NamedTuple):
    """The label and style of a group of alike pods. The finding's own workload sorts first."""

    bystander: bool
    label: str
    style: Style


_Load = tuple[tuple[_Chip, int], ...]


def short_names(workloads: Iterable[str]) -> dict[str, str]:
    """Each workload's bare name, or its id where two share a name."""
    names = {workload: workload.rpartition("/")[2] for workload in workloads}
    uses = Counter(names.values())
    return {workload: name if uses[name] == 1 else workload for workload, name in names.items()}


def draw_picture(page: Page, picture: Picture, focus: str | None = None, indent: int = 4) -> None:
    loads = _loads(picture.pods, focus)
    zones: dict[str, list[NodeView]] = defaultdict(list)
    for node in sorted(picture.nodes, key=lambda node: (node.zone or "", natural_order(node.name))):
        if node.status != "absent":
            zones[node.zone or ""].append(node)
    shown = list(zones)[:_MOST_ZONES]
    count = sum(map(len, zones.values()))
    small = count <= _MOST_ROWS
    node_by_node = small and (focus is None or count <= _MOST_ROWS_OF_A_FINDING)
    rows: list[list[Cell]] = []
    for zone in zones if small else shown:
        groups = [[node] for node in zones[zone]] if node_by_node else _alike(zones[zone], loads)
        room = len(groups) if small else _MOST_ROWS // len(shown)
        title = zone_title(zone) if zone else "(no zone)" if len(zones) > 1 else ""
        for position, row in enumerate(_zone_rows(groups, room, loads)):
            rows.append([(title if position == 0 else "", "dim"), *row])
    if not small and len(zones) > len(shown):
        rest = [node for zone in list(zones)[len(shown) :] for node in zones[zone]]
        rows.append([(counted(len(zones) - len(shown), "more zone"), "dim"), *_summed_row(rest, loads)])
    if None in loads:
        rows.append(["", ("Pending", "error"), _chips(loads[None])])
    page.table(rows, indent)


def _loads(pods: tuple[PodGroup, ...], focus: str | None) -> dict[str | None, _Load]:
    names = short_names({group.workload for group in pods})
    revisions: dict[str, set[int]] = defaultdict(set)
    for group in pods:
        revisions[group.workload].add(group.revision)
    counts: dict[str | None, Counter[_Chip]] = defaultdict(Counter)
    for group in pods:
        bystander = focus not in (None, group.workload)
        label = names[group.workload]
        style: Style = "dim" if bystander else "plain"
        if len(revisions[group.workload]) > 1:
            is_new = group.revision == max(revisions[group.workload])
            label += " new" if is_new else " old"
            style = "new" if is_new and not bystander else style
        counts[group.node][_Chip(bystander, label + _PHASE_NOTES.get(group.phase, ""), style)] += group.count
    return {node: tuple(sorted(chips.items())) for node, chips in counts.items()}


def _alike(nodes: list[NodeView], loads: Mapping[str | None, _Load]) -> list[list[NodeView]]:
    """Groups the nodes that would be drawn the same. Cordoned and down nodes come first."""
    groups: dict[tuple[str, _Load], list[NodeView]] = defaultdict(list)
    for node in nodes:
        groups[node.status, loads.get(node.name, ())].append(node)
    return sorted(groups.values(), key=lambda group: group[0].status == "ready")


def _zone_rows(groups: list[list[NodeView]], room: int, loads: Mapping[str | None, _Load]) -> list[list[Cell]]:
    drawn = groups if len(groups) <= room else groups[: room - 1]
    rows: list[list[Cell]] = []
    for group in drawn:
        first = group[0]
        name: list[Span] = [listed((node.name for node in group), limit=2)]
        if first.status != "ready":
            name.append((f" ({first.status})", "warning"))
        chips = _chips(loads.get(first.name, ()))
        rows.append([name, [*chips, (" each", "dim")] if len(group) > 1 and first.name in loads else chips])
    if rest := [node for group in groups[len(drawn) :] for node in group]:
        rows.append(_summed_row(rest, loads))
    return rows


def _summed_row(nodes: list[NodeView], loads: Mapping[str | None, _Load]) -> list[Cell]:
    total: Counter[_Chip] = Counter()
    for node in nodes:
        total.update(dict(loads.get(node.name, ())))
    return [counted(len(nodes), "more node"), [*_chips(tuple(sorted(total.items()))), (" in all", "dim")]]


def _chips(load: _Load) -> list[Span]:
    spans: list[Span] = []
    for chip, count in load[:_MOST_CHIPS]:
        box = f"[{chip.label}]"
        spans += [" ", (box * count if count <= _REPEATS_DRAWN else f"{box} x{count:,}", chip.style)]
    if others := sum(count for _, count in load[_MOST_CHIPS:]):
        spans += [" ", (f"and {counted(others, 'more pod')}", "dim")]
    return spans[1:] or [("-", "dim")]
