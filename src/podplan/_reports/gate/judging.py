"""Runs `check` or `audit` on each environment, and takes the answers through waivers, baseline and fixes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from podplan._analyses.environments import Deadline, joined, labelled, turns
from podplan._reports.gate.baseline import Entry, apply_baseline
from podplan._reports.gate.waivers import Waiver, apply_waivers
from podplan._results import Report
from podplan._sources.loaded import Loaded
from podplan._wording import listed

if TYPE_CHECKING:
    from podplan._analyses.check.check import CheckOptions

Answers = list[tuple[Loaded, Report]]
FixAdder = Callable[[Loaded, Report], Report]
Joiner = Callable[[Answers], Report]


def check_each(environments: Sequence[Loaded], options: "CheckOptions", deadline: Deadline) -> tuple[Answers, FixAdder]:
    """Each environment's report, and a function that adds fixes to one in the time that is left."""
    from podplan._analyses.check.check import run_check
    from podplan._analyses.fix.suggest import fix_adder
    from podplan._analyses.services.quorum import refuse_bad_quorums

    answers: Answers = []
    asked = {}
    for loaded, workloads, seconds in turns(environments, options.workloads, deadline):
        refuse_bad_quorums(loaded.manifests)
        asked[id(loaded)] = replace(options, workloads=workloads, budget_seconds=seconds)
        report = run_check(loaded, asked[id(loaded)])
        if report.interrupted and (rest := [one.environment or "" for one in environments if id(one) not in asked]):
            note = f"The check was interrupted before it came to {listed(rest)}."
            report = msgspec.structs.replace(report, assumptions=(*report.assumptions, note))
        answers.append((loaded, report))
        if report.interrupted:
            break

    def add_fixes(loaded: Loaded, report: Report) -> Report:
        return fix_adder(loaded, replace(asked[id(loaded)], budget_seconds=deadline.share(), progress=None))(report)

    return answers, add_fixes


def audit_each(environments: Sequence[Loaded], only: Collection[str] = (), workloads: Collection[str] = ()) -> Answers:
    from podplan._analyses.audit.audit import run_audit

    asked = turns(environments, workloads, Deadline(None))
    return [(turn.loaded, run_audit(turn.loaded, only=only, workloads=turn.workloads)) for turn in asked]


def waived(answers: Answers, waivers: Sequence[Waiver] = ()) -> Answers:
    """The answers, labelled with their environments, and with what is waived marked."""
    return [(loaded, apply_waivers(labelled(report, loaded), loaded, waivers)) for loaded, report in answers]


def final_report(
    answers: Answers, baseline: Sequence[Entry] = (), add_fixes: FixAdder | None = None, join: Joiner = joined
) -> Report:
    """Applies the baseline to waived answers, adds fixes for what it leaves, and joins them."""
    done: Answers = []
    interrupted = any(report.interrupted for _, report in answers)
    for loaded, report in answers:
        judged = apply_baseline(report, baseline, loaded.ownership)
        done.append((loaded, add_fixes(loaded, judged) if add_fixes and not interrupted else judged))
        interrupted |= done[-1][1].interrupted
    return join(done)
