"""CSI migration. On a migrated node, an in-tree volume's zone is matched against the CSI driver's zone label."""

from msgspec.structs import replace

from podplan._kube.cluster.masks import Mask
from podplan._kube.cluster.state import Cluster
from podplan._kube.objects.labels import LEGACY_REGION, LEGACY_ZONE, MIGRATED_PLUGINS, REGION, ZONE
from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.node import NodeSelectorTerm
from podplan._kube.objects.storage import PersistentVolume

Terms = tuple[NodeSelectorTerm, ...]
ZONE_KEYS = {
    "kubernetes.io/aws-ebs": "topology.ebs.csi.aws.com/zone",
    "kubernetes.io/gce-pd": "topology.gke.io/zone",
    "kubernetes.io/cinder": "topology.cinder.csi.openstack.org/zone",
}


def in_tree_plugin(volume: PersistentVolume) -> str | None:
    sources = (volume.spec.aws_elastic_block_store, volume.spec.gce_persistent_disk, volume.spec.cinder)
    return next((plugin for plugin, source in zip(ZONE_KEYS, sources, strict=True) if source), None)


def migrated_nodes(cluster: Cluster, plugin: str) -> Mask:
    def find() -> Mask:
        return cluster.node_index.named(
            name
            for name, csi_node in cluster.storage.csi_nodes.items()
            if plugin in csi_node.metadata.annotations.get(MIGRATED_PLUGINS, "").split(",")
        )

    return cluster.node_index.derived.get(("migrated", plugin, cluster.storage.limits_revision), find)


def migrated_terms(volume: PersistentVolume, plugin: str, terms: Terms) -> Terms:
    """The volume's node affinity, translated for a migrated node. If it names no zone, the zone label is used."""
    labels, in_terms = volume.metadata.labels, {entry.key for term in terms for entry in term.match_expressions}
    zone = next((key for keys in (in_terms, labels) for key in (ZONE, LEGACY_ZONE) if key in keys), None)
    if zone is None:
        return terms
    renamed = {zone: ZONE_KEYS[plugin]} | ({LEGACY_REGION: REGION} if zone == LEGACY_ZONE else {})
    zones = () if zone in in_terms else tuple(filter(None, labels[zone].split("__")))
    added = (Requirement(key=zone, operator="In", values=zones),) if zones else ()
    return tuple(
        replace(
            term,
            match_expressions=tuple(
                replace(entry, key=renamed.get(entry.key, entry.key)) for entry in (*term.match_expressions, *added)
            ),
        )
        for term in terms or (NodeSelectorTerm(),) * len(added)
    )
