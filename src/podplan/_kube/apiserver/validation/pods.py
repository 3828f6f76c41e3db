"""Validates a pod's spec, in a Pod or in a template."""

from collections.abc import Mapping, Sequence

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.apiserver.validation.names import check_dns_label, check_label_key, check_labels, check_subdomain
from podplan._kube.apiserver.validation.placement import (
    check_affinity,
    check_label_keys,
    check_spread,
    check_tolerations,
)
from podplan._kube.apiserver.validation.resources import check_pod_resources
from podplan._kube.apiserver.validation.storage import check_claim_spec
from podplan._kube.objects.labels import POD_DELETION_COST
from podplan._kube.objects.pod import Container, PodSpec, PodTemplateSpec, Volume
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.versions import Behaviour

PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")
_RESTART_POLICIES = ("Always", "OnFailure", "Never")


def check_template(field: Field, template: PodTemplateSpec) -> None:
    check_labels((field / "metadata" / "labels").called(field / "labels"), template.metadata.labels)
    annotations = (field / "metadata" / "annotations").called(field / "annotations")
    check_deletion_cost(annotations, template.metadata.annotations)
    check_pod_spec(field / "spec", template.spec)


def check_deletion_cost(field: Field, annotations: Mapping[str, str]) -> None:
    text = annotations.get(POD_DELETION_COST)
    if text is not None and text != "0" and field.is_new:
        cost = parse_int64(text)
        if cost is None or text[0] in "+0" or not -(2**31) <= cost < 2**31:
            field.key(POD_DELETION_COST).invalid(text, "must be a 32bit integer")


def check_pod_spec(field: Field, spec: PodSpec) -> None:
    _check_volumes(field / "volumes", spec.volumes)
    _check_containers(field, spec)
    if field.is_new:
        check_host_ports(field, spec)
    check_pod_resources(field, spec)
    (field / "restartPolicy").one_of(spec.restart_policy, _RESTART_POLICIES)
    check_labels(field / "nodeSelector", spec.node_selector)
    check_affinity(field / "affinity", spec.affinity)
    check_spread(field / "topologySpreadConstraints", spec.topology_spread_constraints)
    check_label_keys(field, spec)
    check_tolerations(field / "tolerations", spec.tolerations)
    gates: set[str] = set()
    for place, gate in (field / "schedulingGates").each(spec.scheduling_gates):
        check_label_key(place, gate.name)
        place.unique(gate.name, gates)
    for key, name in (("nodeName", spec.node_name), ("priorityClassName", spec.priority_class_name)):
        if name:
            check_subdomain(field / key, name)
    if spec.runtime_class_name is not None:
        check_subdomain(field / "runtimeClassName", spec.runtime_class_name)
    (field / "preemptionPolicy").one_of(spec.preemption_policy, PREEMPTION_POLICIES)
    if spec.active_deadline_seconds is not None and not 0 < spec.active_deadline_seconds < 2**31:
        (field / "activeDeadlineSeconds").invalid(
            spec.active_deadline_seconds, f"must be between 1 and {2**31 - 1}, inclusive"
        )


def _check_name(field: Field, name: str, seen: set[str]) -> None:
    if not field.is_new:
        return
    if name:
        check_dns_label(field, name)
        field.unique(name, seen)
    else:
        field.required()


def _check_volumes(field: Field, volumes: Sequence[Volume]) -> None:
    names: set[str] = set()
    for place, volume in field.each(volumes):
        _check_name(place / "name", volume.name, names)
        if volume.persistent_volume_claim and not volume.persistent_volume_claim.claim_name:
            (place / "persistentVolumeClaim" / "claimName").required()
        if volume.ephemeral:
            template = place / "ephemeral" / "volumeClaimTemplate"
            if volume.ephemeral.volume_claim_template is None:
                template.required()
            else:
                check_claim_spec(template / "spec", volume.ephemeral.volume_claim_template.spec)


def _check_containers(field: Field, spec: PodSpec) -> None:
    if not spec.containers and field.is_new:
        (field / "containers").required()
    names: set[str] = set()
    for place, container in (field / "containers").each(spec.containers):
        _check_container(place, container, names, init=False)
    for place, container in (field / "initContainers").each(spec.init_containers):
        _check_container(place, container, names, init=True)


def check_host_ports(field: Field, spec: PodSpec) -> None:
    taken: set[str] = set()
    for place, container in (field / "containers").each(spec.containers):
        _take_host_ports(place, container, taken)
        for entry, port in (place / "ports").each(container.ports if spec.host_network else ()):
            if port.host_port not in (0, port.container_port):
                (entry / "hostPort").invalid(port.host_port, "must match `containerPort` when `hostNetwork` is true")
    for place, container in (field / "initContainers").each(spec.init_containers):
        _take_host_ports(place, container, set())


def _take_host_ports(field: Field, container: Container, taken: set[str]) -> None:
    for place, port in (field / "ports").each(container.ports):
        if port.host_port:
            (place / "hostPort").unique(f"{port.protocol}/{port.host_ip}/{port.host_port}", taken)


def _check_container(field: Field, container: Container, names: set[str], *, init: bool) -> None:
    _check_name(field / "name", container.name, names)
    if not container.image and field.is_new:
        (field / "image").required(bears_on_placement=False)
    if container.restart_policy is not None and field.is_new:
        if field.has(Behaviour.CONTAINER_RESTART_POLICIES):
            (field / "restartPolicy").one_of(container.restart_policy, _RESTART_POLICIES)
        elif init:
            (field / "restartPolicy").one_of(container.restart_policy, ("Always",))
        else:
            (field / "restartPolicy").forbidden("may not be set for non-init containers")
    for place, port in (field / "ports").each(container.ports):
        if not port.container_port and field.is_new:
            (place / "containerPort").required()
        for key, number in (("containerPort", port.container_port), ("hostPort", port.host_port)):
            if not 0 <= number <= 65535:
                (place / key).invalid(number, "must be between 1 and 65535, inclusive")
        (place / "protocol").one_of(port.protocol, ("SCTP", "TCP", "UDP"))
