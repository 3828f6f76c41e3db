"""The release that an Argo CD Application asks for."""

import glob
import re
from pathlib import Path
from typing import Any

from podplan._kube.objects.meta import FieldPath
from podplan._sources.gitops.declaration import Declaration, Gap
from podplan._sources.gitops.flux_release import in_chart, literal
from podplan._sources.manifests.downloads import cached_at
from podplan._sources.manifests.files import read_file
from podplan._sources.manifests.loose import at, list_at, mapping_at, mapping_in, text_at, texts_at
from podplan._sources.manifests.units import Release, RemoteChart

_VARIABLE = re.compile(r"\$(?:\$|(ARGOCD_\w+)|\{(ARGOCD_\w+)\})")


def helm_release(declared: Declaration, field: FieldPath, source: dict[str, Any], folder: Path | None) -> Release:
    """The release of the chart in `folder`, or of the remote chart that the source names."""
    helm, remote = mapping_at(source, "helm"), None
    if folder is None:
        declared.require_download()
        remote = _remote_chart(source)
        folder = cached_at(remote)
    names = [_expanded(name, declared, source) for name in texts_at(helm, "valueFiles")]
    files = tuple(file for name in names for file in _files(declared, name, folder, remote))
    inline = mapping_at(helm, "valuesObject") or mapping_in(text_at(helm, "values"), "helm.values")
    sets, strings = list[str](), list[str]()
    for parameter in list_at(helm, "parameters"):
        value = _expanded(text_at(parameter, "value"), declared, source)
        # A comma is text, except in a {list}.
        value = value if value.startswith("{") and value.endswith("}") else re.sub(r"(?<!\\),", r"\\,", value)
        (strings if at(parameter, "forceString") else sets).append(f"{text_at(parameter, 'name')}={value}")
    for parameter in list_at(helm, "fileParameters"):
        for file in _files(declared, text_at(parameter, "path"), folder, remote):
            if not file.is_file() or (remote and file.is_relative_to(folder)):
                raise Gap("a file parameter is not a file in this repository; move its value to valuesObject")
            strings.append(f"{text_at(parameter, 'name')}={literal(read_file(file).decode(errors='replace'))}")
    namespace = text_at(helm, "namespace") or text_at(declared.spec, "destination", "namespace")
    return declared.release(
        (*field, "helm", "values" if helm.get("values") and not helm.get("valuesObject") else "valuesObject"),
        path=folder,
        remote=remote,
        release_name=text_at(helm, "releaseName") or declared.name,
        namespace=namespace or declared.settings.namespace,
        api_versions=tuple(texts_at(helm, "apiVersions")),
        values=(*files, inline),
        optional=files if helm.get("ignoreMissingValueFiles") else (),
        sets=tuple(sets),
        set_strings=tuple(strings),
    )


def _remote_chart(source: dict[str, Any]) -> RemoteChart:
    address, name = text_at(source, "repoURL").rstrip("/"), text_at(source, "chart")
    if not name:
        address, _, name = address.rpartition("/")
    version = text_at(source, "targetRevision")
    return RemoteChart(address if "://" in address else f"oci://{address}", name, "" if version == "*" else version)


def _files(declared: Declaration, name: str, folder: Path, remote: RemoteChart | None) -> list[Path]:
    """The values files that a name stands for: from the chart's folder, or from the top of the source `$ref`."""
    if "://" in name:
        raise Gap("a values file is a web address; keep the file in this repository")
    start = folder
    if name.startswith("$"):
        reference, _, name = name[1:].partition("/")
        addresses = [
            text_at(one, "repoURL") for one in list_at(declared.spec, "sources") if at(one, "ref") == reference
        ]
        if not addresses:
            raise Gap(f"none of its sources has `ref: {reference}`; add one")
        if not any(declared.repository.holds(addresses[0], path) for path in (name, name.rpartition("/")[0])):
            raise Gap("its values come from another Git repository; keep them in this one")
        start = declared.repository.root
    elif remote:
        return [in_chart(folder, name)]
    file = declared.repository.path(name, start)
    if not glob.has_magic(name):
        declared.claimed.append(file)
        return [file]
    if name.startswith("/"):
        start, name = declared.repository.root, name.lstrip("/")
    return [declared.repository.path(one, start) for one in sorted(glob.glob(name, root_dir=start, recursive=True))]  # noqa: PTH207


def _expanded(text: str, declared: Declaration, source: dict[str, Any]) -> str:
    """The text with Argo CD's build variables. The revision, which changes with each commit, is a constant."""
    variables = {
        "NAME": declared.name,
        "NAMESPACE": text_at(declared.spec, "destination", "namespace"),
        "PROJECT_NAME": text_at(declared.spec, "project"),
        "SOURCE_PATH": text_at(source, "path"),
        "SOURCE_REPO_URL": text_at(source, "repoURL"),
        "SOURCE_TARGET_REVISION": text_at(source, "targetRevision"),
        **dict.fromkeys(("REVISION", "REVISION_SHORT", "REVISION_SHORT_8"), "revision"),
    }

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return variables.get(name.removeprefix("ARGOCD_APP_"), "") if name else "$"

    return _VARIABLE.sub(value, text)
