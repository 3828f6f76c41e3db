"""What a Flux Kustomization installs."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from podplan._errors import InputError
from podplan._sources.gitops.catalogue import MAKERS_OF_SECRETS
from podplan._sources.gitops.declaration import Declaration, WrongPath
from podplan._sources.gitops.flux_data import data_of
from podplan._sources.gitops.flux_sources import local_path
from podplan._sources.manifests.collector import claims_to_be_an_object
from podplan._sources.manifests.files import kustomization_in, read_file
from podplan._sources.manifests.loose import at, list_at, mapping_at, real, sources_in, text_at, texts_at
from podplan._sources.manifests.substitution import unknown
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.units import Unit

# Flux leaves these out of what it takes from Git.
_IGNORED = """.git/ .github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml
codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml"""


def kustomization_units(declared: Declaration) -> list[Unit]:
    spec = declared.spec
    declared.destination = remote_cluster(declared)
    folder = local_path(declared, spec.get("sourceRef"), text_at(spec, "path"))
    if not folder.is_dir():
        raise WrongPath(f"{text_at(spec, 'path')} is not a folder; correct the path")
    declared.claimed.append(folder)
    extra, substitution = _extra(spec, folder), _substitution(declared)
    if kustomization_in(folder):
        return [declared.overlay(folder, extra=extra, **substitution)]
    members = list(_members(folder, _ignore_rules(declared, folder)))
    if members and (extra or substitution):
        resources = [f"./{member.relative_to(folder).as_posix()}" for member in members if _can_be_built(member)]
        return [declared.overlay(folder, extra=extra | {"resources": resources}, **substitution)] if resources else []
    # Files that Flux applies as they are keep their own lines in findings, and can be fixed in place.
    return [declared.overlay(member) if member.is_dir() else declared.file(member) for member in members]


def remote_cluster(declared: Declaration) -> str | None:
    """The cluster that a Kustomization or a HelmRelease deploys to, named after its kubeconfig."""
    names = (text_at(declared.spec, "kubeConfig", key, "name") for key in ("secretRef", "configMapRef"))
    return next((f"{declared.namespace}/{name}" for name in names if name), declared.destination)


def transformations(spec: Any) -> dict[str, Any]:
    """The patches and images of a Kustomization or a post-renderer, as a kustomization's fields."""
    fields = {
        "patches": [{"patch": at(one, "patch"), "target": at(one, "target")} for one in list_at(spec, "patches")],
        "patchesStrategicMerge": [json.dumps(one) for one in list_at(spec, "patchesStrategicMerge")],
        "patchesJson6902": [
            {"patch": json.dumps(at(one, "patch")), "target": at(one, "target")}
            for one in list_at(spec, "patchesJson6902")
        ],
        "images": list_at(spec, "images"),
    }
    return {key: value for key, value in fields.items() if value}


def common_metadata(spec: Any) -> dict[str, Any]:
    """The fields that put `commonMetadata` on each object, and on no template or selector."""
    transformers = [
        {
            "apiVersion": "builtin",
            "kind": f"{kind}Transformer",
            "metadata": {"name": "common-metadata"},
            key: pairs,
            "fieldSpecs": [{"path": f"metadata/{key}", "create": True}],
        }
        for kind, key in (("Label", "labels"), ("Annotations", "annotations"))
        if (pairs := mapping_at(spec, "commonMetadata", key))
    ]
    return {"transformers": [json.dumps(one, indent=1) for one in transformers]} if transformers else {}


def _extra(spec: dict[str, Any], folder: Path) -> dict[str, Any]:
    components = texts_at(spec, "components")
    if spec.get("ignoreMissingComponents"):
        components = [name for name in components if os.path.lexists(real(folder / name))]
    fields = {
        "namespace": text_at(spec, "targetNamespace"),
        "namePrefix": text_at(spec, "namePrefix"),
        "nameSuffix": text_at(spec, "nameSuffix"),
        "components": components,
    }
    return {key: value for key, value in fields.items() if value} | transformations(spec) | common_metadata(spec)


def _substitution(declared: Declaration) -> dict[str, Any]:
    post_build = mapping_at(declared.spec, "postBuild")
    variables: dict[str, str] = {}
    more = False
    for reference in list_at(post_build, "substituteFrom"):
        found = declared.find(reference)
        if found is None and at(reference, "optional"):
            declared.assume_absent(reference)
        elif found is None or found["kind"] in MAKERS_OF_SECRETS:
            more = True
        variables |= {name: unknown(name) if value is None else value for name, value in data_of(found or {}).items()}
    variables |= {name: text_at(value) for name, value in mapping_at(post_build, "substitute").items()}
    if not (variables or post_build.get("substituteFrom") or post_build.get("substituteStrategy") == "Always"):
        return {}
    return {"variables": {name: value.replace("\n", "") for name, value in variables.items()}, "more_variables": more}


def _ignore_rules(declared: Declaration, folder: Path) -> list[tuple[Path, GitIgnoreSpec]]:
    root = declared.repository.root
    written = text_at(declared.find(declared.spec.get("sourceRef")), "spec", "ignore")
    above = (parent for parent in reversed(real(folder).parents) if parent.is_relative_to(root))
    rules = [(root, GitIgnoreSpec.from_lines(written.splitlines() or _IGNORED.split()))]
    return rules + [rule for parent in above for rule in _rules_in(parent)]


def _rules_in(folder: Path) -> list[tuple[Path, GitIgnoreSpec]]:
    if not (file := folder / ".sourceignore").is_file():
        return []
    return [(real(folder), GitIgnoreSpec.from_lines(Text.decode(read_file(file), str(file)).content.splitlines()))]


def _members(folder: Path, rules: list[tuple[Path, GitIgnoreSpec]]) -> Iterator[Path]:
    """The files and kustomizations that Flux lists when a folder has no kustomization file. It follows no link."""
    rules, here = rules + _rules_in(folder), real(folder)
    for entry in sorted(folder.iterdir()):
        if entry.is_symlink() or entry.name == ".git":
            continue
        file = kustomization_in(entry) if entry.is_dir() else entry
        if file is None:
            yield from _members(entry, rules)
        elif file.is_file() and (entry.is_dir() or entry.suffix in (".yaml", ".yml")):
            path = here / file.relative_to(folder)
            verdicts = [rule.check_file(path.relative_to(top)).include for top, rule in rules]
            if not next((verdict for verdict in reversed(verdicts) if verdict is not None), False):
                yield entry


def _can_be_built(member: Path) -> bool:
    """False for a file that holds no object. A broken one is left for kustomize to report."""
    try:
        return member.is_dir() or any(claims_to_be_an_object(source.raw) for source in sources_in(member))
    except InputError:
        return True
