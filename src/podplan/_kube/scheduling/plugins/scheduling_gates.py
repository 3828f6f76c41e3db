"""SchedulingGates: a pod with gates is not tried at all."""

from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Plugin, PreFilterRejection
from podplan._kube.scheduling.reasons import Gated


class SchedulingGates(Plugin):
    def refusal(self) -> PreFilterRejection | None:
        gates = tuple(gate.name for gate in self.cls.spec.scheduling_gates)
        if not gates or not self.profile.honours_gates:
            return None
        return PreFilterRejection(messages.GATED, ("schedulingGates",), Gated(gates))
