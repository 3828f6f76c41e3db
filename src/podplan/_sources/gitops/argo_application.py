"""What an Argo CD Application installs."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

from podplan._kube.objects.meta import FieldPath
from podplan._sources.gitops.argo_helm import helm_release
from podplan._sources.gitops.declaration import Declaration, Gap, WrongPath
from podplan._sources.gitops.flux_sources import existing
from podplan._sources.manifests.files import CHART, kustomization_in
from podplan._sources.manifests.loose import at, list_at, mapping_at, mapping_in, merged, text_at, texts_at
from podplan._sources.manifests.units import Unit

_THIS_CLUSTER = ("", "in-cluster", "https://kubernetes.default.svc")
_BRACES = re.compile(r"\{([^{}]*)\}")
_MOST_PATTERNS = 1000


def sources_of(spec: Any) -> list[tuple[FieldPath, dict[str, Any]]]:
    """Each source, and the path to it."""
    if several := list_at(spec, "sources"):
        return [(("spec", "sources", index), mapping_at(source)) for index, source in enumerate(several)]
    path = ("source",) if at(spec, "source") else ("sourceHydrator", "drySource")
    return [(("spec", *path), mapping_at(spec, *path))]


def source_units(declared: Declaration, field: FieldPath, source: dict[str, Any]) -> list[Unit]:
    """What one of an Application's sources installs."""
    cluster = text_at(declared.spec, "destination", "name") or text_at(declared.spec, "destination", "server")
    if cluster.rstrip("/").removesuffix(":443") not in _THIS_CLUSTER:
        declared.destination = cluster
    address, path = text_at(source, "repoURL"), text_at(source, "path")
    if not address:
        raise Gap("it names no repository; if it is a patch, check the kustomization that uses it")
    if source.get("chart") or address.startswith("oci://"):
        return [helm_release(declared, field, source, None)]
    if source.get("ref") and not path:
        return []
    declared.reads_from(address, text_at(source, "targetRevision"), path)
    folder = existing(declared.repository.path(path), path)
    if not folder.is_dir():
        raise WrongPath(f"{path} is not a folder; correct the path")
    for name in (".argocd-source.yaml", f".argocd-source-{declared.name}.yaml"):
        if (file := declared.repository.path(name, folder)).is_file():
            source = merged(source, mapping_in(file))
    tool = next((key for key in ("plugin", "helm", "kustomize", "directory") if source.get(key) is not None), None)
    tool = tool or ("helm" if (folder / CHART).is_file() else "kustomize" if kustomization_in(folder) else "directory")
    if tool == "directory":
        return _files(declared, folder, source.get("directory"))
    declared.claimed.append(folder)
    if tool == "plugin":
        raise Gap("an Argo CD plugin renders it, which podplan does not run; check the plugin's output")
    if tool == "helm":
        return [helm_release(declared, field, source, folder)]
    namespace = text_at(declared.spec, "destination", "namespace") or None
    return [declared.overlay(folder, namespace=namespace, extra=_kustomize_fields(source.get("kustomize")))]


def _kustomize_fields(options: Any) -> dict[str, Any]:
    labels = {
        "pairs": mapping_at(options, "commonLabels"),
        "includeSelectors": not at(options, "labelWithoutSelector"),
        "includeTemplates": bool(at(options, "labelIncludeTemplates")),
    }
    counts = ((text_at(one, "name"), text_at(one, "count")) for one in list_at(options, "replicas"))
    fields = {key: at(options, key) for key in ("namespace", "namePrefix", "nameSuffix", "commonAnnotations")}
    fields |= {
        "labels": [labels] if labels["pairs"] else [],
        "images": [_image(image) for image in texts_at(options, "images")],
        "replicas": [{"name": name, "count": int(count) if count.isdecimal() else count} for name, count in counts],
        "patches": list_at(options, "patches"),
        "components": texts_at(options, "components"),
    }
    return {key: value for key, value in fields.items() if value}


def _image(setting: str) -> dict[str, str]:
    """An entry of `images`, from `[name=]image[:tag][@digest]`."""
    old, _, new = setting.rpartition("=")
    new, _, digest = new.partition("@")
    name, tag = (*re.split(r":(?=[^/:]*$)", new), "")[:2]
    fields = {"name": old or name, "newName": name, "newTag": tag, "digest": digest}
    return {key: value for key, value in fields.items() if value}


def _files(declared: Declaration, folder: Path, options: Any) -> list[Unit]:
    include, exclude = text_at(options, "include"), text_at(options, "exclude")
    units: list[Unit] = []
    for file in sorted(folder.rglob("*") if at(options, "recurse") else folder.iterdir()):
        name = file.relative_to(folder).as_posix()
        if file.suffix not in (".yaml", ".yml", ".json", ".jsonnet") or file.name.startswith(".argocd-source"):
            continue
        # A file that the Application leaves out is not deployed, so it is not read bare either.
        declared.claimed.append(file)
        if (include and not _matches(name, include)) or _matches(name, exclude):
            continue
        if file.suffix == ".jsonnet":
            declared.gaps.append(Gap("podplan does not run jsonnet; check its output"))
        elif declared.repository.path(name, folder).is_file():
            units.append(declared.file(file, text_at(declared.spec, "destination", "namespace") or None))
    return units


def _matches(name: str, pattern: str) -> bool:
    return any(fnmatchcase(name, one) for one in islice(_alternatives(pattern), _MOST_PATTERNS))


def _alternatives(pattern: str) -> Iterator[str]:
    """The patterns that `{a,b}` stands for."""
    braces = _BRACES.search(pattern)
    if braces is None:
        yield pattern
        return
    for choice in braces[1].split(","):
        yield from _alternatives(pattern[: braces.start()] + choice + pattern[braces.end() :])
