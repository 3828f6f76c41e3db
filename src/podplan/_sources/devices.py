"""Finds the extended resources that a DeviceClass supplies. podplan counts no devices, and says so."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from podplan._errors import InputError
from podplan._kube.objects.node import Node
from podplan._kube.objects.quantity import milli
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.requests import DEVICE_CLASS_PREFIX, devices_of, is_extended
from podplan._kube.versions import Behaviour
from podplan._results import NotChecked
from podplan._sources.clusters.demands import pod_specs
from podplan._sources.loaded import DEVICE_CLASS, Loaded

_NAME = ("spec", "extendedResourceName")


def with_devices(loaded: Loaded) -> Loaded:
    """The input with its `supplied_devices`. It must have its nodes already."""
    classes = dict(_declared(loaded))
    if not loaded.version.has(Behaviour.DEVICE_CLASSES_SUPPLY_RESOURCES):
        why = "by default it supplies {} only from Kubernetes 1.36; give your version with --kube-version"
        return replace(
            _with_gaps(loaded, _lacking(loaded) if classes else (), classes, why), hides_device_classes=False
        )
    lacking = _lacking(loaded)
    if loaded.api_versions is None:
        # Only a real cluster can show that a class which a pod names does not exist.
        named = (name for name in lacking if name.startswith(DEVICE_CLASS_PREFIX))
        classes |= {name: name.removeprefix(DEVICE_CLASS_PREFIX) for name in named}
    supplied = {name: supplier for name, supplier in classes.items() if not _every_node_has(loaded, name)}
    why = "its devices are not counted, so a node that lists no {} is taken to have enough"
    loaded = replace(_with_gaps(loaded, lacking, supplied, why), supplied_devices=supplied)
    if not (lacking and loaded.hides_device_classes):
        return replace(loaded, hides_device_classes=False)
    note = "RBAC or an older snapshot hides the DeviceClasses, which may supply extended resources."
    return replace(loaded, assumptions=(*loaded.assumptions, note))


def _lacking(loaded: Loaded) -> list[str]:
    """The resources that some pod asks for, and that only a DeviceClass could supply on some node."""
    specs = pod_specs((loaded.cluster + loaded.manifests).objects)
    asked = {name for _, spec in specs for name in devices_of(spec)}
    return sorted(name for name in asked if not _every_node_has(loaded, name))


def _with_gaps(loaded: Loaded, resources: Iterable[str], classes: Mapping[str, str], why: str) -> Loaded:
    gaps = (
        NotChecked(object=f"{DEVICE_CLASS}/{classes[one]}", why=why.format(one)) for one in resources if one in classes
    )
    return replace(loaded, not_checked=(*loaded.not_checked, *gaps))


def _declared(loaded: Loaded) -> Iterator[tuple[str, str]]:
    """Each resource with its class. A class in the manifests replaces the cluster's of that name."""
    sources = (loaded.cluster + loaded.manifests).custom("resource.k8s.io", DEVICE_CLASS)
    for name, source in {str(value_at(one.raw, ("metadata", "name"))): one for one in sources}.items():
        yield DEVICE_CLASS_PREFIX + name, name
        if (resource := value_at(source.raw, _NAME)) is not None:
            if not (isinstance(resource, str) and is_extended(resource)):
                raise InputError([source.problem(_NAME, "must be an extended resource, such as example.com/gpu")])
            yield resource, name


def _every_node_has(loaded: Loaded, resource: str) -> bool:
    """The scheduler asks a DeviceClass only on a node that has none of the resource to allocate."""
    if loaded.assumed_cluster or loaded.karpenter:
        return False
    sizes = [node.status.allocatable for node in (loaded.cluster + loaded.manifests).of(Node)]
    return all(milli(size.get(resource, 0)) for size in (*sizes, *(pool.size for pool in loaded.pools)))
