"""Where the input comes from. Importing this is cheap, so that `--help` stays fast."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from podplan._kube.objects.operated import Quorum
    from podplan._sources.operators.entry import Entry

Manifest: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""A path, as on the command line, or one Kubernetes object."""


class Piped(str):
    """A PATH that can be read only once, such as `-`, with the bytes that have been read from it."""

    data: bytes

    def __new__(cls, path: str, data: bytes) -> "Piped":
        piped = super().__new__(cls, path)
        piped.data = data
        return piped


@dataclass(frozen=True, kw_only=True)
class Declared:
    """An environment of the config file."""

    name: str
    paths: tuple[str, ...]
    settings: Mapping[str, Any]
    """The fields of InputOptions in which it differs from the command's."""


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    paths: tuple[Manifest, ...] = ()
    cluster: str | None = None
    values: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    release_name: str | None = None
    api_versions: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    environment: str | None = None
    declared: tuple[Declared, ...] = ()
    operators: "tuple[Entry, ...]" = ()
    quorums: "Mapping[str, Quorum]" = field(default_factory=dict)
    download: bool = False
    namespace: str | None = None
    kube_version: str | None = None
    scheduler_config: str | None = None
    descheduler_policy: str | None = None
    live: bool = False
    kubeconfig: str | None = None
    context: str | None = None
    seed: int = 0
