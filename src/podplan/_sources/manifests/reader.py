"""Reads the PATHs in stages: find units, get their text in batches, parse it, and follow what it declares."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from podplan._errors import InputError, Problem
from podplan._results import NotChecked
from podplan._sources.manifests.api_versions import ServedApis
from podplan._sources.manifests.claims import Claims
from podplan._sources.manifests.exclusion import exclusion
from podplan._sources.manifests.files import RENDERED, STDIN, read_stdin
from podplan._sources.manifests.finding import Found, find_inputs
from podplan._sources.manifests.following import Follower
from podplan._sources.manifests.loose import real, sources_in
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.releases import Releases
from podplan._sources.manifests.renderer import Renderer
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.strays import (
    is_never_deployed_alone,
    is_own_fault,
    set_aside_if_stray,
    why_not_rendered,
)
from podplan._sources.manifests.units import DEFAULT_RELEASE_NAME, File, Overlay, Release, RenderFailure, Unit
from podplan._sources.options import Piped

_MOST_ROUNDS = 50


class Reader:
    def __init__(self, settings: ReadSettings, renderer: Renderer) -> None:
        self._settings, self._renderer = settings, renderer
        self._follower = Follower(settings)
        self._parsed: list[Part] = []
        self._children: dict[Part, list[Part]] = defaultdict(list)
        self._is_excluded = exclusion(settings.options)
        self._releases = Releases(settings, self._try_out)
        self._served = ServedApis(settings)
        self._found = list(self._find())
        self._claims = Claims(self._found)

    def read(self) -> list[Part]:
        """The parts in the order in which they apply. Each holds its own problems."""
        for batch in self._batches():
            self._parse([part for part in batch if not self._claims.is_claimed(part)])
            self._follow()
        parts = [part for root in self._found if self._claims.is_root(root) for part in self._family(root)]
        claimed = [part.unit for part in self._found if part.unit and self._claims.is_claimed(part)]
        notes = [f"{unit.path} is not checked bare, since the input also renders it." for unit in claimed if unit.named]
        return [*(part for part in parts if not self._claims.is_claimed(part)), Part(None, 0, assumptions=notes)]

    def _batches(self) -> list[list[Part]]:
        """Nested kustomizations and charts come last. Most are claimed by then, and are not rendered bare at all."""
        built = {part.unit.path for part in self._found if isinstance(part.unit, Overlay)}
        batches: list[list[Part]] = [[], [], []]
        for part in self._found:
            if part.unit and not part.skipped:
                is_nested = isinstance(part.unit, Overlay) and not built.isdisjoint(part.unit.path.parents)
                batches[2 if isinstance(part.unit, Release) else int(is_nested)].append(part)
        return batches

    def _find(self) -> Iterator[Part]:
        options = self._settings.options
        # The files that flags name are read as what they are, also when they lie among the manifests.
        named = (options.cluster, options.scheduler_config, options.descheduler_policy, *options.values)
        flagged = {real(Path(file)) for file in named if file}
        seen: set[tuple[Path, Path]] = set()
        for given, path in enumerate(options.paths):
            part = Part(None, given)
            try:
                if isinstance(path, Mapping):
                    part.take_object(path, f"<object {given + 1}>")
                elif isinstance(path, Piped):
                    part.take_text(path.data, STDIN if path == "-" else str(path))
                elif os.fspath(path) == "-":
                    part.take_text(read_stdin(), STDIN)
                elif not os.fspath(path):
                    raise InputError.of("a PATH is empty")
                else:
                    for found in find_inputs(Path(path), self._is_excluded):
                        # A file counts once in each folder that links to it, since each may be an environment.
                        place = (
                            real(found.path.parent if found.what in ("file", "other") else found.path),
                            real(found.path),
                        )
                        if found.named or not (place in seen or place[1] in flagged):
                            seen.add(place)
                            yield Part(
                                self._unit(found), given, skipped=not found.named and is_never_deployed_alone(found)
                            )
                    continue
            except InputError as error:
                part.problems += error.problems
            self._parsed.append(part)
            yield part

    def _unit(self, found: Found) -> Unit:
        name, options = f"{found.path}{RENDERED}", self._settings.options
        if found.what == "kustomization":
            return Overlay(
                name=name, path=found.path, named=found.named, version=self._settings.version, download=options.download
            )
        if found.what != "chart":
            return File(name=str(found.path), path=found.path, named=found.named)
        return Release(
            name=name,
            path=found.path,
            named=found.named,
            release_name=options.release_name or DEFAULT_RELEASE_NAME,
            download=options.download,
            namespace=self._settings.namespace,
            version=self._settings.version,
            values=tuple(map(Path, options.values)),
            sets=options.sets,
        )

    def _parse(self, parts: Sequence[Part]) -> None:
        self._parsed += parts
        ready: dict[Part, Unit] = {}
        for part, unit in ((part, part.unit) for part in parts if part.unit):
            try:
                part.unit = ready[part] = self._for_the_cluster(part, unit)
            except InputError as error:
                _fail(part, unit, error)
        for (part, unit), output in zip(ready.items(), self._renderer.outputs(list(ready.values())), strict=True):
            if isinstance(output, InputError):
                _fail(part, unit, output)
            elif output is not None:
                part.take_text(output, unit.name)
                if isinstance(unit, File) and not unit.named:
                    set_aside_if_stray(part, unit, output, self._settings)

    def _for_the_cluster(self, part: Part, unit: Unit) -> Unit:
        """The unit with what Helm would learn from the cluster."""
        if isinstance(unit, File):
            return unit
        unit = replace(unit, api_versions=self._served.for_unit(unit, self._parsed))
        if isinstance(unit, Release):
            unit, note = self._releases.as_it_will_run(unit)
            part.assumptions += [note] if note else []
        return unit

    def _try_out(self, release: Release) -> list[Source]:
        (output,) = Renderer().outputs([release])
        with suppress(InputError):
            return sources_in(output, release.name) if isinstance(output, bytes) else []
        return []

    def _follow(self) -> None:
        for _ in range(_MOST_ROUNDS):
            parts = [part for part in self._parsed if self._claims.is_root(part.root)]
            answers = self._follower.follow(parts)
            if not answers:
                return
            holders = {source: part for part in self._parsed for source in part.sources}
            batch = []
            for answer in answers:
                holder = holders[answer.source]
                holder.followed.add(answer.source)
                self._claims.add(holder.root, answer.units, answer.claimed)
                gaps = Part(None, holder.given, holder, not_checked=list(answer.not_checked))
                gaps.problems, gaps.assumptions = list(answer.problems), list(answer.assumptions)
                children = [
                    Part(unit, holder.given, holder) for unit in answer.units if not self._is_excluded(unit.path)
                ]
                self._children[holder] += [gaps, *children]
                batch += children
            self._parse([part for part in batch if self._claims.is_root(part.root)])
        raise InputError([Problem(None, None, None, f"applications are nested more than {_MOST_ROUNDS} deep")])

    def _family(self, part: Part) -> Iterator[Part]:
        yield part
        for child in self._children.get(part, ()):
            yield from self._family(child)


def _fail(part: Part, unit: Unit, error: InputError) -> None:
    if why := why_not_rendered(unit, error):
        entry = RenderFailure if is_own_fault(error) else NotChecked
        part.not_checked.append(entry(object=_subject(unit), why=why))
    else:
        part.problems += error.problems


def _subject(unit: Unit) -> str:
    """What `notChecked` calls the unit: the id of the object that declares it, or else its path."""
    return unit.declared_as or str(unit.path)
