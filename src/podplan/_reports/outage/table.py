"""What the formats share: the services against the losses, and the sentences around them."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from podplan._reports.summary import subject
from podplan._results import IMPACTS, Doubt, Impact, Outage, OutageReport, ServiceOutage
from podplan._wording import counted, listed, natural_order, zone_title

LEGEND = "Each cell has the replicas that are left at the moment of the loss → once replacements have settled."
FAILED_STEPS = "The steps can fail"
SAMPLED = "*"
_WORST_NODE = "worst node"
_DOUBTS: dict[Doubt, str] = {
    "crowding": "no proof keeps enough of the replicas apart. A hard spread or anti-affinity can settle it",
    "deploy": "no proof finds room for every replica even before the loss. Spare room or a snapshot can settle it",
    "preemption": "replacements with a higher priority may preempt what is left. Spare room can settle it",
    "room": "no proof finds a node for every replacement. Spare room can settle it",
    "premises": "the proof rests on premises that podplan cannot check. They are among the assumptions",
    "steps": "no proof covers every cluster that the steps can leave",
    "unread": "some of the cluster's objects could not be read",
    "time": "the time that --budget allows ran out",
}


class Row(NamedTuple):
    name: str
    workloads: tuple[str, ...]
    cells: list[ServiceOutage]

    @property
    def is_replicated(self) -> bool:
        return all(one.replicas > 1 for one in self.cells)

    @property
    def is_casualty(self) -> bool:
        return any(one.is_casualty for one in self.cells)

    @property
    def may_be_casualty(self) -> bool:
        return any(one.bound in ("down", "quorum-lost") and not one.proved for one in self.cells)


class Table(NamedTuple):
    environment: str | None
    titles: list[str]
    rows: list[Row]
    """The worst come first."""


def tables(outages: Sequence[Outage]) -> list[Table]:
    """One for each environment."""
    return [_table(environment, list(some)) for environment, some in groupby(outages, lambda one: one.environment)]


def _table(environment: str | None, outages: list[Outage]) -> Table:
    outages.sort(key=lambda one: (one.kind == "node", natural_order(one.lost)))
    rows: dict[tuple[str, tuple[str, ...]], Row] = {}
    for cell in (cell for outage in outages for cell in outage.services):
        rows.setdefault((cell.name, cell.workloads), Row(cell.name, cell.workloads, [])).cells.append(cell)
    by_name = (rows[key] for key in sorted(rows))
    ranked = sorted(by_name, key=lambda row: sorted((one.badness for one in row.cells), reverse=True), reverse=True)
    titles = [zone_title(one.lost) if one.kind == "zone" else _WORST_NODE for one in outages]
    return Table(environment, titles, ranked)


def word(cell: ServiceOutage) -> str:
    return cell.impact + SAMPLED * (not cell.proved)


def counts(cell: ServiceOutage) -> str:
    return f"{cell.left:,}→{cell.recovered:,} of {cell.replicas:,}"


def failed_steps(report: OutageReport) -> list[str]:
    return [
        f"{subject(one)} [{one.rule}] {one.message} Replay it with simulate {shlex.join(one.replay)}"
        for one in report.failed_steps
    ]


def headline(report: OutageReport) -> str:
    rows = [row for table in tables(report.outages) for row in table.rows]
    if failed := sum(row.is_casualty for row in rows):
        return " ".join(
            (
                f"{counted(failed, 'service')} with two or more replicas can go down or lose a quorum.",
                *_staying_up(rows),
            )
        )
    if report.failed_steps:
        return "The steps can leave pods Pending." if rows else "The steps can fail, and no outage was judged."
    if not report.complete:
        return "Not decided: the time that --budget allows ran out."
    if not rows:
        return "No service was judged." if report.not_checked else "The input has no service with a replica."
    if any(row.may_be_casualty for row in rows):
        return " ".join(("No run that was tried takes down a service with two or more replicas.", *_staying_up(rows)))
    if not any(row.is_replicated for row in rows):
        return "Each service can have a single replica, which goes down with its node."
    return "Every service with two or more replicas stays up."


def _staying_up(rows: Sequence[Row]) -> Iterator[str]:
    others = [row for row in rows if not row.is_casualty]
    if sure := sum(row.is_replicated and not row.may_be_casualty for row in others):
        yield f"{counted(sure, 'service')} {'is' if sure == 1 else 'are'} sure to stay up."
    if unsure := sum(row.may_be_casualty for row in others):
        yield f"{counted(unsure, 'service')} stayed up, but with no proof."


def notes(table: Table) -> Iterator[str]:
    """What the cells have no room for."""
    for row in table.rows:
        if len(row.workloads) > 1:
            yield f"{row.name} is {listed(row.workloads, 6)}."
        worst = max(row.cells, key=lambda one: one.badness)
        if worst.impact == "quorum-lost":
            yield f"{row.name} needs {worst.quorum:,} of {counted(worst.replicas, 'replica')} for its quorum."
    yield from _doubts(table)


def _doubts(table: Table) -> Iterator[str]:
    """Each service is named once, with the worst that is not excluded for it."""
    names: defaultdict[tuple[Impact, Doubt], list[str]] = defaultdict(list)
    for row in table.rows:
        if doubts := [(one.bound, one.doubt) for one in row.cells if one.doubt]:
            name = row.name if row.is_replicated or row.is_casualty else f"{row.name} at two or more replicas"
            names[max(doubts, key=lambda one: IMPACTS.index(one[0]))].append(name)
    if names:
        yield f"Every cell can happen. One without {SAMPLED} is proved to be the worst. Where a cell has {SAMPLED}:"
    for bound, doubt in sorted(names, key=lambda one: -IMPACTS.index(one[0])):
        who = listed(names[bound, doubt], 6)
        claim = f"{who} would stay up, but may be degraded" if bound == "degraded" else f"{who} may also be {bound}"
        yield f"{claim}: {_DOUBTS[doubt]}."
