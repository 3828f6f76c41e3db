"""CustomResourceDefinitions: what one must say, its status, and the resources that it adds."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec

from podplan._kube.apiserver.validation.faults import Fault
from podplan._servers.fields import dig, unless_empty
from podplan._servers.sandbox.api.resources import BUILT_IN, Json, Resource

_Label = Annotated[str, msgspec.Meta(pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?\Z")]
_Kind = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z][-A-Za-z0-9]*\Z")]
_ScalePath = Annotated[str, msgspec.Meta(pattern=r"^\.(spec|status)(\.[^.]+){1,20}\Z")]
_CONDITIONS = (
    ("NamesAccepted", "NoConflicts", "no conflicts found"),
    ("Established", "InitialNamesAccepted", "the initial names have been accepted"),
)


class _Part(msgspec.Struct, rename="camel"):
    """The parts of a definition that the sandbox reads."""


class _Names(_Part):
    plural: _Label
    kind: _Kind
    singular: str | None = None
    short_names: list[_Label] | None = None
    categories: list[_Label] | None = None


class _Selectable(_Part):
    json_path: str


class _Column(_Selectable):
    name: str
    type: str


class _Scale(_Part):
    spec_replicas_path: _ScalePath
    status_replicas_path: _ScalePath
    label_selector_path: _ScalePath | None = None


class _Subresources(_Part):
    status: dict[str, Any] | None = None
    scale: _Scale | None = None


class _Version(_Part):
    name: _Label
    served: bool = False
    storage: bool = False
    schema: dict[str, dict[str, Any]] | None = None
    subresources: _Subresources | None = None
    additional_printer_columns: list[_Column] | None = None
    selectable_fields: list[_Selectable] | None = None


class _Spec(_Part):
    group: str
    names: _Names
    scope: Literal["Namespaced", "Cluster"]
    versions: list[_Version]


def faults(definition: Json) -> Iterator[Fault]:
    try:
        spec = msgspec.convert(definition.get("spec"), _Spec)
    except msgspec.ValidationError as error:
        why, _, path = str(error).partition(" - at `$")
        yield Fault(f"spec{path.rstrip('`')}", f"Invalid value: {why}")
        return
    name = definition["metadata"].get("name", "")
    if name != f"{spec.names.plural}.{spec.group}":
        yield Fault("metadata.name", f'Invalid value: "{name}": must be spec.names.plural+"."+spec.group')
    if "." not in spec.group:
        yield Fault("spec.group", f'Invalid value: "{spec.group}": should be a domain with at least one dot')
    if any(one.group == spec.group and (one.kind == spec.names.kind or one.name == name) for one in BUILT_IN):
        yield Fault("spec.names", "Forbidden: a built-in resource has these names")
    if sum(version.storage for version in spec.versions) != 1:
        yield Fault("spec.versions", "Invalid value: must have exactly one version marked as storage version")


def established(definition: Json) -> Json:
    """A valid definition with its defaults, and the status that says its resources are served."""
    spec, since = definition["spec"], definition["metadata"]["creationTimestamp"]
    kind = spec["names"]["kind"]
    names = {"singular": kind.lower(), "listKind": f"{kind}List"} | unless_empty(**spec["names"])
    status = {
        "acceptedNames": names,
        "conditions": [
            {"type": type_, "status": "True", "lastTransitionTime": since, "reason": reason, "message": message}
            for type_, reason, message in _CONDITIONS
        ],
        "storedVersions": [version["name"] for version in spec["versions"] if version.get("storage")],
    }
    return definition | {"spec": {"conversion": {"strategy": "None"}, **spec, "names": names}, "status": status}


def defined_by(definition: Json) -> list[Resource]:
    """One resource for each version that is served."""
    spec = definition["spec"]
    names = spec["names"]
    return [
        Resource(
            spec["group"],
            version["name"],
            names["kind"],
            names["plural"],
            names["singular"],
            spec["scope"] == "Namespaced",
            tuple(names.get("shortNames", ())),
            tuple(names.get("categories", ())),
            tuple(name for name in ("scale", "status") if dig(version, f"subresources.{name}") is not None),
            version,
        )
        for version in spec["versions"]
        if version.get("served")
    ]
