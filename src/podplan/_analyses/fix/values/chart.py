"""Reads the default values and the templates of a chart and its subcharts, from folders and archives."""

import tarfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._sources.manifests.charts import files_under, missing_dependencies
from podplan._sources.manifests.downloads import cached_at
from podplan._sources.manifests.loose import list_at, mapping_in, text_at

_Files = Mapping[str, bytes]
_DEEPEST = 5


@dataclass(frozen=True)
class Chart:
    prefix: tuple[str, ...]
    """Where the release's values hold this chart's."""
    defaults: dict[str, Any]
    templates: dict[str, list[str]]
    """The lines of each template, by the name that Helm gives it, such as `charts/db/templates/db.yaml`."""


def charts_at(path: Path) -> list[Chart]:
    """The chart and its subcharts, each before the chart that holds it. What cannot be read is left out."""
    try:
        return list(_charts(_files_at(path, 0), (), "", 0))
    except (OSError, InputError):
        return []


def _charts(files: _Files, prefix: tuple[str, ...], folder: str, depth: int) -> Iterator[Chart]:
    about = _mapping(files, "Chart.yaml")
    dependencies = list_at(about, "dependencies") or list_at(_mapping(files, "requirements.yaml"), "dependencies")
    for subchart in _subcharts(files) if depth < _DEEPEST else ():
        its = _mapping(subchart, "Chart.yaml")
        name = text_at(its, "name")
        aliases = [text_at(one, "alias") or name for one in dependencies if text_at(one, "name") == name]
        for alias in aliases or [name]:
            # A library's templates are run with the values of the chart that includes them.
            inner = prefix if text_at(its, "type") == "library" else (*prefix, alias)
            yield from _charts(subchart, inner, f"{folder}charts/{alias}/", depth + 1)
    templates = _under(files, "templates/")
    lines = {
        f"{folder}templates/{name}": text.decode(errors="replace").splitlines() for name, text in templates.items()
    }
    yield Chart(prefix, _mapping(files, "values.yaml"), lines)


def _subcharts(files: _Files) -> Iterator[_Files]:
    inside = _under(files, "charts/")
    for name in sorted({path.partition("/")[0] for path in inside}):
        yield _unpacked(inside[name]) if name in inside else _under(inside, f"{name}/")


def _files_at(path: Path, depth: int) -> _Files:
    """The chart's files, with the dependencies that rendering takes from elsewhere."""
    if path.is_file():
        return _unpacked(path.read_bytes())
    named = {file.relative_to(path).as_posix(): file for file in files_under(path)}
    files = {name: file.read_bytes() for name, file in named.items() if _matters(name)}
    for number, source in enumerate(missing_dependencies(path) if depth < _DEEPEST else ()):
        found = _files_at(source if isinstance(source, Path) else cached_at(source), depth + 1)
        files |= {f"charts/dependency-{number}/{name}": content for name, content in found.items()}
    return files


def _unpacked(content: bytes) -> _Files:
    with suppress(tarfile.TarError, EOFError, OSError), tarfile.open(fileobj=BytesIO(content)) as archive:
        members = (one for one in archive if one.isfile() and _matters(one.name))
        return {one.name.partition("/")[2]: stream.read() for one in members if (stream := archive.extractfile(one))}
    return {}


def _matters(name: str) -> bool:
    is_template = "templates/" in name and "crds/" not in name
    return is_template or name.endswith(("Chart.yaml", "requirements.yaml", "values.yaml", ".tgz"))


def _under(files: _Files, folder: str) -> _Files:
    return {name.removeprefix(folder): files[name] for name in sorted(files) if name.startswith(folder)}


def _mapping(files: _Files, name: str) -> dict[str, Any]:
    with suppress(InputError):
        return mapping_in(files.get(name, b""), name)
    return {}
