"""Where a Flux source's files are: in this repository, or in a remote chart."""

import os
from pathlib import Path, PurePosixPath
from typing import Any

from podplan._sources.gitops.declaration import ANOTHER_REPOSITORY, Declaration, Gap, WrongPath
from podplan._sources.manifests.loose import at, list_at, text_at
from podplan._sources.manifests.units import RemoteChart

_BOOTSTRAP = "flux-system"
_REARRANGED = "its ArtifactGenerator rearranges or merges files; check the artifact's contents yourself"


def local_path(declared: Declaration, reference: Any, path: str, namespace: str | None = None) -> Path:
    """The place in this repository of a path in the source that `reference` names. Raises Gap if there is none."""
    kind, source = text_at(reference, "kind"), declared.find(reference, namespace)
    if kind == "ExternalArtifact" and source:
        return _copied_from(declared, source, text_at(reference, "name"), path)
    if kind != "GitRepository":
        raise Gap(f"its source is a {kind or 'blank'}, which podplan does not fetch; run podplan on what it holds")
    # `flux bootstrap` gives this name to the repository that it writes to, and the Flux Operator never writes it down.
    bootstrap, _ = declared.catalogue.find("GitRepository", _BOOTSTRAP, _BOOTSTRAP, declared.part)
    if source or text_at(reference, "name") != _BOOTSTRAP:
        declared.repository = declared.repository.also_at(text_at(bootstrap, "spec", "url"))
        revisions = (text_at(source, "spec", "ref", key) for key in ("commit", "name", "semver", "tag", "branch"))
        declared.reads_from(text_at(source, "spec", "url"), next(filter(None, revisions), ""), path)
    for one in list_at(source, "spec", "include"):
        if _clean(path).is_relative_to(_clean(text_at(one, "toPath") or text_at(one, "repository", "name"))):
            raise Gap(ANOTHER_REPOSITORY)
    return existing(declared.repository.path(path), path)


def existing(found: Path, written: str) -> Path:
    if not os.path.exists(found):  # noqa: PTH110
        raise WrongPath(f"{written} is not in this repository; correct the path, or run podplan where it is")
    return found


def remote_chart(declared: Declaration, reference: Any, name: str, version: str, namespace: str) -> RemoteChart:
    """The chart in a HelmRepository or an OCIRepository. Raises Gap if it may not be fetched."""
    declared.require_download()
    spec = at(required(declared, reference, namespace), "spec")
    address, plain_http = text_at(spec, "url"), at(spec, "insecure") is True
    if text_at(reference, "kind") == "OCIRepository":
        address, _, name = address.rstrip("/").rpartition("/")
        tag = text_at(spec, "ref", "tag").replace("_", "+")
        version = text_at(spec, "ref", "digest") or text_at(spec, "ref", "semver") or ("" if tag == "latest" else tag)
    return RemoteChart(address, name, "" if version == "*" else version, plain_http)


def required(declared: Declaration, reference: Any, namespace: str | None = None) -> dict[str, Any]:
    found = declared.find(reference, namespace)
    if found is None:
        what = f"{text_at(reference, 'kind')} {text_at(reference, 'name')}"
        raise Gap(f"{what} is not in the input; add the file that defines it")
    return found


def _copied_from(declared: Declaration, generator: dict[str, Any], name: str, path: str) -> Path:
    """The folder that an ArtifactGenerator copies to `path`. It can be built in place if all copies move alike."""
    artifact = next(one for one in list_at(generator, "spec", "artifacts") if text_at(one, "name") == name)
    origins = {_origin(copy) for copy in list_at(artifact, "copy")}
    origin = origins.pop() if len(origins) == 1 else None
    sources = {f"@{text_at(one, 'alias')}": one for one in list_at(generator, "spec", "sources")}
    if origin is None or text_at(sources.get(origin.parts[0]), "kind") != "GitRepository":
        raise Gap(_REARRANGED)
    inside = PurePosixPath(*origin.parts[1:], path.lstrip("/"))
    found = local_path(declared, sources[origin.parts[0]], str(inside), text_at(generator, "metadata", "namespace"))
    targets = (_clean(text_at(copy, "to").removeprefix("@artifact")) for copy in list_at(artifact, "copy"))
    if not any(_clean(path).is_relative_to(target) for target in targets):
        raise Gap(_REARRANGED)
    return found


def _origin(copy: Any) -> PurePosixPath | None:
    """The folder, as `@source/path`, that one copy makes the artifact's top. None if the copy does more than that."""
    written, target = text_at(copy, "from"), _clean(text_at(copy, "to").removeprefix("@artifact")).parts
    folder = _clean(written.removesuffix("/**")).parts
    kept = len(folder) - len(target)
    if not written.endswith("/**") or at(copy, "exclude") or kept < 1 or folder[kept:] != target:
        return None
    return PurePosixPath(*folder[:kept])


def _clean(path: str) -> PurePosixPath:
    return PurePosixPath(path.lstrip("/"))
