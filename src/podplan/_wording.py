"""Small pieces of English for messages."""

import re
from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """`1 node`, `3 nodes`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str], limit: int = 4, joiner: str = "and") -> str:
    """`a, b and c`; past `limit` names, `a, b, c and 5 more`."""
    shown = list(names)
    if len(shown) > limit:
        shown[limit - 1 :] = [f"{len(shown) - limit + 1:,} more"]
    return f"{', '.join(shown[:-1])} {joiner} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sort key that puts `node-2` before `node-10`."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]{0,18})", name)]


def zone_title(zone: str) -> str:
    """A zone called `a` or `1` does not read as a zone by itself."""
    return zone if len(zone) > 2 else f"zone {zone}"
