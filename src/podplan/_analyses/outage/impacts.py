"""Gives `check`'s findings about a lost zone or node their impact on the service."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from podplan._analyses.check.decide import Answer, Judgement
from podplan._analyses.check.rules.node_outage import NodeOutage
from podplan._analyses.check.rules.zone_outage import ZoneOutage
from podplan._analyses.check.rules.zone_recovery import ZoneRecovery
from podplan._analyses.outage.worst import WorstCases
from podplan._engine.budget import OutOfBudget
from podplan._results import FAILING, Impact, Result


def with_impacts(results: Sequence[Result], answers: Mapping[Judgement, Answer]) -> list[Result]:
    """The two rules about zones get one impact: the worst in any failing run of either."""
    in_a_zone = _of_a_zone({one: answer for one, answer in answers.items() if answer.failure})
    impacts: dict[str, Impact | None] = {
        ZoneOutage.rule.name: in_a_zone,
        ZoneRecovery.rule.name: in_a_zone,
        NodeOutage.rule.name: "down",
    }
    return [replace(one, impact=impacts.get(one.rule)) if one.verdict in FAILING else one for one in results]


def _of_a_zone(failed: Mapping[Judgement, Answer]) -> Impact | None:
    """It is None if the time runs out, since a part of the runs could understate it."""
    if not (asked := [one for one in failed if isinstance(one.question, ZoneOutage | ZoneRecovery)]):
        return None
    question = asked[0].question
    worst = WorstCases(question.proofs, question.context.services[question.workload], list(question.context.outages))
    with suppress(OutOfBudget):
        worst.observe(question.context.deploy(0), shared=True)
        failures = (failure for one in asked for failure in (failed[one].failure, *one.samples.failures))
        return worst.impact_of(list(filter(None, failures)))
    return None
