"""What a Flux HelmRelease installs."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._sources.gitops.catalogue import MAKERS_OF_SECRETS
from podplan._sources.gitops.declaration import Declaration, Gap
from podplan._sources.gitops.flux_data import data_of
from podplan._sources.gitops.flux_kustomization import common_metadata, remote_cluster, transformations
from podplan._sources.gitops.flux_sources import local_path, remote_chart, required
from podplan._sources.gitops.unknowns import is_harmless_value, refuse_unknown_values
from podplan._sources.manifests.downloads import cached_at
from podplan._sources.manifests.loose import at, list_at, mapping_at, mapping_in, merged, real, text_at, texts_at
from podplan._sources.manifests.substitution import unknown
from podplan._sources.manifests.units import Unit

_LONGEST_NAME = 53


def release_units(declared: Declaration) -> list[Unit]:
    spec = declared.spec
    declared.destination = remote_cluster(declared)
    chart, values = _chart(declared), _values(declared)
    refuse_unknown_values(values["values"])
    renderers = [transformations(at(one, "kustomize")) for one in list_at(spec, "postRenderers")]
    release = declared.release(
        ("spec", "values"),
        release_name=_release_name(declared),
        namespace=text_at(spec, "targetNamespace") or declared.namespace,
        post_renderers=tuple(filter(None, (*renderers, common_metadata(spec)))),
        **chart | values,
    )
    return [release]


def _release_name(declared: Declaration) -> str:
    target = text_at(declared.spec, "targetNamespace")
    name = text_at(declared.spec, "releaseName") or (f"{target}-{declared.name}" if target else declared.name)
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _chart(declared: Declaration) -> dict[str, Any]:
    """The fields of the release that say which chart it is."""
    spec, namespace = mapping_at(declared.spec, "chart", "spec"), declared.namespace
    if reference := declared.spec.get("chartRef"):
        spec = {"sourceRef": reference}
        if text_at(reference, "kind") == "HelmChart":
            spec = mapping_at(required(declared, reference), "spec")
            namespace = text_at(reference, "namespace") or namespace
    source, name, files = spec.get("sourceRef"), text_at(spec, "chart"), texts_at(spec, "valuesFiles")
    if not source:
        raise Gap("it names no chart's source; if it is a patch, check the kustomization that uses it")
    remote = None
    if text_at(source, "kind") in ("HelmRepository", "OCIRepository"):
        remote = remote_chart(declared, source, name, text_at(spec, "version"), namespace)
        path = cached_at(remote)
        defaults = tuple(in_chart(path, file) for file in files)
    else:
        path = local_path(declared, source, name, namespace)
        declared.claimed.append(path)
        # The chart's own path shows where the top of its source lies.
        top = Path(path, *[".."] * len(Path(name.lstrip("/")).parts))
        defaults = tuple(declared.repository.path(file.lstrip("/"), top) for file in files)
        declared.claimed += defaults
    optional = defaults if spec.get("ignoreMissingValuesFiles") else ()
    return {"path": path, "remote": remote, "defaults": defaults, "optional": optional}


def in_chart(chart: Path, name: str) -> Path:
    """A file of a remote chart. Raises InputError if the name leads out of it."""
    file = real(chart / name.lstrip("/"))
    if not file.is_relative_to(real(chart)):
        raise InputError.of(f"the path {name} leads out of the chart")
    return chart / file.relative_to(real(chart))


def _values(declared: Declaration) -> dict[str, Any]:
    """The values of `valuesFrom`, then the inline ones. One with a `targetPath` wins over both."""
    values: Mapping[str, Any] = {}
    sets, strings = [], []
    for reference in list_at(declared.spec, "valuesFrom"):
        text, target = _text(declared, reference), text_at(reference, "targetPath")
        if text is None:
            continue
        if not target:
            values = merged(values, mapping_in(text, f"{text_at(reference, 'kind')} {text_at(reference, 'name')}"))
        elif at(reference, "literal"):
            strings.append(f"{target}={literal(text)}")
        elif text[:1] in "'\"" and text[-1:] == text[:1]:
            strings.append(f"{target}=" + text.strip("'\""))
        else:
            sets.append(f"{target}={text}")
    layers = (values, mapping_at(declared.spec, "values"))
    return {"values": layers if values else layers[1:], "sets": tuple(sets), "set_strings": tuple(strings)}


def _text(declared: Declaration, reference: Any) -> str | None:
    """What an entry of `valuesFrom` gives, or None if it is optional and absent. Raises Gap if that is not known."""
    what = f"{text_at(reference, 'kind')} {text_at(reference, 'name')}"
    key, found = text_at(reference, "valuesKey") or "values.yaml", declared.find(reference)
    data = data_of(found or {})
    if data.get(key) is not None:
        return data[key]
    if key in data:
        lack = "is encrypted with SOPS; check a decrypted copy"
    elif found and found["kind"] in MAKERS_OF_SECRETS:
        lack = f"comes from the {found['kind']}; add a stand-in without the secret values to the input"
    elif at(reference, "optional"):
        if found is None:
            declared.assume_absent(reference)
        return None
    else:
        lack = f"has no key {key}; add it" if found else "is not in the input; add the file that defines it"
    if is_harmless_value(text_at(reference, "targetPath").split(".")):
        return unknown(key)
    raise Gap(f"it takes values from {what}, which {lack}")


def literal(text: str) -> str:
    """The text as `--set-string` must be given it."""
    return re.sub(r"[\\,\[\]{}]", r"\\\g<0>", text)
