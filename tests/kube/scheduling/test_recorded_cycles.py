"""Decisions that a real kube-scheduler 1.34.3 made."""

import gzip
import json

from podplan._kube.cluster.masks import members
from tests.kube.scheduling.tables import load


def test_every_recorded_cycle_agrees(shared):
    with gzip.open(shared / "truth" / "cycles.jsonl.gz") as lines:
        cycles = [json.loads(line) for line in lines]
    assert len(cycles) == 600
    for cycle in cycles:
        named, pod = load(cycle["objects"], cycle["pod"])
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
