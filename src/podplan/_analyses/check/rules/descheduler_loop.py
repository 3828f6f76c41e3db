"""The descheduler evicts a workload's pods for ever."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.crowding import crowded
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Blame, Cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_NEW_NODES, Effect
from podplan._engine.actors.descheduler import DESCHEDULE, ON_AND_ON
from podplan._engine.actors.descheduling.watch import Watch
from podplan._engine.search.exhaustive import End
from podplan._engine.state.descheduler_cycle import Cycle
from podplan._engine.state.state import State
from podplan._wording import counted, listed


class DeschedulerLoop(Question):
    rule = Rule(
        "descheduler-loop",
        "warning",
        "The descheduler evicts its pods for ever",
        "The descheduler only evicts, and the scheduler alone places the replacement. Where the two disagree, as "
        "when the node that the descheduler has in mind is full or scores lower, each cycle evicts again.",
        "Set nodeFit: true, act only on hard rules, or keep the workload out of the policy's reach.",
    )
    if_safe = "The descheduler does not go on evicting its pods"
    about_descheduler = True
    needs_controller = False

    def applies(self) -> bool:
        return self.world.descheduler is not None and self.workload.kind.replaces_pods

    def needs_a_deploy(self) -> bool:
        return False

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [ON_AND_ON]

    def fails(self, end: End[State]) -> bool:
        watch: Watch = end.state.notes[Watch]
        return watch.loops(self.workload.id)

    def shown(self, end: End[State]) -> End[State]:
        return End(end.state.notes[Watch].fruitless(self.workload.id)[0])

    def cause(self, end: End[State]) -> Cause:
        policy, nodes, workload = self.world.descheduler, self.world.nodes, self.workload
        assert policy
        own = [one for one in end.state.notes[Cycle].evictions if one.workload == workload.id]
        plugins = dict.fromkeys(policy.plugins[one.plugin] for one in own)
        events = end.state.event.history()
        since = max(number for number, event in enumerate(events) if event.action == DESCHEDULE)
        binds = (event for event in events[since:] if event.action == "bind" and event.workload is workload)
        sources, targets = {one.node for one in own}, {event.moves[0][4] for event in binds}
        there = "back there" if targets == sources else f"on {listed(nodes[one].name for one in sorted(targets))}"
        answer = f", and the scheduler puts the {'replacement' + 's' * (len(own) > 1)} {there}" if targets else ""
        sentence = (
            f"{listed(one.name for one in plugins)} {'evict' if len(plugins) > 1 else 'evicts'} "
            f"{counted(len(own), 'pod')} from {listed(nodes[one].name for one in sorted(sources))}{answer}. "
            "The evictions go on, cycle after cycle."
        )
        return Cause(sentence, blame=tuple(Blame(policy.document, one.path, "evicts them") for one in plugins))

    def crowded_state(self, passing: End[State]) -> State:
        """The replacements all on the fewest nodes that the hard rules allow."""
        return [passing.state, *crowded(passing.state, self.workload, str)][-1]

    @accounts_for(~Effect.NONE)
    def prove_never(self) -> bool:
        from podplan._analyses.check.descheduling.exposure import Exposure, exposures

        return Exposure.AGAIN not in exposures(self.proofs).get(self.workload, {}).values()

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_always(self) -> bool:
        from podplan._analyses.check.descheduling.endless import evicted_in_every_run

        return self.workload.id in evicted_in_every_run(self.context)
