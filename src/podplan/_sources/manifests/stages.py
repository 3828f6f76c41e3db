"""What a folder's name says about it: `prod` and `staging-eu` are stages, which teams deploy apart."""

import re
from pathlib import Path

_STAGES = frozenset("dev development test testing qa uat stg stage staging preprod prod prd production".split())  # noqa: SIM905
_SHARED = frozenset(("base", "bases", "common", "shared", "non"))


def is_stage(name: str) -> bool:
    words = _words(name)
    return bool(words & _STAGES) and not words & _SHARED


def is_deployed_beside(base: Path, overlay: Path) -> bool:
    """Whether an overlay's base is deployed too, as `prod` is under `staging`. Under `prod-eu`, it is only a base."""
    return base.parent == overlay.parent and is_stage(base.name) and not _words(base.name) <= _words(overlay.name)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", name.lower()))
