"""Loads a command's whole input: manifests, cluster, Kubernetes version and scheduler configuration."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from podplan._errors import InputError, Problem
from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.apiserver.validation.names import is_subdomain
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import Namespace
from podplan._kube.objects.workloads import Controller
from podplan._kube.versions import KubeVersion
from podplan._results import NotChecked
from podplan._sources.clusters.assumed import AssumedCluster
from podplan._sources.clusters.dump import Dump
from podplan._sources.clusters.nodes import ROOMY
from podplan._sources.clusters.pools import NodePool, read_pools
from podplan._sources.clusters.shape import parse_shape
from podplan._sources.live.snapshot import is_snapshot, read_snapshot
from podplan._sources.loaded import SCHEDULER_CONFIG, Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.read import inventory_of, read_documents, read_parts, read_paths
from podplan._sources.manifests.renderer import Renderer
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.options import InputOptions
from podplan._sources.updates import refuse_immutable_changes, without_remade
from podplan._sources.webhooks import webhook_assumptions
from podplan._wording import listed

if TYPE_CHECKING:
    from podplan._kube.scheduling.config import SchedulerConfig
    from podplan._sources.live.reading import ClusterReading

Progress = Callable[[int, int, str], None]


def load(options: InputOptions, progress: Progress | None = None, renderer: Renderer | None = None) -> Loaded:
    """Loads the input. Raises one InputError with the problems of all its parts."""
    _check_flags(options)
    asked = _asked_version(options.kube_version)
    problems: list[Problem] = []
    loaded = Loaded(
        manifests=Inventory(),
        cluster=Inventory(),
        version=asked or KubeVersion.default(),
        namespace=options.namespace,
        default_namespace=options.namespace,
    )
    reading = None
    with _collecting(problems):
        reading = _read_real_cluster(options, progress)
        if reading:
            loaded = replace(
                loaded,
                cluster=reading.inventory,
                whole_cluster=True,
                assumptions=reading.assumptions,
                unreadable_kinds=reading.unreadable_kinds,
                default_namespace=options.namespace or reading.namespace,
            )
        elif options.cluster is not None:
            loaded = _with_described_cluster(loaded, options.cluster, options.namespace)
    running = reading.version if reading else _kubelet_version(loaded.cluster)
    if not asked:
        loaded = _with_running_version(loaded, running)
    with _collecting(problems):
        loaded = without_remade(replace(loaded, manifests=_read_manifests(options, loaded, renderer)))
    if not asked and not running:
        loaded = _with_running_version(loaded, _kubelet_version(loaded.manifests))
    with _collecting(problems):
        documents = (*loaded.cluster.podplan_documents, *loaded.manifests.podplan_documents)
        loaded = replace(loaded, pools=(*loaded.pools, *read_pools(documents)))
    if options.scheduler_config is not None:
        with _collecting(problems):
            loaded = replace(loaded, scheduler_config=read_scheduler_config(options.scheduler_config))
    if problems:
        raise InputError(problems)
    settings = loaded.scheduler_config.not_modelled if loaded.scheduler_config else ()
    left_out = (NotChecked(object=SCHEDULER_CONFIG, why=why) for why in settings)
    loaded = _with_nodes(loaded)
    return replace(
        loaded,
        assumptions=(*loaded.assumptions, *webhook_assumptions(loaded.manifests, loaded.cluster)),
        not_checked=(*loaded.cluster.not_checked, *loaded.manifests.not_checked, *left_out),
        warnings=(*loaded.cluster.warnings, *loaded.manifests.warnings, *_missing_namespace(loaded)),
    )


def update_reader(options: InputOptions, loaded: Loaded) -> Callable[[str | Path], Inventory]:
    """A function that reads the file of an `apply` step with the same options as the first manifests."""

    def read(path: str | Path) -> Inventory:
        is_chart = os.path.lexists(Path(path, "Chart.yaml")) or str(path).endswith(".tgz")
        flags = options if is_chart else replace(options, values=(), sets=())
        return _read_manifests(replace(flags, paths=(path,)), loaded)

    return read


def require_workloads(loaded: Loaded) -> None:
    """Refuses input with no workload, so that an empty chart, a wrong folder or a mistyped `-n` cannot pass."""
    if any(isinstance(obj, Controller | Pod) for obj in loaded.manifests.objects):
        return
    inhabited = {obj.namespace for obj in loaded.cluster.objects if isinstance(obj, Controller | Pod)}
    if inhabited:
        if loaded.namespace is None or loaded.namespace in inhabited:
            return
        cause = f"no workload runs in {loaded.namespace}; there are some in {listed(sorted(inhabited), 8)}"
        raise InputError.of(cause, file="--namespace")
    cause = "the input holds no workload (a Deployment, StatefulSet, DaemonSet, Job, Pod or the like)"
    raise InputError.of("\n".join([cause, *(f"not checked: {one.object}: {one.why}" for one in loaded.not_checked)]))


def _missing_namespace(loaded: Loaded) -> Iterator[str]:
    if loaded.namespace and loaded.whole_cluster and Namespace.kind not in loaded.unreadable_kinds:
        known = {one.name for part in (loaded.cluster, loaded.manifests) for one in part.of(Namespace)}
        if loaded.namespace not in known:
            yield f"--namespace: the cluster has no namespace {loaded.namespace}"


@contextmanager
def _collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems += error.problems


def _check_flags(options: InputOptions) -> None:
    if options.live and options.cluster is not None:
        raise InputError.of("give --live or --cluster, not both")
    if not options.live and (options.kubeconfig or options.context):
        raise InputError.of("has no effect without --live", file="--kubeconfig" if options.kubeconfig else "--context")
    if options.cluster == "-" and "-" in options.paths:
        raise InputError.of("standard input cannot be both the manifests and the cluster", file="--cluster")
    if options.namespace and not is_subdomain(options.namespace):
        raise InputError.of(f"{options.namespace!r} is not a namespace's name", file="--namespace")
    if options.cluster == "":
        raise InputError.of("is empty; give a file, or a shape such as zones=3,nodes=6", file="--cluster")


def _asked_version(text: str | None) -> KubeVersion | None:
    try:
        return None if text is None else KubeVersion.parse(text)
    except ValueError as error:
        raise InputError.of(str(error), file="--kube-version") from None


def _kubelet_version(inventory: Inventory) -> str | None:
    """The newest kubelet version. No kubelet is newer than its control plane, so this is the best guess at it."""
    versions = {}
    for text in sorted({node.status.node_info.kubelet_version for node in inventory.of(Node)}):
        with suppress(ValueError):
            versions[KubeVersion.parse(text, nearest=True)] = text
    return versions[max(versions)] if versions else None


def _with_running_version(loaded: Loaded, running: str | None) -> Loaded:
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
    if not inventory.of(Node) and not inventory.podplan_documents:
        raise InputError.of("holds no Node and no NodePool, so it does not describe a cluster", file=cluster)
    dump = Dump(inventory)
    return replace(loaded, cluster=inventory, whole_cluster=dump.is_whole, assumptions=dump.assumptions)


def _read_manifests(options: InputOptions, loaded: Loaded, renderer: Renderer | None = None) -> Inventory:
    namespace = loaded.default_namespace or DEFAULT_NAMESPACE
    settings = ReadSettings(options=options, namespace=namespace, version=loaded.version, cluster=loaded.cluster)
    manifests = inventory_of(read_parts(settings, renderer), settings)
    refuse_immutable_changes(manifests, loaded.cluster)
    return manifests


def read_scheduler_config(file: str) -> "SchedulerConfig":
    from podplan._kube.scheduling.config_file import parse_config

    documents = read_documents(file)
    if len(documents) != 1 or not isinstance(documents[0].raw, dict):
        raise InputError.of("must hold one KubeSchedulerConfiguration, and nothing else", file=file)
    return parse_config(documents[0].raw, file, documents[0].locate)


def _with_nodes(loaded: Loaded) -> Loaded:
    """Adds the pools' first nodes, or the assumed cluster if nothing says what nodes there are."""
    declared = {node.name for inventory in (loaded.cluster, loaded.manifests) for node in inventory.of(Node)}
    if loaded.pools:
        _refuse_name_clashes(loaded.pools, declared)
        nodes = Inventory.from_objects([node for pool in loaded.pools for node in pool.nodes()], "the node pools")
        notes = filter(None, map(_default_size_note, loaded.pools))
        return replace(loaded, cluster=loaded.cluster + nodes, assumptions=(*loaded.assumptions, *notes))
    if declared or (loaded.whole_cluster and Node.kind not in loaded.unreadable_kinds):
        return loaded
    assumed = AssumedCluster((loaded.cluster + loaded.manifests).objects)
    return replace(
        loaded,
        cluster=loaded.cluster + Inventory.from_objects(assumed.first_nodes(), "the assumed cluster"),
        assumed_cluster=True,
        assumptions=(*loaded.assumptions, assumed.description()),
    )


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


def load_environments(
    options: InputOptions, progress: Progress | None = None, renderer: Renderer | None = None
) -> list[Loaded]:
    """Loads each environment of the input. An input that defines no workload twice is one environment."""
    return [load(options, progress, renderer)]
