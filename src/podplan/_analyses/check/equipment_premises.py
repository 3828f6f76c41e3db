"""Premises about what the nodes offer a pod, where the input does not say: devices, features and drivers."""

from collections.abc import Iterator

from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._kube.objects.requests import devices_of
from podplan._kube.scheduling.plugins.node_declared_features import (
    RESTARTS_ALL,
    features_are_known,
    rule_to_restart_all,
)
from podplan._kube.scheduling.plugins.node_volume_limits import required_drivers
from podplan._kube.versions import Behaviour


def equipment_premises(setup: Setup, workload: Workload) -> Iterator[str]:
    world, name = setup.world, workload.name
    assert workload.latest
    cluster, cls = world.cluster, world.variants.examples(workload.latest)[0].cls
    for resource in devices_of(cls.spec):
        if supplier := setup.loaded.supplied_devices.get(resource):
            yield f"The DeviceClass {supplier} has enough {resource} for {name}, on whichever node its pods need."
    if rule_to_restart_all(cls.spec, cluster.version) and not all(map(features_are_known, world.nodes)):
        yield f"The nodes declare the feature {RESTARTS_ALL}, which {name} needs."
    if cls.spec.host_network and cluster.version.has(Behaviour.NODES_DECLARE_FEATURES):
        details = world.inventory.details_of(workload.owner)
        if details and not details.host_users:
            yield f"The cluster and its nodes have the feature UserNamespacesHostNetworkSupport, which {name} needs."
    for driver in required_drivers(cluster, cls):
        if any(node.name not in cluster.storage.csi_nodes for node in world.nodes):
            yield f"The CSI driver {driver}, which {name} needs, is on the nodes that have no CSINode in the input."
