"""Renders a chart with helm. A chart that lacks a part is completed in a copy."""

import json
import os
import re
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from functools import reduce
from io import BytesIO
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._sources.manifests.downloads import fetch
from podplan._sources.manifests.loose import as_yaml, list_at, mapping_in, merged, real, text_at
from podplan._sources.manifests.programs import helm
from podplan._sources.manifests.units import CannotRender, Release, RemoteChart

_SCHEMA = "values.schema.json"
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef", "$schema")
_BUILT_IN = re.compile(r"(?:https?://json-schema\.org/(?:draft-0[467]/|draft/2019-09/|draft/2020-12/)?schema)?(?:#.*)?")
_DEEPEST_ARCHIVE = 5
_LARGEST_MEMBER = 2**25


def template(release: Release, scratch: Path, flags: tuple[str, ...] = ()) -> bytes:
    """What `helm template` prints. `scratch` is an empty folder for the files that helm needs."""
    chart = fetch(release.remote, release.path, allowed=release.download) if release.remote else release.path
    absent = {file for file in release.optional if not file.is_file()}
    defaults = [file for file in release.defaults if file not in absent]
    if defaults or missing_dependencies(chart):
        chart = _completed(chart, scratch / "chart", release, ())
    if defaults:
        (chart / "values.yaml").write_bytes(as_yaml(reduce(merged, map(mapping_in, defaults))))
    arguments = [f"--namespace={release.namespace}", f"--kube-version={release.version}", "--skip-tests", *flags]
    arguments += [f"--api-versions={version}" for version in release.api_versions]
    arguments += ["--is-upgrade"] if release.upgrade else []
    # Helm would fetch the schemas that a chart's schema refers to.
    arguments += ["--skip-schema-validation"] if _has_remote_schema(chart) else []
    for number, values in enumerate(release.values):
        if isinstance(values, Mapping):
            file = scratch / f"values-{number}.yaml"
            file.write_bytes(as_yaml(values))
        elif (file := values) in absent:
            continue
        # Helm reads this flag as a line of CSV. An absolute path cannot be taken for an address.
        arguments.append('--values="{}"'.format(str(file.absolute()).replace('"', '""')))
    arguments += [f"--set={setting}" for setting in release.sets]
    arguments += [f"--set-string={setting}" for setting in release.set_strings]
    return helm(["template", *arguments, "--", release.release_name, str(chart.absolute())], release.path)


def chart_folders(chart: Path) -> list[Path]:
    """The chart, and the charts that it takes from `file://` addresses, at any depth."""
    found = [real(chart)]
    for one in found:
        local = (source for source in missing_dependencies(one) if isinstance(source, Path))
        found += [source for source in dict.fromkeys(local) if source not in found]
    return found


def files_under(path: Path) -> Iterator[Path]:
    """The regular files in a folder, or the file itself. Links are followed, as by helm, but not in circles."""
    if path.is_file():
        yield path
    seen = set()
    for folder, folders, names in os.walk(path, followlinks=True):
        seen.add(real(Path(folder)))
        folders[:] = sorted(name for name in folders if name != ".git" and real(Path(folder, name)) not in seen)
        yield from (file for name in sorted(names) if (file := Path(folder, name)).is_file())


def missing_dependencies(chart: Path) -> list[Path | RemoteChart]:
    """Where to get each dependency that is not in the chart's `charts` folder."""
    wanted = _dependencies(chart, "Chart.yaml", "requirements.yaml")
    if not wanted:
        return []
    present = {text_at(mapping_in(file), "name") for file in chart.glob("charts/*/Chart.yaml")}
    archives = [file.name for file in chart.glob("charts/*.tgz")]
    locked = {text_at(one, "name"): one for one in _dependencies(chart, "Chart.lock", "requirements.lock")}
    missing: list[Path | RemoteChart] = []
    for one in wanted:
        name, repository = text_at(one, "name"), text_at(one, "repository")
        packed = re.compile(rf"{re.escape(name)}(?:-v?\d.*)?\.tgz")
        if not repository or name in present or any(map(packed.fullmatch, archives)):
            continue
        if repository.startswith("file://"):
            missing.append(real(chart / repository.removeprefix("file://")))
        else:
            missing.append(RemoteChart(repository, name, text_at(locked.get(name, one), "version")))
    return list(dict.fromkeys(missing))


def _dependencies(chart: Path, *names: str) -> list[Any]:
    files = (chart / name for name in names if (chart / name).is_file())
    return [one for file in files for one in list_at(mapping_in(file), "dependencies")]


def _completed(chart: Path, copy: Path, release: Release, parents: tuple[Path, ...]) -> Path:
    """A copy of the chart with its dependencies, as after `helm dependency build`."""
    if real(chart) in parents:
        raise InputError.of("the chart depends on itself", file=str(chart))
    if not (chart / "Chart.yaml").is_file():
        raise InputError.of(f"there is no chart in {chart}", file=str(release.path))
    for file in files_under(chart):
        (target := copy / file.relative_to(chart)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    for number, source in enumerate(missing_dependencies(chart)):
        if isinstance(source, RemoteChart) and not release.download:
            cause = "its chart has dependencies that are not fetched; pass --download, or run `helm dependency build`"
            raise CannotRender.of(cause, file=str(release.path))
        folder = source if isinstance(source, Path) else fetch(source, release.path, allowed=True)
        _completed(folder, copy / "charts" / f"dependency-{number}", release, (*parents, real(chart)))
    return copy


def _has_remote_schema(chart: Path) -> bool:
    files = (file for file in files_under(chart) if file.name == _SCHEMA or file.suffix == ".tgz" or file == chart)
    return any(_refers_to_remote_schema(file.name, file.read_bytes(), 0) for file in files)


def _refers_to_remote_schema(name: str, content: bytes, depth: int) -> bool:
    """What cannot be read here may refer to one too, since helm forgives more."""
    try:
        if name.endswith(_SCHEMA):
            return not all(map(_BUILT_IN.fullmatch, _references(content)))
        with tarfile.open(fileobj=BytesIO(content)) as archive:
            members = (one for one in archive if one.isfile() and one.name.endswith((_SCHEMA, ".tgz")))
            return depth > _DEEPEST_ARCHIVE or any(
                one.size > _LARGEST_MEMBER or _refers_to_remote_schema(one.name, stream.read(), depth + 1)
                for one in members
                if (stream := archive.extractfile(one))
            )
    except (tarfile.TarError, EOFError, OSError, ValueError, RecursionError):
        return True


def _references(schema: bytes) -> list[str]:
    pairs: list[tuple[str, Any]] = []
    json.loads(schema, object_pairs_hook=pairs.extend)
    return [value for key, value in pairs if key in _REFERENCES and isinstance(value, str)]
