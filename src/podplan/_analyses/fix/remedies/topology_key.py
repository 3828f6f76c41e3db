"""Corrects a topology key that no node has to a similar one that nodes do have."""

from collections.abc import Iterator
from difflib import get_close_matches

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target


def propose(target: Target) -> Iterator[Edit]:
    keys = {path: rule.topology_key for rules in (target.spreads, target.repulsions) for path, rule in rules.items()}
    labels = sorted({label for node in target.nodes for label in node.metadata.labels}) if keys else []
    for path, key in keys.items():
        if key not in labels:
            same_name = [label for label in labels if label.rpartition("/")[2] == key.rpartition("/")[2]]
            for near in same_name[:1] or get_close_matches(key, labels, n=1, cutoff=0.9):
                summary = f"Change the topologyKey {key}, which no node has, to {near}."
                yield target.edit(summary, Loss.NOTHING, {(*path, "topologyKey"): near})
