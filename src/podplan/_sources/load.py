"""Loads a command's whole input: manifests, cluster, Kubernetes version and scheduler configuration."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from podplan._errors import InputError, Problem
from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.apiserver.validation.names import is_subdomain
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import Namespace
from podplan._kube.objects.workloads import Controller
from podplan._kube.versions import NEWEST_MINOR
from podplan._results import NotChecked
from podplan._sources.clusters.group_limits import is_node_group, read_group_limits
from podplan._sources.clusters.node_groups import with_node_groups
from podplan._sources.clusters.pools import read_pools
from podplan._sources.descheduler.finding import with_descheduler
from podplan._sources.devices import with_devices
from podplan._sources.environments import (
    declared_in,
    groups_of,
    has_undeclared_paths,
    options_of,
    picked,
    undeclared_groups,
)
from podplan._sources.load_cluster import (
    Progress,
    collecting,
    kubelet_version,
    load_cluster,
    with_nodes,
    with_running_version,
)
from podplan._sources.loaded import SCHEDULER_CONFIG, Loaded
from podplan._sources.manifests.grouping import Group, group
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.read import inventory_of, read_documents, read_parts
from podplan._sources.manifests.renderer import Renderer
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.strays import skipped_warning
from podplan._sources.operators.known import update_with_operators, with_operators
from podplan._sources.options import InputOptions
from podplan._sources.rollout_references import with_borrowed_templates
from podplan._sources.updates import refuse_immutable_changes, replacements, without_remade
from podplan._sources.webhooks import webhook_assumptions
from podplan._wording import listed

if TYPE_CHECKING:
    from podplan._kube.scheduling.config import SchedulerConfig


def load(options: InputOptions, progress: Progress | None = None, renderer: Renderer | None = None) -> Loaded:
    """Loads an input that has one environment, or of which `--environment` picks one."""
    first, *others = load_environments(options, progress, renderer)
    if others:
        names = [one.environment or "" for one in (first, *others)]
        cause = f"this command takes one environment, and the input has {len(names)}: {listed(names, 12)}"
        raise InputError.of(f"{cause}; pick one, as in --environment {shlex.quote(names[0])}")
    return first


def load_environments(
    options: InputOptions, progress: Progress | None = None, renderer: Renderer | None = None
) -> list[Loaded]:
    """Loads each environment. Raises one InputError with the problems of all their parts."""
    _check_flags(options)
    loader = _Loader(progress, renderer)
    found: dict[Group, tuple[_Input, str | None]] = {}
    declared = declared_in(options)
    for one in declared:
        read = loader.read(options_of(one, options))
        found |= dict.fromkeys(groups_of(one, read.parts, read.settings), (read, one.name))
    if not declared:
        read = loader.read(options)
        found |= dict.fromkeys(group(read.parts, read.settings), (read, None))
    elif has_undeclared_paths(options):
        read = loader.read(options)
        found |= dict.fromkeys(undeclared_groups(read.parts, read.settings, found), (read, None))
    environments = []
    for chosen in picked(list(found), options.environment) if not loader.problems else found:
        read, name = found[chosen]
        with collecting(loader.problems):
            environments.append(replace(_finished(read, chosen), declared=name))
    if loader.problems:
        raise InputError(dict.fromkeys(loader.problems))
    skipped = skipped_warning([part for one in found for part in one.parts])
    return [replace(one, warnings=(*one.warnings, *skipped)) for one in environments]


class _Input(NamedTuple):
    cluster: Loaded
    """Everything but the manifests."""
    has_version: bool
    settings: ReadSettings
    parts: Sequence[Part]


class _Loader:
    """Reads each cluster once, and the manifests once for all the environments that would render them alike."""

    def __init__(self, progress: Progress | None, renderer: Renderer | None) -> None:
        self._progress, self._renderer = progress, renderer or Renderer()
        self._clusters: dict[object, tuple[Loaded, bool]] = {}
        self._readings: list[tuple[object, Sequence[Part]]] = []
        self.problems: list[Problem] = []

    def read(self, options: InputOptions) -> _Input:
        key = options.cluster, options.namespace, options.kube_version
        if key not in self._clusters:
            self._clusters[key] = load_cluster(options, self._progress, self.problems)
        loaded, has_version = self._clusters[key]
        settings = _settings(options, loaded)
        flags = replace(options, cluster=None, scheduler_config=None, descheduler_policy=None)
        rendering = flags, loaded.version, loaded.cluster.objects
        parts = next((parts for known, parts in self._readings if known == rendering), None)
        if parts is None:
            parts = read_parts(settings, self._renderer)
            self._readings.append((rendering, parts))
        return _Input(loaded, has_version, settings, parts)


def _finished(read: _Input, chosen: Group) -> Loaded:
    """The cluster with one environment's manifests."""
    options, problems = read.settings.options, list[Problem]()
    loaded = replace(
        read.cluster,
        environment=chosen.name,
        homes=chosen.homes,
        unrendered=any(part.not_checked for part in chosen.parts),
    )
    with collecting(problems):
        manifests = _manifests(chosen.parts, read.settings)
        cluster = with_borrowed_templates(loaded.cluster)
        notes = (*(note for part in chosen.parts for note in part.assumptions), *replacements(manifests))
        loaded = without_remade(
            replace(
                loaded,
                cluster=cluster,
                manifests=with_borrowed_templates(manifests, cluster),
                assumptions=(*loaded.assumptions, *notes),
            )
        )
        loaded = replace(with_operators(loaded, options.operators), quorums=options.quorums)
    if not read.has_version:
        loaded = with_running_version(loaded, kubelet_version(loaded.manifests))
    with collecting(problems):
        loaded = _with_pools(loaded)
    if options.scheduler_config is not None:
        with collecting(problems):
            config = read_scheduler_config(options.scheduler_config, loaded.version.minor)
            loaded = replace(loaded, scheduler_config=config)
    if problems:
        raise InputError(problems)
    settings = loaded.scheduler_config.not_modelled if loaded.scheduler_config else ()
    left_out = (NotChecked(object=SCHEDULER_CONFIG, why=why) for why in settings)
    loaded = with_devices(with_nodes(loaded))
    loaded = replace(
        loaded,
        assumptions=(*loaded.assumptions, *webhook_assumptions(loaded.manifests, loaded.cluster)),
        not_checked=(*loaded.not_checked, *loaded.cluster.not_checked, *loaded.manifests.not_checked, *left_out),
        warnings=(*loaded.cluster.warnings, *loaded.manifests.warnings, *_missing_namespace(loaded)),
    )
    return with_descheduler(loaded, options.descheduler_policy)


def _with_pools(loaded: Loaded) -> Loaded:
    """Reads podplan's own node pools, cluster-autoscaler's node groups, and Karpenter's pools."""
    documents = (*loaded.cluster.podplan_documents, *loaded.manifests.podplan_documents)
    types = [one for one in documents if (one.raw["apiVersion"], one.raw["kind"]) == ("podplan.io/v1", "InstanceType")]
    own = (one for one in documents if not (one in types or is_node_group(one)))
    loaded = replace(loaded, pools=(*loaded.pools, *read_pools(own)))
    loaded = with_node_groups(loaded, read_group_limits(documents))
    pools = [*loaded.cluster.karpenter_pools, *loaded.manifests.karpenter_pools]
    if not (pools or types):
        return loaded
    from podplan._sources.karpenter.market import with_karpenter

    return with_karpenter(loaded, pools, types)


def update_reader(options: InputOptions, loaded: Loaded) -> Callable[[str | Path], Inventory]:
    """A function that reads the file of an `apply` step with the same options as the first manifests."""

    options = next((options_of(one, options) for one in options.declared if one.name == loaded.declared), options)

    def read(path: str | Path) -> Inventory:
        is_chart = os.path.lexists(Path(path, "Chart.yaml")) or str(path).endswith(".tgz")
        flags = options if is_chart else replace(options, values=(), sets=())
        settings = _settings(replace(flags, paths=(path,)), loaded)
        update = with_borrowed_templates(_manifests(read_parts(settings), settings), loaded.cluster + loaded.manifests)
        return update_with_operators(loaded, update, options.operators)

    return read


def require_workloads(*environments: Loaded) -> None:
    """Refuses input with no workload, so that an empty chart, a wrong folder or a mistyped `-n` cannot pass."""
    for loaded in environments:
        if loaded.unrendered or any(isinstance(obj, Controller | Pod) for obj in loaded.manifests.objects):
            return
    loaded = environments[0]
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


def _settings(options: InputOptions, loaded: Loaded) -> ReadSettings:
    return ReadSettings(
        options=options,
        namespace=loaded.default_namespace or DEFAULT_NAMESPACE,
        version=loaded.version,
        cluster=loaded.cluster,
        api_versions=loaded.api_versions,
    )


def _manifests(parts: Sequence[Part], settings: ReadSettings) -> Inventory:
    manifests = inventory_of(parts, settings)
    refuse_immutable_changes(manifests, settings.cluster)
    return manifests


def read_scheduler_config(file: str, minor: int = NEWEST_MINOR) -> "SchedulerConfig":
    from podplan._kube.scheduling.config_file import parse_config

    documents = read_documents(file)
    if len(documents) != 1 or not isinstance(documents[0].raw, dict):
        raise InputError.of("must hold one KubeSchedulerConfiguration, and nothing else", file=file)
    return parse_config(documents[0].raw, file, documents[0].locate, minor)
