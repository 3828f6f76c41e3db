"""Asks one question of each environment, and joins the answers."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from podplan._analyses.names import matching_ids
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._results import NotChecked, Report, Result
from podplan._sources.loaded import Loaded
from podplan._wording import counted, listed

R = TypeVar("R", bound=Result)


class Deadline:
    """The end of `--budget`, which starts when this is made."""

    def __init__(self, seconds: float | None) -> None:
        self.end = None if seconds is None else time.monotonic() + seconds

    def share(self, sharers: int = 1) -> float | None:
        """An even share of the seconds that are left."""
        return None if self.end is None else max(0.0, self.end - time.monotonic()) / sharers


class Turn(NamedTuple):
    loaded: Loaded
    workloads: tuple[str, ...]
    """Those of the names from `--workload` that this environment has."""
    seconds: float | None


def turns(environments: Sequence[Loaded], workloads: Collection[str], deadline: Deadline) -> Iterator[Turn]:
    """Each environment that has a workload which is asked about. Time that one leaves unused goes to the next."""
    asked = [(loaded, tuple(workloads)) for loaded in environments]
    if workloads and len(environments) > 1:
        ids = [_workload_ids(loaded) for loaded in environments]
        has = {name: [bool(matching_ids(name, some)) for some in ids] for name in workloads}
        # A name that none has goes to all, so that the analysis refuses it in its own words.
        own = [tuple(name for name in workloads if has[name][at] or not any(has[name])) for at in range(len(ids))]
        asked = [(loaded, names) for loaded, names in zip(environments, own, strict=True) if names]
    for done, (loaded, names) in enumerate(asked):
        yield Turn(loaded, names, deadline.share(len(asked) - done))


def labelled(report: Report, loaded: Loaded) -> Report:
    """The report, with each entry saying which environment it is about."""
    if loaded.environment is None:
        return report
    return replace(
        report,
        environments=(loaded.environment,),
        results=tuple(labelled_result(result, loaded) for result in report.results),
        not_checked=tuple(replace(gap, environment=loaded.environment_of(gap.object)) for gap in report.not_checked),
        zones=tuple(replace(one, environment=loaded.environment_of(one.workload)) for one in report.zones),
    )


def labelled_result(result: R, loaded: Loaded) -> R:
    name = loaded.environment_of(result.workload)
    replay = (f"--environment={name}", *result.replay) if name and result.replay else result.replay
    return replace(result, environment=name, replay=replay)


def joined(answers: Sequence[tuple[Loaded, Report]]) -> Report:
    """One report from labelled ones. What holds alike in all environments is said once, with no environment."""
    if len(answers) == 1:
        return answers[0][1]
    names = [loaded.environment or "the rest" for loaded, _ in answers]
    reports = [report for _, report in answers]
    intro = f"There are {counted(len(names), 'environment')}, each checked on its own: {listed(names, 12)}."
    return Report(
        environments=tuple(name for report in reports for name in report.environments),
        assumptions=(intro, *joined_notes(names, [report.assumptions for report in reports])),
        not_checked=joined_gaps([report.not_checked for report in reports]),
        results=joined_results([(loaded, report.results) for loaded, report in answers]),
        zones=tuple(one for report in reports for one in report.zones),
        interrupted=any(report.interrupted for report in reports),
    )


def joined_notes(names: Sequence[str], notes: Sequence[Iterable[str]]) -> tuple[str, ...]:
    """Each sentence once. One that does not hold in all environments says in which it does."""
    where: dict[str, dict[str, None]] = {}
    for name, some in zip(names, notes, strict=True):
        for note in some:
            where.setdefault(note, {})[name] = None
    return tuple(note if len(some) == len(names) else f"In {listed(some, 12)}: {note}" for note, some in where.items())


def joined_gaps(gaps: Sequence[Sequence[NotChecked]]) -> tuple[NotChecked, ...]:
    everywhere = set.intersection(*({(gap.object, gap.why) for gap in some} for some in gaps))
    each = (gap for some in gaps for gap in some)
    return tuple(
        dict.fromkeys(replace(one, environment=None) if (one.object, one.why) in everywhere else one for one in each)
    )


def joined_results(results: Sequence[tuple[Loaded, Sequence[R]]]) -> tuple[R, ...]:
    """A workload that all environments take from one file has one result where they agree."""
    shared = _shared_workloads([loaded for loaded, _ in results])
    counts = Counter(gist for _, some in results for gist in {_gist(one) for one in some if one.workload in shared})
    kept = []
    for position, (_, some) in enumerate(results):
        for result in some:
            if counts[_gist(result)] < len(results):
                kept.append(result)
            elif position == 0:
                kept.append(replace(result, environment=None))
    return tuple(kept)


def _gist(result: Result) -> tuple[object, ...]:
    judgement = (
        result.verdict,
        result.level,
        result.suppressed,
        result.related_to,
        result.same_cause_as,
        result.premises,
    )
    return result.workload, result.rule, result.location, getattr(result, "before", None), *judgement


def _shared_workloads(environments: Sequence[Loaded]) -> set[str]:
    first, *others = ({obj.id: obj for obj in one.manifests.objects} for one in environments)
    shared = set()
    for name, obj in first.items():
        if others and isinstance(obj, Controller | Pod) and all(name in other for other in others):
            copies = zip(environments, (obj, *(other[name] for other in others)), strict=True)
            own, *rest = (loaded.manifests.source(copy) for loaded, copy in copies)
            if all((source.file, source.raw) == (own.file, own.raw) for source in rest):
                shared.add(name)
    return shared


def _workload_ids(loaded: Loaded) -> set[str]:
    return {obj.id for obj in (*loaded.cluster.objects, *loaded.manifests.objects) if isinstance(obj, Controller | Pod)}
