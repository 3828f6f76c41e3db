"""Offers a descheduler's policy for a skew that no edit to the workload prevents."""

from contextlib import suppress

import yaml

from podplan._analyses.check.descheduling.weighing import REPAIR_RUNS, repairs
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.descheduler_loop import DeschedulerLoop
from podplan._analyses.check.sampled_runs import FIRST_HISTORIES, SampledRuns
from podplan._analyses.check.verdicts import Verdicts
from podplan._analyses.fix.describe import with_diff
from podplan._analyses.fix.edit import Edit, Loss, Raw
from podplan._analyses.fix.remedies.descheduler_policy import edit_of
from podplan._analyses.fix.search import Candidate
from podplan._analyses.fix.target import Target
from podplan._analyses.fix.verifier import Finding, Verifier
from podplan._analyses.fix.writing.diff import Difference
from podplan._analyses.fix.writing.splice import CannotSplice
from podplan._kube.descheduler.schema import EVICTOR, SPREAD, DeschedulerPolicy
from podplan._results import Fix
from podplan._sources.descheduler.finding import with_policy
from podplan._sources.manifests.source import Source

_FILE = "descheduler-policy.yaml"
_MOST_SKEWS_TRIED = 3


def offer(verifier: Verifier, finding: Finding) -> Fix | None:
    """None if the input's policy repairs the skew already, or no policy is shown to. Raises OutOfBudget."""
    loaded, written = verifier.before.loaded, verifier.before.loaded.descheduler
    if written and _repaired_runs(verifier.before, finding):
        return None
    target = Target(verifier.start, verifier.before.context, *finding)
    has_local_data = any(one.empty_dir or one.host_path for one in target.spec.volumes)
    profile = _profile(target, has_local_data=has_local_data)
    cost = "Pods are evicted after a scale-down" + ", and lose what they keep on their nodes" * has_local_data + "."
    if written is None:
        raw = {"apiVersion": DeschedulerPolicy.api_version, "kind": DeschedulerPolicy.kind, "profiles": [profile]}
        runs = _repaired_runs(verifier.examine(with_policy(loaded, Source(_FILE, raw), None)), finding)
        diff = Difference(_FILE, "", yaml.safe_dump(raw, sort_keys=False)).unified()
        summary = "Run the descheduler with this policy, which evens the pods out again."
        fix = Fix(summary=summary, cost=cost, trade_offs=_limits(runs), diff=diff, edit_in="the descheduler's policy")
        return fix if runs else None
    summary = "Add a profile to the descheduler's policy that evens the pods out again."
    with suppress(CannotSplice):
        changes = edit_of(written, {("profiles", len(written.policy.document.profiles)): profile})
        edit = Edit(target=written.object.id, changes=changes, summary=summary, loss=Loss.PACE, is_policy=True)
        draft = verifier.start.after(edit)
        if draft and (runs := _repaired_runs(verifier.verdicts(draft), finding)):
            return with_diff(Fix(summary=summary, cost=cost, trade_offs=_limits(runs)), Candidate(draft, (edit,)))
    return None


def _profile(target: Target, *, has_local_data: bool) -> Raw:
    """It touches only this workload, and only for its DoNotSchedule constraints."""
    arguments = {"namespaces": {"include": [target.workload.namespace]}, "labelSelector": target.own_selector}
    evictor = {"nodeFit": True} | ({"evictLocalStoragePods": True} if has_local_data else {})
    return {
        "name": f"even-out-{target.workload.namespace}-{target.workload.name}",
        "pluginConfig": [{"name": EVICTOR, "args": evictor}, {"name": SPREAD, "args": arguments}],
        "plugins": {"balance": {"enabled": [SPREAD]}},
    }


def _repaired_runs(verdicts: Verdicts, finding: Finding) -> int:
    """How many runs were tried from the sampled skews, if the descheduler repairs all and loops in none. Else 0."""
    context = verdicts.context
    question = QUESTIONS[finding.rule](ProofContext(context), context.world.workloads[finding.workload])
    samples = SampledRuns(question)
    while len(samples.failures) < _MOST_SKEWS_TRIED and samples.taken < 3 * FIRST_HISTORIES:
        samples.extend(samples.taken + 1)
    if any(repairs(question, one.end) != REPAIR_RUNS for one in samples.failures):
        return 0
    loops = verdicts.is_seen_to_fail(finding.workload, DeschedulerLoop.rule.name)
    return 0 if loops else len(samples.failures) * REPAIR_RUNS


def _limits(runs: int) -> tuple[str, ...]:
    return (f"The skew lasts until the next cycle, so the finding stays. All {runs} sampled runs repair it.",)
