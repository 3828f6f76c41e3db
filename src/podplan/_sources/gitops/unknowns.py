"""Decides whether a variable whose value podplan cannot know bears on placement.

Substitution leaves a marker in such a variable's place. A marker in a host name changes nothing. Anywhere that is not
known to be as harmless, it keeps its object from being checked.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from podplan._kube.objects.kinds import KINDS
from podplan._results import NotChecked
from podplan._sources.gitops.declaration import Gap
from podplan._sources.manifests.loose import text_at
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.substitution import UNKNOWN, name_behind

_HARMLESS_FIELDS = frozenset(
    """annotations args command env envFrom image imagePullPolicy imagePullSecrets lifecycle livenessProbe
    readinessProbe startupProbe securityContext volumeMounts workingDir dnsConfig hostAliases nfs hostPath configMap
    secret projected volumeAttributes serviceAccountName metrics""".split()  # noqa: SIM905
)
_HARMLESS_VALUE = re.compile(
    r"(?:^|_)(?:host(?:name)?|domain|fqdn|url|uri|endpoint|server|address|addr|ip|cidr|email|user(?:name)?|password"
    r"|passphrase|secret|token|key|id|cert|tz|timezone|tag|repository|registry|bucket|path|arn)(?:s|es)?$"
)
_HARMLESS_SECTION = re.compile(r"(?:^|_)(?:env|annotations|ingress|route)(?:_vars)?$")
_PLACES = re.compile(r"affinity|selector|toleration|topology|spread")
_WHOLE_VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}")


def is_harmless_value(path: Sequence[str]) -> bool:
    """Whether a chart's value at this path is, by its name, only passed on to the application."""
    keys = [re.sub(r"(?<=[a-z])(?=[A-Z])|[-./]", "_", key).lower() for key in path] or [""]
    if any(map(_PLACES.search, keys)):
        return False
    return bool(_HARMLESS_VALUE.search(keys[-1])) or any(map(_HARMLESS_SECTION.search, keys))


def refuse_unknown_values(values: Sequence[Mapping[str, Any]]) -> None:
    """Raises Gap if a value is nothing but an unknown variable. It may be a number or a switch, and leave no trace."""
    for path, text in _texts(list(values), ()):
        name = name_behind(text) if UNKNOWN.fullmatch(text) else (match := _WHOLE_VARIABLE.fullmatch(text)) and match[1]
        if name and not is_harmless_value(path):
            raise Gap(_why(name, f"the value {'.'.join(path)}"))


def refuse_unknown_field(raw: Any, *keys: str) -> None:
    """Raises Gap if one of these fields of a Flux object's spec holds an unknown variable."""
    for path, text in _texts({key: raw.get(key) for key in keys}, ("spec",)):
        if UNKNOWN.search(text):
            raise Gap(_why(name_behind(text), ".".join(path)))


def withhold_unknown_objects(part: Part) -> None:
    """Moves the objects in which an unknown variable bears on placement to the part's `not_checked`."""
    for source in list(part.sources):
        kind = text_at(source.raw, "kind")
        if kind not in KINDS:
            continue
        for path, text in _texts(source.raw, ()):
            harmless = not _HARMLESS_FIELDS.isdisjoint(path) or (kind == "Service" and "selector" not in path)
            if not harmless and UNKNOWN.search(text):
                namespace = text_at(source.raw, "metadata", "namespace") or (part.unit and part.unit.namespace)
                name = f"{kind}/{namespace or 'default'}/{text_at(source.raw, 'metadata', 'name')}"
                name = UNKNOWN.sub(lambda marker: f"${{{name_behind(marker[0])}}}", name)
                part.not_checked.append(NotChecked(object=name, why=_why(name_behind(text), ".".join(path[-2:]))))
                part.sources.remove(source)
                break


def _why(variable: str, where: str) -> str:
    return f"{where} needs ${{{variable}}}, which is unset or encrypted; set it in postBuild.substitute or a ConfigMap"


def _texts(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text and key in a value, with the keys that lead to it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield path, key
            yield from _texts(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, path)
