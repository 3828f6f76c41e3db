"""Validates claims, volumes and storage classes."""

from collections.abc import Sequence

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.apiserver.validation.names import check_label_key, check_selector, check_subdomain
from podplan._kube.apiserver.validation.placement import check_node_selector
from podplan._kube.objects.quantity import Quantity, canonical, milli
from podplan._kube.objects.storage import (
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    PersistentVolumeClaimSpec,
    StorageClass,
)

_ACCESS_MODES = ("ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod")
_VOLUME_MODES = ("Block", "Filesystem")


def check_claim(root: Field, claim: PersistentVolumeClaim) -> None:
    check_claim_spec(root / "spec", claim.spec)


def check_claim_spec(field: Field, spec: PersistentVolumeClaimSpec) -> None:
    _check_access_modes(field / "accessModes", spec.access_modes)
    check_selector(field / "selector", spec.selector)
    size = (field / "resources" / "requests" / "storage").called((field / "resources").key("storage"))
    _check_size(size, spec.resources.requests.get("storage"))
    if spec.storage_class_name:
        check_subdomain(field / "storageClassName", spec.storage_class_name)
    (field / "volumeMode").one_of(spec.volume_mode, _VOLUME_MODES)


def _check_access_modes(field: Field, modes: Sequence[str]) -> None:
    if not modes and field.is_new:
        field.required("at least 1 access mode is required")
    for place, mode in field.each(modes):
        place.called(field).one_of(mode, _ACCESS_MODES)
    if "ReadWriteOncePod" in modes and len(set(modes) & set(_ACCESS_MODES)) > 1:
        field.forbidden("may not use ReadWriteOncePod with other access modes")


def _check_size(field: Field, size: Quantity | None) -> None:
    if size is None:
        if field.is_new:
            field.required()
    elif milli(size) <= 0:
        field.invalid(canonical(size), "must be greater than zero")


def check_volume(root: Field, volume: PersistentVolume) -> None:
    field, spec = root / "spec", volume.spec
    _check_access_modes(field / "accessModes", spec.access_modes)
    capacity = field / "capacity"
    _check_size(capacity.key("storage") if "storage" in spec.capacity else capacity, spec.capacity.get("storage"))
    if spec.storage_class_name:
        check_subdomain(field / "storageClassName", spec.storage_class_name)
    (field / "volumeMode").one_of(spec.volume_mode, _VOLUME_MODES)
    if spec.node_affinity is None:
        if spec.local is not None:
            (field / "nodeAffinity").required("Local volume requires node affinity")
    elif spec.node_affinity.required is None:
        (field / "nodeAffinity" / "required").required("must specify required node constraints")
    else:
        check_node_selector(field / "nodeAffinity" / "required", spec.node_affinity.required)


def check_storage_class(root: Field, storage_class: StorageClass) -> None:
    if not storage_class.provisioner:
        (root / "provisioner").required()
    (root / "volumeBindingMode").one_of(storage_class.volume_binding_mode, ("Immediate", "WaitForFirstConsumer"))
    # The server takes an empty term for a repeated one.
    terms: set[frozenset[object]] = {frozenset()}
    for place, term in (root / "allowedTopologies").each(storage_class.allowed_topologies):
        expressions = place / "matchLabelExpressions"
        keys: set[str] = set()
        for entry, requirement in expressions.each(term.match_label_expressions):
            check_label_key(entry / "key", requirement.key)
            (entry / "key").unique(requirement.key, keys)
            if not requirement.values:
                (entry / "values").required()
            values: set[str] = set()
            for item, value in (entry / "values").each(requirement.values):
                item.unique(value, values)
        meaning = frozenset((one.key, frozenset(one.values)) for one in term.match_label_expressions)
        if meaning in terms:
            expressions.duplicate("")
        terms.add(meaning)


def check_csi_node(root: Field, node: CSINode) -> None:
    names: set[str] = set()
    for place, driver in (root / "spec" / "drivers").each(node.spec.drivers):
        check_subdomain(place / "name", driver.name.lower())
        (place / "name").unique(driver.name, names)
        (place / "allocatable" / "count").not_negative(driver.allocatable.count if driver.allocatable else None)
