"""Finds the parts of a change that cannot be applied: refused updates, and what no longer renders."""

from collections.abc import Iterator

from podplan._analyses.narration.evidence import evidence_at
from podplan._analyses.plan.changes import Changed
from podplan._analyses.plan.comparison import Comparison
from podplan._analyses.plan.rules import APPLY_REFUSED
from podplan._kube.objects.meta import Object, field_name
from podplan._kube.objects.workloads import Controller
from podplan._results import Evidence, Location, PlanResult
from podplan._sources.gitops.replacing import is_replaced
from podplan._sources.manifests.source import Source
from podplan._wording import listed

_IF_REFUSED = (
    "Keep the old value, or give the object a new name. If it is deleted before the change is applied, waive this "
    "rule. Flux's `force` and Argo CD's annotation `Force=true,Replace=true` delete it, but Helm's --force does not."
)
_IF_BROKEN = "Correct it. If the real deploy gives it values or files that podplan lacks, give them to podplan too."


def refusals(comparison: Comparison) -> Iterator[PlanResult]:
    for name, why, location in comparison.broken:
        message = f"It rendered at the base, and no longer does: {why.rstrip('.')}."
        yield _finding(name, message, _IF_BROKEN, location)
    for change in comparison.objects:
        if not (change.old and change.new and change.immutable):
            continue
        source = comparison.head.manifests.source(change.new)
        # Against what runs, an old Job or Pod is assumed to be deleted first, and any other workload is bad input.
        if not (_is_gone_by_then(change.old, change.new, source) or (comparison.runs and change.is_workload)):
            yield _refused_update(change, source)


def _is_gone_by_then(old: Object, new: Object, source: Source) -> bool:
    job = old.job_spec if isinstance(old, Controller) else None
    return is_replaced(new, source) or (job is not None and job.ttl_seconds_after_finished is not None)


def _refused_update(change: Changed, source: Source) -> PlanResult:
    paths = change.immutable
    message = f"The API server refuses this update, since {listed(map(field_name, paths))} cannot be changed."
    if change.is_workload:
        message += " The other rules judge the workload as if it were deleted first."
    evidence = tuple(filter(None, (evidence_at(source, change.id, path, "is immutable") for path in paths)))
    return _finding(change.id, message, _IF_REFUSED, source.location(paths[0]), evidence)


def _finding(
    name: str, message: str, advice: str, location: Location | None, evidence: tuple[Evidence, ...] = ()
) -> PlanResult:
    return PlanResult(
        workload=name,
        rule=APPLY_REFUSED.name,
        level=APPLY_REFUSED.level,
        verdict="always",
        message=message,
        location=location,
        evidence=evidence,
        advice=advice,
        status="new",
    )
