"""A sampled drain is skipped only where it cannot hang."""

import pytest

from conformance import builders as b
from podplan._analyses.check.check import CheckOptions
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.check.verdicts import Verdicts
from podplan._engine.budget import Budget
from podplan._sources.load import load
from podplan._sources.options import InputOptions
from tests.support.objects import WEB


@pytest.mark.parametrize(
    ("hosts", "allowed", "spec", "passes"),
    [
        (2, 1, {}, True),
        (1, 1, {}, False),
        (1, 2, {}, True),
        (1, 2, {"tolerations": [{"operator": "Exists"}]}, False),
    ],
)
def test_the_budget_must_let_all_of_a_nodes_pods_go_for_good(hosts, allowed, spec, passes):
    objects = (*b.nodes(hosts), b.deployment("web", 2, **spec), b.disruption_budget("web", maxUnavailable=allowed))
    verdicts = Verdicts(load(InputOptions(paths=objects)), CheckOptions(), Budget(float("inf")))
    drain = DrainBlocked(verdicts.proofs, verdicts.context.world.workloads[WEB])
    assert drain.passes_from(verdicts.context.deploy(0).state) == passes
    assert verdicts.fails(WEB, "drain-blocked") != passes
