"""The table, and the resources of an input that it has entries for."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import yaml

from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.kinds import group_of
from podplan._sources.manifests.loose import text_at
from podplan._sources.manifests.source import Source
from podplan._sources.operators.entry import Entry
from podplan._sources.operators.known import BUILT_IN


class Resource(NamedTuple):
    source: Source
    id: str
    in_cluster: bool
    is_stored: bool
    """Whether it is what the cluster has, and not a manifest to apply."""
    is_inferred: bool = False
    """Whether only a reference to it is in the input."""

    @property
    def group(self) -> str:
        return group_of(self.source.raw["apiVersion"])

    @property
    def kind(self) -> str:
        return self.id.split("/")[0]

    @property
    def namespace(self) -> str:
        return self.id.split("/")[1]

    @property
    def key(self) -> str:
        """Its id with the group, which tells it from the workload that has its plain id."""
        return self.id.replace("/", f".{self.group}/", 1)


def table_of(groups: Collection[str], own: Sequence[Entry]) -> list[Entry]:
    """The user's entries for a kind take the place of podplan's."""
    taken = {(one.group, one.kind) for one in own}
    built_in = (entry for group in BUILT_IN if group in groups for entry in _entries_of(group))
    return [*(one for one in built_in if (one.group, one.kind) not in taken), *own]


@cache
def _entries_of(group: str) -> list[Entry]:
    text = (Path(__file__).parent / "table" / f"{group}.yaml").read_bytes()
    return msgspec.convert(yaml.load(text, yaml.CSafeLoader), list[Entry])


def resources_in(loaded: Loaded, table: Sequence[Entry]) -> list[Resource]:
    """In input order, with the cluster's first."""
    kinds = {(one.group, kind) for one in table for kind in (one.kind, one.parent and one.parent.kind)}
    found = [
        Resource(
            source,
            source.id_in(loaded.default_namespace or DEFAULT_NAMESPACE),
            in_cluster=inventory is loaded.cluster,
            is_stored=inventory is loaded.cluster or bool(text_at(source.raw, "metadata", "uid")),
        )
        for inventory in (loaded.cluster, loaded.manifests)
        for source in inventory.parsed_others
        if (group_of(source.raw["apiVersion"]), source.raw["kind"]) in kinds
    ]
    known = {one.key for one in found}
    return [*{one.key: one for one in _inferred(loaded, table) if one.key not in known}.values(), *found]


def _inferred(loaded: Loaded, table: Sequence[Entry]) -> Iterator[Resource]:
    """A budget that waits for a switchover would seem to block every drain, so its owner counts even if left out."""
    kinds = {(one.group, one.kind) for one in table if one.switchover}
    for inventory in (loaded.cluster, loaded.manifests):
        for budget in inventory.of(PodDisruptionBudget):
            owner = budget.metadata.controller
            if owner and (group_of(owner.api_version), owner.kind) in kinds:
                yield inferred(
                    owner.api_version, owner.kind, budget.namespace, owner.name, inventory.source(budget).file
                )


def inferred(api_version: str, kind: str, namespace: str, name: str, file: str) -> Resource:
    """A resource that something in `file` refers to, and that the input lacks."""
    source = Source(file, {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
    return Resource(source, source.id_in(namespace), in_cluster=True, is_stored=True, is_inferred=True)
