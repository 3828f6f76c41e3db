"""A spread constraint that asks for less."""

from collections.abc import Iterator

from podplan._fixes.edit import Edit, Loss
from podplan._fixes.subject import STUCK_RULES, Subject, domain_of, spread_named
from podplan._objects.selectors import allows_node


def propose(subject: Subject) -> Iterator[Edit]:
    if subject.rule not in STUCK_RULES:
        return
    for path, spread in subject.hard_spreads.items():
        name, domain = spread_named({path: spread}), domain_of(spread.topology_key)
        if spread.min_domains:
            usable = (node.metadata.labels for node in subject.nodes if allows_node(subject.spec, node))
            domains = len({labels.get(spread.topology_key) for labels in usable} - {None})
            for fewer in (count for count in (domains, domains - 1) if 0 < count < spread.min_domains):
                yield subject.edit(
                    f"Lower minDomains to {fewer} on {name}.",
                    Loss.STRICTNESS,
                    {(*path, "minDomains"): fewer},
                    f"Pods no longer wait for there to be {spread.min_domains} {domain}s.",
                )
        yield subject.edit(
            f"Make {name} a preference, with whenUnsatisfiable: ScheduleAnyway.",
            Loss.THE_GUARANTEE,
            {(*path, "whenUnsatisfiable"): "ScheduleAnyway", (*path, "minDomains"): None},
            f"Only scores keep the {domain}s even.",
        )
