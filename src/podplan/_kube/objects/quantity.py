"""Resource quantities (`500m`, `2Gi`) and counts that may be percentages (`25%`)."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

import msgspec

Quantity = Annotated[str | int | float, msgspec.Meta(title="quantity")]
"""A quantity as the user wrote it, not yet parsed."""
ResourceList = dict[str, Quantity]
IntOrPercent = int | str

_BINARY = {suffix: 1024**power for power, suffix in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), start=1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i|[numkMGTPE]?)|[eE]([+-]?[0-9]{1,9}))")
_LARGEST = 2**63 - 1
_LONGEST = 128
_PERCENT = re.compile(r"[0-9]{1,10}%")


@lru_cache(maxsize=8192)
def milli(quantity: Quantity) -> int:
    """The quantity in thousandths, rounded away from zero as the API server does. Raises ValueError."""
    text = str(quantity).strip()
    match = _QUANTITY.fullmatch(text) if 0 < len(text) <= _LONGEST else None
    if match is None:
        raise ValueError(f"{text[:_LONGEST]!r} is not a quantity such as 500m, 2 or 4Gi")
    sign, units, decimals, suffix, exponent = match.groups(default="")
    amount = Fraction(int(units + decimals or "0"), 10 ** len(decimals))
    if suffix in _BINARY:
        amount *= _BINARY[suffix]
    else:
        # Beyond these exponents, every value is already clamped to the smallest or the largest.
        power = max(-2 * _LONGEST, min(2 * _LONGEST, int(exponent))) if exponent else _DECIMAL[suffix]
        amount *= Fraction(10) ** power
    thousandths = min(math.ceil(amount * 1000), _LARGEST * 1000)
    return -thousandths if sign == "-" else thousandths


def whole(quantity: Quantity) -> int:
    """The quantity in whole units, rounded up."""
    return -(-milli(quantity) // 1000)


def amount(resource: str, quantity: Quantity) -> int:
    """The quantity in the scheduler's unit: thousandths for cpu, whole units for the rest."""
    return milli(quantity) if _is_cpu(resource) else whole(quantity)


def amounts(resources: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: amount(resource, quantity) for resource, quantity in resources.items()}


def format_quantity(resource: str, value: int) -> str:
    """The inverse of `amount`, in the shortest usual spelling: `1500m`, `2`, `4Gi`."""
    if _is_cpu(resource):
        return format_milli(value)
    return format_milli(value * 1000, binary=any(word in resource for word in ("memory", "storage", "hugepages-")))


def canonical(quantity: Quantity) -> str:
    """The spelling that the API server stores: `0.5` is `500m`, `1024Mi` is `1Gi`."""
    return format_milli(milli(quantity), binary=str(quantity).strip().endswith("i"))


def format_milli(thousandths: int, *, binary: bool = False) -> str:
    if thousandths % 1000:
        return f"{thousandths}m"
    value = thousandths // 1000
    scales = {suffix: 10**power for suffix, power in _DECIMAL.items() if power > 0}
    if binary and value % 1024 == 0:
        scales = _BINARY
    for suffix, scale in reversed(scales.items()):
        if value and value % scale == 0:
            return f"{value // scale}{suffix}"
    return str(value)


def _is_cpu(resource: str) -> bool:
    return resource in ("cpu", "requests.cpu", "limits.cpu")


def is_percent(value: IntOrPercent) -> bool:
    return isinstance(value, str) and _PERCENT.fullmatch(value) is not None


def scaled(value: IntOrPercent, total: int, *, round_up: bool) -> int:
    """Resolves a count or a percentage. A percentage is taken of `total`."""
    if isinstance(value, int):
        return value
    hundredths = int(value.removesuffix("%")) * total
    return -(-hundredths // 100) if round_up else hundredths // 100
