"""Judges the change to one environment."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import msgspec

from podplan._analyses.check.check import CheckOptions, run_check
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.rollout_preempts import RolloutPreempts
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.environments import Deadline
from podplan._analyses.names import matching_ids
from podplan._analyses.plan.changes import latest
from podplan._analyses.plan.comparison import Comparison
from podplan._analyses.plan.disks import StrandedDisks
from podplan._analyses.plan.inputs import Inputs, inputs_for
from podplan._analyses.plan.pairing import AT_THE_BASE
from podplan._analyses.plan.quotas import hangs_on_a_new_quota
from podplan._analyses.plan.reach import Reach
from podplan._analyses.plan.statuses import Key, Results, by_key, inheriting, is_worse, with_statuses, worse_of
from podplan._results import PlanResult, Report, Result
from podplan._sources.loaded import Loaded
from podplan._wording import counted, listed

_FEW_WORKLOADS = 8
"""So few are all checked, which spares an assumption."""
_MOST_RUNNING = 60
_EFFORT_FOR_FIXES = 4
"""A plan has fewer findings to fix than a check, and each fix has two versions of a workload to roll out."""


class Judge:
    def __init__(self, comparison: Comparison, options: CheckOptions, *, strictly: bool) -> None:
        """With `strictly`, `unguarded` counts as failing."""
        self.comparison = comparison
        self._rules = [one for one in options.only or QUESTIONS if one in QUESTIONS]
        self._options, self._strictly = replace(options, only=self._rules), strictly
        self.reach = Reach(comparison)
        self._removed = {one.id for one in comparison.workloads if one.new is None}
        self._origins: list[tuple[Loaded, Results, set[Key]]] = []
        """The rollout and the result, each with its results, and those of them that the plan shows."""
        self._interrupted = False
        self._deadline = Deadline(None)

    def report(self, deadline: Deadline) -> Report:
        """Its results have their statuses."""
        self._deadline = deadline
        inputs, former = self._inputs, self.comparison.former_ids
        # This comes first: if it runs out of time, so does all the rest.
        hangs = hangs_on_a_new_quota(self.comparison, inputs, self._options.seed, deadline.share())
        disks = StrandedDisks(self.comparison, inputs, self._options.seed, deadline.end)
        gone = {*self._removed, *former.values()}
        old = latest(inputs.base.manifests).keys() | {obj.id for obj in inputs.base.cluster.objects}
        added = {name for name in self.reach.written if name not in old}
        result = self._check(inputs.result, gone, deadline.share(2 + bool(inputs.rollout)), self._sharing_room)
        rollout = self._check(inputs.rollout, gone, deadline.share(2), ()) if inputs.rollout else Report()
        base = self._check(inputs.base, added, deadline.share(), self._sharing_room)
        fresh, rolled = by_key(result.results), self._of_the_rollout(rollout)
        after = worse_of(fresh, rolled)
        of_the_rollout = {key for key, one in rolled.items() if after[key] is one}
        self._origins = [
            (inputs.rollout or inputs.result, rolled, of_the_rollout),
            (inputs.result, fresh, after.keys() - of_the_rollout),
        ]
        for hang in (*hangs, *disks.findings.values()):
            key = hang.workload, hang.rule
            if key in after and is_worse(hang, after[key]):
                after[key] = hang
                # The search for fixes could not reproduce it.
                for _, _, keys in self._origins:
                    keys.discard(key)
        current = {then: now for now, then in former.items()}
        before = {(current.get(one.workload, one.workload), one.rule): one for one in base.results}
        is_alike = not (self.comparison.objects or self.comparison.of_the_cluster)
        before = inheriting(before, fresh, after)
        results = with_statuses(before, after, self._removed, strictly=self._strictly, is_alike=is_alike)
        assumptions = (*self._notes(), *(result.assumptions or inputs.result.assumptions), *self._own(rollout))
        assumptions += tuple(disks.assumptions)
        return Report(
            assumptions=tuple(dict.fromkeys(assumptions)),
            not_checked=tuple(dict.fromkeys((*inputs.result.not_checked, *result.not_checked))),
            results=tuple(results),
            deployed=result.deployed,
            interrupted=self._interrupted,
        )

    def with_fixes(self, report: Report, deadline: Deadline) -> Report:
        """A finding of the rollout gets a fix that is verified from the base's pods."""
        from podplan._analyses.fix.suggest import fix_adder

        results = by_key(report.results)
        new = [key for key, one in results.items() if isinstance(one, PlanResult) and one.status == "new"]
        for loaded, known, keys in self._origins:
            own = {key: results[key] for key in new if key in keys}
            if own and not report.interrupted:
                # The other verdicts save the search for fixes from deciding them again.
                rest = (msgspec.structs.replace(one, suppressed="") for key, one in known.items() if key not in own)
                options = replace(self._options, workloads=(), budget_seconds=deadline.share(), progress=None)
                add_fixes = fix_adder(loaded, options, _EFFORT_FOR_FIXES)
                report = add_fixes(msgspec.structs.replace(report, results=(*own.values(), *rest)))
                results.update(zip(own, report.results, strict=False))
        assumptions = tuple(dict.fromkeys(report.assumptions))
        return msgspec.structs.replace(report, results=tuple(results.values()), assumptions=assumptions)

    @cached_property
    def _inputs(self) -> Inputs:
        return inputs_for(self.comparison, self.reach, self._asked, self._options, self._deadline.end)

    @cached_property
    def _asked(self) -> list[str]:
        """The workloads that get every rule."""
        reach, names = self.reach, self._options.workloads
        everyone = [*reach.written, *reach.running]
        if names:
            return [one for name in names for one in matching_ids(name, everyone)]
        if len(everyone) <= _FEW_WORKLOADS:
            return everyone if self.comparison.moves_load else list(dict.fromkeys((*reach.written, *reach.tied)))
        return reach.tied

    @cached_property
    def _sharing_room(self) -> list[str]:
        """The others, if the change can take their room. They get the rules that need room."""
        if self._options.workloads or not self.comparison.moves_load:
            return []
        running = self.reach.running if len(self.reach.running) <= _MOST_RUNNING else []
        return [one for one in (*self.reach.written, *running) if one not in self._asked]

    @property
    def _rules_for_room(self) -> list[str]:
        """The warnings about drains and outages take sampled runs of the whole cluster, which is slow for many."""
        are_many = len(self._sharing_room) > 2 * _FEW_WORKLOADS
        needing = (one for one in QUESTIONS.values() if one.hangs or one is RolloutPreempts)
        return [one.rule.name for one in needing if not (are_many and one.disturbs and one.rule.level == "warning")]

    def _check(self, loaded: Loaded, absent: Collection[str], seconds: float | None, others: Sequence[str]) -> Report:
        only, deadline = self._rules, Deadline(seconds)
        rounds = [
            (rules, present)
            for rules, names in ((only, self._asked), ([one for one in only if one in self._rules_for_room], others))
            if rules and (present := [one for one in names if one not in absent])
        ]
        reports: list[Report] = []
        for done, (rules, names) in enumerate(rounds):
            if not self._interrupted:
                share = deadline.share(len(rounds) - done)
                reports.append(
                    run_check(loaded, replace(self._options, only=rules, workloads=names, budget_seconds=share))
                )
                self._interrupted = reports[-1].interrupted
        results: tuple[Result, ...] = tuple(result for report in reports for result in report.results)
        return msgspec.structs.replace(reports[0], results=results) if reports else Report()

    def _of_the_rollout(self, rollout: Report) -> dict[Key, Result]:
        """An update that hangs is the rollout's finding, and a first deploy is the result's.

        A finding is located in the change's files, even if it is the base's lines that bring it about.
        """
        updates = {one.id for one in self.comparison.workloads if one.has_new_template}
        manifests, found = self._inputs.result.manifests, {}
        written = latest(manifests)
        for one in rollout.results:
            if one.location and one.location.file.endswith(AT_THE_BASE) and one.workload in written:
                one = msgspec.structs.replace(one, location=manifests.source(written[one.workload]).location())
            if not (one.rule == Unschedulable.rule.name and one.workload in updates):
                found[one.workload, one.rule] = one
        return found

    def _own(self, rollout: Report) -> Iterator[str]:
        """What the rollout assumes beyond the result. How it orders or sizes things has been said."""
        loaded = self._inputs.rollout
        return (one for one in rollout.assumptions if loaded and one in loaded.assumptions)

    def _notes(self) -> Iterator[str]:
        if self._removed or self.comparison.deleted:
            yield "What the change removes is deleted from the cluster, as by Helm or by pruning."
        if self._options.workloads:
            return
        if self._sharing_room:
            others = counted(len(self._sharing_room), "other workload")
            rules = listed(self._rules_for_room, len(QUESTIONS))
            yield f"The change may take room from {others}, or free some. They were checked only for {rules}."
        left_out = {*self.reach.written, *self.reach.running} - {*self._asked, *self._sharing_room}
        if left_out and self.comparison.moves_load:
            others = counted(len(left_out), "running workload")
            yield f"The next rollouts and drains of {others} were not checked for room; --workload asks about one."
        elif left_out:
            others = counted(len(left_out), "workload")
            why = "the assumed nodes have room for all" if self.comparison.has_room_for_all else "no room is taken"
            yield f"No rule or policy ties the change to the other {others}, and {why}, so they were not checked."
