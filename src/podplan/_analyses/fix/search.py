"""Tries edits and their combinations, starting with those that keep most of the manifest's intent."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count

from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Edit, Loss, Raw
from podplan._analyses.fix.remedies import priorities, proposals, smaller_requests
from podplan._analyses.fix.target import Target
from podplan._analyses.fix.transition import Transition
from podplan._analyses.fix.values.finder import ByValues, ValueFinder
from podplan._analyses.fix.verifier import Finding, Setback, Verifier
from podplan._analyses.fix.writing.releases import takes_post_renderers

_MOST_EDITS = 4
_MOST_TRIED = 40
# What counts against a fix besides its edits' losses.
_NEWLY_ASKED = 2
_NEXT_GUESS = 1
_CHANGES_OTHERS = 2
_BY_HAND = 6
_BY_POST_RENDERER = 9
_LESS_SURE = 20
_NEW_WARNING = 40
_UNCOVERED_ERROR = 60
_NEW_ERROR = 200
_IN_A_TEMPLATE = {"warning": 19, "error": 70}
"""Most users of a chart cannot edit it. So a value comes first, and for an error even one with trade-offs."""


@dataclass(frozen=True)
class Candidate:
    draft: Draft
    edits: tuple[Edit, ...]
    setbacks: tuple[Setback, ...] = ()
    further_setbacks: Iterator[Setback] | None = None
    manual_step: str | None = None
    is_verified: bool = False
    guesses: tuple[Raw, ...] = ()
    """For edits to a chart's objects, the values that may make them and are not yet tried."""
    by_values: ByValues | None = None
    meant: Draft | None = None
    """With `by_values`, the draft that has the bare edits. `draft` is then what the values render."""
    detour: int = 0
    """What counts against the way in which the edits are made."""

    @property
    def rank(self) -> int:
        drawbacks = sum(map(_weight, self.setbacks)) + (_BY_HAND if self.manual_step else 0)
        return sum(edit.loss for edit in self.edits) + drawbacks + self.detour

    @property
    def targets(self) -> list[str]:
        """The objects that it changes."""
        return [*(edit.target for edit in self.edits), *(self.by_values.others if self.by_values else ())]

    @property
    def relaxes_a_rule(self) -> bool:
        return any(edit.loss >= Loss.STRICTNESS for edit in self.edits)

    @property
    def is_last_resort(self) -> bool:
        return any(edit.is_last_resort for edit in self.edits)

    @property
    def regressions(self) -> list[Setback]:
        """The setbacks of the rules that had a verdict before the edit."""
        return [one for one in self.setbacks if one.before is not None]


def fixes_for(
    verifier: Verifier, finding: Finding, *, may_relax: bool = True, with_last_resorts: bool = True
) -> Iterator[Candidate]:
    """Verified candidates, best first. Raises OutOfBudget."""
    return _Search(verifier, finding, may_relax).run(with_last_resorts=with_last_resorts)


def last_resorts_for(verifier: Verifier, finding: Finding) -> Iterator[Candidate]:
    """Only the verified candidates that give the pods a higher priority or a smaller request. Raises OutOfBudget."""
    return _Search(verifier, finding, may_relax=True).last_resorts()


class _Search:
    def __init__(self, verifier: Verifier, finding: Finding, may_relax: bool) -> None:
        self._verifier, self._finding, self._may_relax = verifier, finding, may_relax
        self._queue: list[tuple[int, int, Candidate]] = []
        self._order = count()
        self._tried: set[bytes] = set()
        self._seen = {verifier.start.key}
        self._offered: list[set[str]] = []

    def run(self, *, with_last_resorts: bool) -> Iterator[Candidate]:
        """The last resorts cost nothing unless all else has failed, or would bring an error."""
        self._extend(Candidate(self._verifier.start, ()), self._finding)
        yield from self._ranking_below(_NEW_ERROR)
        if with_last_resorts and not self._offered:
            yield from self.last_resorts()
        yield from self._ranking_below(float("inf"))

    def last_resorts(self) -> Iterator[Candidate]:
        start = self._verifier.start
        target = self._short_of_room(start, self._finding)
        for edit in chain(priorities(target), smaller_requests(target, self._may_work)):
            self._queue_with(Candidate(start, ()), [edit])
            yield from self._ranking_below(_NEW_ERROR)
            if self._offered:
                return

    def _short_of_room(self, draft: Draft, finding: Finding) -> Target:
        lacks = self._verifier.before.lacks.get(self._finding, ())
        return Target(draft, self._verifier.verdicts(draft).context, *finding, lacks)

    def _may_work(self, edit: Edit) -> bool:
        draft = self._verifier.start.after(edit)
        return draft is not None and not self._verifier.verdicts(draft).is_seen_to_fail(
            *self._finding, at_extremes=True
        )

    def _ranking_below(self, limit: float) -> Iterator[Candidate]:
        tried = self._tried
        while self._queue and self._queue[0][-1].rank < limit:
            candidate = heapq.heappop(self._queue)[-1]
            summaries = {edit.summary for edit in candidate.edits}
            if any(earlier <= summaries for earlier in self._offered):
                continue
            if candidate.is_verified:
                self._offered.append(summaries)
                yield candidate
            elif candidate.further_setbacks:
                self._weigh(candidate, candidate.further_setbacks)
            elif (
                candidate.by_values
                or candidate.draft.key in tried
                or len(tried) < _MOST_TRIED
                or candidate.edits[-1].is_last_resort
            ):
                tried.add(candidate.draft.key)
                self._try(candidate)

    def _try(self, candidate: Candidate) -> None:
        verifier, finding, draft = self._verifier, self._finding, candidate.draft
        after = verifier.verdicts(draft)
        if not after.is_safe(*finding):
            if not candidate.is_last_resort:
                self._extend(candidate, finding)
            return
        if candidate.guesses:
            self._try_guess(candidate)
            return
        regrown = verifier.regrown(draft)
        if regrown is None or regrown.is_safe(*finding):
            by_values = candidate.by_values
            moves_pods = by_values.moves_pods if by_values else any(map(_moves_pods, candidate.edits))
            edited = self._edited_workloads(candidate)
            each = (
                verifier.setbacks(one, edited, moves_pods=moves_pods, only_errors=only_errors)
                # An error puts an end to a last resort, and is far cheaper to find than a warning is to rule out.
                for only_errors in ((True, False) if candidate.is_last_resort else (False,))
                for one in (after, regrown)
                if one
            )
            if all(edit.is_policy for edit in candidate.edits):
                each = (verifier.policy_setbacks(one) for one in (after, regrown) if one)
            self._weigh(candidate, chain.from_iterable(each))

    def _try_guess(self, candidate: Candidate) -> None:
        """Queues what the next guess renders, if it makes the edits. The candidate goes back with its other guesses."""
        guess, *others = candidate.guesses
        self._verifier.allowance.spend(0)
        finder = ValueFinder(self._verifier.start, candidate.draft, candidate.edits)
        if found := finder.tried(guess):
            detour = _CHANGES_OTHERS if found.others else 0
            self._push(Candidate(found.draft, candidate.edits, by_values=found, meant=candidate.draft, detour=detour))
        detour = (_NEXT_GUESS if found else candidate.detour) if others else self._without_values(finder)
        self._push(replace(candidate, guesses=tuple(others), detour=detour))

    def _without_values(self, finder: ValueFinder) -> int:
        if finder.release is None:
            return 0
        level = "error" if self._finding.is_error else "warning"
        return _BY_POST_RENDERER if takes_post_renderers(finder.release) else _IN_A_TEMPLATE[level]

    def _edited_workloads(self, candidate: Candidate) -> list[str]:
        own, before = self._finding.workload, self._verifier.before
        others = set(candidate.targets) - {before.context.world.workloads[own].owner.template_lender}
        return list(dict.fromkeys([own, *(one for one in before.workloads if one in others)]))

    def _weigh(self, candidate: Candidate, further: Iterator[Setback]) -> None:
        """Finds the candidate's next setback, and queues it again at its new rank. With none left, it is verified.

        Setbacks are costly to find, and one may be enough to put another candidate ahead.
        """
        known = {one.finding for one in candidate.setbacks}
        setback = next((one for one in further if one.finding not in known), None)
        if setback is None:
            self._push(self._rehearsed(candidate))
            return
        if candidate.is_last_resort and setback.is_a_new_error:
            # To pass the lack of room on mends nothing. But smaller pods may get to a new node before a DaemonSet's.
            loser = self._short_of_room(candidate.meant or candidate.draft, setback.finding)
            is_asked = setback.finding.workload in self._verifier.before.workloads
            if is_asked and loser.workload.kind.per_node and len(candidate.edits) < _MOST_EDITS:
                self._queue_with(candidate, priorities(loser))
            return
        if setback.finding.workload == self._finding.workload:
            if setback.finding.is_error or not candidate.is_last_resort:
                self._extend(candidate, setback.finding)
        elif candidate.by_values and setback.finding.workload in candidate.by_values.others and setback.before:
            return  # The values harm a workload that the edits were not meant for.
        self._push(replace(candidate, setbacks=(*candidate.setbacks, setback), further_setbacks=further))

    def _rehearsed(self, candidate: Candidate) -> Candidate:
        before, setbacks, steps = self._verifier.before, candidate.setbacks, []
        for workload in self._edited_workloads(candidate):
            transition = Transition(self._verifier, candidate.draft, workload)
            rollout, is_own = Finding(workload, RolloutDeadlock.rule.name), workload == self._finding.workload
            is_new = all(one.finding != rollout for one in setbacks) and not (is_own and self._finding.is_error)
            if is_new and before.is_safe(*rollout) and transition.is_held_by_disks():
                setbacks += (Setback(rollout, before.verdict(*rollout), "possible"),)
            if step := transition.manual_step():
                steps.append(step if is_own else f"For {workload}: {step}")
        return replace(candidate, setbacks=setbacks, manual_step=" ".join(steps) or None, is_verified=True)

    def _extend(self, candidate: Candidate, finding: Finding) -> None:
        """Queues the candidate plus one more edit, for each edit that may help with the finding."""
        if len(candidate.edits) == _MOST_EDITS:
            return
        start = candidate.meant or candidate.draft
        context = self._verifier.verdicts(start).context
        # To relax a hard rule for the sake of a mild side effect would give up more than it saves.
        may_relax = self._may_relax and (finding == self._finding or finding.is_error)
        edits = proposals(Target(start, context, *finding))
        self._queue_with(candidate, (edit for edit in edits if may_relax or edit.loss < Loss.STRICTNESS))

    def _queue_with(self, candidate: Candidate, further: Iterable[Edit]) -> None:
        start = candidate.meant or candidate.draft
        written = {(edit.target, path) for edit in candidate.edits for path in edit.changes}
        for edit in further:
            takes_back = any((edit.target, path) in written for path in edit.changes)
            draft = None if takes_back else start.after(edit)
            if draft and draft.key not in self._seen:
                self._seen.add(draft.key)
                edits = (*candidate.edits, edit)
                finder = ValueFinder(self._verifier.start, draft, edits)
                guesses = tuple(finder.guesses())
                self._push(
                    Candidate(draft, edits, guesses=guesses, detour=0 if guesses else self._without_values(finder))
                )

    def _push(self, candidate: Candidate) -> None:
        # Of two that rank the same, one that is verified needs no more work.
        heapq.heappush(self._queue, (2 * candidate.rank - candidate.is_verified, next(self._order), candidate))


def _moves_pods(edit: Edit) -> bool:
    kind = edit.target.partition("/")[0]  # That of an operator's resource has its group after a dot.
    is_placement = edit.is_policy or kind == "Pod" or "." in kind
    return is_placement or any("template" in path or "replicas" in path for path in edit.changes)


def _weight(setback: Setback) -> int:
    is_error = setback.finding.is_error
    if setback.before is None:
        return _UNCOVERED_ERROR if is_error else 0 if setback.was_hidden else _NEWLY_ASKED
    if setback.after == "unguarded":
        return _LESS_SURE
    return _NEW_ERROR if is_error else _NEW_WARNING
