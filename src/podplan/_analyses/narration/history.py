"""The history that a run went through: as a sentence, and as the arguments that replay it."""

from collections.abc import Iterator
from itertools import pairwise

from podplan._engine.actors.descheduler import DESCHEDULE
from podplan._engine.actors.node_changes import CHECKPOINT
from podplan._engine.actors.user import DEPLOY, MEANWHILE, UNCHANGED
from podplan._engine.state.events import Event
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._wording import counted, listed


def steps_taken(state: State) -> list[Event]:
    """The first event of each step after the deploy and the given steps, and of each that did not wait."""
    return [event for event, is_given in _steps(state) if not is_given]


def _steps(state: State) -> Iterator[tuple[Event, bool]]:
    """The first event of each step after the deploy, and whether `--do` gave that step."""
    is_given = has_begun = False
    for event in state.event.history():
        if event.action == CHECKPOINT:
            is_given, has_begun = event.stage != DEPLOY, False
        elif event.step.startswith(MEANWHILE):
            yield event, False
        elif event.step and event.step != DEPLOY and not has_begun:
            has_begun = is_given
            yield event, is_given


def unchanged_workloads(state: State) -> list[Workload]:
    """The workloads whose manifests turned out to be what runs already."""
    return [one.workload for one in state.event.history() if one.workload and one.text.endswith(UNCHANGED)]


def has_scaled_down(end: State, workload: Workload) -> bool:
    scalings = (one.step.split() for one in steps_taken(end) if one.workload is workload)
    sizes = [workload.replicas, *(int(words[-1]) for words in scalings if "scale" in words[:2])]
    return any(after < before for before, after in pairwise(sizes))


def replay_arguments(state: State, *, together: bool) -> tuple[str, ...]:
    steps = [DEPLOY]
    for event, is_given in _steps(state):
        words = event.step.removeprefix(MEANWHILE).split()
        # A bare name may fit several workloads.
        step = " ".join([words[0], event.workload.id, *words[2:]] if event.workload and not is_given else words)
        if event.step.startswith(MEANWHILE):
            steps[-1] += f" {MEANWHILE} {step}"
        else:
            steps.append(step)
    arguments = (word for step in steps if step != DEPLOY for word in ("--do", step))
    return ("--all", *(["--together"] if together else []), *arguments)


def history_in_words(state: State, workload: Workload, *, has_trial: bool, together: bool) -> str:
    """What the run needs beyond a deploy in input order and the rule's own trial. It is empty if that is all."""
    events = steps_taken(state)
    settled = [one for one in events if not one.step.startswith(MEANWHILE)]
    before = settled[:-1] if has_trial else settled
    needs = ["when the workloads are applied at once"] if together else []
    if any(one.action == CHECKPOINT and one.stage == DEPLOY for one in state.event.history()):
        given = [f"'{one.step}'" for one, is_given in _steps(state) if is_given]
        needs.append(f"after {given[0] if len(given) == 1 else 'the steps'}")
    if workload in unchanged_workloads(state):
        needs.append("if the manifest is the one that runs, so that no rollout starts")
    needs += (f"after a run of {one.workload.id}" for one in before if one.workload and one.step.startswith("run "))
    if restarts := sum(one.step.startswith("restart ") for one in before):
        needs.append("after an earlier rollout" if restarts == 1 else f"after {restarts} earlier rollouts")
    if sizes := [one.step.split()[-1] for one in before if one.step.startswith("scale ")]:
        earlier = f", scaled from {sizes[-2]}" if sizes[1:] else ""
        needs.append(f"at {counted(int(sizes[-1]), 'replica')}{earlier}")
    if cycles := sum(one.step == DESCHEDULE for one in before):
        needs.append(f"after {counted(cycles, 'cycle')} of the descheduler")
    meanwhile = [one for one in events if one.step.startswith(MEANWHILE)]
    if len(rescalings := [one for one in meanwhile if one.step.split()[1] == "scale"]) > 2:
        needs.append(f"if its autoscaler changes its size {len(rescalings)} times without waiting")
        meanwhile = [one for one in meanwhile if one not in rescalings]
    needs += (f"if meanwhile {one.text}" for one in meanwhile)
    return f"This happens {listed(dict.fromkeys(needs), 9)}." if needs else ""
