"""`explain` on what the real API server refused, and on the real scheduler's failures."""

import gzip
import json

import podplan
from conformance.builders import nodes
from tests.support.cli import invoke


def test_all_that_the_api_server_refuses_is_refused(shared):
    for line in (shared / "truth" / "invalid.jsonl").read_text().splitlines():
        case = json.loads(line)
        obj = case["object"]
        document = json.dumps({"apiVersion": "v1", "kind": "List", "items": [*nodes(1), obj]})
        result = invoke("explain", "-", "--pod", f"{obj['kind']}/default/{obj['metadata']['name']}", stdin=document)
        assert result.exit_code == 2, case["name"]
        assert "--pod" not in result.stderr, case["name"]


def test_every_pending_pod_has_reasons_for_each_node_and_a_way_in(shared):
    with gzip.open(shared / "truth" / "cycles.jsonl.gz") as lines:
        cases = [case for case in map(json.loads, lines) if not case["expect"]["feasible"]]
    assert len(cases) > 200
    for case in cases:
        target = "{namespace}/{name}".format(**case["pod"]["metadata"])
        explanation = podplan.explain(*case["objects"], case["pod"], pod=target)
        assert all(node.objections for node in explanation.nodes), case["name"]
        assert explanation.remedies, case["name"]
