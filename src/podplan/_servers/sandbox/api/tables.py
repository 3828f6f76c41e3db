"""The Tables that `kubectl get` prints, with the API server's columns."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from podplan._servers.fields import dig, without
from podplan._servers.sandbox.api import cells
from podplan._servers.sandbox.api.cells import NONE, joined, since
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.views import ObjectView, selector_text

Cell = Callable[[Json], Any]
Columns = dict[str, Cell]
"""By heading. A heading that starts with + is shown only by `-o wide`."""

_UNSET, _UNKNOWN = "<unset>", "<unknown>"
_JSON_PATH_STEP = re.compile(
    r"""\.((?:\\.|[^.\[])+)|\[(\d+|\*)\]|\[\?\(@\.([\w.]+) *== *["'](.*?)["']\)\]|\['(.*?)'\]"""
)


def _at(path: str, default: Any = "") -> Cell:
    return lambda obj: default if (value := dig(obj, path, "")) == "" else value


def _text(path: str, default: str) -> Cell:
    return lambda obj: str(dig(obj, path, default))


def _status(name: str) -> Cell:
    return _at(f"status.{name}", 0)


def _count(*paths: str) -> Cell:
    return lambda obj: sum(len(dig(obj, path, ())) for path in paths)


def _ready(workload: Json) -> str:
    return f"{dig(workload, 'status.readyReplicas', 0)}/{workload['spec']['replicas']}"


def _template(spec: str = "spec") -> Columns:
    containers = f"{spec}.template.spec.containers"
    return {
        "+Containers": lambda obj: joined((one["name"] for one in dig(obj, containers, ())), ""),
        "+Images": lambda obj: joined((one.get("image", "") for one in dig(obj, containers, ())), ""),
        "+Selector": lambda obj: selector_text(obj, f"{spec}.selector"),
    }


_NAME: Columns = {"Name": _at("metadata.name")}
_AGE: Columns = {"Age": lambda obj: since(dig(obj, "metadata.creationTimestamp"))}
_CREATED: Columns = {"Created At": _at("metadata.creationTimestamp")}
_REPLICAS = {"Desired": _at("spec.replicas"), "Current": _status("replicas"), "Ready": _status("readyReplicas")}
_CLASSES = {
    "StorageClass": _at("spec.storageClassName"),
    "VolumeAttributesClass": _at("spec.volumeAttributesClassName", _UNSET),
}
_BINDING: Columns = {
    "Role": lambda obj: f"{obj['roleRef']['kind']}/{obj['roleRef']['name']}",
    "+Users": lambda obj: cells.subjects(obj, "User"),
    "+Groups": lambda obj: cells.subjects(obj, "Group"),
    "+ServiceAccounts": lambda obj: cells.subjects(obj, "ServiceAccount"),
}
_EVENT: Columns = {
    "Last Seen": cells.event_last_seen,
    "Type": _at("type"),
    "Reason": _at("reason"),
    "Object": cells.event_object,
    "+Subobject": _at("involvedObject.fieldPath"),
    "+Source": cells.event_source,
    "Message": lambda event: event.get("message", "").strip(),
    "+First Seen": cells.event_first_seen,
    "+Count": cells.event_count,
    "+Name": _at("metadata.name"),
}
_AFTER_NAME: dict[str, Columns] = {
    "Pod": {
        "Ready": cells.pod_ready,
        "Status": cells.pod_status,
        "Restarts": cells.pod_restarts,
        "+IP": _at("status.podIP", NONE),
        "+Node": _at("spec.nodeName", NONE),
        "+Nominated Node": _at("status.nominatedNodeName", NONE),
        "+Readiness Gates": cells.readiness_gates,
    },
    "Node": {
        "Status": cells.node_status,
        "Roles": cells.node_roles,
        **_AGE,
        "Version": _at("status.nodeInfo.kubeletVersion"),
        "+Internal-IP": lambda node: cells.node_address(node, "InternalIP"),
        "+External-IP": lambda node: cells.node_address(node, "ExternalIP"),
        "+OS-Image": _at("status.nodeInfo.osImage", _UNKNOWN),
        "+Kernel-Version": _at("status.nodeInfo.kernelVersion", _UNKNOWN),
        "+Container-Runtime": _at("status.nodeInfo.containerRuntimeVersion", _UNKNOWN),
    },
    "Deployment": {
        "Ready": _ready,
        "Up-to-date": _status("updatedReplicas"),
        "Available": _status("availableReplicas"),
        **_template(),
    },
    "ReplicaSet": _REPLICAS | _template(),
    "ReplicationController": _REPLICAS | _template(),
    "StatefulSet": {"Ready": _ready, **without(_template(), "+Selector")},
    "DaemonSet": {
        "Desired": _status("desiredNumberScheduled"),
        "Current": _status("currentNumberScheduled"),
        "Ready": _status("numberReady"),
        "Up-to-date": _status("updatedNumberScheduled"),
        "Available": _status("numberAvailable"),
        "Node Selector": lambda obj: selector_text(obj, "spec.template.spec.nodeSelector"),
        **_template(),
    },
    "Job": {
        "Status": cells.job_status,
        "Completions": cells.job_completions,
        "Duration": cells.job_duration,
        **_template(),
    },
    "CronJob": {
        "Schedule": _at("spec.schedule"),
        "Timezone": _at("spec.timeZone", NONE),
        "Suspend": lambda obj: str(obj["spec"]["suspend"]),
        "Active": _count("status.active"),
        "Last Schedule": lambda obj: since(dig(obj, "status.lastScheduleTime"), NONE),
        **_template("spec.jobTemplate.spec"),
    },
    "ControllerRevision": {"Controller": cells.revision_controller, "Revision": _at("revision")},
    "Scale": {"Desired": _at("spec.replicas", 0), "Available": _status("replicas")},
    "PodDisruptionBudget": {
        "Min Available": _text("spec.minAvailable", "N/A"),
        "Max Unavailable": _text("spec.maxUnavailable", "N/A"),
        "Allowed Disruptions": _status("disruptionsAllowed"),
    },
    "HorizontalPodAutoscaler": {
        "Reference": lambda obj: "{kind}/{name}".format_map(obj["spec"]["scaleTargetRef"]),
        "Targets": cells.autoscaler_targets,
        "MinPods": _text("spec.minReplicas", _UNSET),
        "MaxPods": _at("spec.maxReplicas"),
        "Replicas": _status("currentReplicas"),
    },
    "Namespace": {"Status": _at("status.phase")},
    "Service": {
        "Type": _at("spec.type"),
        "Cluster-IP": _at("spec.clusterIP", NONE),
        "External-IP": cells.external_ip,
        "Port(s)": cells.service_ports,
        "+Selector": selector_text,
    },
    "Endpoints": {"Endpoints": cells.endpoints},
    "EndpointSlice": {
        "AddressType": _at("addressType"),
        "Ports": lambda obj: cells.first_few([str(port.get("port", "*")) for port in obj.get("ports", ())], _UNSET),
        "Endpoints": lambda obj: cells.first_few(
            [ip for one in obj.get("endpoints", ()) for ip in one.get("addresses", ())], _UNSET
        ),
    },
    "Ingress": {
        "Class": _at("spec.ingressClassName", NONE),
        "Hosts": lambda obj: cells.first_few([one["host"] for one in dig(obj, "spec.rules", ()) if "host" in one], "*"),
        "Address": lambda obj: joined(cells.balancer_addresses(obj), ""),
        "Ports": lambda obj: "80, 443" if dig(obj, "spec.tls") else "80",
    },
    "IngressClass": {"Controller": _at("spec.controller"), "Parameters": _at("spec.parameters.name", NONE)},
    "NetworkPolicy": {"Pod-Selector": lambda obj: selector_text(obj, "spec.podSelector")},
    "ConfigMap": {"Data": _count("data", "binaryData")},
    "Secret": {"Type": _at("type"), "Data": _count("data")},
    "ServiceAccount": {"Secrets": _count("secrets")},
    "PersistentVolume": {
        "Capacity": _at("spec.capacity.storage"),
        "Access Modes": lambda obj: cells.access_modes(dig(obj, "spec.accessModes", [])),
        "Reclaim Policy": _at("spec.persistentVolumeReclaimPolicy"),
        "Status": cells.volume_phase,
        "Claim": lambda obj: "/".join(
            filter(None, (dig(obj, f"spec.claimRef.{key}") for key in ("namespace", "name")))
        ),
        **_CLASSES,
        "Reason": _at("status.reason"),
        "+VolumeMode": _at("spec.volumeMode"),
    },
    "PersistentVolumeClaim": {
        "Status": cells.volume_phase,
        "Volume": _at("spec.volumeName"),
        "Capacity": lambda obj: dig(obj, "status.capacity.storage", "0") if dig(obj, "spec.volumeName") else "",
        "Access Modes": lambda obj: cells.access_modes(dig(obj, "status.accessModes", [])),
        **_CLASSES,
        "+VolumeMode": _at("spec.volumeMode"),
    },
    "StorageClass": {
        "Name": cells.storage_class_name,
        "Provisioner": _at("provisioner"),
        "ReclaimPolicy": _at("reclaimPolicy"),
        "VolumeBindingMode": _at("volumeBindingMode"),
        "AllowVolumeExpansion": _at("allowVolumeExpansion", False),
    },
    "CSINode": {"Drivers": _count("spec.drivers")},
    "CSIDriver": {
        "AttachRequired": _at("spec.attachRequired"),
        "PodInfoOnMount": _at("spec.podInfoOnMount"),
        "StorageCapacity": _at("spec.storageCapacity"),
        "TokenRequests": lambda obj: joined((one["audience"] for one in dig(obj, "spec.tokenRequests", ())), _UNSET),
        "RequiresRepublish": _at("spec.requiresRepublish"),
        "Modes": lambda obj: joined(obj["spec"]["volumeLifecycleModes"]),
    },
    "ResourceQuota": {
        "Request": lambda obj: cells.quota_usage(obj, limits=False),
        "Limit": lambda obj: cells.quota_usage(obj, limits=True),
    },
    "PriorityClass": {
        "Value": _at("value"),
        "Global-Default": _at("globalDefault", False),
        **_AGE,
        "PreemptionPolicy": _at("preemptionPolicy"),
    },
    "RuntimeClass": {"Handler": _at("handler")},
    "Lease": {"Holder": _at("spec.holderIdentity")},
    "RoleBinding": _BINDING,
    "ClusterRoleBinding": _BINDING,
    "MutatingWebhookConfiguration": {"Webhooks": _count("webhooks")},
    "ValidatingWebhookConfiguration": {"Webhooks": _count("webhooks")},
}
"""By kind. Age comes after these columns and before the wide ones, unless it is placed here."""


def _json_path(obj: Json, path: str) -> Any:
    """The first match of the simple JSONPaths that printer columns use."""
    found: list[Any] = [obj]
    for name, index, tested, wanted, quoted in _JSON_PATH_STEP.findall(path):
        if name or quoted:
            found = [one.get((name or quoted).replace("\\", "")) for one in found if isinstance(one, dict)]
            continue
        items = [(str(at), item) for one in found if isinstance(one, list) for at, item in enumerate(one)]
        found = [item for at, item in items if index in (at, "*") or (tested and dig(item, tested) == wanted)]
    return next((one for one in found if one is not None), None)


def _printer_column(column: Json) -> Cell:
    def cell(obj: Json) -> Any:
        value = _json_path(obj, column["jsonPath"])
        if column["type"] == "date" and isinstance(value, str):
            try:
                return since(value)
            except (ValueError, OverflowError):
                return "<invalid>"
        return msgspec.json.encode(value).decode() if isinstance(value, dict | list) else value

    return cell


def _columns(view: ObjectView) -> Columns:
    if (definition := view.stored.definition) and view.kind == view.stored.kind:
        declared = definition.get("additionalPrinterColumns") or ()
        own = {"+" * bool(one.get("priority")) + one["name"]: _printer_column(one) for one in declared}
        return _NAME | (own or _AGE)
    if view.kind not in _AFTER_NAME:
        return _EVENT if view.kind == "Event" else _NAME | _CREATED
    columns = _AFTER_NAME[view.kind]
    return _NAME | {heading: cell for heading, cell in columns.items() if heading[0] != "+"} | _AGE | columns


def metadata_only(obj: Json) -> Json:
    return {"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": obj["metadata"]}


def table(view: ObjectView, stored: Sequence[Json], list_metadata: Json, include: str) -> Json:
    """`include` says how much of its object each row carries: None, Metadata or Object."""
    columns = _columns(view)
    rows: list[Json] = []
    for obj in stored:
        shown = view.show(obj)
        carried = {"None": None, "Object": shown}.get(include, metadata_only(shown))
        source = shown if view.kind == "Scale" else obj
        rows.append({"cells": [cell(source) for cell in columns.values()], "object": carried})
    definitions = [
        {
            "name": heading.removeprefix("+"),
            "type": "integer" if rows and type(rows[0]["cells"][index]) is int else "string",
            "format": "name" if heading.removeprefix("+") == "Name" else "",
            "description": "",
            "priority": int(heading.startswith("+")),
        }
        for index, heading in enumerate(columns)
    ]
    kind = {"kind": "Table", "apiVersion": "meta.k8s.io/v1"}
    return {**kind, "metadata": list_metadata, "columnDefinitions": definitions, "rows": rows}
