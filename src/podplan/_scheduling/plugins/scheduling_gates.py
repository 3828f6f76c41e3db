"""SchedulingGates: a pod with gates is not tried at all."""

from podplan._scheduling.plugin import Plugin, Refusal
from podplan._scheduling.reasons import Gated


class SchedulingGates(Plugin):
    def refusal(self) -> Refusal | None:
        gates = tuple(gate.name for gate in self.cls.spec.scheduling_gates)
        if not gates or not self.profile.honours_gates:
            return None
        return Refusal("Scheduling is blocked due to non-empty scheduling gates", ("schedulingGates",), Gated(gates))
