"""The rules of `check`, a file for each."""

from podplan._analyses.check.question import Question
from podplan._analyses.check.rules.descheduler_loop import DeschedulerLoop
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.check.rules.drain_returns import DrainReturns
from podplan._analyses.check.rules.node_outage import NodeOutage
from podplan._analyses.check.rules.replicas_reset import ReplicasReset
from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.check.rules.rollout_preempts import RolloutPreempts
from podplan._analyses.check.rules.rollout_skew import RolloutSkew
from podplan._analyses.check.rules.scale_down_skew import ScaleDownSkew
from podplan._analyses.check.rules.scale_up_blocked import ScaleUpBlocked
from podplan._analyses.check.rules.step_blocked import StepBlocked
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.rules.zone_outage import ZoneOutage
from podplan._analyses.check.rules.zone_recovery import ZoneRecovery

QUESTIONS: dict[str, type[Question]] = {
    question.rule.name: question
    for question in (
        Unschedulable,
        RolloutDeadlock,
        RolloutSkew,
        ScaleUpBlocked,
        ScaleDownSkew,
        ZoneOutage,
        NodeOutage,
        ZoneRecovery,
        DrainBlocked,
        DrainReturns,
        RolloutPreempts,
        ReplicasReset,
        DeschedulerLoop,
        StepBlocked,
    )
}
