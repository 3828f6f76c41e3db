"""Checks drafts, all on the same nodes and within one allowance of work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.verdicts import Verdicts, as_checked
from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.victims import victims
from podplan._analyses.growth import node_count
from podplan._engine.budget import Budget
from podplan._engine.reductions import relations
from podplan._kube.objects.node import Node
from podplan._results import FAILING, Verdict
from podplan._sources.loaded import Loaded

MOST_RECHECKED = 16
"""With more workloads, those that no rule or policy ties to the edited one are only sampled, and only for errors."""
_MOST_KEPT = 12


class Finding(NamedTuple):
    workload: str
    rule: str

    @property
    def is_error(self) -> bool:
        return QUESTIONS[self.rule].rule.level == "error"


class Setback(NamedTuple):
    """A verdict that an edit makes worse."""

    finding: Finding
    before: Verdict | None
    """The verdict before the edit, or None if the rule was not asked."""
    after: Verdict
    was_hidden: bool = False
    """Whether the rule was not asked because the workload never deployed."""

    @property
    def is_a_new_error(self) -> bool:
        return self.before is not None and self.finding.is_error and self.after != "unguarded"


class Verifier:
    def __init__(self, start: Draft, options: CheckOptions, allowance: Budget, named: Sequence[str]) -> None:
        """An assumed cluster keeps the size that it has for `start`, so that like is compared with like."""
        self.start = start
        self._options = options
        self.allowance = allowance
        self._named = named
        self._grown = as_checked(start.loaded(), options, allowance.deadline)
        self.before = self.examine(self._grown)
        self._kept: dict[bytes, Verdicts] = {}
        self._rehearsed: dict[bytes, bool] = {}

    def examine(self, loaded: Loaded) -> Verdicts:
        return Verdicts(loaded, self._options, self.allowance, self._named)

    def verdicts(self, draft: Draft) -> Verdicts:
        if draft.key == self.start.key:
            return self.before
        if draft.key not in self._kept:
            if len(self._kept) == _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
            self._kept[draft.key] = self._examine_draft(draft, {})
        return self._kept[draft.key]

    def rolls_out(self, draft: Draft, workload: str, history: Sequence[Raw], edited: str) -> bool:
        """Whether the workload is shown to roll out once the versions of `edited` are applied in turn."""
        key = draft.key + msgspec.json.encode([workload, history])
        if key not in self._rehearsed:
            verdicts = self._examine_draft(draft, {edited: history})
            verdicts.context.judges_later_life = False
            self._rehearsed[key] = verdicts.is_safe(workload, RolloutDeadlock.rule.name)
        return self._rehearsed[key]

    def _examine_draft(self, draft: Draft, history: Mapping[str, Sequence[Raw]]) -> Verdicts:
        loaded = draft.loaded(history)
        return self.examine(replace(loaded, cluster=self._grown.cluster) if loaded.assumed_cluster else loaded)

    def regrown(self, draft: Draft) -> Verdicts | None:
        """The draft's verdicts on the cluster that the next `check` will assume, or None if it is this one."""
        if not self._grown.assumed_cluster:
            return None
        loaded = as_checked(draft.loaded(), self._options, self.allowance.deadline)
        self.allowance.spend(0)
        return self.examine(loaded) if node_count(loaded) != len(self._grown.cluster.of(Node)) else None

    def cures(self, draft: Draft, finding: Finding) -> bool:
        """Whether the rule still applies and is safe, on these nodes and on those that the next `check` will assume."""
        if not self.verdicts(draft).is_safe(*finding):
            return False
        regrown = self.regrown(draft)
        return regrown is None or regrown.is_safe(*finding)

    def setbacks(
        self, after: Verdicts, edited: Sequence[str], *, moves_pods: bool, only_errors: bool = False
    ) -> Iterator[Setback]:
        """Yields the verdicts that the edit makes worse, those of the edited workloads first.

        Each is checked only when it is asked for. Without `moves_pods`, the edit cannot change a deploy, so other
        workloads are checked only for drain-blocked.
        """
        for victim in victims(self.before, after, edited) if moves_pods else ():
            yield Setback(Finding(victim, Unschedulable.rule.name), "unknown", "possible")
        others = [other for other in after.workloads if other not in edited]
        for other in (*edited, *others):
            is_distant = len(others) >= MOST_RECHECKED and not any(_are_tied(after, one, other) for one in edited)
            for finding in (Finding(other, rule) for rule in QUESTIONS):
                if only_errors and not finding.is_error:
                    continue
                if not (moves_pods or other in edited or issubclass(QUESTIONS[finding.rule], DrainBlocked)):
                    continue
                if is_distant and not (finding.is_error and after.is_seen_to_fail(*finding)):
                    continue
                if setback := self._setback(after, finding):
                    yield setback

    def policy_setbacks(self, after: Verdicts) -> Iterator[Setback]:
        """Those of an edit to the descheduler's policy alone, which can change only the runs that have its cycles."""
        for finding in (Finding(workload, rule) for workload in after.workloads for rule in QUESTIONS):
            if after.fails_among_evictions(*finding) and not self.before.fails(*finding):
                yield Setback(finding, self.before.verdict(*finding), "possible")

    def _setback(self, after: Verdicts, finding: Finding) -> Setback | None:
        before = self.before
        if not before.knows(*finding) and after.is_ruled_out(*finding):
            return None
        if self._is_only_sampled(finding):
            after.decide_together([finding])
            if not after.is_seen_to_fail(*finding):
                return None
        was = before.verdict(*finding)
        if was in FAILING:
            is_worse = not before.always_fails(*finding) and after.always_fails(*finding)
            return Setback(finding, was, "always") if is_worse else None
        if was == "unknown":
            return Setback(finding, was, "possible") if after.is_seen_to_fail(*finding) else None
        if was != "never" and after.is_safe(*finding):
            return None
        now = after.verdict(*finding)
        if now is None or now == "never":
            return None
        return Setback(
            finding, was, now, was is None and before.always_fails(finding.workload, Unschedulable.rule.name)
        )

    def _is_only_sampled(self, finding: Finding) -> bool:
        """A search over an autoscaler's sizes costs more than a fix may, and a warning with no proof has none to lose.

        The `check` that follows each pass of `fix` still makes that search.
        """
        before = self.before
        if finding.is_error or finding.workload not in before.context.setup.autoscalers:
            return False
        return before.verdict(*finding) != "never" if before.knows(*finding) else not before.is_ruled_out(*finding)


def _are_tied(verdicts: Verdicts, one: str, other: str) -> bool:
    if one == other:
        return True
    context = verdicts.context
    first, second = context.world.workloads[one], context.world.workloads[other]
    ways = context.relations.between(first, second) & relations.ANY
    return bool(ways) or context.relations.share_policy(first, second, context.start.policies)
