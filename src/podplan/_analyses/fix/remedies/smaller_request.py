"""A smaller request for the cpu or memory that the nodes lack."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.pod import containers_by_path
from podplan._kube.objects.quantity import amount, format_quantity
from podplan._wording import listed

_PERCENTS = (90, 80, 70, 60, 50)
"""A pod that needs less than half of its request has a fault that no edit should guess at."""
_STEPS = {"cpu": 1, "memory": 2**20}
_RISKS = {"cpu": "it is slower on a busy node", "memory": "it is evicted or killed sooner when memory runs out"}


def propose(target: Target, may_work: Callable[[Edit], bool]) -> Iterator[Edit]:
    """The smallest cut that `may_work`, and then the larger ones."""
    requests = list(_requests(target))
    edits = [_cut(target, requests, percent) for percent in _PERCENTS] if requests else []
    if edits and may_work(edits[-1]):
        yield from edits[bisect_left(edits, True, hi=len(edits) - 1, key=may_work) :]


def _requests(target: Target) -> Iterator[tuple[FieldPath, str, int]]:
    """The path, the resource and the amount of each request to cut. A limit stands for a request that is not set."""
    spec = target.spec
    holders = {target.path(*path): container.resources for path, container in containers_by_path(spec)}
    holders |= {target.path(): spec.resources} if spec.resources else {}
    for path, resources in holders.items():
        for resource in (one for one in target.lacks if one in _STEPS):
            value = amount(resource, resources.requests.get(resource, resources.limits.get(resource, 0)))
            if value >= 2 * _STEPS[resource]:
                yield (*path, "resources", "requests", resource), resource, value


def _cut(target: Target, requests: list[tuple[FieldPath, str, int]], percent: int) -> Edit:
    changes, words = {}, []
    for path, resource, value in requests:
        step = _STEPS[resource]
        changes[path] = format_quantity(resource, value * percent // 100 // step * step)
        words.append(f"{resource} from {format_quantity(resource, value)} to {changes[path]}")
    risks = listed(dict.fromkeys(_RISKS[resource] for _, resource, _ in requests))
    trade_off = (
        f"A smaller request makes no room: if a pod does use what it asked for, {risks}. "
        "podplan cannot see what it uses, so measure that first."
    )
    if target.workload.id in target.context.setup.autoscalers:
        trade_off += " An autoscaler that goes by utilisation then scales up sooner."
    summary = f"Lower the {'requests' if requests[1:] else 'request'} by {100 - percent}%: {listed(words)}."
    return replace(target.edit(summary, Loss.RESOURCES, changes), trade_off=trade_off)
