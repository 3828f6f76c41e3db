"""Reads a label selector that is written as text, such as `app=web,tier in (a,b),!canary`."""

import re

from podplan._kube.objects.meta import Requirement

_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_./]*[A-Za-z0-9])?"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD})|(?P<key>{_WORD})(?:\s*(?P<sign>==|!=|[=<>])\s*(?P<value>{_WORD})?"
    rf"|\s+(?P<word>in|notin)\s*\((?P<values>[-\w./,\s]*)\))?)\s*(?:,(?!\s*$)|$)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


def parse_selector(text: str) -> tuple[Requirement, ...]:
    """Raises ValueError."""
    requirements, at, text = [], 0, " ".join(text.split())
    while at < len(text):
        found = _REQUIREMENT.match(text, at)
        if not found:
            raise ValueError(f"{text[at:]!r} is not like a=b, a!=b, a in (b,c), a or !a")
        at = found.end()
        if found["absent"]:
            requirements.append(Requirement(key=found["absent"], operator="DoesNotExist"))
            continue
        values = tuple(value.strip() for value in (found["value"] or found["values"] or "").split(","))
        operator = _OPERATORS.get(found["sign"] or found["word"], "Exists")
        requirements.append(Requirement(key=found["key"], operator=operator, values=values))
    return tuple(requirements)
