"""The project's config file, which holds defaults for flags, environments and waivers."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from podplan._analyses.catalogue import CHECK_RULES
from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.operated import Quorum, is_quorum
from podplan._reports.gate.stored import Stored, converted, read_stored
from podplan._reports.gate.waivers import Waiver
from podplan._sources.manifests.exclusion import glob_from, glob_of
from podplan._sources.manifests.finding import find_inputs
from podplan._sources.manifests.loose import real
from podplan._sources.manifests.source import Source
from podplan._sources.operators.entry import Entry
from podplan._sources.options import Declared, InputOptions, Manifest

CONFIG_NAME = ".podplan.yaml"
_FORMAT_VERSION = 1
S = TypeVar("S", bound="_Settings")


class _Settings(Stored, frozen=True, kw_only=True):
    """What the project, and each of its environments, can set."""

    paths: tuple[str, ...] = ()
    cluster: str | None = None
    values: tuple[str, ...] = ()
    sets: tuple[str, ...] = msgspec.field(default=(), name="set")
    release_name: str | None = None
    api_versions: tuple[str, ...] = ()
    namespace: str | None = None
    kube_version: str | None = None
    scheduler_config: str | None = None
    descheduler_policy: str | None = None
    waivers: tuple[Waiver, ...] = ()


class Environment(_Settings, frozen=True, kw_only=True):
    name: str = ""


class Config(_Settings, frozen=True, kw_only=True):
    """It cannot ask for `--live` or `--download`: a file in a pull request must not run programs or use the network."""

    version: int = _FORMAT_VERSION
    exclude: tuple[str, ...] = ()
    fail_on: Literal["always", "possible", "unguarded"] = "possible"
    strict: bool = False
    baseline: str | None = None
    environments: tuple[Environment, ...] = ()
    operators: tuple[Entry, ...] = ()
    quorums: dict[str, Any] = msgspec.field(default_factory=dict)

    def fill(self, inputs: InputOptions) -> InputOptions:
        """`inputs`, with this file's value for each flag that was not given."""
        own = dict.fromkeys(path for one in self.environments for path in one.paths if not _lies_in(path, self.paths))
        declared = (
            Declared(name=one.name, paths=one.paths, settings=self._settings(inputs, one)) for one in self.environments
        )
        return replace(
            inputs,
            paths=inputs.paths or (*self.paths, *own),
            exclude=(*self.exclude, *inputs.exclude),
            declared=tuple(declared),
            operators=(*self.operators, *inputs.operators),
            quorums={**self.quorums, **inputs.quorums},
            **self._settings(inputs, _Settings()),
        )

    def _settings(self, inputs: InputOptions, own: _Settings) -> dict[str, Any]:
        """A flag overrides an environment's key, and that the project's. The lists of the two add up."""
        values, sets = (*self.values, *own.values), (*self.sets, *own.sets)
        paths = inputs.paths or ((*self.paths, *own.paths) if self.environments else ())
        if (values or sets) and paths and not any(map(_holds_chart, paths)):
            values = sets = ()
        return {
            "cluster": inputs.cluster if inputs.live or inputs.cluster is not None else own.cluster or self.cluster,
            "values": inputs.values or values,
            "sets": inputs.sets or sets,
            "release_name": inputs.release_name or own.release_name or self.release_name,
            "api_versions": inputs.api_versions or (*self.api_versions, *own.api_versions),
            "namespace": inputs.namespace or own.namespace or self.namespace,
            "kube_version": inputs.kube_version or own.kube_version or self.kube_version,
            "scheduler_config": inputs.scheduler_config or own.scheduler_config or self.scheduler_config,
            "descheduler_policy": inputs.descheduler_policy or own.descheduler_policy or self.descheduler_policy,
        }


def _lies_in(path: str, folders: Iterable[str]) -> bool:
    return any(real(Path(path)).is_relative_to(real(Path(folder))) for folder in folders)


def _holds_chart(path: Manifest) -> bool:
    return (
        isinstance(path, str) and path not in ("", "-") and any(one.what == "chart" for one in find_inputs(Path(path)))
    )


def find_config() -> Path | None:
    """In the working directory, or in one above it within the same Git repository."""
    folders = [Path.cwd(), *Path.cwd().parents]
    root = next((depth for depth, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    candidates = (Path(*[os.pardir] * depth, CONFIG_NAME) for depth in range(root + 1))
    return next(filter(os.path.lexists, candidates), None)


def read_config(path: Path) -> Config:
    """Files that it names are relative to its folder."""
    config, source = read_stored(path, Config, what="config", version_key="version", newest=_FORMAT_VERSION)
    if problems := [source.problem(field, fault) for field, fault in _faults(config, path.parent)]:
        raise InputError(problems)
    environments = [_beside(path.parent, one) for one in config.environments]
    environments = [msgspec.structs.replace(one, name=one.name or one.paths[0]) for one in environments]
    own_waivers = (
        msgspec.structs.replace(waiver, environment=one.name) for one in environments for waiver in one.waivers
    )
    project = _beside(path.parent, config)
    baseline = config.baseline and os.path.normpath(path.parent / config.baseline)
    # Met in a folder, one environment's file of nodes would add them to every other.
    named = (
        name
        for one in (project, *environments)
        for name in (one.cluster, one.scheduler_config, one.descheduler_policy, *one.values)
    )
    files = [Path(name) for name in (*named, baseline) if name and environments and os.path.lexists(name)]
    return msgspec.structs.replace(
        project,
        baseline=baseline,
        exclude=(
            *(glob_from(path.parent, glob) for glob in config.exclude),
            *(glob_of(file) for file in files if file.is_file()),
        ),
        waivers=(*config.waivers, *own_waivers),
        environments=tuple(environments),
    )


def operator_entries(entries: list[Mapping[str, Any]]) -> tuple[Entry, ...]:
    """Entries that are given as Python values. Raises InputError."""
    return _given({"operators": entries}).operators


def given_quorums(quorums: Mapping[str, Any]) -> dict[str, Quorum]:
    """Quorums that are given as Python values. Raises InputError."""
    return _given({"quorums": dict(quorums)}).quorums


def _given(settings: dict[str, Any]) -> Config:
    source = Source("", settings)
    config = converted(source.raw, Config, source)
    if problems := [source.problem(field, fault) for field, fault in _faults(config, Path())]:
        raise InputError(problems)
    return config


def _faults(config: Config, folder: Path) -> Iterator[tuple[FieldPath, str]]:
    names = [one.name or "".join(one.paths[:1]) for one in config.environments]
    holders: dict[FieldPath, _Settings] = {(): config}
    for index, one in enumerate(config.environments):
        field = ("environments", index)
        holders[field] = one
        if not one.name and len(one.paths) != 1:
            yield field, "an environment needs a name, unless it has exactly one path"
        elif names.index(names[index]) < index:
            yield field, f"there is already an environment {names[index]!r}"
        for number, name in enumerate(one.paths):
            if not os.path.lexists(folder / name):
                yield (*field, "paths", number), f"there is no file or folder {name}"
    for name, quorum in config.quorums.items():
        if "*" not in name and name.count("/") < 2:
            yield ("quorums", name), f"{name!r} is not an id such as StatefulSet/default/db, or a pattern with *"
        elif not is_quorum(quorum):
            yield ("quorums", name), "expected majority, or a number from 1 up"
    if config.operators:
        from podplan._sources.operators.faults import faults_of

        yield from faults_of(config.operators, CHECK_RULES)
    for place, holder in holders.items():
        for index, waiver in enumerate(holder.waivers):
            if fault := waiver.fault():
                yield (*place, "waivers", index), fault
            elif waiver.environment is not None:
                yield (*place, "waivers", index, "environment"), "unknown key; put the waiver under `environments`"


def _beside(folder: Path, settings: S) -> S:
    def beside(name: str) -> str:
        return os.path.normpath(folder / name)

    cluster = settings.cluster
    if cluster and ("=" not in cluster or os.path.lexists(beside(cluster))):
        cluster = beside(cluster)
    return msgspec.structs.replace(
        settings,
        paths=tuple(map(beside, settings.paths)),
        cluster=cluster,
        values=tuple(map(beside, settings.values)),
        scheduler_config=settings.scheduler_config and beside(settings.scheduler_config),
        descheduler_policy=settings.descheduler_policy and beside(settings.descheduler_policy),
    )
