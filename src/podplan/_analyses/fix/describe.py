"""A verified candidate as the user sees it."""

from msgspec.structs import replace

from podplan._analyses.fix.search import Candidate
from podplan._analyses.fix.transition import step_before_recreate
from podplan._analyses.fix.values.settings import as_flags
from podplan._analyses.fix.verifier import MOST_RECHECKED, Finding, Setback, Verifier
from podplan._analyses.fix.writing.changes import Changes
from podplan._results import Fix
from podplan._wording import listed

_SERVER_SIDE = (
    "A server-side apply, as by Helm 4 or Flux, cannot change a running Deployment to Recreate. For one, first run:"
)
_OUTCOMES = {"always": "fails in every run", "possible": "can fail", "unknown": "is not decided"}


def in_words(verifier: Verifier, finding: Finding, candidate: Candidate) -> Fix:
    trade_offs = [edit.trade_off for edit in candidate.edits if edit.trade_off]
    trade_offs += (_trade_off(finding, setback) for setback in candidate.setbacks)
    if len(verifier.before.workloads) > MOST_RECHECKED:
        trade_offs.append("Workloads that share no rule or policy with it were only sampled again, for errors.")
    by_values = candidate.by_values
    if by_values and by_values.others:
        trade_offs.append(f"The same values change {listed(by_values.others, 8)}, which podplan checked too.")
    if by_values and by_values.unmodelled:
        trade_offs.append(f"The values change {listed(by_values.unmodelled, 8)}, which podplan does not check.")
    return Fix(
        summary=" ".join(edit.summary for edit in candidate.edits),
        cost=" ".join(dict.fromkeys(edit.cost for edit in candidate.edits if edit.cost)) or None,
        trade_offs=tuple(trade_offs),
        manual_step=_manual_step(candidate),
        values=by_values.values if by_values else None,
        helm_flags=as_flags(by_values.values) if by_values else None,
    )


def with_diff(fix: Fix, candidate: Candidate) -> Fix:
    changes = Changes(candidate.draft, candidate.targets)
    differences = [change.difference() for change in changes.files]
    is_rendered = not all(candidate.draft.originals.source(one).editable for one in candidate.targets)
    return replace(
        fix,
        diff="".join([*(one.unified() for one in differences), *(patch.diff for patch in changes.patches)]),
        replacements=() if changes.patches else tuple(line for one in differences for line in one.replacements()),
        edit_in="; ".join(changes.other_places()) or None,
        patch=" && ".join(patch.patch for patch in changes.patches) or None,
        set_in=tuple(change.source.file for change in changes.files) if is_rendered else (),
    )


def _manual_step(candidate: Candidate) -> str | None:
    commands = [
        one for target in dict.fromkeys(candidate.targets) if (one := step_before_recreate(candidate.draft, target))
    ]
    before = f"{_SERVER_SIDE} {' && '.join(commands)}" if commands else None
    return " ".join(filter(None, (candidate.manual_step, before))) or None


def _trade_off(finding: Finding, setback: Setback) -> str:
    other = setback.finding
    what = other.rule if other.workload == finding.workload else f"{other.rule} of {other.workload}"
    if setback.after == "unguarded":
        return f"{what} was ruled out, and is then prevented only by scores."
    if setback.was_hidden:
        return f"Once it deploys, {what} {_OUTCOMES[setback.after]}."
    if setback.before is None:
        return f"{what} did not apply before, and {_OUTCOMES[setback.after]}."
    return f"{what} then {_OUTCOMES[setback.after]}; its verdict was {setback.before}."
