"""One spread for all the workloads that share the work behind a Service."""

from collections.abc import Iterator

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._kube.objects.labels import ZONE

_MOST_WORKLOADS = 4
"""An edit has one object, and a fix has only so many edits."""


def propose(target: Target) -> Iterator[Edit]:
    """Each edit gives the spread to the next workload that lacks it, so it is charged only a part of the loss."""
    service = target.context.services.get(target.workload)
    if service is None or not 1 < len(service.members) <= _MOST_WORKLOADS or len(target.context.outages) < 2:
        return
    members = [target.beside(one) for one in service.members]
    labels = dict(label for label in target.labels.items() if all(label in one.labels.items() for one in members))
    lacking = [one for one in members if all(spread.topology_key != ZONE for spread in one.spreads.values())]
    if not (labels and lacking and all(one.is_editable for one in lacking)):
        return
    spread = lacking[0].new_spread(ZONE, {"matchLabels": labels})
    # Each workload has its own hash, which would keep the others' pods from being counted.
    spread.pop("matchLabelKeys", None)
    is_begun = any(one.written(path) == spread for one in members for path in one.spreads)
    if is_begun or (target.question.about_crowding and len(lacking) == len(members)):
        name = lacking[0].workload.name
        first = f"Give {name} a strict spread over zones that counts all the pods of {service.name}."
        summary = f"Give {name} the same spread." if is_begun else first
        cost = "A pod waits if only an uneven choice of zone has room for it."
        yield lacking[0].edit(summary, Loss.NOTHING, lacking[0].adding_spreads([spread]), cost)
