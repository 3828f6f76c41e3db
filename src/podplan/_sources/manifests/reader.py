"""Reads the PATHs in stages: find units, get their text in batches, parse it, and follow what it declares."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from podplan._errors import InputError, Problem
from podplan._sources.manifests.claims import Claims
from podplan._sources.manifests.files import RENDERED, STDIN, read_stdin
from podplan._sources.manifests.finding import Found, find_inputs
from podplan._sources.manifests.following import Follower
from podplan._sources.manifests.kustomizations import real
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.renderer import Renderer
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.strays import set_aside_if_stray
from podplan._sources.manifests.units import File, Overlay, Release, Unit

_MOST_ROUNDS = 50


class Reader:
    def __init__(self, settings: ReadSettings, renderer: Renderer) -> None:
        self._settings, self._renderer = settings, renderer
        self._follower = Follower(settings)
        self._parsed: list[Part] = []
        self._children: dict[Part, list[Part]] = defaultdict(list)
        self._found = list(self._find())
        self._claims = Claims(self._found)

    def read(self) -> list[Part]:
        """The parts in the order in which they apply. Each holds its own problems."""
        # Charts come last, since most are claimed by then, and are not rendered bare at all.
        for kinds in ((File, Overlay), (Release,)):
            batch = [part for part in self._found if isinstance(part.unit, kinds) and not part.skipped]
            self._parse([part for part in batch if not self._claims.is_claimed(part)])
            self._follow()
        parts = [part for root in self._found if self._claims.is_root(root) for part in self._family(root)]
        return [part for part in parts if not self._claims.is_claimed(part)]

    def _find(self) -> Iterator[Part]:
        seen: set[Path] = set()
        for given, path in enumerate(self._settings.options.paths):
            part = Part(None, given)
            try:
                if isinstance(path, Mapping):
                    part.take_object(path, f"<object {given + 1}>")
                elif os.fspath(path) == "-":
                    part.take_text(read_stdin(), STDIN)
                elif not os.fspath(path):
                    raise InputError.of("a PATH is empty")
                else:
                    for found in find_inputs(Path(path)):
                        if found.named or real(found.path) not in seen:
                            seen.add(real(found.path))
                            yield Part(self._unit(found), given, skipped=found.what == "other")
                    continue
            except InputError as error:
                part.problems += error.problems
            self._parsed.append(part)
            yield part

    def _unit(self, found: Found) -> Unit:
        name = f"{found.path}{RENDERED}"
        if found.what == "kustomization":
            return Overlay(name=name, path=found.path, named=found.named)
        if found.what != "chart":
            return File(name=str(found.path), path=found.path, named=found.named)
        return Release(
            name=name,
            path=found.path,
            named=found.named,
            namespace=self._settings.namespace,
            version=self._settings.version,
            values=tuple(map(Path, self._settings.options.values)),
            sets=self._settings.options.sets,
        )

    def _parse(self, parts: Sequence[Part]) -> None:
        units = [part.unit for part in parts if part.unit]
        for part, unit, output in zip(parts, units, self._renderer.outputs(units), strict=True):
            if isinstance(output, InputError):
                part.problems += output.problems
            elif output is not None:
                part.take_text(output, unit.name)
            if not unit.named:
                set_aside_if_stray(part)
        self._parsed += parts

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
                children = [Part(unit, holder.given, holder) for unit in answer.units]
                self._children[holder] += [gaps, *children]
                batch += children
            self._parse([part for part in batch if self._claims.is_root(part.root)])
        raise InputError([Problem(None, None, None, f"applications are nested more than {_MOST_ROUNDS} deep")])

    def _family(self, part: Part) -> Iterator[Part]:
        yield part
        for child in self._children.get(part, ()):
            yield from self._family(child)
