"""A namespace's LimitRanges: the requests and limits that they fill in, and the bounds that they set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec.structs import replace

from podplan._kube.apiserver.defaults import with_each_container
from podplan._kube.apiserver.validation.faults import Forbidden, joined
from podplan._kube.objects.pod import Container, PodSpec
from podplan._kube.objects.policy import LimitRange, LimitRangeItem
from podplan._kube.objects.quantity import ResourceList, canonical, milli
from podplan._kube.objects.requests import summed_quantities
from podplan._kube.objects.storage import PersistentVolumeClaim, ResourceRequirements


def with_default_resources(spec: PodSpec, ranges: Sequence[LimitRange]) -> PodSpec:
    """Fills in missing requests and limits. Where two ranges have a default for one resource, the first counts."""
    limits: ResourceList = {}
    requests: ResourceList = {}
    for item in (item for one in ranges for item in one.spec.limits if item.type == "Container"):
        limits, requests = item.default | limits, item.default_request | requests

    def filled(container: Container) -> Container:
        own = container.resources
        return replace(container, resources=replace(own, requests=requests | own.requests, limits=limits | own.limits))

    return with_each_container(spec, filled) if limits or requests else spec


def enforce_bounds(spec: PodSpec, ranges: Sequence[LimitRange]) -> None:
    for limit_range in ranges:
        breaches = [
            breach
            for item in limit_range.spec.limits
            for resources in _bounded_by(item, spec)
            for breach in _breaches(item, resources)
        ]
        if breaches:
            raise Forbidden(joined(breaches), "spec", "containers", 0, "resources")


def claim_refusal(claim: PersistentVolumeClaim, ranges: Iterable[LimitRange]) -> str | None:
    """The server's message, if the claim asks for more or less than a range allows."""
    requests = claim.spec.resources.requests
    for limit_range in ranges:
        breaches = []
        for item in (item for item in limit_range.spec.limits if item.type == claim.kind):
            for word, bounds, sign in (("minimum", item.min, -1), ("maximum", item.max, 1)):
                for name, bound in bounds.items():
                    rule = f"{word} {name} usage per {item.type} is {canonical(bound)}"
                    if name not in requests:
                        breaches.append(f"{rule}.  No request is specified")
                    elif sign * (milli(requests[name]) - milli(bound)) > 0:
                        breaches.append(f"{rule}, but request is {canonical(requests[name])}")
        if breaches:
            return f'persistentvolumeclaims "{claim.name}" is forbidden: {joined(breaches)}'
    return None


def _bounded_by(item: LimitRangeItem, spec: PodSpec) -> list[ResourceRequirements]:
    if item.type == "Container":
        return [container.resources for container in spec.containers + spec.init_containers]
    if item.type != "Pod":
        return []
    requests, limits = _pod_total(spec, attrgetter("requests")), _pod_total(spec, attrgetter("limits"))
    return [ResourceRequirements(requests=requests, limits=limits)]


def _pod_total(spec: PodSpec, side: Callable[[ResourceRequirements], ResourceList]) -> ResourceList:
    own = side(spec.resources or ResourceRequirements())
    totals = summed_quantities(spec, lambda container: side(container.resources))
    return totals | {name: own[name] for name in ("cpu", "memory") if name in own}


def _breaches(item: LimitRangeItem, resources: ResourceRequirements) -> Iterator[str]:
    sides = {"request": resources.requests, "limit": resources.limits}
    for word, bounds, order, sign in (
        ("minimum", item.min, ("request", "limit"), -1),
        ("maximum", item.max, ("limit", "request"), 1),
    ):
        for name, bound in bounds.items():
            rule = f"{word} {name} usage per {item.type} is {canonical(bound)}"
            past = [side for side in order if sign * (milli(sides[side].get(name, bound)) - milli(bound)) > 0]
            if name not in sides[order[0]]:
                yield f"{rule}.  No {order[0]} is specified"
            elif past:
                yield f"{rule}, but {past[0]} is {canonical(sides[past[0]][name])}"
    for name, ratio in item.max_limit_request_ratio.items():
        rule = f"{name} max limit to request ratio per {item.type} is {canonical(ratio)}"
        request, limit = (milli(side.get(name, 0)) for side in sides.values())
        if not request or not limit:
            side = "limit" if request else "request"
            yield f"{rule}, but no {side} is specified or {side} is 0"
        elif limit / request * 1000 > milli(ratio):
            yield f"{rule}, but provided ratio is {limit / request:f}"
