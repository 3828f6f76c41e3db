"""Finds what a kustomization is made of, without building it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.downloads import cached_at
from podplan._sources.manifests.files import kustomization_in
from podplan._sources.manifests.loose import at, list_at, mapping_at, mapping_in, real, sources_in, text_at, texts_at
from podplan._sources.manifests.units import DEFAULT_RELEASE_NAME, CannotRender, Overlay, Release, RemoteChart

_REMOTE = re.compile(r"(?:git::)?(?:[a-z][a-z0-9+.-]*://|[a-z][\w.-]*@[^/:]*[:/]|github\.com[:/])", re.IGNORECASE)
_HARMLESS_PLUGIN = re.compile(r"(?!HelmChart)\w+(?:Generator|Transformer)")
"""kustomize unpacks a kind that ends in List, whose items may name an address."""
_PLUGINS = ("generators", "transformers", "validators")
_NAMES = ("resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge", "paths")
_WITH_PATH = ("patches", "patchesJson6902", "replacements")
_FIELDS = (*_PLUGINS, *_NAMES, *_WITH_PATH, "configMapGenerator", "secretGenerator", "openapi", "helmCharts")
_PLUGIN_FIELDS = ("path", "files", "envs", "env", "targetFilePath")
_ONLY_GATHERS = {"apiVersion", "kind", "metadata", "resources", "namePrefix", "nameSuffix", "namespace"}
_SPELLINGS = {name.casefold(): name for name in (*_FIELDS, *_PLUGIN_FIELDS)}


@dataclass
class Parts:
    """All that a build reads. Paths are absolute."""

    kustomizations: dict[Path, dict[str, Any]] = field(default_factory=dict)
    """The fields of each kustomization, by its real folder. The overlay's own comes first, with `extra` added."""
    paths: dict[Path, Path] = field(default_factory=dict)
    """Each file and folder as it is referred to, and its real path. It need not exist."""
    charts: list[tuple[Path, Mapping[str, Any], Release]] = field(default_factory=list)
    """The folder, the entry and the release of each of the `helmCharts`."""
    remote: list[str] = field(default_factory=list)
    plugins: list[str] = field(default_factory=list)
    """The kinds of the generators and transformers that kustomize cannot run by itself."""


def parts_of(overlay: Overlay) -> Parts:
    """Raises InputError if a kustomization file is broken."""
    walk = _Walk(overlay)
    walk.folder(real(overlay.path), overlay.extra, overlay.namespace)
    return walk.parts


class _Walk:
    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._seen: set[tuple[Path, Path | None]] = set()
        self.parts = Parts()

    def folder(
        self, folder: Path, extra: Mapping[str, Any], namespace: str | None, plugins_of: Path | None = None
    ) -> None:
        """Adds a kustomization. With `plugins_of`, its resources configure that folder's generators or transformers."""
        if (folder, plugins_of) in self._seen:
            return
        self._seen.add((folder, plugins_of))
        file = kustomization_in(folder)
        if file:
            self.parts.paths[file] = real(file)
        fields = _with_extra(_respelled(mapping_in(self._overlay.edited.get(real(file), file))) if file else {}, extra)
        self.parts.kustomizations[folder] = fields
        if plugins_of and not fields.keys() <= _ONLY_GATHERS:
            # A patch could point a built-in plugin at an address.
            self.parts.plugins.append("a generator or transformer that is itself patched")
        namespace = text_at(fields, "namespace") or namespace
        for name in _references(fields):
            self._refer(folder, name, namespace, plugins_of)
        for name in (name for key in _PLUGINS for name in texts_at(fields, key)):
            if "\n" in name or name.startswith("{"):
                self._plugins(name, folder)
            else:
                self._refer(folder, name, namespace, folder)
        for entry in list_at(fields, "helmCharts"):
            self.parts.charts.append((folder, entry, self._release(folder, fields, entry, namespace)))

    def _refer(self, folder: Path, name: str, namespace: str | None = None, plugins_of: Path | None = None) -> None:
        if _REMOTE.match(name):
            self.parts.remote.append(name)
            return
        path = Path(os.path.normpath(folder / name.replace("\0", "")))
        self.parts.paths[path] = real(path)
        if kustomization_in(path):
            self.folder(real(path), {}, namespace, plugins_of)
        elif plugins_of and (path, plugins_of) not in self._seen:
            self._seen.add((path, plugins_of))
            self._plugins(path, plugins_of)

    def _plugins(self, content: str | Path, folder: Path) -> None:
        for source in sources_in(content):
            fields, kind = _respelled(source.raw), text_at(source.raw, "kind")
            if text_at(fields, "apiVersion") != "builtin" or not _HARMLESS_PLUGIN.fullmatch(kind):
                self.parts.plugins.append(kind)
                continue
            for name in filter(None, (*_references(fields), *_generator_files(fields), text_at(fields, "path"))):
                self._refer(folder, name)

    def _release(self, folder: Path, fields: Mapping[str, Any], entry: Any, namespace: str | None) -> Release:
        name, version, repository = (text_at(entry, key) for key in ("name", "version", "repo"))
        home = folder / (text_at(fields, "helmGlobals", "chartHome") or "charts")
        path = real(home / f"{name}-{version}" / name if repository and version else home / name)
        remote = RemoteChart(repository, name, version) if repository and not path.is_dir() else None
        first = [file] if (file := text_at(entry, "valuesFile")) else []
        later = texts_at(entry, "additionalValuesFiles")
        if any(map(_REMOTE.match, (*first, *later))):
            raise CannotRender.of("a values file is a web address; keep the file in this repository", file=str(folder))
        path = cached_at(remote) if remote else path
        own: list[Path | Mapping[str, Any]] = [real(folder / file) for file in first]
        if inline := mapping_at(entry, "valuesInline"):
            how = text_at(entry, "valuesMerge")
            own = (
                [inline]
                if how == "replace"
                else [inline, *(own or [path / "values.yaml"])]
                if how == "merge"
                else [*own, inline]
            )
        return Release(
            name=self._overlay.name,
            path=path,
            remote=remote,
            release_name=text_at(entry, "releaseName") or DEFAULT_RELEASE_NAME,
            namespace=text_at(entry, "namespace") or namespace or "default",
            version=self._overlay.version or KubeVersion.default(),
            api_versions=(*self._overlay.api_versions, *texts_at(entry, "apiVersions")),
            download=self._overlay.download,
            values=(*own, *(real(folder / file) for file in later)),
            optional=(path / "values.yaml",),
        )


def _respelled(raw: Any) -> dict[str, Any]:
    """The map with its known keys in their usual case. kustomize reads `Resources` as `resources`."""
    written = mapping_at(raw)
    fields = {_SPELLINGS.get(key.casefold(), key): value for key, value in written.items()}
    if len(fields) < len(written):
        raise InputError.of(f"a kustomization has a key twice, in upper and lower case: {', '.join(written)}")
    return fields


def _with_extra(fields: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in extra.items():
        if key == "images":
            replaced = [at(image, "name") for image in list_at(value)]
            fields[key] = [image for image in list_at(fields, key) if at(image, "name") not in replaced]
        if isinstance(value, list):
            value = [*list_at(fields, key), *(item for item in value if item not in list_at(fields, key))]
        fields[key] = mapping_at(fields, key) | dict(value) if isinstance(value, Mapping) else value
    return fields


def _references(fields: Mapping[str, Any]) -> Iterator[str]:
    """The files, folders and addresses that a kustomization, or a built-in plugin's configuration, names."""
    names = [name for key in (*_NAMES, "patches") for name in texts_at(fields, key)]
    holders = [*(one for key in _WITH_PATH for one in list_at(fields, key)), fields.get("openapi")]
    names += [*(text_at(_respelled(one), "path") for one in holders), text_at(fields, "targetFilePath")]
    for key in ("configMapGenerator", "secretGenerator"):
        names += [name for one in list_at(fields, key) for name in _generator_files(_respelled(one))]
    return (name for name in names if name and (_REMOTE.match(name) or not ("\n" in name or name.startswith("{"))))


def _generator_files(generator: Mapping[str, Any]) -> list[str]:
    files = [name.partition("=")[2] or name for name in texts_at(generator, "files")]
    return [*files, *texts_at(generator, "envs"), text_at(generator, "env")]
