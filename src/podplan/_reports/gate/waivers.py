"""Marks what a project has accepted, and reads waivers: rules set aside by an annotation or in the config file."""

from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from msgspec.structs import replace

from podplan._analyses.catalogue import AUDIT_RULES, PLAN_RULES, RULES
from podplan._errors import InputError
from podplan._kube.objects.labels import WAIVER_PREFIX
from podplan._kube.objects.meta import Object
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership
from podplan._reports.gate.stored import Stored
from podplan._results import NotChecked, Report, Result
from podplan._sources.loaded import Loaded

NOT_CHECKED = "not-checked"
"""Stands in for a rule's name where an entry of `notChecked` is accepted."""
_WAIVABLE = (*RULES, NOT_CHECKED)


class Waiver(Stored, frozen=True, kw_only=True):
    workload: str
    """An id, in which `*` stands for any text."""
    rule: str
    reason: str = ""
    environment: str | None = None
    """The config file's environment under which it is written."""

    def fault(self) -> str | None:
        if self.rule not in _WAIVABLE:
            near = get_close_matches(self.rule, _WAIVABLE, n=1)
            return f"there is no rule {self.rule!r}; " + (f"did you mean {near[0]}?" if near else "see `podplan rules`")
        # A chart or an overlay that does not render is known by its path.
        if "*" not in self.workload and self.workload.count("/") < 2 and self.rule not in PLAN_RULES:
            return f"{self.workload!r} is not an id such as Deployment/default/web, or a pattern such as */default/*"
        return None if self.reason.strip() else "a waiver needs a reason"


def apply_waivers(report: Report, loaded: Loaded, configured: Sequence[Waiver] = ()) -> Report:
    """Raises InputError for a faulty annotation in the manifests. One in the cluster just waives nothing."""
    problems = [
        loaded.manifests.source(obj).problem(path, fault)
        for obj in loaded.manifests.objects
        for path, waiver in _annotated(obj)
        if (fault := waiver.fault())
    ]
    if problems:
        raise InputError(problems)
    configured = [waiver for waiver in configured if waiver.environment in (None, loaded.declared)]
    # A manifest replaces the running object, so taking the annotation out of it ends the waiver.
    latest = {obj.id: obj for inventory in (loaded.cluster, loaded.manifests) for obj in inventory.objects}

    def excuse(workload: str, rule: str) -> str | None:
        for name in known_as(loaded.ownership, workload, rule):
            own = [waiver for _, waiver in _annotated(latest[name])] if name in latest else []
            for waiver in (*own, *configured):
                if waiver.rule == rule and fnmatchcase(name, waiver.workload) and not waiver.fault():
                    return f"waived: {waiver.reason.strip()}"
        return None

    return suppress(
        report, lambda result: excuse(result.workload, result.rule), lambda gap: excuse(gap.object, NOT_CHECKED)
    )


def _annotated(obj: Object) -> Iterator[tuple[tuple[str, ...], Waiver]]:
    """Many charts let users annotate only the pod template, so that counts too."""
    places: dict[tuple[str, ...], dict[str, str]] = {(): obj.metadata.annotations}
    if isinstance(obj, Controller):
        places[obj.template_path] = obj.template.metadata.annotations
    for path, annotations in places.items():
        for key, reason in annotations.items():
            if key.startswith(WAIVER_PREFIX):
                waiver = Waiver(workload="*", rule=key.removeprefix(WAIVER_PREFIX), reason=reason)
                yield (*path, "metadata", "annotations", key), waiver


def suppress(
    report: Report, excuse_result: Callable[[Result], str | None], excuse_gap: Callable[[NotChecked], str | None]
) -> Report:
    """Each callable gives the reason for accepting something, or None. An accepted gap becomes an assumption."""

    def judged(result: Result) -> Result:
        reason = excuse_result(result) if result.verdict != "never" and result.suppressed is None else None
        return replace(result, suppressed=reason) if reason else result

    gaps = [(gap, excuse_gap(gap)) for gap in report.not_checked]
    accepted = (f"{gap.object} was not checked ({reason}): {gap.why}" for gap, reason in gaps if reason)
    return replace(
        report,
        results=tuple(map(judged, report.results)),
        not_checked=tuple(gap for gap, reason in gaps if not reason),
        assumptions=(*report.assumptions, *accepted),
    )


def known_as(ownership: Ownership, workload: str, rule: str) -> list[str]:
    """The ids by which a waiver or the baseline may name the workload."""
    former = ownership.former_audit_ids if rule in AUDIT_RULES else ownership.former_ids
    return [workload, *former(workload)]
