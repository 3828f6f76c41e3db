"""Changes to what podplan does not model or cannot render. They must not read as no change."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from podplan._analyses.plan.details import Difference, differences, in_words
from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.raw import without_nulls
from podplan._results import Location, OtherChange
from podplan._sources.gitops.origins import origin_of
from podplan._sources.loaded import DEVICE_CLASS, SCHEDULER_CONFIG, Loaded
from podplan._sources.manifests.charts import files_under
from podplan._sources.manifests.files import CHART, kustomization_in
from podplan._sources.manifests.loose import at, list_at, mapping_at, real, sources_in, text_at
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.substitution import UNKNOWN
from podplan._sources.manifests.units import Overlay, Release, RenderFailure
from podplan._sources.webhooks import interceptors

# Any other text in a release's values may be a secret.
_HARMLESS = re.compile(r"version|tag|semver|targetRevision|cpu|memory|storage|type|path|chart|topologyKey|max\w+")
_SOURCES = frozenset(("HelmChart", "HelmRepository", "OCIRepository", "GitRepository", "Bucket", "ConfigMap", "Secret"))
_NAMING_FILES = frozenset(("valueFiles", "valuesFiles", "valuesFile", "path", "chart"))
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}")


class Unrendered(NamedTuple):
    """What one side knows of the releases that it could not render."""

    units: Sequence[tuple[str, Release | Overlay, str]]
    """Each with its path as the change has it, and its fingerprint."""
    texts: Mapping[str, bytes]
    """By name, the text of each file and overlay."""
    root: Path
    """Where Flux's and Argo CD's paths start."""


class Broken(NamedTuple):
    name: str
    why: str
    location: Location | None


def broken_by_the_change(
    base: Loaded, head: Loaded, heads: Sequence[Loaded], unrendered: tuple[Unrendered, Unrendered]
) -> Iterator[Broken]:
    """What rendered at the base, and now fails for a cause that its real deploy would meet too.

    An overlay that fails is no environment any more, so its entry may be in another of the `heads`.
    """
    failures = {
        gap.object: (gap.why, holder)
        for holder in (*heads, head)
        for gap in holder.manifests.not_checked
        if isinstance(gap, RenderFailure)
    }
    if not failures:
        return
    old, new = _Side(base, unrendered[0]), _Side(head, unrendered[1])
    for name, (why, holder) in failures.items():
        if old.has(name) and name not in old.gaps and (holder is head or not new.has(name)):
            declarer = _documents(holder).get(name)
            yield Broken(name, why, origin_of(declarer).location() if declarer else _top_of(Path(name)))


def _top_of(unit: Path) -> Location | None:
    """The first line of a chart, an overlay or a file."""
    files = (unit / CHART, kustomization_in(unit), unit)
    return next((Location(file=str(one), line=1) for one in files if one and one.is_file()), None)


def changed_gaps(base: Loaded, head: Loaded, unrendered: tuple[Unrendered, Unrendered]) -> Iterator[OtherChange]:
    """An object that podplan has read, and only cannot judge, is among the other changes already."""
    old, new = _Side(base, unrendered[0]), _Side(head, unrendered[1])
    read = {obj.id for side in (base, head) for obj in side.manifests.objects}
    for name in dict.fromkeys((*new.gaps, *old.gaps)):
        if name in read or name == SCHEDULER_CONFIG:
            continue
        if not (old.has(name) and new.has(name)):
            yield OtherChange(object=name, action="add" if new.has(name) else "remove")
            continue
        said = [_in_words(one) for one in differences(old.spec(name), new.spec(name))]
        was, now = old.referred_to(name), new.referred_to(name)
        for other in sorted(was.keys() & now.keys()):
            said += (f"{other}: {_in_words(one)}" for one in differences(was[other], now[other]))
        if not said and (old.fingerprints(name), old.files(name)) != (new.fingerprints(name), new.files(name)):
            said = ["the files or values that it is rendered from changed"]
        if name in new.gaps and name not in old.gaps:
            said.append("it can no longer be checked")
        if said:
            yield OtherChange(object=name, action="change", details=tuple(said))


def changed_pins(base: Loaded, head: Loaded) -> Iterator[OtherChange]:
    """Objects that now deploy another revision of a repository. podplan reads the checked-out files all the same."""
    listed_already = {gap.object for side in (base, head) for gap in side.manifests.not_checked}
    old, new = ({name: list(_pins(one.raw)) for name, one in _documents(side).items()} for side in (base, head))
    for name in (name for name in new if name not in listed_already):
        if old.get(name) and new[name] and old[name] != new[name]:
            detail = f"revision {', '.join(old[name])} → {', '.join(new[name])}"
            yield OtherChange(object=name, action="change", details=(detail,))


def _pins(raw: Any) -> Iterator[str]:
    if text_at(raw, "kind") == "GitRepository":
        yield from map(str, mapping_at(raw, "spec", "ref").values())
    elif text_at(raw, "kind") in ("Application", "ApplicationSet"):
        spec = at(raw, "spec", "template", "spec") or at(raw, "spec")
        sources = (one for one in (at(spec, "source"), *list_at(spec, "sources")) if one and not at(one, "chart"))
        yield from sorted({text_at(one, "targetRevision") or "HEAD" for one in sources})


def _documents(loaded: Loaded) -> dict[str, Source]:
    namespace = loaded.default_namespace or DEFAULT_NAMESPACE
    return {source.id_in(namespace): source for source in loaded.manifests.parsed_others}


def changed_interceptors(base: Loaded, head: Loaded) -> Iterator[OtherChange]:
    """Admission webhooks and policies, which are premises of the verdicts."""
    old, new = ({one.title: one.mutates for one in interceptors(side.manifests)} for side in (base, head))
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield OtherChange(object=name, action="add" if name not in old else "change" if name in new else "remove")


def changed_device_classes(base: Loaded, head: Loaded) -> Iterator[OtherChange]:
    """The DeviceClasses that supply other resources than before."""
    old, new = base.supplied_devices, head.supplied_devices
    for name in sorted({name for _, name in old.items() ^ new.items()}):
        was, stays = name in old.values(), name in new.values()
        yield OtherChange(object=f"{DEVICE_CLASS}/{name}", action="add" if not was else "change" if stays else "remove")


class _Side:
    def __init__(self, loaded: Loaded, unrendered: Unrendered) -> None:
        self._unrendered = unrendered
        self.gaps = dict.fromkeys(gap.object for gap in loaded.manifests.not_checked)
        self._documents = _documents(loaded)
        units = (loaded.manifests.source(obj).unit for obj in loaded.manifests.objects)
        self._rendered = {str(unit.path) for unit in units if unit}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for name in self._documents:
            if name.partition("/")[0] in _SOURCES:
                self._by_name[name.rpartition("/")[2]].append(name)

    def has(self, name: str) -> bool:
        return name in self.gaps or name in self._documents or name in self._rendered

    def spec(self, name: str) -> Any:
        if name in self._documents:
            return _content(self._documents[name])
        kind, _, own = name.partition("/")
        found = [
            _content(one)
            for one in (self._withheld if kind in KINDS else ())
            if text_at(one.raw, "kind") == kind
            and ("${" in own or own.endswith(f"/{text_at(one.raw, 'metadata', 'name')}"))
        ]
        return found[0] if len(found) == 1 else {"copies": found}

    @cached_property
    def _withheld(self) -> list[Source]:
        """The objects that reading may have set aside, since they hold a variable whose value is unknown."""
        texts = (text.decode(errors="replace") for text in self._unrendered.texts.values())
        return [source for text in texts if UNKNOWN.search(text) for source in sources_in(text)]

    def referred_to(self, name: str) -> dict[str, Any]:
        """The sources and values that the object names, such as the OCIRepository that holds its chart's version."""
        namespace = [*name.split("/"), ""][1]
        if name.startswith("Application/") and name not in self._documents:
            return {one: self.spec(one) for one in self._documents if one.startswith("ApplicationSet/")}
        found = {}
        for reference in _references(self.spec(name)):
            for other in self._by_name.get(text_at(reference, "name"), ()):
                if other.split("/")[:2] == [text_at(reference, "kind"), text_at(reference, "namespace") or namespace]:
                    found[other] = self.spec(other)
        return found

    def fingerprints(self, name: str) -> set[str]:
        document = self._documents.get(name)
        return {
            fingerprint
            for path, unit, fingerprint in self._unrendered.units
            if path == name or (document and unit.declared_by and unit.declared_by.raw is document.raw)
        }

    def files(self, name: str) -> dict[str, bytes]:
        """The repository's files that the object names, such as the values of a remote chart."""
        root, texts = self._unrendered.root, self._unrendered.texts
        found = {name: texts[name]} if name in texts else {}
        for pattern in _named_files([self.spec(name), *self.referred_to(name).values()]):
            with suppress(OSError, ValueError):
                for path in (one for one in root.glob(pattern) if real(one).is_relative_to(root)):
                    found |= {str(file.relative_to(root)): file.read_bytes() for file in files_under(path)}
        return found


def _named_files(value: Any, key: str = "") -> Iterator[str]:
    """As globs, in which `*` stands for what an ApplicationSet fills in."""
    if isinstance(value, str) and key in _NAMING_FILES:
        glob = re.sub(r"\*+", "*", _PLACEHOLDER.sub("*", re.sub(r"^\$\w+/", "", value))).strip("/").removeprefix("./")
        yield from [glob] if glob.strip(".*") else ()
    elif isinstance(value, Mapping):
        for inner, item in value.items():
            yield from _named_files(item, inner) if inner not in ("values", "valuesObject") else ()
    elif isinstance(value, list):
        for item in value:
            yield from _named_files(item, key)


def _content(source: Source) -> Any:
    return without_nulls({key: value for key, value in source.raw.items() if key not in ("metadata", "status", "sops")})


def _references(value: Any) -> Iterator[Mapping[str, Any]]:
    if at(value, "kind") and at(value, "name"):
        yield value
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _references(item)


def _in_words(difference: Difference) -> str:
    values = [one for one in difference[1:] if one is not None]
    is_number = all(isinstance(one, int | float) for one in values) and "pass" not in str(difference.path).lower()
    is_harmless = _HARMLESS.fullmatch(str(difference.path[-1])) and all(
        isinstance(v, str | int | float) for v in values
    )
    is_data = difference.path[0] in ("data", "stringData")
    return in_words(difference, hidden=is_data or not (is_number or is_harmless))
