"""Spread for a workload whose pods can bunch up."""

from collections.abc import Iterator

from podplan._fixes.edit import Edit, Loss
from podplan._fixes.subject import OUTAGE_RULES, Subject, domain_of
from podplan._objects.labels import HOSTNAME, LEGACY_ZONE, ZONE


def propose(subject: Subject) -> Iterator[Edit]:
    selector = subject.own_selector
    if subject.rule not in OUTAGE_RULES or selector is None:
        return
    zone_key = next((key for key in (ZONE, LEGACY_ZONE) if _domains(subject, key) > 1), None)
    for key in filter(None, (zone_key, HOSTNAME if subject.rule == "node-outage" else None)):
        domain = domain_of(key)
        cost = f"A pod waits if only an uneven choice of {domain} has room for it."
        present = {path: one for path, one in subject.spreads.items() if one.topology_key == key}
        for path, one in present.items():
            if not one.is_hard or one.max_skew > 1:
                changes = {(*path, "whenUnsatisfiable"): "DoNotSchedule", (*path, "maxSkew"): 1}
                summary = f"Make the spread over {domain}s strict: DoNotSchedule, with maxSkew: 1."
                yield subject.edit(summary, Loss.FREEDOM, changes, cost)
        if not present:
            added, summary = [subject.new_spread(key, selector)], f"Add a strict spread over {domain}s"
            # Any constraint switches off the scheduler's own soft spread over nodes.
            if key != HOSTNAME and all(one.topology_key != HOSTNAME for one in subject.spreads.values()):
                added.append(subject.new_spread(HOSTNAME, selector, hard=False))
                summary += ", and a soft one over nodes"
            yield subject.edit(f"{summary}.", Loss.FREEDOM, subject.adding_spreads(added), cost)


def _domains(subject: Subject, key: str) -> int:
    return len({node.metadata.labels[key] for node in subject.nodes if key in node.metadata.labels})
