"""The rules of `audit`, a file for each. A file declares its `RULE`, and `find(fleet)`, which yields the hits."""

from podplan._analyses.audit.rules import (
    current_skew,
    missing_topology_label,
    no_spread,
    one_zone,
    selector_misses_own_pods,
    selector_too_wide,
    unknown_field,
)

FINDERS = {
    one.RULE: one.find
    for one in (
        unknown_field,
        missing_topology_label,
        selector_misses_own_pods,
        selector_too_wide,
        one_zone,
        current_skew,
        no_spread,
    )
}
"""A report lists the hits in this order, the most telling first."""
