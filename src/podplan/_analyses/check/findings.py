"""An answer as the user sees it."""

from msgspec.structs import replace

from podplan._analyses.check.decide import Answer
from podplan._analyses.check.question import Question
from podplan._analyses.check.sampled_runs import FEW
from podplan._analyses.narration.causes import Blame
from podplan._analyses.narration.trace import replay
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.events import Event, NodeChange
from podplan._kube.objects.meta import field_name
from podplan._results import Capacity, Evidence, Result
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
        location=inventory.source(workload.owner).location(),
        likelihood=None if answer.likelihood is None else round(answer.likelihood, 3),
    )
    remark = question.remark()
    if answer.failure is None:
        capacity, added = _capacity(question) if answer.verdict != "unknown" else (None, 0)
        message = " ".join(filter(None, (_verdict_in_words(question, answer, added), remark)))
        return replace(result, message=message, capacity=capacity, nodes_added=added)
    end = answer.failure.end
    cause = question.cause(end)
    evidence = tuple(filter(None, (_evidence(question, blame) for blame in cause.blame)))
    shown = dict.fromkeys((workload, *cause.bystanders[:_MOST_BYSTANDERS]))
    start, trace, picture = replay(question.context.start, end.state, shown)
    own = next((one for one in evidence if one.workload == workload.id), None)
    return replace(
        result,
        message=" ".join(filter(None, (cause.sentence, remark))),
        scheduler_message=cause.said,
        location=own.location if own else result.location,
        evidence=evidence,
        start=start,
        trace=trace,
        end=picture,
        capacity="never-fits" if answer.verdict == "always" and question.about_capacity else None,
    )


def _verdict_in_words(question: Question, answer: Answer, added: int) -> str:
    safe = question.safe + (f" once the cluster grows by {counted(added, 'node')}" if added else "")
    if answer.verdict == "unknown":
        return f"Not decided. {answer.covered}."
    return f"{safe}." if answer.verdict == "never" else f"{safe} on this cluster as it is, but only scores see to that."


def _capacity(question: Question) -> tuple[Capacity | None, int]:
    """How many nodes the autoscaler adds for the workload, at most, in a few runs."""
    if not question.about_capacity:
        return None, 0
    added = 0
    try:
        for number in range(FEW if question.world.spares else 0):
            deployed = question.context.run(number)
            for trial in question.trials(deployed.state):
                events = question.context.run(number, trial).state.event.history()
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


def _evidence(question: Question, blame: Blame) -> Evidence | None:
    source = question.world.inventory.source(blame.obj)
    location = source.location(blame.path)
    if location is None:
        return None
    first, lines = source.excerpt(blame.path)
    return Evidence(
        workload=blame.obj.id,
        field=field_name(blame.path),
        location=replace(location, line=first),
        lines=lines,
        note=blame.note,
    )
