"""Leaves the number of replicas to the autoscaler."""

from collections.abc import Iterator

from podplan._analyses.check.rules.replicas_reset import ReplicasReset
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target


def propose(target: Target) -> Iterator[Edit]:
    if target.question is ReplicasReset:
        yield target.edit(
            "Remove spec.replicas, and leave the number to the autoscaler.",
            Loss.NOTHING,
            {("spec", "replicas"): None},
            "The first apply without the field sets it to 1, unless the field is first taken out of the last applied "
            "configuration (kubectl apply edit-last-applied).",
        )
