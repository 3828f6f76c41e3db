"""Which resources have an entry. An input that holds none of them never loads the table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.kinds import group_of

if TYPE_CHECKING:
    from podplan._sources.operators.entry import Entry

BUILT_IN = {
    "acid.zalan.do": ("postgresql",),
    "elasticsearch.k8s.elastic.co": ("Elasticsearch",),
    "kafka.strimzi.io": ("Kafka", "KafkaNodePool"),
    "monitoring.coreos.com": ("Alertmanager", "Prometheus"),
    "postgresql.cnpg.io": ("Cluster",),
}
"""The kinds of each group that has a file in `table/`."""


def has_entry(api_version: str, kind: str, own: Sequence["Entry"]) -> bool:
    group = group_of(api_version)
    return kind in BUILT_IN.get(group, ()) or any((one.group, one.kind) == (group, kind) for one in own)


def with_operators(loaded: Loaded, own: Sequence["Entry"]) -> Loaded:
    """Adds what the operators make of their resources. `own` are the user's entries. Raises InputError."""
    inventories = loaded.cluster, loaded.manifests
    kinds = {(one.raw["apiVersion"], one.raw["kind"]) for each in inventories for one in each.parsed_others}
    owners = (budget.metadata.controller for each in inventories for budget in each.of(PodDisruptionBudget))
    kinds.update((owner.api_version, owner.kind) for owner in owners if owner)
    groups = {group_of(api_version) for api_version, kind in kinds if has_entry(api_version, kind, own)}
    if not groups:
        return loaded
    from podplan._sources.operators.merging import expanded
    from podplan._sources.operators.resources import table_of

    return expanded(loaded, table_of(groups, own))


def update_with_operators(loaded: Loaded, update: Inventory, own: Sequence["Entry"]) -> Inventory:
    """The same for the manifests of a later step, whose resources update those of `loaded`."""
    if not any(has_entry(one.raw["apiVersion"], one.raw["kind"], own) for one in update.parsed_others):
        return update
    first = loaded.operators.loaded if loaded.operators else loaded
    return with_operators(replace(first, cluster=first.cluster + first.manifests, manifests=update), own).manifests
