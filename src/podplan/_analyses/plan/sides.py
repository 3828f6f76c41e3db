"""Reads the base and the change, rendering no more than the change can affect."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from podplan._analyses.plan.comparison import Comparison, compared
from podplan._analyses.plan.neighbours import Wanted
from podplan._analyses.plan.noise import Noise
from podplan._analyses.plan.pairing import paired
from podplan._analyses.plan.selective import Identity, Reading, SelectiveRenderer
from podplan._analyses.plan.unchecked import Unrendered, broken_by_the_change
from podplan._errors import InputError
from podplan._kube.objects.workloads import Controller
from podplan._sources.base.base import Base
from podplan._sources.load import load_environments, require_workloads
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.loose import real, repository_root, sources_in
from podplan._sources.manifests.rendering import render
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay, Release
from podplan._sources.options import InputOptions, Manifest
from podplan._wording import counted, listed

_FEW_RELEASES = 8
"""So few unchanged releases are rendered anyway, which spares an assumption."""
_LARGE_CLUSTER_BYTES = 2**21
_MOST_RETRIES = 5


class Sides(NamedTuple):
    comparisons: list[Comparison]
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]


class SideReader:
    def __init__(self, base: Base, base_options: InputOptions, options: InputOptions) -> None:
        if pipe := next(filter(_is_a_pipe, (options.cluster, options.scheduler_config, *options.values)), None):
            raise InputError.of(
                "a plan reads this once for each side, so it cannot be a pipe; save it first", file=pipe
            )
        self._base, self._options = base, options
        with base.entered():
            self._base_options = base.options(base_options)
        self._had_paths = bool(self._base_options.paths or not base_options.paths)
        self._renderer = SelectiveRenderer()
        self._noise = Noise(self._render_again)
        self._broken: dict[str, str] = {}
        self._why_empty: str | None = None
        self._lacks_environment = False
        """True if the base has none of the name that --environment gives."""
        self._again: dict[str, list[Source]] = {}

    def read(self, *, whole: bool) -> Sides:
        """A first reading renders no release, and finds those that are unchanged. Later ones add their neighbours.

        With `whole`, every release is rendered.
        """
        skipped: set[Identity] | None = None if not whole and self._is_cheap_to_read_again() else set()
        while True:
            old, new = Reading(self._base.as_head, skipped, self._broken), Reading(str, skipped)
            bases, heads = self._load_base(old), self._load_head(new)
            common = old.releases.keys() & new.releases.keys()
            if skipped is None and (old.releases or new.releases):
                skipped = common if len(common) > _FEW_RELEASES else set()
                continue
            comparisons = list(self._compare(bases, heads, old, new))
            if not skipped:
                require_workloads(*heads, *bases)
                return self._sides(comparisons, ())
            wanted, may_touch = Wanted(comparisons), self._renderer.clues.may_touch
            apart = {one for one in skipped & common if not may_touch(new.releases[one], wanted)}
            if apart == skipped:
                return self._sides(comparisons, skipped if wanted.namespaces else ())
            skipped = apart

    def _is_cheap_to_read_again(self) -> bool:
        options = self._options
        if options.live or any(map(_is_a_pipe, (*options.paths, *self._base_options.paths))):
            return False
        with suppress(OSError, ValueError):
            return not options.cluster or Path(options.cluster).stat().st_size <= _LARGE_CLUSTER_BYTES
        return True

    def _compare(self, bases: list[Loaded], heads: list[Loaded], old: Reading, new: Reading) -> Iterator[Comparison]:
        with self._base.entered():
            then = Unrendered(old.unrendered, old.texts, _root_of(self._base_options))
        now = Unrendered(new.unrendered, new.texts, _root_of(self._options))
        if self._lacks_environment:
            # Only one that has the same files can have become it.
            files = {file for one in heads for file in _files_of(one)}
            bases = [one for one in bases if files.intersection(map(self._base.as_head, _files_of(one)))]
        for pair in paired(bases, heads, self._base.as_head):
            # With --environment, the base's others are not removed, but only left out.
            if self._options.environment is None or pair.head.environment in {one.environment for one in heads}:
                found = compared(pair, self._noise, (then, now), self._base.as_head, live=self._options.live)
                yield replace(found, broken=list(broken_by_the_change(pair.base, pair.head, heads, (then, now))))

    def _load_head(self, reading: Reading) -> list[Loaded]:
        """A PATH that only the base has is removed by the change."""
        self._renderer.reading = reading
        at_base = {self._base.as_head(os.fspath(one)) for one in self._base_options.paths if isinstance(one, str)}
        is_revision = self._base.name not in self._base_options.paths
        gone = [one for one in at_base if is_revision and not os.path.lexists(one)]
        paths = tuple(
            one for one in self._options.paths if not isinstance(one, str | os.PathLike) or os.fspath(one) not in gone
        )
        options = replace(self._options, paths=paths)
        return load_environments(
            replace(options, values=(), sets=()) if gone and not paths else options, None, self._renderer
        )

    def _load_base(self, reading: Reading) -> list[Loaded]:
        """A change that repairs a broken base must be able to pass, so the base's faults are no errors."""
        self._renderer.reading = reading
        self._why_empty = None if self._had_paths else "has none of the paths"
        options = self._base_options
        for _ in range(_MOST_RETRIES if self._had_paths else 0):
            try:
                with self._base.entered():
                    self._why_empty = None
                    return load_environments(options, None, self._renderer)
            except InputError as error:
                self._why_empty = f"does not load ({error.problems[0]})"
                files = {one.file: str(one) for one in reversed(error.problems) if one.file}
            if "--environment" in files:
                options, self._lacks_environment = replace(options, environment=None), True
            elif files.keys() & {"--values", "--set"}:
                options = replace(options, values=(), sets=())
            elif files.keys() <= self._broken.keys():
                break
            else:
                self._broken.update(files)
        return []

    def _render_again(self, unit: Release | Overlay) -> list[Source]:
        with suppress(InputError), self._base.entered():
            key = self._renderer.fingerprints.of(unit)
            if key not in self._again:
                self._again[key] = sources_in(render(unit), unit.name)
            return self._again[key]
        return []

    def _sides(self, comparisons: list[Comparison], skipped: Collection[Identity]) -> Sides:
        warnings = (f"at the base: {self._base.in_users_terms(problem)}" for problem in self._broken.values())
        return Sides(comparisons, tuple(self._notes(skipped)), tuple(warnings))

    def _notes(self, skipped: Collection[Identity]) -> Iterator[str]:
        yield from self._base.assumptions
        say = self._base.in_users_terms
        if self._why_empty:
            yield say(f"The base {self._why_empty}, so everything counts as added.")
        elif self._broken:
            yield say(f"What does not load at the base counts as added: {listed(self._broken.values(), 3)}.")
        if skipped:
            yield (
                f"{counted(len(skipped), 'unchanged release')} went unrendered. Their files name none of the labels, "
                "claims or host ports in play and hold no policy, so they are taken to be no neighbours of the change."
            )


def _root_of(options: InputOptions) -> Path:
    first = real(Path(next((one for one in options.paths if isinstance(one, str | os.PathLike)), os.curdir)))
    return repository_root(first) or first


def _files_of(loaded: Loaded) -> Iterator[str]:
    return (loaded.manifests.source(obj).file for obj in loaded.manifests.of(Controller))


def _is_a_pipe(path: Manifest | None) -> bool:
    with suppress(OSError, ValueError):
        return isinstance(path, str | os.PathLike) and (path == "-" or Path(path).is_fifo())
    return False
