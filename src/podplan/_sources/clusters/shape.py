"""A cluster in one line: `zones=3,nodes=3..10,cpu=4,memory=16Gi`."""

import re

from podplan._errors import InputError, Problem
from podplan._sources.clusters.nodes import ROOMY, zone_names
from podplan._sources.clusters.pools import NodePool, is_resource, size_fault, unknown_key
from podplan._sources.manifests.limits import MAX_NODES

SHAPE_POOL = "node"
_USUAL_ZONES = 3
_COUNTS = {
    "zones": (re.compile(r"([0-9]{1,9})"), "a number such as 3"),
    "nodes": (re.compile(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?"), "a number such as 6, or a range such as 3..10"),
}
_LONGEST_QUOTE = 60


def parse_shape(text: str) -> NodePool:
    given: dict[str, str] = {}
    problems = []
    fault: str | None
    for part in filter(None, (part.strip() for part in text.split(","))):
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals or not key:
            key, fault = part, "write it as KEY=VALUE, as in zones=3,nodes=6,cpu=4,memory=16Gi"
        else:
            fault = "given twice" if key in given else _fault(key, value)
        if fault:
            problems.append(Problem("--cluster", None, key[:_LONGEST_QUOTE], fault))
        given[key] = value
    if problems:
        raise InputError(problems)
    zones_given = given.pop("zones", None)
    least, most = _range(given.pop("nodes", zones_given or str(_USUAL_ZONES)))
    zones = int(zones_given) if zones_given else min(_USUAL_ZONES, most)
    if zones > most:
        cause = f"{zones} zones need at least {zones} nodes; nodes is the total, not the number in each zone"
        raise InputError.of(cause, file="--cluster", field="nodes")
    return NodePool(name=SHAPE_POOL, zones=zone_names(zones), min=least, max=most, size=given)


def _fault(key: str, value: str) -> str | None:
    if key not in _COUNTS:
        return size_fault(key, value) if is_resource(key) else unknown_key(key, [*_COUNTS, *ROOMY])
    pattern, wanted = _COUNTS[key]
    if not pattern.fullmatch(value):
        return f"{value[:_LONGEST_QUOTE]!r} is not {wanted}"
    least, most = _range(value)
    if least > most:
        return f"the range {value} runs backwards"
    return None if 1 <= most <= MAX_NODES else f"must be between 1 and {MAX_NODES:,}"


def _range(value: str) -> tuple[int, int]:
    least, _, most = value.partition("..")
    return int(least), int(most or least)
