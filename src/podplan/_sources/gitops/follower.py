"""Follows Flux and Argo CD objects in an order in which each can find what it refers to."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from podplan._sources.gitops.argo_application import sources_of
from podplan._sources.gitops.catalogue import Catalogue
from podplan._sources.gitops.declaration import Declaration
from podplan._sources.gitops.installs import installed_by
from podplan._sources.gitops.repository import Repository
from podplan._sources.gitops.unknowns import withhold_unknown_objects
from podplan._sources.manifests.following import Followed, is_installer
from podplan._sources.manifests.loose import at, list_at, repository_root, text_at
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.source import Source


class GitOpsFollower:
    def __init__(self, settings: ReadSettings) -> None:
        self._settings = settings
        self._screened: set[Part] = set()
        self._followed: set[Source] = set()
        self._first: dict[tuple[Part, str | None, str], Source] = {}
        self._repositories: dict[Path, Repository] = {}

    def follow(self, parts: Sequence[Part]) -> list[Followed]:
        for part in parts:
            if part.parent and part not in self._screened:
                self._screened.add(part)
                withhold_unknown_objects(part)
        catalogue = Catalogue(parts)
        pending = [
            self._declaration(part, source, catalogue)
            for part in parts
            for source in part.sources
            if source not in self._followed and is_installer(source)
        ]
        # A HelmRelease is complete only once every Kustomization has had its say.
        pending = [one for one in pending if one.kind != "HelmRelease"] or pending
        answers = {one: Followed(source=one.source) if self._repeats(one) else installed_by(one) for one in pending}
        ready = [one for one in pending if not one.missed] or list(_least_blocked(pending)) or pending
        self._followed |= {one.source for one in ready}
        return [answers[one] for one in ready]

    def _declaration(self, part: Part, source: Source, catalogue: Catalogue) -> Declaration:
        return Declaration(
            raw=source.raw,
            source=source,
            part=part,
            repository=self._repository(part, source.raw),
            catalogue=catalogue,
            settings=self._settings,
            destination=part.unit.destination if part.unit else None,
        )

    def _repeats(self, declared: Declaration) -> bool:
        """Whether the object was met before, as one that installs its own folder is."""
        first = self._first.setdefault((declared.part.root, declared.destination, declared.id), declared.source)
        if first is declared.source:
            return False
        return at(first.raw, "spec") == declared.spec or first in _declarers(declared.part)

    def _repository(self, part: Part, raw: Any) -> Repository:
        root = part.root
        path = root.unit.path if root.unit else Path()
        given = self._settings.options.paths[root.given]
        top = repository_root(path)
        if top is None or top not in self._repositories:
            start = Path() if isinstance(given, Mapping) else Path(os.fspath(given))
            found = Repository.around(path, start, _paths_in(at(raw, "spec")))
            if top is None:
                return found
            self._repositories[top] = found
        repository = self._repositories[top]
        # The Application that led here read this repository, so its address is this one's.
        above = part.unit.declared_by if part.unit and not getattr(part.unit, "remote", None) else None
        return repository.also_at(text_at(above.raw, "spec", "source", "repoURL")) if above else repository


def _least_blocked(waiting: Sequence[Declaration]) -> Iterator[Declaration]:
    """Those that no other is likely to help: none lacks only a part of what they lack, or is what they depend on."""
    lacks = {frozenset(one.missed) for one in waiting}
    for one in waiting:
        needs = {text_at(dependency, "name") for dependency in list_at(one.spec, "dependsOn")}
        if not any(missed < one.missed for missed in lacks) and not any(
            other.name in needs and one.missed - other.missed for other in waiting
        ):
            yield one


def _declarers(part: Part | None) -> Iterator[Source | None]:
    while part and part.unit:
        yield part.unit.declared_by
        part = part.parent


def _paths_in(spec: Any) -> list[str]:
    """Paths in the repository that the object names, up to the first part that is a pattern or a template."""
    paths = [text_at(spec, "path"), text_at(spec, "chart", "spec", "chart")]
    paths += [text_at(one, "path") for holder in (spec, at(spec, "template", "spec")) for _, one in sources_of(holder)]
    for generator in list_at(spec, "generators"):
        paths += [text_at(one, "path") for key in ("directories", "files") for one in list_at(generator, "git", key)]
    return [fixed for path in paths if (fixed := path.partition("*")[0].partition("{")[0])]
