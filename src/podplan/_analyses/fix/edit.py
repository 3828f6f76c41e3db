"""One small change to one object."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at

Raw = dict[str, Any]
"""An object as it is written. Never change one."""


class Loss(IntEnum):
    """How much of the author's intent an edit gives up. The losses of a combination add up."""

    NOTHING = 1
    """The rule comes to mean what was most likely meant."""
    A_DETAIL = 2
    FREEDOM = 3
    """The pods get one more rule, which leaves the scheduler less choice."""
    A_POD_FOR_A_WHILE = 4
    PACE = 5
    MONEY = 7
    UPTIME = 10
    STRICTNESS = 12
    """From here on, a hard placement rule comes to allow what it forbade."""
    THE_GUARANTEE = 18
    RANK = 19
    """From here on, an edit is a last resort against a lack of room. The pods rise in priority."""
    RESOURCES = 20
    """The pods may get less than they need, which podplan cannot judge."""


@dataclass(frozen=True, kw_only=True)
class Edit:
    target: str
    """The object's id."""
    changes: Mapping[FieldPath, Any]
    """The new value of each field. None removes the field, and an index one past the end of a list appends."""
    summary: str
    loss: Loss
    cost: str | None = None
    trade_off: str | None = None
    """A risk that no verdict shows."""
    is_policy: bool = False
    """Whether it changes the descheduler's policy, which may move any workload's pods."""

    @property
    def is_last_resort(self) -> bool:
        return self.loss >= Loss.RANK

    def applied_to(self, raw: Raw) -> Raw:
        for path, value in self.changes.items():
            raw = changed(raw, path, value)
        return raw


def changed(part: Any, path: FieldPath, value: Any) -> Any:
    """A copy of `part` with the value at `path` replaced. A map or a list that a removal leaves empty goes too."""
    if not path:
        return value
    step, inner = path[0], changed(value_at(part, path[:1]), path[1:], value)
    if isinstance(step, int):
        items = list(part or ())
        items[step : step + 1] = [] if inner is None else [inner]
        return items or None
    if inner is None:
        return {key: item for key, item in (part or {}).items() if key != step} or None
    return {**(part or {}), step: inner}
