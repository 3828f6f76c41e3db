"""Spread for a workload whose pods can bunch up."""

from collections.abc import Iterator

from podplan._analyses.check.rules.node_outage import NodeOutage
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target, domain_of
from podplan._kube.objects.labels import HOSTNAME, LEGACY_ZONE, ZONE


def propose(target: Target) -> Iterator[Edit]:
    selector = target.own_selector
    if not target.question.about_crowding or selector is None:
        return
    zone_key = next((key for key in (ZONE, LEGACY_ZONE) if _domains(target, key) > 1), None)
    for key in filter(None, (zone_key, HOSTNAME if target.question is NodeOutage else None)):
        domain = domain_of(key)
        cost = f"A pod waits if only an uneven choice of {domain} has room for it."
        present = {path: one for path, one in target.spreads.items() if one.topology_key == key}
        for path, one in present.items():
            if not one.is_hard or one.max_skew > 1:
                changes = {(*path, "whenUnsatisfiable"): "DoNotSchedule", (*path, "maxSkew"): 1}
                summary = f"Make the spread over {domain}s strict: DoNotSchedule, with maxSkew: 1."
                yield target.edit(summary, Loss.FREEDOM, changes, cost)
        if not present:
            added, summary = [target.new_spread(key, selector)], f"Add a strict spread over {domain}s"
            # Any constraint switches off the scheduler's own soft spread over nodes.
            if key != HOSTNAME and all(one.topology_key != HOSTNAME for one in target.spreads.values()):
                added.append(target.new_spread(HOSTNAME, selector, hard=False))
                summary += ", and a soft one over nodes"
            yield target.edit(f"{summary}.", Loss.FREEDOM, target.adding_spreads(added), cost)


def _domains(target: Target, key: str) -> int:
    return len({node.metadata.labels[key] for node in target.nodes if key in node.metadata.labels})
