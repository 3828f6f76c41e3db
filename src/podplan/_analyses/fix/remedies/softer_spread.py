"""A spread constraint that asks for less."""

from collections.abc import Iterator

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target, domain_of, spread_named
from podplan._kube.objects.selectors import allows_node


def propose(target: Target) -> Iterator[Edit]:
    if not target.question.hangs:
        return
    for path, spread in target.hard_spreads.items():
        name, domain = spread_named({path: spread}), domain_of(spread.topology_key)
        if spread.min_domains:
            usable = (node.metadata.labels for node in target.nodes if allows_node(target.spec, node))
            domains = len({labels.get(spread.topology_key) for labels in usable} - {None})
            for fewer in (count for count in (domains, domains - 1) if 0 < count < spread.min_domains):
                yield target.edit(
                    f"Lower minDomains to {fewer} on {name}.",
                    Loss.STRICTNESS,
                    {(*path, "minDomains"): fewer},
                    f"Pods no longer wait for there to be {spread.min_domains} {domain}s.",
                )
        yield target.edit(
            f"Make {name} a preference, with whenUnsatisfiable: ScheduleAnyway.",
            Loss.THE_GUARANTEE,
            {(*path, "whenUnsatisfiable"): "ScheduleAnyway", (*path, "minDomains"): None},
            f"Only scores keep the {domain}s even.",
        )
