"""`outage --do`: asks `check` whether the steps finish, before the cluster that they leave is judged."""

from dataclasses import replace

from msgspec import structs

from podplan._analyses.check.check import CheckOptions, run_check
from podplan._analyses.check.step_results import STEP_RULES, assumed_of_steps, unproved_drains
from podplan._analyses.environments import Deadline
from podplan._analyses.outage.outage import run_outage
from podplan._results import FAILING, Outage, OutageReport
from podplan._sources.loaded import Loaded


def outage_after_steps(loaded: Loaded, options: CheckOptions) -> OutageReport:
    """There is no table if a step can hang. Raises InputError."""
    if not loaded.steps:
        return run_outage(loaded, options)
    deadline = Deadline(options.budget_seconds)
    checked = run_check(loaded, replace(options, only=STEP_RULES, budget_seconds=deadline.share(2)))
    if checked.interrupted:
        raise KeyboardInterrupt
    failed = tuple(one for one in checked.results if one.verdict in FAILING)
    drains = unproved_drains(checked.results)
    if any(one.verdict in FAILING for one in drains):
        return OutageReport(failed_steps=failed, assumptions=checked.assumptions, not_checked=checked.not_checked)
    report = structs.replace(run_outage(loaded, replace(options, budget_seconds=deadline.share())), failed_steps=failed)
    if any(one.out_of_time for one in checked.results):
        report = structs.replace(report, complete=False)
    if not drains:
        return report
    assumptions = (*report.assumptions, *assumed_of_steps(checked.results))
    return structs.replace(report, outages=tuple(map(_unproved, report.outages)), assumptions=assumptions)


def _unproved(outage: Outage) -> Outage:
    rows = (
        one if one.impact == "down" else structs.replace(one, proved=False, bound="down", doubt="steps")
        for one in outage.services
    )
    return structs.replace(outage, services=tuple(rows))
