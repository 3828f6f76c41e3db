"""Renders charts and kustomizations with the user's own programs. It writes only to temporary folders and the cache."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._sources.manifests.charts import chart_folders, files_under, template
from podplan._sources.manifests.files import kustomization_in
from podplan._sources.manifests.loose import as_yaml, at, list_at, real, repository_root
from podplan._sources.manifests.overlay_parts import Parts, parts_of
from podplan._sources.manifests.programs import kustomize
from podplan._sources.manifests.substitution import name_behind, substituted
from podplan._sources.manifests.units import CannotRender, FailsOnItsValues, File, Overlay, Release, Unit


def render(unit: Release | Overlay) -> bytes:
    """What helm or kustomize prints for the unit. Raises InputError, or CannotRender if a part is out of reach."""
    try:
        return _render_release(unit) if isinstance(unit, Release) else _render_overlay(unit)
    except OSError as error:
        raise InputError.of(f"cannot be rendered: {error}", file=str(unit.path)) from None


def inputs_of(unit: Unit) -> list[Path]:
    """The real path of every local file that the unit's output depends on. Raises InputError.

    A folder is a part of the unit if its kustomization file or its Chart.yaml is among them. A file that is
    referred to and missing is listed too. A remote chart's files are not: `Release.remote` stands for them.
    """
    if isinstance(unit, File):
        return [real(unit.path)]
    if isinstance(unit, Release):
        charts = [] if unit.remote else [file for chart in chart_folders(unit.path) for file in files_under(chart)]
        values = [file for file in (*unit.defaults, *unit.values) if isinstance(file, Path)]
        files = [*charts, *(file for file in values if not (unit.remote and file.is_relative_to(unit.path)))]
        return sorted(set(map(real, files)))
    return _inputs(parts_of(unit))


def _inputs(parts: Parts) -> list[Path]:
    files = {file for file in parts.paths.values() if not os.path.isdir(file)}  # noqa: PTH112
    return sorted(files.union(*(inputs_of(release) for _, _, release in parts.charts)))


def _render_release(release: Release, flags: tuple[str, ...] = ()) -> bytes:
    if release.root and (outside := _outside(inputs_of(release), release.root)):
        raise _leaves(outside[0], release)
    try:
        with _scratch() as scratch:
            output = template(release, scratch, flags)
    except CannotRender:
        raise
    except InputError as error:
        cause = error.problems[0].cause.partition(" Use --debug")[0]
        if variable := name_behind(repr((release.values, release.sets))):
            cause = f"helm fails on its values, in which {variable} is unset or encrypted; give it a value ({cause})"
        elif release.remote:
            cause = f"helm fails on its remote chart; check its values, --kube-version and --api-versions ({cause})"
            raise FailsOnItsValues.of(cause, file=str(release.path)) from None
        else:
            raise
        raise CannotRender.of(cause, file=str(release.path)) from None
    for fields in release.post_renderers:
        output = _post_render(output, fields, release)
    return output


def _post_render(output: bytes, fields: Mapping[str, Any], release: Release) -> bytes:
    with _scratch() as scratch:
        (scratch / "helm.yaml").write_bytes(output)
        try:
            extra = {**fields, "resources": ["helm.yaml"]}
            return _render_overlay(Overlay(name=release.name, path=scratch, root=scratch, extra=extra))
        except InputError as error:
            raise type(error).of(f"in a post-renderer: {error.problems[0].cause}", file=str(release.path)) from None


def _render_overlay(overlay: Overlay) -> bytes:
    parts = parts_of(overlay)
    if parts.plugins:
        cause = f"podplan does not run its kustomize plugin ({parts.plugins[0]})"
        raise CannotRender.of(f"{cause}; build it yourself, and check the output", file=str(overlay.path))
    if parts.remote and not overlay.download:
        raise CannotRender.of("it has remote resources; pass --download to fetch them", file=str(overlay.path))
    root = overlay.root or repository_root(overlay.path)
    outside = _outside(_inputs(parts), root)
    if outside and overlay.root:
        raise _leaves(outside[0], overlay)
    # Flux lets a kustomization read any file of its repository.
    flags = [] if outside else ["--load-restrictor=LoadRestrictionsNone"]
    try:
        if overlay.extra or overlay.edited or parts.charts:
            output = _build_copy(overlay, parts, flags)
        else:
            output = kustomize([str(overlay.path.absolute()), *flags], overlay.path)
    except InputError as error:
        if any(address.partition("?")[0] in str(error) for address in parts.remote):
            cause = f"a remote resource could not be fetched; check its address ({error.problems[0].cause})"
            raise CannotRender.of(cause, file=str(overlay.path)) from None
        if "must specify --enable-helm" in str(error):
            cause = "it has charts that podplan cannot render; list them under helmCharts in a local kustomization"
            raise CannotRender.of(cause, file=str(overlay.path)) from None
        if not overlay.named and str(error).endswith("Error: kustomization.yaml is empty"):
            return b""
        raise
    return output if overlay.variables is None else substituted(output, overlay)


def _build_copy(overlay: Overlay, parts: Parts, flags: list[str]) -> bytes:
    """Builds a copy of the parts, in which `extra` is added and each of the `helmCharts` is a rendered resource."""
    with _scratch() as scratch:

        def copy_of(path: Path) -> Path:
            copy = scratch / path.relative_to(path.anchor)
            copy.parent.mkdir(parents=True, exist_ok=True)
            return copy

        for path in set(parts.paths.values()):
            if os.path.isfile(path):  # noqa: PTH113
                shutil.copyfile(path, copy_of(path))
        for path, content in overlay.edited.items():
            copy_of(path).write_bytes(content)
        top = real(overlay.path)
        edited = {folder: dict(parts.kustomizations[folder]) for folder in (top, *(one[0] for one in parts.charts))}
        for number, (folder, entry, release) in enumerate(parts.charts):
            hooks = ("--no-hooks",) if at(entry, "skipHooks") else ()
            copy_of(folder / (name := f".podplan-chart-{number}.yaml")).write_bytes(_render_release(release, hooks))
            edited[folder] |= {"helmCharts": [], "resources": [*list_at(edited[folder], "resources"), name]}
        for folder, fields in edited.items():
            copy_of(kustomization_in(folder) or folder / "kustomization.yaml").write_bytes(as_yaml(fields))
        # Links come last, so that nothing is written through one.
        for path, target in sorted(parts.paths.items()):
            if path != target and not os.path.lexists(copy_of(path)):
                copy_of(path).symlink_to(copy_of(target))
        try:
            return kustomize([str(copy_of(top)), *flags], overlay.path)
        except InputError as error:
            raise InputError(
                replace(one, cause=one.cause.replace(str(scratch), "")) for one in error.problems
            ) from None


def _outside(files: list[Path], root: Path | None) -> list[Path]:
    return [file for file in files if not (root and file.is_relative_to(root))]


def _leaves(file: Path, unit: Unit) -> InputError:
    return InputError.of(f"it refers to {file}, which is outside the repository", file=str(unit.path))


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="podplan-") as folder:
        yield real(Path(folder))
