"""Asks `outage` of each environment, and joins the answers."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.environments import Deadline, joined, labelled, turns
from podplan._analyses.outage.after_steps import outage_after_steps
from podplan._results import OutageReport, Report
from podplan._sources.loaded import Loaded


def outage_of_each(environments: Sequence[Loaded], options: CheckOptions, deadline: Deadline) -> OutageReport:
    """Raises InputError."""
    answers = [
        (loaded, outage_after_steps(loaded, replace(options, workloads=workloads, budget_seconds=seconds)))
        for loaded, workloads, seconds in turns(environments, options.workloads, deadline)
    ]
    caveats = joined(
        [
            (loaded, labelled(Report(assumptions=one.assumptions, not_checked=one.not_checked), loaded))
            for loaded, one in answers
        ]
    )
    return OutageReport(
        complete=all(one.complete for _, one in answers),
        outages=tuple(
            structs.replace(outage, environment=loaded.environment) for loaded, one in answers for outage in one.outages
        ),
        failed_steps=tuple(
            structs.replace(result, environment=loaded.environment)
            for loaded, one in answers
            for result in one.failed_steps
        ),
        assumptions=caveats.assumptions,
        not_checked=caveats.not_checked,
        environments=caveats.environments,
    )
