"""Sets each result against the base's: is the finding new, fixed or the same?"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import asdict, replace

from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._results import FAILING, PlanResult, Result, Status, Verdict

Key = tuple[str, str]
Results = Mapping[Key, Result]

_MILDEST_FIRST: tuple[Verdict, ...] = ("never", "unguarded", "unknown", "possible", "always")
_DEPLOY, _ROLLOUT = Unschedulable.rule.name, RolloutDeadlock.rule.name


def by_key(results: Sequence[Result]) -> dict[Key, Result]:
    return {(one.workload, one.rule): one for one in results}


def worse_of(result: Results, rollout: Results) -> dict[Key, Result]:
    """Of two findings that are equally bad, the rollout's is kept, since it tells what will happen."""
    merged = dict(result)
    for key, one in rollout.items():
        other = merged.get(key)
        is_as_bad = other is not None and _badness(one) == _badness(other)
        if other is None or _badness(one) > _badness(other) or (is_as_bad and _fails(one)):
            merged[key] = one
    for (workload, rule), one in merged.items():
        if rule == _DEPLOY and _fails(one) and _fails(rollout.get((workload, _ROLLOUT))):
            merged[workload, rule] = replace(one, related_to=_ROLLOUT)
    return merged


def is_worse(one: Result, other: Result) -> bool:
    return _badness(one)[0] > _badness(other)[0]


def inheriting(before: Results, result: Results, after: Results) -> dict[Key, Result]:
    """The base's results. A rollout that hangs only as the workload still does not deploy is set against that fault."""
    merged = dict(before)
    for key in (key for key, one in after.items() if key[1] == _ROLLOUT and _fails(one)):
        deploy = key[0], _DEPLOY
        # On a real cluster, the result is a rollout too, and one that hangs has no verdict on deploying.
        is_still_so = deploy not in result or (_fails(result[deploy]) and not _fails(result.get(key)))
        if _fails(before.get(deploy)) and not _fails(before.get(key)) and is_still_so:
            merged[key] = before[deploy]
    return merged


def with_statuses(
    before: Results, after: Results, removed: Collection[str], *, strictly: bool, is_alike: bool
) -> Iterator[PlanResult]:
    """With `strictly`, `unguarded` counts as failing.

    `is_alike` says that the sides differ in nothing that is modelled. Then only the loss of a proof is new, since two
    samples of the same runs can differ by chance.
    """
    failing: list[Verdict] = ["always", "possible", "unguarded"] if strictly else ["always", "possible"]
    for (workload, rule), now in after.items():
        was = before.get((workload, rule))
        is_chance = is_alike and was is not None and "never" not in (was.verdict, now.verdict) and not was.exhaustive
        status = "same" if is_chance else _status(was, now, failing)
        if was and was.out_of_time and now.verdict == "unknown":
            now = replace(now, out_of_time=True)
        yield PlanResult(**asdict(now), before=was.verdict if was else None, status=status)
    judged = {workload for workload, _ in after}
    for (workload, rule), was in before.items():
        if (workload, rule) in after or was.verdict not in failing:
            continue
        if workload in removed:
            yield _gone(was, "The workload is removed.")
        elif workload in judged and _is_mended_by_not_applying(was, after):
            yield _gone(was, "The rule no longer applies.")


def _status(was: Result | None, now: Result, failing: Collection[Verdict]) -> Status:
    failed = was is not None and was.verdict in failing
    if now.verdict not in failing:
        return "fixed" if failed and now.verdict != "unknown" else "same"
    if was is None or not failed:
        return "new"
    is_graver = was.level == "warning" and now.level == "error"
    return "new" if is_graver or is_worse(now, was) else "same"


def _is_mended_by_not_applying(was: Result, after: Results) -> bool:
    """A workload that does not deploy is asked nothing more, and one replica, or no spread, is no better spread."""
    question = QUESTIONS[was.rule]
    is_stuck = any(_fails(after.get((was.workload, rule))) for rule in (_DEPLOY, _ROLLOUT))
    return not (is_stuck or question.about_crowding or question.about_skew)


def _gone(was: Result, why: str) -> PlanResult:
    return PlanResult(
        workload=was.workload,
        rule=was.rule,
        level=was.level,
        verdict="never",
        message=why,
        related_to=was.related_to,
        before=was.verdict,
        status="fixed",
    )


def _badness(result: Result) -> tuple[int, bool]:
    return _MILDEST_FIRST.index(result.verdict), result.level == "error"


def _fails(result: Result | None) -> bool:
    return result is not None and result.verdict in FAILING
