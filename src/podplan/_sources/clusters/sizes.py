"""Checks a node's size as a shape or a node pool gives it."""

import difflib
from collections.abc import Iterable

from podplan._kube.apiserver.validation.names import label_key_fault
from podplan._kube.objects.quantity import Quantity, milli
from podplan._kube.objects.requests import is_extended
from podplan._sources.clusters.nodes import ROOMY

_LEAST_BYTES = 2**20


def is_resource(name: str) -> bool:
    return name in ROOMY or ((name.startswith("hugepages-") or is_extended(name)) and not label_key_fault(name))


def size_fault(resource: str, quantity: Quantity) -> str | None:
    try:
        thousandths = milli(quantity)
    except ValueError as error:
        return str(error)
    if thousandths < 0 or not any(character.isdigit() for character in str(quantity)):
        return f"{quantity!r} is not an amount of zero or more"
    if resource != "cpu" and thousandths % 1000 and (resource == "pods" or is_extended(resource)):
        return f"{quantity!r} is not a whole number"
    if resource in ("memory", "ephemeral-storage") and 0 < thousandths < _LEAST_BYTES * 1000:
        return f"{quantity!r} is less than a megabyte; give a unit, as in 16Gi"
    return None


def unknown_key(key: str, known: Iterable[str]) -> str:
    """The cause to give for a key that is none of those `known`."""
    known = list(known)
    near = difflib.get_close_matches(key.lower()[:64], known, n=1)
    return f"unknown key; did you mean {near[0]}?" if near else f"unknown key; the keys are {', '.join(known)}"
