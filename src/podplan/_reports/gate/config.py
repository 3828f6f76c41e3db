"""The project's config file, which holds defaults for flags, and waivers."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from podplan._errors import InputError
from podplan._reports.gate.stored import Stored, read_stored
from podplan._reports.gate.waivers import Waiver
from podplan._sources.manifests.finding import find_inputs
from podplan._sources.options import InputOptions, Manifest

CONFIG_NAME = ".podplan.yaml"
_FORMAT_VERSION = 1


class Config(Stored, frozen=True, kw_only=True):
    """It cannot ask for `--live`: a file in a pull request must not choose a kubeconfig, which can run programs."""

    version: int = _FORMAT_VERSION
    paths: tuple[str, ...] = ()
    cluster: str | None = None
    values: tuple[str, ...] = ()
    sets: tuple[str, ...] = msgspec.field(default=(), name="set")
    namespace: str | None = None
    kube_version: str | None = None
    scheduler_config: str | None = None
    fail_on: Literal["always", "possible", "unguarded"] = "possible"
    strict: bool = False
    baseline: str | None = None
    waivers: tuple[Waiver, ...] = ()

    def fill(self, inputs: InputOptions) -> InputOptions:
        """`inputs`, with this file's value for each flag that was not given."""
        for_helm = bool(self.values or self.sets) and (not inputs.paths or any(map(_holds_chart, inputs.paths)))
        return replace(
            inputs,
            paths=inputs.paths or self.paths,
            cluster=inputs.cluster if inputs.live or inputs.cluster is not None else self.cluster,
            values=inputs.values or (self.values if for_helm else ()),
            sets=inputs.sets or (self.sets if for_helm else ()),
            namespace=inputs.namespace or self.namespace,
            kube_version=inputs.kube_version or self.kube_version,
            scheduler_config=inputs.scheduler_config or self.scheduler_config,
        )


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
    faults = ((index, waiver.fault()) for index, waiver in enumerate(config.waivers))
    if problems := [source.problem(("waivers", index), fault) for index, fault in faults if fault]:
        raise InputError(problems)

    def beside(name: str) -> str:
        return os.path.normpath(path.parent / name)

    cluster = config.cluster
    if cluster and ("=" not in cluster or os.path.lexists(beside(cluster))):
        cluster = beside(cluster)
    return msgspec.structs.replace(
        config,
        paths=tuple(map(beside, config.paths)),
        cluster=cluster,
        values=tuple(map(beside, config.values)),
        scheduler_config=config.scheduler_config and beside(config.scheduler_config),
        baseline=config.baseline and beside(config.baseline),
    )
