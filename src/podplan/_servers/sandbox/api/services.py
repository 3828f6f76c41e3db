"""Services' addresses and ports: handing them out, and checking them. Nothing listens on them."""

from collections.abc import Iterable
from ipaddress import IPv4Address
from itertools import count

from podplan._kube.apiserver.validation.faults import Field
from podplan._servers.sandbox.api.resources import SERVICES, Json
from podplan._servers.sandbox.api.store import Store, key_of

_FIRST_ADDRESS = IPv4Address("10.96.0.1")
_NODE_PORTS = range(30000, 32768)
_EXPOSED = ("NodePort", "LoadBalancer")
_ADDRESS_FIELDS = ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
_ONLY_FOR = {
    **dict.fromkeys((*_ADDRESS_FIELDS, "internalTrafficPolicy"), ("ClusterIP", *_EXPOSED)),
    "externalTrafficPolicy": _EXPOSED,
    "allocateLoadBalancerNodePorts": ("LoadBalancer",),
}


def _others(store: Store, service: Json) -> list[Json]:
    return [other["spec"] for other in store.list(SERVICES) if other["metadata"]["uid"] != service["metadata"]["uid"]]


def allocated(store: Store, service: Json, old: Json | None) -> Json:
    """The spec, with what it leaves unset taken from the `old` spec, or else from what other Services leave free."""
    spec, others = dict(service["spec"]), _others(store, service)
    if old:
        spec = {key: old[key] for key in _ADDRESS_FIELDS if key in old} | spec
        spec = {key: value for key, value in spec.items() if key not in _ONLY_FOR or spec["type"] in _ONLY_FOR[key]}
    if spec["type"] != "ExternalName":
        taken = {other.get("clusterIP") for other in others}
        # Past as many addresses as there are Services, one is soon found free. The very first is the API's own.
        first = 0 if key_of(service) == ("default", "kubernetes") else len(others) + 1
        free = (text for number in count(first) if (text := str(_FIRST_ADDRESS + number)) not in taken)
        address = spec.get("clusterIP") or next(iter(spec.get("clusterIPs", ())), None) or next(free)
        spec = {"ipFamilies": ["IPv4"], "ipFamilyPolicy": "SingleStack", **spec, "clusterIP": address}
        spec["clusterIPs"] = [address]
    if "ports" in spec:
        spec["ports"] = _with_node_ports(spec, old or {}, others)
    return spec


def _node_ports(specs: Iterable[Json]) -> set[int]:
    return {port["nodePort"] for spec in specs for port in spec.get("ports", ()) if "nodePort" in port}


def _with_node_ports(spec: Json, old: Json, others: list[Json]) -> list[Json]:
    ports: list[Json] = [dict(port) for port in spec["ports"]]
    if spec["type"] not in _EXPOSED:
        for port in ports if old.get("type") in _EXPOSED else ():
            port.pop("nodePort", None)
        return ports
    taken = _node_ports([spec, *others])
    earlier = {port.get("name"): port.get("nodePort") for port in old.get("ports", ())}
    earlier = {name: number for name, number in earlier.items() if number not in taken}
    taken |= _node_ports([old])
    # Numbers that users choose tend to be low, so these come from the top.
    free = (number for number in reversed(_NODE_PORTS) if number not in taken)
    for port in ports if spec.get("allocateLoadBalancerNodePorts", True) else ():
        if number := port.get("nodePort") or earlier.get(port.get("name")) or next(free, None):
            port["nodePort"] = number
    return ports


def check(field: Field, store: Store, service: Json) -> None:
    spec, taken = service["spec"], _node_ports(_others(store, service))
    ports = spec.get("ports", ())
    if not ports and spec["type"] != "ExternalName" and spec.get("clusterIP") != "None":
        (field / "ports").required()
    for place, port in (field / "ports").each(ports):
        if len(ports) > 1 and "name" not in port:
            (place / "name").required()
        if not 0 < port["port"] < 2**16:
            (place / "port").invalid(port["port"], "must be between 1 and 65535, inclusive")
        (place / "protocol").one_of(port["protocol"], ("SCTP", "TCP", "UDP"))
        number = port.get("nodePort")
        if number and spec["type"] == "ClusterIP":
            (place / "nodePort").forbidden("may not be used when `type` is 'ClusterIP'")
        elif number in taken:
            (place / "nodePort").invalid(number, "provided port is already allocated")
        elif number and number not in _NODE_PORTS:
            why = "provided port is not in the valid range. The range of valid ports is 30000-32767"
            (place / "nodePort").invalid(number, why)
    (field / "type").one_of(spec["type"], ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort"))
