"""Decisions that real kube-schedulers made."""

import gzip
import json

import pytest

from podplan._kube.cluster.masks import members
from tests.kube.scheduling.tables import load


@pytest.mark.parametrize(
    ("file", "version", "count"), [("cycles.jsonl.gz", "1.34.3", 600), ("cycles-1.36.2.jsonl.gz", "1.36.2", 301)]
)
def test_every_recorded_cycle_agrees(shared, file, version, count):
    with gzip.open(shared / "truth" / file) as lines:
        cycles = [json.loads(line) for line in lines]
    assert len(cycles) == count
    for cycle in cycles:
        named, pod = load(cycle["objects"], cycle["pod"], version)
        decision, name, real = named.decide(pod), named.cluster.name_of, cycle["expect"]
        [(nominated, victims)] = [
            (name(choice.node), sorted(f"{victim.namespace}/{victim.name}" for victim in choice.pods))
            for choice in decision.preemptions
        ] or [(None, [])]
        assert real == {
            "feasible": sorted(map(name, members(decision.feasible))),
            "scores": {plugin: {name(n): score for n, score in row.items()} for plugin, row in decision.scores.items()},
            "totals": {name(node): total for node, total in decision.totals.items()},
            "chosen": next((name(node) for node in members(decision.best) if name(node) == real["chosen"]), None),
            "message": decision.message,
            "nominated": nominated,
            "victims": victims,
        }, cycle["name"]
