"""The rules that only a plan asks, since they are about the change itself."""

from podplan._analyses.rule import Rule

APPLY_REFUSED = Rule(
    "apply-refused",
    "error",
    "The change cannot be applied at all",
    "It alters a field that the API server does not let an update change, such as a selector or a StatefulSet's "
    "claim templates. Or a chart or overlay that rendered at the base no longer does.",
    "Undo that part of the change, or have the object deleted first and waive this rule.",
)
