"""Lists the pods behind each Service, and gives load balancers an address, which `helm --wait` waits for."""

from podplan._kube.controllers.templates import revision_hash
from podplan._kube.objects.labels import ZONE
from podplan._kube.objects.selectors import has_labels
from podplan._servers.fields import is_deleted, labels_of, name_of, namespace_of, status_of, uid_of
from podplan._servers.sandbox.api.resources import ENDPOINTS, NODES, PODS, SERVICES, Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent, key_of, with_metadata
from podplan._servers.sandbox.control.owner import reference_to
from podplan._servers.sandbox.control.pod_status import is_active, is_ready
from podplan._servers.sandbox.control.reconciler import AddressPool, Reconciler, address_pool

_SETTLE_SECONDS = 0.2
"""Changes to pods are gathered for this long, since each new version of a list has all of its addresses."""
_MOST_ADDRESSES = 1000
_SLICE_KIND = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice"}


def _selects(service: Json, pod: Json) -> bool:
    selector = service["spec"].get("selector")
    return bool(selector) and has_labels(selector, labels_of(pod))


def _ports(service: Json, pods: list[Json]) -> list[Json]:
    """The Service's target ports; a name stands for the number that the pods give it."""
    declared = (port for pod in pods for each in pod["spec"]["containers"] for port in each.get("ports") or ())
    numbers = {port.get("name"): port["containerPort"] for port in declared}
    ports = []
    for port in service["spec"].get("ports") or ():
        target = port["targetPort"]
        if number := numbers.get(target) if isinstance(target, str) else target:
            ports.append({"name": port.get("name", ""), "port": number, "protocol": port["protocol"]})
    return ports


def _target(pod: Json) -> Json:
    reference = {"kind": "Pod", "namespace": namespace_of(pod), "name": name_of(pod), "uid": uid_of(pod)}
    return {"nodeName": pod["spec"].get("nodeName", ""), "targetRef": reference}


def _subsets(ports: list[Json], pods: list[Json]) -> list[Json]:
    subset: Json = {}
    for pod in pods:
        address = {"ip": pod["status"]["podIP"]} | _target(pod)
        subset.setdefault("addresses" if is_ready(pod) else "notReadyAddresses", []).append(address)
    return [subset | {"ports": ports}] if pods else []


class ServiceController(Reconciler):
    resource = SERVICES
    component = "endpoint-controller"
    _addresses: AddressPool = address_pool("192.0.2.0")

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        obj = change.object
        if change.resource is PODS and "podIP" in status_of(obj):
            for service in self.api.list(SERVICES, namespace_of(obj)):
                if _selects(service, obj) or _selects(service, change.previous or obj):
                    self.after(_SETTLE_SECONDS, service)

    def reconcile(self, obj: Json) -> None:
        if is_deleted(obj):
            return
        if obj["spec"].get("type") == "LoadBalancer" and not status_of(obj).get("loadBalancer"):
            ingress = {"ip": self._addresses.address_for(uid_of(obj)), "ipMode": "VIP"}
            self.set_status(obj, {"loadBalancer": {"ingress": [ingress]}})
        if obj["spec"].get("selector") and obj["spec"].get("type") != "ExternalName":
            self._list_pods(obj)

    def _list_pods(self, service: Json) -> None:
        pods = [
            pod
            for pod in self.api.list(PODS, namespace_of(service))
            if _selects(service, pod) and is_active(pod) and "podIP" in status_of(pod)
        ][:_MOST_ADDRESSES]
        ports, name = _ports(service, pods), name_of(service)
        metadata = {"name": name, "namespace": namespace_of(service), "ownerReferences": [reference_to(service)]}
        self._write(ENDPOINTS, {"metadata": metadata, "subsets": _subsets(ports, pods)}, labels_of(service))
        in_slice = {
            "metadata": metadata | {"name": f"{name}-{revision_hash(uid_of(service))[:5]}"},
            "addressType": "IPv4",
            "endpoints": [self._endpoint(pod) for pod in pods],
            "ports": ports if pods else [],
        }
        labels = labels_of(service) | {"kubernetes.io/service-name": name}
        self._write(self.resource_of(_SLICE_KIND), in_slice, labels)

    def _endpoint(self, pod: Json) -> Json:
        conditions = {"ready": is_ready(pod), "serving": is_ready(pod), "terminating": False}
        endpoint: Json = {"addresses": [pod["status"]["podIP"]], "conditions": conditions} | _target(pod)
        node = self.api.get(NODES, "", endpoint["nodeName"])
        return endpoint | ({"zone": labels_of(node)[ZONE]} if node and ZONE in labels_of(node) else {})

    def _write(self, resource: Resource, obj: Json, labels: dict[str, str]) -> None:
        obj = with_metadata(obj, labels=labels or None)
        write = self.api.update if self.api.get(resource, *key_of(obj)) else self.api.create
        write(resource, obj | {"apiVersion": resource.api_version, "kind": resource.kind})
