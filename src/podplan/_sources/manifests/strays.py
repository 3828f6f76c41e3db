"""Tells a broken manifest, which is an error, from what is only met in a folder and is no manifest."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from podplan._errors import InputError, Problem
from podplan._kube.objects.kinds import KINDS
from podplan._results import NotChecked
from podplan._sources.manifests.collector import UNSUBSTITUTED
from podplan._sources.manifests.files import CHART, kustomization_in
from podplan._sources.manifests.finding import Found
from podplan._sources.manifests.loose import at, mapping_in, text_at
from podplan._sources.manifests.parts import Part, collect
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.syntax_errors import UNRENDERED
from podplan._sources.manifests.units import CannotRender, FailsOnItsValues, File, Overlay, Release, Unit
from podplan._wording import counted, listed

_HEADER = re.compile(
    rb"""(?:^[ \t-]*|[{,] *)["']?(apiVersion|kind|metadata)["']? *:[ \t]*["']?([\w./-]*)""", re.MULTILINE
)
_TEMPLATE_STATEMENT = re.compile(rb"^(?:\{\{|\{%|<%|#@ |%\{)", re.MULTILINE)
_MAY_NOT_STAND_ALONE = re.compile(rb"\{\{|\$|ENC\[|#@ ")
_API_VERSION = re.compile(r"v1|(?:apps|autoscaling|batch|descheduler|policy|[\w-]+(?:\.[\w-]+)+)/v\d\w*")
_PATCH = re.compile(r"(?:^|[-_./])patch(?:es)?(?:[-_./]|$)", re.IGNORECASE)
_WANTS_VALUES = re.compile(r"execution error at|nil pointer evaluating|don't meet the specifications of the schema")
_LACKS_DEPENDENCIES = "missing in charts/ directory"
_TEMPLATE = "it is a template; render it, and check the output"


def is_never_deployed_alone(found: Found) -> bool:
    """Whether it is a library chart, a kustomize Component, or no regular file."""
    try:
        if found.what == "chart":
            return text_at(mapping_in(found.path / CHART), "type") == "library"
        if found.what == "kustomization" and (file := kustomization_in(found.path)):
            return text_at(mapping_in(file), "kind") == "Component"
    except InputError:
        return False
    return found.what == "other"


def why_not_rendered(unit: Unit, error: InputError) -> str | None:
    """The reason and the remedy, if the failure is no fault of the unit's. A named unit's failure is an error."""
    if unit.named:
        return None
    if isinstance(error, CannotRender):
        return error.why
    cause = error.problems[0].cause.partition(" Use --debug")[0]
    if UNRENDERED in cause and not unit.declared_by:
        return _TEMPLATE
    if isinstance(unit, Release) and not unit.declared_by:
        if _WANTS_VALUES.search(cause):
            return f"the chart needs values; give them with --values, or in the config file ({cause})"
        if _LACKS_DEPENDENCIES in cause:
            return f"the chart lacks dependencies; run `helm dependency build` ({cause})"
        if "chart requires kubeVersion" in cause:
            return f"the chart is for another Kubernetes; give --kube-version ({cause})"
    if isinstance(unit, Overlay) and re.search("loading KV pairs: .*no such file", cause):
        return f"a generator's file is missing, as a secret often is; create it, even empty ({cause})"
    return None


def is_own_fault(error: InputError) -> bool:
    """Whether the unit would fail to render anywhere, and not for lack of a download or the like."""
    if isinstance(error, CannotRender):
        return isinstance(error, FailsOnItsValues)
    return _LACKS_DEPENDENCIES not in str(error)


def set_aside_if_stray(part: Part, unit: File, data: bytes, settings: ReadSettings) -> None:
    """Empties a file that is no manifest. One that stands for a manifest, as a template does, is listed as a gap."""
    if part.read_list:
        return
    raws = [source.raw for source in part.sources]
    # Without marks and zero bytes, the ASCII of any encoding can be searched.
    data = data.translate(None, b"\xef\xbb\xbf\xfe\xff\0").replace(b"\r", b"\n").replace(b"\xc2\xa0", b" ")
    headers = [(key.decode(), value.decode()) for key, value in _HEADER.findall(data)]
    names_a_kind = any(key == "kind" and value in (*KINDS, "HelmRelease", "Application") for key, value in headers)
    has_version = any(key == "apiVersion" and _API_VERSION.fullmatch(value) for key, value in headers)
    is_broken = part.problems and (has_version or names_a_kind) and len(dict(headers)) > 1
    if not (is_broken or any(map(_is_meant_as_manifest, raws))):
        _set_aside(part, skipped=bool(raws or part.problems))
    elif any(map(_is_encrypted, raws)) and not (names_a_kind or part.problems):
        part.encrypted = [source for source in part.sources if _is_encrypted(source.raw)]
        part.sources = [source for source in part.sources if not _is_encrypted(source.raw)]
        part.skipped = True
    elif why := _why_it_cannot_stand_alone(part, unit, data, settings):
        _set_aside(part, skipped=True)
        if names_a_kind:
            part.not_checked.append(NotChecked(object=unit.name, why=why))


def skipped_warning(parts: Sequence[Part]) -> tuple[str, ...]:
    """The one line about all that was skipped."""
    names = list(dict.fromkeys(str(part.unit.path) for part in parts if part.skipped and part.unit))
    if not names:
        return ()
    what = "is not a manifest" if len(names) == 1 else "are not manifests"
    return (f"skipped {counted(len(names), 'path')} that {what}: {listed(names, 12)}; --exclude leaves a path out",)


def _set_aside(part: Part, *, skipped: bool) -> None:
    part.sources, part.problems, part.warnings, part.skipped = [], [], [], skipped and not part.unparsed


def _is_meant_as_manifest(raw: Any) -> bool:
    """Other tools' files may have a `kind` or an `apiVersion`, and Talos's have both."""
    if not isinstance(raw, dict) or len(raw.keys() & {"apiVersion", "kind", "metadata", "spec"}) < 2:
        return False
    return text_at(raw, "kind") in KINDS or bool(_API_VERSION.fullmatch(text_at(raw, "apiVersion")))


def _is_encrypted(raw: Any) -> bool:
    return isinstance(at(raw, "sops"), dict)


def _why_it_cannot_stand_alone(part: Part, unit: File, data: bytes, settings: ReadSettings) -> str | None:
    """Why the file is invalid by design, if it is."""
    is_patch = _is_patch(unit.path, data)
    if not (part.problems or is_patch or _MAY_NOT_STAND_ALONE.search(data)):
        return None
    problems = _problems(part, settings)
    if not problems:
        return None
    if any(_is_encrypted(source.raw) for source in part.sources):
        return "it is encrypted with SOPS; decrypt it, and check the output"
    if (part.problems and _TEMPLATE_STATEMENT.search(data)) or any(UNRENDERED in one.cause for one in problems):
        return _TEMPLATE
    if all(UNSUBSTITUTED in one.cause for one in problems):
        return _TEMPLATE
    if is_patch and not part.problems and any("Required value" in one.cause for one in problems):
        return "it is a patch that no kustomization here uses; check the overlay that applies it"
    return None


def _is_patch(path: Path, data: bytes) -> bool:
    return b"$patch:" in data or bool(_PATCH.search(f"{path.parent.name}/{path.name}"))


def _problems(part: Part, settings: ReadSettings) -> Sequence[Problem]:
    try:
        collect([part], settings.namespace, settings.version)
    except InputError as error:
        return error.problems
    return ()
