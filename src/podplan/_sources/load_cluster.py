"""Loads the cluster of an input: its nodes, what runs on them, and its Kubernetes version."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from podplan._errors import InputError, Problem
from podplan._kube.objects.node import Node
from podplan._kube.versions import KubeVersion
from podplan._results import NotChecked
from podplan._sources.clusters.assumed import AssumedCluster
from podplan._sources.clusters.dump import Dump
from podplan._sources.clusters.nodes import ROOMY
from podplan._sources.clusters.pools import NodePool
from podplan._sources.clusters.shape import parse_shape
from podplan._sources.live.snapshot import is_snapshot, read_snapshot
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.read import read_paths
from podplan._sources.options import InputOptions
from podplan._wording import listed

if TYPE_CHECKING:
    from podplan._sources.live.reading import ClusterReading

Progress = Callable[[int, int, str], None]


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems += error.problems


def load_cluster(options: InputOptions, progress: Progress | None, problems: list[Problem]) -> tuple[Loaded, bool]:
    """The cluster, and whether the Kubernetes version is settled. It adds to `problems`."""
    asked = _asked_version(options.kube_version)
    loaded = Loaded(
        manifests=Inventory(),
        cluster=Inventory(),
        version=asked or KubeVersion.default(),
        namespace=options.namespace,
        default_namespace=options.namespace,
    )
    reading = None
    with collecting(problems):
        reading = _read_real_cluster(options, progress)
        if reading:
            loaded = replace(
                loaded,
                cluster=reading.inventory,
                whole_cluster=True,
                is_live=options.live,
                assumptions=reading.assumptions,
                unreadable_kinds=reading.unreadable_kinds,
                hides_device_classes=not reading.coverage.has_device_classes,
                default_namespace=options.namespace or reading.namespace,
                api_versions=reading.api_versions,
            )
        elif options.cluster is not None:
            loaded = _with_described_cluster(loaded, options.cluster, options.namespace)
    running = reading.version if reading else kubelet_version(loaded.cluster)
    return loaded if asked else with_running_version(loaded, running), bool(asked or running)


def _asked_version(text: str | None) -> KubeVersion | None:
    try:
        return None if text is None else KubeVersion.parse(text)
    except ValueError as error:
        raise InputError.of(str(error), file="--kube-version") from None


def kubelet_version(inventory: Inventory) -> str | None:
    """The newest kubelet version. No kubelet is newer than its control plane, so this is the best guess at it."""
    versions = {}
    for text in sorted({node.status.node_info.kubelet_version for node in inventory.of(Node)}):
        with suppress(ValueError):
            versions[KubeVersion.parse(text, nearest=True)] = text
    return versions[max(versions)] if versions else None


def with_running_version(loaded: Loaded, running: str | None) -> Loaded:
    if running is None:
        return loaded
    try:
        return replace(loaded, version=KubeVersion.parse(running))
    except ValueError:
        version = loaded.version
        with suppress(ValueError):
            version = KubeVersion.parse(running, nearest=True)
        note = f"The cluster runs Kubernetes {running}, which podplan does not know; it follows {version}."
        return replace(loaded, version=version, assumptions=(*loaded.assumptions, note))


def _read_real_cluster(options: InputOptions, progress: Progress | None) -> "ClusterReading | None":
    if options.live:
        from podplan._sources.live.read import read_live

        return read_live(options.kubeconfig, options.context, options.namespace, progress)
    if options.cluster is not None and os.path.lexists(options.cluster) and is_snapshot(Path(options.cluster)):
        return read_snapshot(Path(options.cluster))
    return None


def _is_shape(cluster: str) -> bool:
    # Unlike Path.exists, this does not raise for a name that is too long to be a file's.
    return "=" in cluster and not os.path.lexists(cluster)


def _with_described_cluster(loaded: Loaded, cluster: str, namespace: str | None) -> Loaded:
    if _is_shape(cluster):
        return replace(loaded, pools=(parse_shape(cluster),))
    inventory = read_paths([cluster], namespace=namespace, version=loaded.version)
    if not (inventory.of(Node) or inventory.podplan_documents or inventory.karpenter_pools):
        raise InputError.of("holds no Node and no NodePool, so it does not describe a cluster", file=cluster)
    dump = Dump(inventory)
    return replace(loaded, cluster=inventory, whole_cluster=dump.is_whole, assumptions=dump.assumptions)


def with_nodes(loaded: Loaded) -> Loaded:
    """Adds the pools' first nodes, or the assumed cluster if nothing says what nodes there are."""
    declared = {node.name for inventory in (loaded.cluster, loaded.manifests) for node in inventory.of(Node)}
    if loaded.pools:
        _refuse_name_clashes(loaded.pools, declared)
        nodes = Inventory.from_objects([node for pool in loaded.pools for node in pool.nodes()], "the node pools")
        notes = filter(None, map(_default_size_note, loaded.pools))
        return replace(loaded, cluster=loaded.cluster + nodes, assumptions=(*loaded.assumptions, *notes))
    if declared or loaded.karpenter or (loaded.whole_cluster and Node.kind not in loaded.unreadable_kinds):
        return loaded
    assumed = AssumedCluster((loaded.cluster + loaded.manifests).objects)
    return replace(
        loaded,
        cluster=loaded.cluster + Inventory.from_objects(assumed.first_nodes(), "the assumed cluster"),
        assumed_cluster=True,
        assumptions=(*loaded.assumptions, assumed.description()),
    )


def without_karpenter(loaded: Loaded) -> Loaded:
    """For a command that needs its nodes at the start. If the input lists none, they are the assumed cluster's."""
    if not loaded.karpenter:
        return loaded
    why = "this command does not run Karpenter"
    left_out = (NotChecked(object=pool.source.id, why=why) for pool in loaded.karpenter.by_name.values())
    loaded = replace(loaded, karpenter=None, not_checked=(*loaded.not_checked, *left_out))
    return loaded if loaded.pools else with_nodes(loaded)


def _refuse_name_clashes(pools: tuple[NodePool, ...], declared: set[str]) -> None:
    taken = set(declared)
    for pool in pools:
        names = [node.name for node in (*pool.nodes(), *pool.spare_nodes())]
        if clashes := [name for name in names if name in taken]:
            cause = f"would make {listed(clashes)}, which the input already has; describe the nodes in one place"
            raise InputError.of(cause, file="--cluster")
        taken.update(names)


def _default_size_note(pool: NodePool) -> str | None:
    left_out = [
        f"{ROOMY[name]} {unit}" for name, unit in (("cpu", "cpus"), ("memory", "of memory")) if name not in pool.size
    ]
    return f"No size was given for the nodes {pool.name}-*, so each has {listed(left_out)}." if left_out else None
