"""`plan`: what a change breaks and mends, in each environment."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import msgspec

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.environments import Deadline, joined_gaps, joined_notes, joined_results
from podplan._analyses.names import matching_ids, no_such
from podplan._analyses.plan.comparison import Comparison, compared_with_running
from podplan._analyses.plan.judge import Judge
from podplan._analyses.plan.reach import Reach
from podplan._analyses.plan.refusals import refusals
from podplan._analyses.plan.rules import APPLY_REFUSED
from podplan._analyses.plan.sides import SideReader
from podplan._errors import InputError
from podplan._kube.objects.meta import field_name
from podplan._results import NotChecked, OtherChange, Plan, PlanNotChecked, PlanResult, Report
from podplan._sources.base.base import Base, open_base
from podplan._sources.load import load_environments, require_workloads
from podplan._sources.loaded import Loaded
from podplan._sources.options import InputOptions
from podplan._wording import counted, listed

Answers = list[tuple[Loaded, Report]]
_PINNED = "it deploys another revision, and podplan reads only what is checked out; plan between the two revisions"
_REPLACED = "{} cannot be updated, so it is judged as if deleted first"
_STALE = (
    "its dependencies' versions changed, but Git ignores their files, so the base was given the new ones; "
    "to compare them, delete its charts/ folder and pass --download"
)


class Planner:
    """Making one reads both sides. Waivers and the baseline come between `judge` and `with_fixes`."""

    def __init__(
        self,
        options: InputOptions,
        base: str | os.PathLike[str] | None,
        workloads: Collection[str],
        options_at: Callable[[Base], InputOptions] | None = None,
    ) -> None:
        """`workloads` are those that the user asks about, if any.

        `options_at` gives the options as the base's own config file fills them. Raises InputError.
        """
        self._deadline = Deadline(None)
        self._judges: dict[int, Judge] = {}
        self._notes: tuple[str, ...] = ()
        self._warnings: tuple[str, ...] = ()
        self._stale: tuple[str, ...] = ()
        if base is None:
            self._base, self._comparisons = "what runs", _against_running(options)
            return
        with open_base(base, options.paths) as opened:
            reader = SideReader(opened, options_at(opened) if options_at else options, options)
            self._comparisons, self._notes, self._warnings = reader.read(whole=bool(workloads))
        self._base, self._stale = opened.name, opened.stale_charts

    @property
    def warnings(self) -> list[str]:
        of_the_change = (warning for one in self._comparisons for warning in one.head.warnings)
        return list(dict.fromkeys((*self._warnings, *of_the_change)))

    def judge(self, options: CheckOptions, deadline: Deadline, *, strictly: bool = False) -> Answers:
        """With `strictly`, `unguarded` counts as failing."""
        self._require(options.workloads)
        self._deadline = deadline
        waiting = sum(one.needs_a_check for one in self._comparisons)
        answers: Answers = []
        for comparison in self._comparisons:
            report = Report(not_checked=comparison.head.not_checked)
            if comparison.needs_a_check and not any(earlier.interrupted for _, earlier in answers):
                self._judges[id(comparison.head)] = judge = Judge(comparison, options, strictly=strictly)
                report = judge.report(Deadline(deadline.share(waiting)))
                waiting -= 1
            report = msgspec.structs.replace(report, results=(*_refusals(comparison, options), *report.results))
            answers.append((comparison.head, msgspec.structs.replace(report, not_checked=_gaps(comparison, report))))
        return answers

    def with_fixes(self, loaded: Loaded, report: Report) -> Report:
        judge = self._judges.get(id(loaded))
        return judge.with_fixes(report, self._deadline) if judge else report

    def joined(self, answers: Sequence[tuple[Loaded, Report]]) -> Plan:
        """The plan, from the labelled answers of all environments."""
        checked = [(loaded, report) for loaded, report in answers if id(loaded) in self._judges]
        results = [result for _, report in answers for result in report.results]
        if len(checked) == len(answers) > 1:
            results = list(joined_results([(loaded, report.results) for loaded, report in checked]))
        names = [loaded.environment or "the rest" for loaded, _ in checked]
        notes = [*self._notes, *(one.note for one in self._comparisons if one.note)]
        notes += joined_notes(names, [report.assumptions for _, report in checked])
        if checked and (same := [one.environment or "the rest" for one, _ in answers if id(one) not in self._judges]):
            notes.insert(
                0, f"Nothing that podplan models changes in {counted(len(same), 'environment')}: {listed(same)}."
            )
        stale = [PlanNotChecked(object=chart, why=_STALE, status="new") for chart in self._stale]
        gaps = joined_gaps([report.not_checked for _, report in answers])
        return Plan(
            base=self._base,
            changes=tuple(change for one in self._comparisons for change in one.changes()),
            other_changes=(*self._other_changes(), *(OtherChange(object=one.object, action="change") for one in stale)),
            environments=tuple(name for _, report in checked for name in report.environments),
            assumptions=tuple(notes),
            not_checked=(*stale, *(gap for gap in gaps if isinstance(gap, PlanNotChecked))),
            results=tuple(one for one in results if isinstance(one, PlanResult)),
            deployed=checked[0][1].deployed if len(checked) == 1 else None,
            interrupted=any(report.interrupted for _, report in answers),
        )

    def _other_changes(self) -> Iterator[OtherChange]:
        for one in self._comparisons:
            yield from (msgspec.structs.replace(it, environment=one.head.environment) for it in one.other_changes())

    def _require(self, names: Collection[str]) -> None:
        reaches = [Reach(one) for one in self._comparisons] if names else []
        known = {name: None for one in reaches for name in (*one.written, *one.running)}
        for name in names:
            if not matching_ids(name, known):
                raise InputError.of(str(no_such("workload", name, known)), field="--workload")


def with_default_path(options: InputOptions) -> InputOptions:
    """The working directory is planned if nothing else names any workloads."""
    is_given = options.paths or options.declared or options.live or os.path.lexists(options.cluster or "")
    return options if is_given else replace(options, paths=(os.curdir,))


def _against_running(options: InputOptions) -> list[Comparison]:
    no_base = InputError.of("give --base REVISION or PATH; or --live or a snapshot, to plan against what runs")
    if not options.live and not any((options.cluster, *(one.settings["cluster"] for one in options.declared))):
        raise no_base
    environments = load_environments(options)
    if not all(one.whole_cluster or any(obj.metadata.uid for obj in one.cluster.objects) for one in environments):
        raise no_base
    require_workloads(*environments)
    return [compared_with_running(one) for one in environments]


def _refusals(comparison: Comparison, options: CheckOptions) -> list[PlanResult]:
    is_asked = not options.only or APPLY_REFUSED.name in options.only
    found = refusals(comparison) if is_asked else ()
    names = options.workloads
    return [one for one in found if not names or any(matching_ids(name, [one.workload]) for name in names)]


def _gaps(comparison: Comparison, report: Report) -> tuple[PlanNotChecked, ...]:
    """What is not checked is new if the change touches it."""
    touched = {
        *(one.id for one in comparison.objects),
        *(one.object for one in (*comparison.unchecked, *comparison.pins)),
    }
    old = {(gap.object, gap.why) for gap in comparison.base.not_checked}
    read = {(gap.object, gap.why) for gap in comparison.head.not_checked}
    failing = {one.workload for one in report.results if one.rule == APPLY_REFUSED.name}
    replaced = (
        NotChecked(object=one.id, why=_REPLACED.format(listed(map(field_name, one.immutable))))
        for one in comparison.objects
        if one.immutable and one.id not in failing
    )
    pins = (NotChecked(object=one.object, why=_PINNED) for one in comparison.pins)

    def is_new(gap: NotChecked) -> bool:
        return gap.object in touched or (gap.object, gap.why) in read - old

    return tuple(
        PlanNotChecked(object=gap.object, why=gap.why, status="new" if is_new(gap) else "same")
        for gap in (*replaced, *pins, *report.not_checked)
    )
