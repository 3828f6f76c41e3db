"""What the formats share: the services against the losses, and the sentences around them."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from podplan._reports.summary import subject
from podplan._results import Outage, OutageReport, ServiceOutage
from podplan._wording import counted, listed, natural_order, zone_title

LEGEND = "Each cell has the replicas that are left at the moment of the loss → once replacements have settled."
FAILED_STEPS = "The steps can fail"
SAMPLED = "*"
_WORST_NODE = "worst node"


class Row(NamedTuple):
    name: str
    workloads: tuple[str, ...]
    cells: list[ServiceOutage]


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
    if failed := sum(any(one.is_casualty for one in row.cells) for row in rows):
        return f"{counted(failed, 'service')} with two or more replicas can go down or lose a quorum."
    if report.failed_steps:
        return "The steps can leave pods Pending." if rows else "The steps can fail, and no outage was judged."
    if not report.complete:
        return "Not decided: the time that --budget allows ran out."
    if not rows:
        return "The input has no service with a replica."
    if all(one.replicas < 2 for row in rows for one in row.cells):
        return "No service has a second replica to stay up with."
    is_sampled = any(one.bound in ("down", "quorum-lost") and not one.proved for row in rows for one in row.cells)
    return f"Every service with two or more replicas stays up{' in the runs that were tried' * is_sampled}."


def notes(table: Table) -> Iterator[str]:
    """What the cells have no room for."""
    for row in table.rows:
        if len(row.workloads) > 1:
            yield f"{row.name} is {listed(row.workloads, 6)}."
        worst = max(row.cells, key=lambda one: one.badness)
        if worst.impact == "quorum-lost":
            yield f"{row.name} needs {worst.quorum:,} of {counted(worst.replicas, 'replica')} for its quorum."
    for bound in ("down", "quorum-lost", "degraded"):
        names = [row.name for row in table.rows if any(one.bound == bound and not one.proved for one in row.cells)]
        if names:
            yield f"{SAMPLED} is the worst of sampled runs. Nothing proves that {listed(names, 6)} cannot be {bound}."
