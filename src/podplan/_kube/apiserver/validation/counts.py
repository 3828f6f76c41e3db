"""Counts that may be percentages, such as `maxUnavailable`."""

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.objects.quantity import IntOrPercent, is_percent


def check_count(field: Field, value: IntOrPercent, *, capped: bool = True) -> int | None:
    """The number, without its percent sign; None if there is none. A `capped` percentage ends at 100."""
    if isinstance(value, int):
        field.not_negative(value)
        return value
    if not is_percent(value):
        advice = "; for a count, remove the quotes" if value.isdigit() else ""
        field.invalid(value, f"a valid percent string must be a numeric string followed by an ending '%'{advice}")
        return None
    percent = int(value.removesuffix("%"))
    if capped and percent > 100:
        field.invalid(value, "must not be greater than 100%")
    return percent
