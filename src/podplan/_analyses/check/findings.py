"""An answer as the user sees it."""

from collections import Counter

from msgspec.structs import replace

from podplan._analyses.check.check_context import IN_ORDER_RUNS
from podplan._analyses.check.decide import Answer
from podplan._analyses.check.question import Question
from podplan._analyses.narration import helps
from podplan._analyses.narration.causes import Cause
from podplan._analyses.narration.evidence import evidence_at
from podplan._analyses.narration.history import has_scaled_down, history_in_words, replay_arguments, steps_taken
from podplan._analyses.narration.trace import MOST_EMPTY_NODES, picture, replay
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.events import Event, NodeChange
from podplan._engine.state.pods import BOUND
from podplan._results import ONLY_SCORES, Capacity, Result
from podplan._wording import counted

_MOST_BYSTANDERS = 5


def result_of(question: Question, answer: Answer) -> Result:
    workload, inventory = question.workload, question.world.inventory
    result = Result(
        workload=workload.id,
        rule=question.rule.name,
        level=question.rule.level,
        verdict=answer.verdict,
        message="",
        service=question.context.services[workload].name if question.peers else None,
        location=inventory.source(workload.owner).location(),
        likelihood=None if answer.likelihood is None else round(answer.likelihood, 3),
    )
    remark = question.remark()
    if answer.failure is None:
        capacity, added = _capacity(question) if answer.verdict != "unknown" else (None, 0)
        message = " ".join(filter(None, (_verdict_in_words(question, answer, added), remark)))
        result = replace(result, message=message, capacity=capacity, nodes_added=added)
        if answer.verdict == "unguarded":
            result = replace(result, exhaustive=answer.runs is None, runs=answer.runs)
        return _with_bad_state(question, answer, result) if answer.bad_state else result
    failure, end = answer.failure, answer.failure.end
    history = history_in_words(
        end.state,
        workload,
        has_trial=failure.trial is not None,
        together=failure.together and len(question.context.applied) > 1 and not steps_taken(failure.before.state),
    )
    cause = question.cause(end)
    is_scaled_down = (question.about_skew or question.about_crowding) and has_scaled_down(end.state, workload)
    lines = (
        evidence_at(question.world.inventory.source(one.obj), one.obj.id, one.path, one.note) for one in cause.blame
    )
    evidence = tuple(filter(None, lines))
    shown = dict.fromkeys((workload, *cause.bystanders[:_MOST_BYSTANDERS]))
    start, trace, last = replay(question.context.start, end.state, shown)
    own = next((one for one in evidence if one.workload == workload.id), None)
    setup = question.context.setup
    return replace(
        result,
        message=" ".join(filter(None, (cause.sentence, history, remark, answer.remark))),
        replay=replay_arguments(end.state, together=failure.together or setup.together or bool(setup.early_daemons)),
        scheduler_message=cause.said,
        advice=_advice(question, cause, is_scaled_down),
        lacks=cause.lacks,
        inherent=cause.is_inherent or is_scaled_down,
        location=own.location if own else result.location,
        evidence=evidence,
        start=start,
        trace=trace,
        end=last,
        capacity="never-fits" if answer.verdict == "always" and question.about_capacity else None,
    )


def _advice(question: Question, cause: Cause, is_scaled_down: bool) -> str:
    if cause.advice:
        return cause.advice
    if is_scaled_down:
        return helps.FOR_A_SCALE_DOWN
    if question.peers and cause.blame:
        return helps.FOR_A_SERVICE
    if question.about_crowding:
        return helps.for_crowding(question.variant, question.keys) if cause.blame else helps.FOR_FEW_ZONES
    return helps.for_a_strict_spread(question.variant) if question.about_skew else question.rule.remedy


def _with_bad_state(question: Question, answer: Answer, result: Result) -> Result:
    state, workload = answer.bad_state, question.workload
    assert state
    loads = Counter(
        {one: state.pods(one).count(BOUND) for one in state.changed if question.hangs and one is not workload}
    )
    shown = [workload, *(one for one, pods in loads.most_common(_MOST_BYSTANDERS) if pods)]
    hosts = sorted({node for one in shown for node in state.pods(one).by_node(BOUND)})
    end = picture(state, shown, None if question.world.size <= MOST_EMPTY_NODES else hosts)
    return replace(result, end=end, premises=(ONLY_SCORES,))


def _verdict_in_words(question: Question, answer: Answer, added: int) -> str:
    safe = question.if_safe + (f" once the cluster grows by {counted(added, 'node')}" if added else "")
    if answer.verdict == "unknown":
        return f"Not decided. {answer.covered}."
    if answer.verdict == "never":
        return f"{safe}."
    where = "on this cluster as it is" if answer.runs is None else f"in each of {answer.runs} sampled runs"
    return f"{safe} {where}, but only scores see to that." if answer.bad_state else f"{safe} {where}."


def _capacity(question: Question) -> tuple[Capacity | None, int]:
    """How many nodes the autoscaler adds for the workload, at most, in a few runs."""
    if not question.about_capacity:
        return None, 0
    added = 0
    try:
        for number in range(IN_ORDER_RUNS if question.world.can_grow else 0):
            deployed = question.context.deploy(number)
            for trial in question.trials(deployed.state):
                events = question.context.after(deployed, trial, number).state.event.history()
                events = events[deployed.state.event.depth :] if trial else events
                added = max(added, _nodes_taken(question, events))
    except OutOfBudget:
        return None, 0
    return "fits-after-growth" if added else "fits", added


def _nodes_taken(question: Question, events: list[Event]) -> int:
    new = {
        change.node
        for event in events
        if event.action == "add-node"
        for change in event.changes
        if isinstance(change, NodeChange)
    }
    used = {move[4] for event in events if event.workload is question.workload for move in event.moves}
    return 0 if question.workload.kind.per_node else len(new & used)
