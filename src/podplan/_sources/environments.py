"""The environments that the config file declares, and the choice of one with `--environment`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from podplan._errors import InputError
from podplan._sources.manifests.grouping import Group, group, workloads_in
from podplan._sources.manifests.loose import real
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.options import Declared, InputOptions, Manifest
from podplan._wording import listed


def declared_in(options: InputOptions) -> list[Declared]:
    """The declared environments that the PATHs reach. Standard input belongs to one only if that one is picked."""
    if named := [one for one in options.declared if one.name == options.environment]:
        return named
    paths = [path for path in map(_real, options.paths) if path]
    if "-" in options.paths:
        return []
    return [
        one
        for one in options.declared
        if not one.paths or any(_holds(one, path) or own.is_relative_to(path) for path in paths for own in _paths(one))
    ]


def options_of(declared: Declared, options: InputOptions) -> InputOptions:
    """The options with the environment's own settings, and without the PATHs that are wholly other environments'."""
    own = _paths(declared)
    paths = [path for path in options.paths if _is_for(declared, _real(path), options, or_holds_its_path=True)]
    paths.sort(key=lambda path: own.index(found) if (found := _real(path)) in own else -1)
    return replace(options, paths=tuple(paths), **declared.settings)


def groups_of(declared: Declared, parts: Sequence[Part], settings: ReadSettings) -> list[Group]:
    """The environment's own parts, with those that are shared. Its folder may hold several environments itself."""
    kept = [part for part in parts if _is_for(declared, _found_at(part), settings.options)]
    groups = group(kept, settings)
    groups = [one for one in groups if any(_holds(declared, _found_at(part)) for part in one.parts)] or groups
    if len(groups) == 1:
        return [Group(declared.name, groups[0].parts)]
    return [Group(f"{declared.name}: {one.name}", one.parts) for one in groups]


def has_undeclared_paths(options: InputOptions) -> bool:
    """Whether the PATHs may hold an environment that the config file does not declare."""
    if any(one.name == options.environment or not one.paths for one in options.declared):
        return False
    return any(not any(_holds(one, path) for one in options.declared) for path in map(_real, options.paths))


def undeclared_groups(parts: Sequence[Part], settings: ReadSettings, taken: Iterable[Group]) -> list[Group]:
    """The environments with a workload that no declared one has, so that a gap in the config hides nothing."""
    covered = {_found_at(part) for one in taken for part in one.parts}
    found = []
    for one in group(parts, settings):
        own = [part for part in one.parts if not any(_holds(it, _found_at(part)) for it in settings.options.declared)]
        left_out = (part for part in own if _found_at(part) not in covered)
        if any(part.problems or part.not_checked or workloads_in(part, settings.namespace) for part in left_out):
            found.append(replace(one, parts=own, name=one.name or os.curdir))
    return found


def picked(groups: Sequence[Group], wanted: str | None) -> Sequence[Group]:
    """The groups that `--environment` names: by name or path, or else by the end of the path."""
    if wanted is None:
        return groups
    names = [[one.name, one.name.partition(": ")[0], *one.homes.values()] if one.name else [] for one in groups]
    for fits in (_is_same, _ends_with):
        if found := [one for one, some in zip(groups, names, strict=True) if any(fits(it, wanted) for it in some)]:
            return found
    known = [one.name for one in groups if one.name]
    there = f"there are {listed(known, 12)}" if known else "the input is all one environment"
    raise InputError.of(f"there is no environment {wanted!r}; {there}", file="--environment")


def _is_same(name: str, wanted: str) -> bool:
    return real(Path(name)) == real(Path(wanted))


def _ends_with(name: str, wanted: str) -> bool:
    end = PurePath(wanted).parts
    return PurePath(name).parts[-len(end) :] == end


def _is_for(declared: Declared, path: Path | None, options: InputOptions, *, or_holds_its_path: bool = False) -> bool:
    """Whether a path is the environment's own, or no environment's."""
    if or_holds_its_path and path and any(own.is_relative_to(path) for own in _paths(declared)):
        return True
    return _holds(declared, path) or not any(_holds(one, path) for one in options.declared)


def _holds(declared: Declared, path: Path | None) -> bool:
    return path is not None and any(map(path.is_relative_to, _paths(declared)))


def _paths(declared: Declared) -> list[Path]:
    return [real(Path(path)) for path in declared.paths]


def _found_at(part: Part) -> Path | None:
    """A link that was met in a folder belongs to that folder, wherever it leads."""
    unit = part.root.unit
    if unit is None:
        return None
    return real(unit.path) if unit.named else real(unit.path.parent) / unit.path.name


def _real(path: Manifest) -> Path | None:
    return real(Path(path)) if isinstance(path, str | os.PathLike) and path != "-" else None
